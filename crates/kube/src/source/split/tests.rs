use super::*;

const ITEMS: [&str; 3] =
    [r#"{"a":"}]\"\\","b":[{"items":[]}]}"#, "{}", r#"{"metadata":{"continue":"no"},"é":"["}"#];

fn split(page: &str, piece: usize) -> (Vec<String>, Result<PageEnd, Fault>) {
    let (mut items, mut found) = (Items::default(), Vec::new());
    for mut input in page.as_bytes().chunks(piece) {
        while let Some(item) = items.next(&mut input).unwrap() {
            found.push(String::from_utf8(item.to_vec()).unwrap());
        }
    }
    (found, items.finish())
}

#[test]
fn a_page_gives_the_same_items_however_it_is_cut() {
    let metadata = r#""metadata":{"resourceVersion":"7","continue":"[x","other":[{}]}"#;
    let items = format!("\"items\": [ {} ]", ITEMS.join(" ,\n"));
    for page in [format!("{{{metadata},{items}}}"), format!("{{{items},{metadata}}}\n")] {
        for piece in 1..=page.len() {
            let end = PageEnd { resource_version: "7".into(), next: "[x".into() };
            assert_eq!(split(&page, piece), (ITEMS.map(String::from).to_vec(), Ok(end)));
        }
    }
}

#[test]
fn only_a_whole_list_is_complete() {
    let page = format!(r#"{{"metadata":{{"resourceVersion":"7"}},"items":[{}]}}"#, ITEMS[0]);
    for length in 0..page.len() {
        assert!(split(&page[..length], 5).1.is_err(), "{length}");
    }
    for other in [r#"{"metadata":{"resourceVersion":"7"}}"#, r#"{"metadata":{},"items":[]}"#, "]]["]
    {
        assert!(split(other, 5).1.is_err(), "{other}");
    }
    assert!(split(r#"{"metadata":{"resourceVersion":"7"},"items":null}"#, 5).1.is_ok());
}

#[test]
fn a_watch_gives_the_same_lines_however_it_is_cut() {
    let stream = format!("{}\nunfinished", ITEMS.join("\n"));
    for piece in 1..=stream.len() {
        let (mut lines, mut found) = (Lines::default(), Vec::new());
        for mut input in stream.as_bytes().chunks(piece) {
            while let Some(line) = lines.next(&mut input).unwrap() {
                found.push(String::from_utf8(line.to_vec()).unwrap());
            }
        }
        assert_eq!(found, ITEMS);
    }
}

#[test]
fn a_large_object_leaves_no_large_buffer_and_an_endless_one_is_refused() {
    let mut partial = Partial::default();
    partial.extend(&vec![b' '; 1 << 20]).unwrap();
    partial.complete(b"x").unwrap();
    partial.extend(b"").unwrap();
    assert!(partial.bytes.capacity() <= KEPT_CAPACITY);
    assert!(partial.extend(&vec![0; LARGEST_OBJECT + 1]).is_err());
}
