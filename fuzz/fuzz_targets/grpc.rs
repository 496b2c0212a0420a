//! Framing agrees with a simple model, and requests do not depend on how the bytes were cut.
//!
//! The input is one byte that picks the size of the chunks, then the body of a stream.
#![no_main]

use isoline_xds::{Deframer, check_requests};

const LIMIT: usize = 6000;

/// The whole messages, and whether the stream is broken after them.
fn model(mut body: &[u8]) -> (Vec<Vec<u8>>, bool) {
    let mut messages = Vec::new();
    while let Some((&[flags, size @ ..], rest)) = body.split_first_chunk::<5>() {
        let size = u32::from_be_bytes(size) as usize;
        if flags != 0 || size > LIMIT {
            return (messages, true);
        }
        let Some((message, rest)) = rest.split_at_checked(size) else { break };
        messages.push(message.to_vec());
        body = rest;
    }
    (messages, false)
}

fn deframe(chunks: &[&[u8]]) -> (Vec<Vec<u8>>, bool) {
    let (mut deframer, mut messages) = (Deframer::new(LIMIT), Vec::new());
    for mut chunk in chunks.iter().copied() {
        loop {
            match deframer.next(&mut chunk) {
                Ok(Some(message)) => messages.push(message.into_owned()),
                Ok(None) => break assert!(chunk.is_empty()),
                Err(_) => return (messages, true),
            }
        }
    }
    (messages, false)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&size, rest)) = bytes.split_first() else { return };
    // The second form is one well-framed message, so that the request reader sees every mutation.
    let framed = [&[0][..], &(rest.len() as u32).to_be_bytes(), rest].concat();
    for body in [rest, &framed] {
        let chunks: Vec<_> = body.chunks(usize::from(size) + 1).collect();
        assert_eq!(deframe(&chunks), model(body));
        for delta in [false, true] {
            // A cut message has part of its node skipped unread, so only success must agree.
            let (whole, cut) = (check_requests(delta, &[body]), check_requests(delta, &chunks));
            assert!(whole.is_err() || whole == cut, "{whole:?} but {cut:?}");
        }
    }
});
