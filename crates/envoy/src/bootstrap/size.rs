//! Amounts of memory, as Kubernetes writes them.

use std::fmt;
use std::str::FromStr;

const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 6] = ["k", "M", "G", "T", "P", "E"];

/// A number of bytes. Parses from a Kubernetes quantity such as `1048576`, `1.5Gi`, `500M` or
/// `2e9`, rounding up; an empty text is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

/// Why a text is not a [`Size`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe them")]
pub enum SizeError {
    #[error("expected a number of bytes, or a quantity such as 512Mi, 1.5Gi or 2G")]
    Malformed,
    #[error("the suffix m means thousandths of a byte; use Mi or M")]
    Thousandths,
    #[error("a size must be below 16Ei")]
    TooLarge,
}

impl Size {
    pub(super) const fn mebibytes(count: u64) -> Self {
        Self(count << 20)
    }
}

impl FromStr for Size {
    type Err = SizeError;

    fn from_str(text: &str) -> Result<Self, SizeError> {
        if text.is_empty() {
            return Ok(Self(0));
        }
        let text = text.strip_prefix('+').unwrap_or(text);
        let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let (number, suffix) = text.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = [whole, fraction].concat().parse().map_err(|_| SizeError::Malformed)?;
        let divisor = u32::try_from(fraction.len()).ok().and_then(|len| 10_u128.checked_pow(len));
        let divisor = divisor.ok_or(SizeError::Malformed)?;
        let scaled = digits.checked_mul(unit(suffix)?).ok_or(SizeError::TooLarge)?;
        u64::try_from(scaled.div_ceil(divisor)).map(Self).map_err(|_| SizeError::TooLarge)
    }
}

fn unit(suffix: &str) -> Result<u128, SizeError> {
    let power = |units: [&str; 6]| (1..).zip(units).find(|(_, it)| *it == suffix).map(|it| it.0);
    let exponent = suffix.strip_prefix(['e', 'E']).and_then(|digits| digits.parse().ok());
    match (suffix, power(BINARY), power(DECIMAL), exponent) {
        ("", ..) => Ok(1),
        ("m", ..) => Err(SizeError::Thousandths),
        (_, Some(power), ..) => Ok(1024_u128.pow(power)),
        (_, _, Some(power), _) => Ok(1000_u128.pow(power)),
        (.., Some(exponent)) => 10_u128.checked_pow(exponent).ok_or(SizeError::TooLarge),
        _ => Err(SizeError::Malformed),
    }
}

/// In the largest binary unit that loses nothing.
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut count, mut unit) = (self.0, "");
        for larger in BINARY {
            if count == 0 || count % 1024 != 0 {
                break;
            }
            (count, unit) = (count / 1024, larger);
        }
        write!(f, "{count}{unit}")
    }
}
