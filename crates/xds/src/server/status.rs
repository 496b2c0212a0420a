//! How a gRPC stream starts and ends.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Response};

use crate::wire::WireError;

const OK: u16 = 0;
const INVALID_ARGUMENT: u16 = 3;
const RESOURCE_EXHAUSTED: u16 = 8;
const FAILED_PRECONDITION: u16 = 9;
const UNIMPLEMENTED: u16 = 12;
const UNAVAILABLE: u16 = 14;

/// Why a stream is ended with an error. No message repeats what the client sent.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Wire(#[from] WireError),
    #[error(
        "only the streaming methods of ADS, CDS, EDS, LDS, RDS, SRDS, SDS and RTDS v3 are served"
    )]
    UnknownMethod,
    #[error("a connection may have at most {0} streams")]
    TooManyStreams(usize),
    #[error("a stream may watch at most {0} names of a type")]
    TooManyNames(usize),
    #[error("{0}")]
    Unfit(Box<str>),
    #[error("this replica does not serve the certificate's Gateway, or not yet")]
    UnknownGateway,
    #[error("a Gateway may have at most {0} connections to a replica")]
    TooManyConnections(usize),
    #[error("a Gateway's Envoys may together hold at most {0} bytes of {1}")]
    TooMuch(usize, &'static str),
}

impl Refusal {
    fn code(&self) -> u16 {
        match self {
            Self::Wire(WireError::Malformed | WireError::WrongType) => INVALID_ARGUMENT,
            Self::Wire(WireError::Compressed) | Self::UnknownMethod => UNIMPLEMENTED,
            Self::Wire(WireError::TooLarge { .. } | WireError::TooManyNames(_))
            | Self::TooManyConnections(_)
            | Self::TooMuch(..)
            | Self::TooManyStreams(_)
            | Self::TooManyNames(_) => RESOURCE_EXHAUSTED,
            Self::Unfit(_) => FAILED_PRECONDITION,
            Self::UnknownGateway => UNAVAILABLE,
        }
    }
}

pub fn response_head() -> Response<()> {
    let mut head = Response::new(());
    head.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    head
}

/// The percent-encoding of a gRPC message.
fn escape(message: &str) -> String {
    let escaped = message.bytes().map(|byte| match byte {
        b' '..=b'~' if byte != b'%' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    });
    escaped.collect()
}

pub fn trailers(refusal: Option<&Refusal>) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", refusal.map_or(OK, Refusal::code).into());
    if let Some(Ok(message)) = refusal.map(|refusal| escape(&refusal.to_string()).try_into()) {
        trailers.insert("grpc-message", message);
    }
    trailers
}
