//! Retries.

use isoline_api::httpproxy::RETRY_CONDITIONS;
use isoline_base::Str;
use isoline_model::{Diagnostic, Retry, Timeout};

use super::{ignored, timeout};

const DEFAULT_FAILURE: &str = "5xx";

#[derive(Debug, thiserror::Error)]
pub enum RetryError {
    #[error("the number of retries is {0}; use -1 for none, or a number up to 4294967295")]
    Count(i64),
    #[error("{0} is not an HTTP status")]
    Status(i64),
}

/// A retry policy as its author wrote it.
pub struct Written<'a> {
    pub on: &'a [Str],
    /// 0 means one retry, and -1 none.
    pub count: i64,
    pub per_try_timeout: &'a str,
    pub statuses: &'a [i64],
}

pub fn compile(written: &Written<'_>, warnings: &mut Vec<Diagnostic>) -> Result<Retry, RetryError> {
    let count = match written.count {
        -1 => 0,
        0 => 1,
        count => u32::try_from(count).map_err(|_| RetryError::Count(count))?,
    };
    let statuses = (written.statuses.iter())
        .map(|&status| u32::try_from(status).map_err(|_| RetryError::Status(status)))
        .collect::<Result<_, _>>()?;
    let per_try_timeout = timeout::parse(written.per_try_timeout).unwrap_or_else(|error| {
        warnings.push(ignored("the per-try timeout", error));
        Timeout::Default
    });
    // Envoy skips a name that it does not know, and so must not be sent one in silence.
    for unknown in written.on.iter().filter(|name| !RETRY_CONDITIONS.contains(&name.as_str())) {
        let known = format!("use one of {}", RETRY_CONDITIONS.join(", "));
        warnings.push(ignored(format_args!("the retry condition {unknown:?}"), known));
    }
    let on =
        if written.on.is_empty() { [DEFAULT_FAILURE.into()].into() } else { written.on.into() };
    Ok(Retry { on, count, per_try_timeout, statuses, backoff: None })
}
