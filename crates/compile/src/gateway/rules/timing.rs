//! Timeouts and retries.

use std::time::Duration;

use isoline_api::gateway::Rule;
use isoline_model::{Retry, Timeout};

use crate::gateway::backend::Fault;
use crate::policy::timeout;

/// `reset` takes in an attempt's timeout.
const RETRIED: [&str; 4] = ["connect-failure", "refused-stream", "reset", "retriable-status-codes"];
/// Envoy's own mean wait, rounded up.
const USUAL_BACKOFF: Duration = Duration::from_millis(13);
/// The longest wait before a retry, in mean first waits.
const LONGEST_WAIT: u32 = 20;

/// The limit on the whole response, and when to try again.
pub(super) fn compile(rule: &Rule) -> Result<(Timeout, Option<Retry>), Fault> {
    let (whole, each) = match &rule.timeouts {
        Some(written) => (limit(&written.request)?, limit(&written.backend_request)?),
        None => Default::default(),
    };
    let Some(written) = &rule.retry else {
        // Envoy's limit on an attempt ends with the response's headers, and this one does not.
        let is_tighter = matches!(each, Timeout::After(_)) || whole == Timeout::Default;
        return Ok((if is_tighter { each } else { whole }, None));
    };
    let retry = Retry {
        on: RETRIED.map(Into::into).into(),
        count: written.attempts.unwrap_or(1),
        per_try_timeout: if each == Timeout::Disabled { Timeout::Default } else { each },
        statuses: written.codes.iter().map(|&code| code.into()).collect(),
        backoff: span(&written.backoff)?.map(|wait| wait.max(Duration::from_millis(1))),
    };
    let whole = match (whole, each) {
        // The default limit must not cut short the attempts that are allowed.
        (Timeout::Default, Timeout::After(each)) => {
            let waits = retry.backoff.unwrap_or(USUAL_BACKOFF).saturating_mul(LONGEST_WAIT);
            Timeout::After((each + waits).saturating_mul(retry.count).saturating_add(each))
        }
        (Timeout::Default, each) => each,
        (whole, _) => whole,
    };
    Ok((whole, Some(retry)))
}

/// `None` if it is not written.
pub(super) fn span(text: &str) -> Result<Option<Duration>, Fault> {
    (!text.is_empty()).then(|| timeout::span(text).map_err(Fault::unsupported)).transpose()
}

fn limit(text: &str) -> Result<Timeout, Fault> {
    Ok(match span(text)? {
        None => Timeout::Default,
        Some(Duration::ZERO) => Timeout::Disabled,
        Some(limit) => Timeout::After(limit),
    })
}
