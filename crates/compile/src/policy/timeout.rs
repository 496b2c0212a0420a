//! Time limits.

use std::time::Duration;

use isoline_api::httpproxy::TimeoutPolicy;
use isoline_base::duration::{self, DurationError};
use isoline_model::{Diagnostic, Reason, Timeout, Topic};

/// Envoy counts in milliseconds, and would read anything shorter as no limit.
const SHORTEST: Duration = Duration::from_millis(1);
/// Envoy refuses durations near the longest that Go can write.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// Empty and zero mean the default; `infinity` and `infinite` mean no limit.
pub fn parse(text: &str) -> Result<Timeout, DurationError> {
    Ok(match text {
        "" => Timeout::Default,
        "infinity" | "infinite" => Timeout::Disabled,
        _ => match span(text)? {
            Duration::ZERO => Timeout::Default,
            limit => Timeout::After(limit),
        },
    })
}

/// Zero, or a duration that Envoy takes.
pub fn span(text: &str) -> Result<Duration, DurationError> {
    duration::parse(text)
        .map(|span| if span.is_zero() { span } else { span.clamp(SHORTEST, LONGEST) })
}

#[derive(Default)]
pub struct Timeouts {
    pub response: Timeout,
    pub idle: Timeout,
    pub idle_connection: Timeout,
}

pub fn compile(written: Option<&TimeoutPolicy>, topic: Topic) -> Result<Timeouts, Diagnostic> {
    let Some(written) = written else { return Ok(Timeouts::default()) };
    let limit = |field: &str, text: &str| {
        parse(text).map_err(|error| {
            let message = format_args!("timeoutPolicy.{field}: {error}");
            Diagnostic::new(topic, Reason::TimeoutPolicyNotValid, message)
        })
    };
    Ok(Timeouts {
        response: limit("response", &written.response)?,
        idle: limit("idle", &written.idle)?,
        idle_connection: limit("idleConnection", &written.idle_connection)?,
    })
}
