//! A duration is the sum of its terms, and agrees with floating-point arithmetic.
#![no_main]

use isoline_base::duration::{DurationError, parse};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = str::from_utf8(bytes) else { return };
    let Ok(duration) = parse(text) else { return };
    let nanos = i64::try_from(duration.as_nanos()).expect("Go's limit holds");
    assert_eq!(parse(&format!("{nanos}ns")), Ok(duration));

    let terms = text.trim_start_matches(['+', '-']);
    if terms == "0" {
        return;
    }
    let twice = nanos.checked_mul(2).map(|_| duration * 2).ok_or(DurationError::Overflow);
    assert_eq!(parse(&terms.repeat(2)), twice);
    assert_eq!(parse(&format!("-{terms}")).is_ok(), nanos == 0);

    let numeric = |c: char| c == '.' || c.is_ascii_digit();
    let numbers = terms.split(|c| !numeric(c)).filter(|number| !number.is_empty());
    let units = terms.split(numeric).filter(|unit| !unit.is_empty()).map(|unit| match unit {
        "h" => 3.6e12,
        "m" => 6e10,
        "s" => 1e9,
        "ms" => 1e6,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1e3,
        "ns" => 1.0,
        other => panic!("accepted the unit {other:?}"),
    });
    let expected: f64 = numbers.zip(units).map(|(n, unit)| n.parse::<f64>().unwrap() * unit).sum();
    // Each term drops its fraction of a nanosecond.
    assert!((expected - nanos as f64).abs() <= terms.len() as f64 + expected * 1e-12);
});
