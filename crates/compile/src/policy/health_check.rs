//! Active health checks.

use std::fmt::Display;
use std::time::Duration;

use isoline_api::httpproxy as wire;
use isoline_model::{Diagnostic, HealthCheck, HttpProbe, Reason, Topic};

pub fn http(written: &wire::HealthCheckPolicy) -> Result<HealthCheck, Diagnostic> {
    let fault = |why: &dyn Display| fault(Topic::RouteError, why);
    if written.path.is_empty() {
        return Err(fault(&"path must be given"));
    }
    for (field, text) in [("path", &written.path), ("host", &written.host)] {
        isoline_vet::path(text).map_err(|error| fault(&format_args!("{field}: {error}")))?;
    }
    let range = |range: &wire::StatusRange| {
        let (start, end) = (u16::try_from(range.start).ok()?, u16::try_from(range.end).ok()?);
        (100 <= start && start < end && end <= 600).then_some(start..end)
    };
    let expected = written.expected_statuses.iter().map(range).collect::<Option<_>>();
    let expected = expected.ok_or_else(|| {
        fault(&"each of expectedStatuses needs a start from 100, and a greater end up to 600")
    })?;
    let host = (!written.host.is_empty()).then(|| written.host.clone());
    let rhythm = wire::TcpHealthCheckPolicy {
        interval_seconds: written.interval_seconds,
        timeout_seconds: written.timeout_seconds,
        unhealthy_threshold_count: written.unhealthy_threshold_count,
        healthy_threshold_count: written.healthy_threshold_count,
    };
    let http = Some(HttpProbe { path: written.path.clone(), host, expected });
    Ok(HealthCheck { http, ..connecting(&rhythm, Topic::RouteError)? })
}

pub fn tcp(written: &wire::TcpHealthCheckPolicy) -> Result<HealthCheck, Diagnostic> {
    connecting(written, Topic::TCPProxyError)
}

fn connecting(
    written: &wire::TcpHealthCheckPolicy,
    topic: Topic,
) -> Result<HealthCheck, Diagnostic> {
    let number = |field: &str, given: i64| match u32::try_from(given) {
        Ok(number) => Ok((number > 0).then_some(number)),
        Err(_) => Err(fault(topic, &format_args!("{field} must be from 0 to 4294967295"))),
    };
    let seconds = |count: Option<u32>| count.map(|count| Duration::from_secs(count.into()));
    Ok(HealthCheck {
        http: None,
        interval: seconds(number("intervalSeconds", written.interval_seconds)?),
        timeout: seconds(number("timeoutSeconds", written.timeout_seconds)?),
        unhealthy_after: number("unhealthyThresholdCount", written.unhealthy_threshold_count)?,
        healthy_after: number("healthyThresholdCount", written.healthy_threshold_count)?,
    })
}

fn fault(topic: Topic, why: &dyn Display) -> Diagnostic {
    let message = format_args!("healthCheckPolicy: {why}");
    Diagnostic::new(topic, Reason::HealthCheckPolicyInvalid, message)
}
