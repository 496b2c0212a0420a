//! A manifest's objects depend neither on its encoding nor on the documents before it.
#![no_main]

use isoline_api::Record;
use isoline_base::Key;
use isoline_files::parse;

fn objects(bytes: &[u8]) -> Option<Vec<(Key, Record)>> {
    let parsed = parse(bytes).ok()?;
    Some(parsed.objects.into_iter().map(|object| (object.key, object.record)).collect())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let lines = match parse(bytes) {
        Ok(parsed) => parsed.objects.iter().map(|object| object.line).collect(),
        Err(error) => vec![error.line],
    };
    let breaks = bytes.iter().filter(|byte| b"\r\n".contains(byte)).count();
    assert!(lines.iter().all(|line| (1..=breaks + 2).contains(line)), "{lines:?}");

    let Ok(text) = str::from_utf8(bytes) else { return };
    // Either of these can announce another encoding.
    if text.contains(['\u{feff}', '\0']) {
        return;
    }
    let found = objects(bytes);
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(objects(&utf16), found);

    // A stream of JSON values is only that at the start of a file.
    if let Some(found) = found.filter(|_| !text.trim_start().starts_with(['{', '['])) {
        let before = "apiVersion: v1\nkind: Pod\nmetadata: &a {name: a}\n...\n";
        assert_eq!(objects(format!("{before}{text}").as_bytes()), Some(found));
    }
});
