//! Durations as Go writes them, such as `1m30s`.

use std::time::Duration;

/// Go counts nanoseconds in a signed 64-bit integer.
const MAX_NANOS: u128 = i64::MAX as u128;
/// Later digits of a fraction are worth less than a nanosecond in every unit.
const FRACTION_DIGITS: usize = 20;

/// Why a text is not a duration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    /// A number is missing, as in an empty text or `s`.
    #[error("expected a number followed by a unit, as in 30s or 1m30s")]
    MissingNumber,
    /// A number other than a bare `0` has no unit.
    #[error("a number has no unit: add ns, us, ms, s, m or h")]
    MissingUnit,
    /// The unit is not one of Go's. Holds its first characters.
    #[error("unknown unit {0:?}: use ns, us, ms, s, m or h")]
    UnknownUnit(String),
    /// The duration is below zero.
    #[error("a duration cannot be negative")]
    Negative,
    /// The duration does not fit in 63 bits of nanoseconds.
    #[error("a duration cannot be longer than 2562047h (about 292 years)")]
    Overflow,
}

/// Reads a sequence of decimal numbers, each with a unit, or a bare `0`.
pub fn parse(text: &str) -> Result<Duration, DurationError> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Ok(Duration::ZERO);
    }
    let mut nanos = term(&mut rest)?;
    while !rest.is_empty() {
        nanos = nanos.saturating_add(term(&mut rest)?);
    }
    match nanos {
        1.. if text.starts_with('-') => Err(DurationError::Negative),
        0..=MAX_NANOS => Ok(Duration::from_nanos(nanos as u64)),
        _ => Err(DurationError::Overflow),
    }
}

/// Consumes one number with its unit and returns it in nanoseconds, saturating.
fn term(rest: &mut &str) -> Result<u128, DurationError> {
    let whole = take(rest, |c| c.is_ascii_digit());
    let mut fraction = "";
    if let Some(after_point) = rest.strip_prefix('.') {
        *rest = after_point;
        fraction = take(rest, |c| c.is_ascii_digit());
    }
    if whole.is_empty() && fraction.is_empty() {
        return Err(DurationError::MissingNumber);
    }
    let unit: u128 = match take(rest, |c| c != '.' && !c.is_ascii_digit()) {
        "" => return Err(DurationError::MissingUnit),
        "ns" => 1,
        // The micro sign, and the Greek letter that looks the same.
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        other => return Err(DurationError::UnknownUnit(other.chars().take(16).collect())),
    };
    let fraction = &fraction[..fraction.len().min(FRACTION_DIGITS)];
    let part = number(fraction) * unit / 10_u128.pow(fraction.len() as u32);
    Ok(number(whole).saturating_mul(unit).saturating_add(part))
}

fn take<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

fn number(digits: &str) -> u128 {
    digits.bytes().fold(0, |n, digit| n.saturating_mul(10).saturating_add((digit - b'0').into()))
}

#[cfg(test)]
mod tests {
    use super::{DurationError::*, *};

    #[test]
    fn units_fractions_and_sums_are_read_exactly() {
        for (text, nanos) in [
            ("0", 0),
            ("-0", 0),
            ("-0.0s", 0),
            ("+7ns", 7),
            ("1us1\u{b5}s1\u{3bc}s", 3_000),
            (".5ms", 500_000),
            ("2.s", 2_000_000_000),
            ("1s1.5m", 91_000_000_000),
            ("0.9ns", 0),
            ("0.25000000000000000000000000000000000000000001h", 900_000_000_000),
            ("2562047h47m16.854775807s", i64::MAX as u64),
        ] {
            assert_eq!(parse(text), Ok(Duration::from_nanos(nanos)), "{text}");
        }
    }

    #[test]
    fn each_mistake_names_its_cause() {
        for (text, error) in [
            ("", MissingNumber),
            (".s", MissingNumber),
            ("--1s", MissingNumber),
            (" 1s", MissingNumber),
            ("30", MissingUnit),
            ("00", MissingUnit),
            ("1m0", MissingUnit),
            ("1.2.3s", MissingUnit),
            ("1d", UnknownUnit("d".into())),
            ("1m 2s", UnknownUnit("m ".into())),
            ("-1ns", Negative),
            ("2562047h47m16.854775808s", Overflow),
            ("999999999999999999999999999999999999999999999.9h1h", Overflow),
        ] {
            assert_eq!(parse(text), Err(error), "{text}");
        }
    }
}
