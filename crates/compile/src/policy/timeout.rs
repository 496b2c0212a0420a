//! Time limits.

use std::time::Duration;

use isoline_base::duration::{self, DurationError};
use isoline_model::Timeout;

/// Envoy counts in milliseconds, and would read anything shorter as no limit.
const SHORTEST: Duration = Duration::from_millis(1);
/// Envoy refuses durations near the longest that Go can write.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// Empty and zero mean the default; `infinity` and `infinite` mean no limit.
pub fn parse(text: &str) -> Result<Timeout, DurationError> {
    Ok(match text {
        "" => Timeout::Default,
        "infinity" | "infinite" => Timeout::Disabled,
        _ => match duration::parse(text)? {
            Duration::ZERO => Timeout::Default,
            limit => Timeout::After(limit.clamp(SHORTEST, LONGEST)),
        },
    })
}
