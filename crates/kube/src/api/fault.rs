//! Why a request failed.

use std::time::Duration;

use serde::Deserialize;

/// Long enough for a validation error, short enough for one line of a log.
const LONGEST_MESSAGE: usize = 400;

/// A failure that a later attempt may not meet. Never holds an object's content.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("{0}")]
    Unreachable(String),
    /// A watch that had been working broke off, as load balancers make them do.
    #[error("the watch was interrupted")]
    Interrupted,
    #[error("no answer in time")]
    Silent,
    #[error("the credentials were refused")]
    Unauthorized,
    #[error("{0}")]
    Forbidden(String),
    /// A 404 in which the API server names the object that it lacks.
    #[error("no such object")]
    NoObject,
    /// Any other 404. A server that is still starting gives these too.
    #[error("the API server does not serve this resource")]
    NotServed,
    #[error("the object was changed meanwhile")]
    Conflict,
    /// The server cannot go on from our resourceVersion or continue token.
    #[error("the resourceVersion has expired")]
    Expired,
    #[error("too many requests")]
    Throttled { retry_after: Duration },
    #[error("status {code}: {message}")]
    Refused { code: u16, message: String },
    #[error("the API server sent {0}")]
    Garbled(&'static str),
}

/// The API server's account of a failure.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
    message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details {
    name: String,
    retry_after_seconds: u64,
    causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
}

impl Fault {
    pub(super) fn from_response(head: &http::response::Parts, body: &[u8]) -> Self {
        let mut status: Status = serde_json::from_slice(body).unwrap_or_default();
        status.code = head.status.as_u16();
        let header = head.headers.get(http::header::RETRY_AFTER);
        if let Some(seconds) = header.and_then(|value| value.to_str().ok()?.parse().ok()) {
            status.details.retry_after_seconds = seconds;
        }
        Self::from_status(status)
    }

    /// Reads the object of a watch's `ERROR` event.
    pub(crate) fn from_event(object: &[u8]) -> Self {
        Self::from_status(serde_json::from_slice(object).unwrap_or_default())
    }

    fn from_status(Status { code, message, details }: Status) -> Self {
        let message = message.chars().take(LONGEST_MESSAGE);
        let message = message.map(|char| if char.is_control() { ' ' } else { char }).collect();
        let too_new = details.causes.iter().any(|cause| cause.reason == "ResourceVersionTooLarge");
        match code {
            401 => Self::Unauthorized,
            403 => Self::Forbidden(message),
            404 if details.name.is_empty() => Self::NotServed,
            404 => Self::NoObject,
            409 => Self::Conflict,
            410 => Self::Expired,
            429 => {
                Self::Throttled { retry_after: Duration::from_secs(details.retry_after_seconds) }
            }
            _ if too_new => Self::Expired,
            _ => Self::Refused { code, message },
        }
    }

    /// The `cause` label of the fault counter.
    pub(crate) fn label(&self) -> &'static str {
        match self {
            Self::Unreachable(_) => "unreachable",
            Self::Interrupted => "interrupted",
            Self::Silent => "timeout",
            Self::Unauthorized => "unauthorized",
            Self::Forbidden(_) => "forbidden",
            Self::NoObject | Self::NotServed => "not_found",
            Self::Conflict => "conflict",
            Self::Expired => "expired",
            Self::Throttled { .. } => "throttled",
            Self::Refused { .. } => "refused",
            Self::Garbled(_) => "garbled",
        }
    }
}
