//! Escaped text is a valid literal, and a valid pattern stays valid inside a larger one.
#![no_main]

use isoline_vet::{RegexError, escape, regex};
use regex_syntax::hir::Hir;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.is_empty()) else { return };
    let valid = |pattern: &str| matches!(regex(pattern), Ok(()) | Err(RegexError::TooLarge));

    let literal = escape(text);
    assert!(valid(&literal));
    assert_eq!(regex_syntax::parse(&literal).unwrap(), Hir::literal(bytes));

    match regex(text) {
        // A `\Q` without its `\E` would swallow what follows.
        Ok(()) if !text.contains(r"\Q") => {
            assert!(valid(&format!("^(?:{text})*$|a")));
            assert_eq!(regex(&format!("({text}")), Err(RegexError::Unmatched('(')));
            assert!(matches!(regex(&format!("{text}(?!a)")), Err(RegexError::Lookaround(_))));
        }
        Ok(()) => {}
        Err(error) => assert!(error.to_string().len() < 400, "it must fit in a status"),
    }
});
