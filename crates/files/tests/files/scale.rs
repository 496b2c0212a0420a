use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use isoline_base::Str;

use crate::harness::{Harness, REFUSED, secret, service};

/// Every batch of the start.
fn start(files: &mut Harness) -> Vec<Vec<String>> {
    let first = files.start(&["root"]).unwrap();
    [first].into_iter().chain(files.batches.try_iter()).collect()
}

#[test]
fn a_large_start_comes_in_parts_with_the_secrets_last_and_the_right_winner() {
    let mut files = Harness::with(&[("root/0.yaml", &(secret("s", "k") + &service("twice", 1)))]);
    for file in 1..=25 {
        let content: String = (0..100).map(|it| service(&format!("s{file}-{it}"), 1)).collect();
        files.write(&format!("root/{file}.yaml"), &content);
    }
    files.write("root/z.yaml", &service("twice", 2));
    let batches = start(&mut files);
    assert_eq!(batches.iter().map(Vec::len).collect::<Vec<_>>(), [1000, 1000, 504]);
    assert!(batches[0].iter().chain(&batches[1]).any(|event| event == "twice:1"));
    assert_eq!(batches[2][501..], ["twice:2", "s=k", "synced"]);
    assert_eq!(files.metric("isoline_files_reads_total"), 27);
}

#[test]
fn a_start_holds_little_secret_data_and_waits_for_room() {
    let key = "k".repeat(400_000);
    let content: String = (0..9).map(|it| secret(&format!("s{it}"), &key)).collect();
    let mut files = Harness::with(&[("root/a.yaml", &content), ("root/b.yaml", &service("b", 1))]);
    let batches = start(&mut files);
    assert_eq!(batches.iter().map(Vec::len).collect::<Vec<_>>(), [4, 3, 3, 1]);
    assert_eq!([&batches[0][0], &batches[3][0]], ["b:1", "synced"]);
    assert_eq!(files.counts.looks.load(Relaxed), 6);
    assert_eq!(files.metric("isoline_files_documents_total"), 10 + 7, "two were kept at hand");
}

#[test]
fn a_refused_object_is_absent_nameless_and_counted_once_for_each_version() {
    let theirs = service("not-ours", REFUSED);
    let files = Harness::serving(&[("root/a.yaml", &(theirs.clone() + &service("a", 1)))]);
    files.write("root/a.yaml", &(theirs.clone() + "# parsed again\n" + &service("a", 2)));
    assert_eq!(files.next(), ["a:2"]);
    assert_eq!((Str::existing("not-ours"), files.counts.refusals.load(Relaxed)), (None, 1));
    files.write("root/a.yaml", &(theirs + &service("a", REFUSED)));
    assert_eq!(files.next(), ["-a"]);
    files.write("root/a.yaml", &service("a", 3));
    assert_eq!(files.next(), ["a:3"]);
    assert_eq!(files.counts.refusals.load(Relaxed), 2);
}

#[test]
fn whatever_the_edits_the_last_definition_is_served_unless_it_is_refused() {
    let mut random = fastrand::Rng::with_seed(1);
    let files = Harness::serving(&[]);
    let (mut contents, mut served) = (BTreeMap::new(), BTreeMap::new());
    for round in 1..200 {
        let name = format!("root/{}.yaml", random.u8(..6));
        let mut pick = || (format!("s{}", random.u8(..8)), [1, 2, REFUSED][random.usize(..3)]);
        let objects: Vec<_> = (0..round % 7).map(|_| pick()).collect();
        files.write("next", &objects.iter().map(|it| service(&it.0, it.1)).collect::<String>());
        files.rename("next", &name);
        contents.insert(name, objects);
        files.write("next", &service("z", round));
        files.rename("next", "root/z.yaml");
        while served.get("z") != Some(&round) {
            for event in files.next() {
                match event.split_once(':') {
                    Some((name, port)) => served.insert(name.to_owned(), port.parse().unwrap()),
                    None => Some(served.remove(&event[1..]).unwrap()),
                };
            }
        }
        let mut expected: BTreeMap<_, _> = contents.values().flatten().cloned().collect();
        expected.retain(|_, port| *port != REFUSED);
        expected.insert("z".into(), round);
        assert_eq!(served, expected, "round {round}");
    }
}

#[test]
fn files_that_are_removed_leave_the_others_in_order() {
    let mut files = Harness::with(&[]);
    for file in 0..300 {
        let content = service(&format!("s{file}"), 1) + &service("shared", file + 1);
        files.write(&format!("root/{}/{file:03}.yaml", file % 3), &content);
    }
    start(&mut files);
    files.rename("root/0", "gone");
    assert_eq!(files.next().len(), 100);
    files.rename("root/2", "gone-too");
    let events = files.next();
    assert_eq!((events.len(), events.contains(&"shared:299".into())), (101, true));
    files.write("root/1/298.yaml", "");
    assert_eq!(files.next(), ["-s298", "shared:296"]);
}
