use fastrand::Rng;
use isoline_resource::ResourceType;

use super::proto::put_field;
use super::*;

fn framed(message: &[u8]) -> Vec<u8> {
    [&[0], &(message.len() as u32).to_be_bytes()[..], message].concat()
}

fn message(fields: &[(u8, &[u8])]) -> Vec<u8> {
    let mut out = Vec::new();
    fields.iter().for_each(|(number, payload)| put_field(&mut out, *number, payload));
    out
}

/// A state-of-the-world request with a node as large as Envoy's.
fn large_request() -> Vec<u8> {
    let mut node = message(&[(1, b"envoy-1"), (2, b"ingress")]);
    (0..580).for_each(|_| put_field(&mut node, 9, &[b'x'; 100]));
    let url = ResourceType::Endpoints.type_url().as_bytes();
    framed(&message(&[(1, b"v1"), (2, &node), (3, b"default/web"), (4, url)]))
}

#[test]
fn messages_come_out_the_same_however_they_are_cut() {
    let mut rng = Rng::with_seed(1);
    let messages: Vec<_> = [0, 1, 5, 0, 300, 9000].map(|size| vec![rng.u8(..); size]).into();
    let bytes: Vec<_> = messages.iter().flat_map(|message| framed(message)).collect();
    for size in [1, 2, 5, 7, 4096, bytes.len()] {
        let (mut deframer, mut found) = (Deframer::new(9000), Vec::new());
        for mut chunk in bytes.chunks(size) {
            while let Some(message) = deframer.next(&mut chunk).unwrap() {
                found.push(message.into_owned());
            }
        }
        assert_eq!(found, messages);
        assert!(!deframer.is_mid_message());
    }
}

#[test]
fn an_oversized_or_compressed_message_is_refused_from_its_prefix() {
    let refusal = |mut prefix: &[u8]| Deframer::new(10).next(&mut prefix).unwrap_err();
    assert_eq!(refusal(&[0, 0, 0, 0, 11]), WireError::TooLarge { size: 11, limit: 10 });
    assert_eq!(refusal(&[1, 0, 0, 0, 1]), WireError::Compressed);
}

#[test]
fn the_extensions_of_a_node_are_never_buffered() {
    let bytes = large_request();
    for size in [1, 1000, 16_384] {
        let mut deframer = Deframer::new(1 << 20).trimming_node(2);
        let kept = bytes.chunks(size).find_map(|mut chunk| deframer.next(&mut chunk).unwrap());
        assert!(kept.unwrap().len() < 120);

        let mut reader = RequestReader::new(Shape { delta: false, only: None }, 1 << 20, 10);
        let request = bytes.chunks(size).find_map(|mut c| reader.next(&mut c).unwrap()).unwrap();
        assert_eq!(request.node, Some("envoy-1".into()));
        assert_eq!((request.names, request.resumed), (Some(vec!["default/web".into()]), true));
    }
}

#[test]
fn a_repeated_list_of_names_is_recognised_in_any_order() {
    let shape = Shape { delta: false, only: Some(ResourceType::Routes) };
    let mut reader = RequestReader::new(shape, 100, 10);
    let changed = [[b"a", b"b"], [b"b", b"a"], [b"a", b"c"]].map(|[first, second]| {
        let bytes = framed(&message(&[(3, first), (3, second)]));
        reader.next(&mut &bytes[..]).unwrap().unwrap().names.is_some()
    });
    assert_eq!(changed, [true, false, true]);
}

#[test]
fn a_server_name_that_is_not_text_is_passed_over() {
    let read = |kind| {
        let mut reader = RequestReader::new(Shape { delta: true, only: Some(kind) }, 100, 10);
        let bytes = framed(&message(&[(3, b"\xff"), (3, b"a"), (4, b"\xfe")]));
        reader.next(&mut &bytes[..]).map(|request| request.unwrap().names.unwrap())
    };
    assert_eq!(read(ResourceType::Secret), Ok(vec!["a".into()]));
    assert_eq!(read(ResourceType::Routes), Err(WireError::Malformed));
}

#[test]
fn a_type_that_is_not_served_is_passed_over_on_ads() {
    let unknown = framed(&message(&[(4, b"type.googleapis.com/Other")]));
    assert_eq!(check_requests(false, &[&unknown, &large_request()]), Ok(1));
    assert_eq!(check_requests(false, &[&framed(&[])]), Err(WireError::WrongType));
}

#[test]
fn damaged_requests_are_refused_without_a_panic() {
    let (mut rng, intact) = (Rng::with_seed(2), large_request());
    let refused = (0..500).filter(|_| {
        let mut bytes = intact.clone();
        (0..2).for_each(|_| bytes[rng.usize(..40)] = rng.u8(..));
        check_requests(false, &bytes.chunks(rng.usize(500..9000)).collect::<Vec<_>>()).is_err()
    });
    assert!((1..500).contains(&refused.count()));
}
