//! `/debug/watch`: a line of JSON for each step that an object's changes take, without end.

use std::convert::Infallible;

use futures_util::stream;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Bytes, Frame};
use tokio::time::timeout;

use super::{parameter, plain};
use crate::pipeline::Followers;
use crate::status::parse_key;
use crate::status::report::HEARTBEAT;

pub(super) type Stream = UnsyncBoxBody<Bytes, Infallible>;

/// `query` has `object`, as `NAMESPACE/NAME`.
pub(super) fn page(followers: &Followers, query: &str) -> Response<Stream> {
    let refuse = |status, why: &str| plain(status, why).map(BodyExt::boxed_unsync);
    let steps = match parse_key(&parameter(query, "object")).map(|key| followers.add(key)) {
        Ok(Some(steps)) => steps,
        Ok(None) => return refuse(StatusCode::TOO_MANY_REQUESTS, "too many watches are open"),
        Err(expected) => return refuse(StatusCode::BAD_REQUEST, expected),
    };
    let lines = stream::unfold(steps, |mut steps| async {
        let line = match timeout(HEARTBEAT, steps.recv()).await {
            Ok(step) => serde_json::to_string(&step?).ok()?,
            Err(_) => String::new(),
        };
        Some((Ok(Frame::data(Bytes::from(line + "\n"))), steps))
    });
    let mut response = Response::new(StreamBody::new(lines).boxed_unsync());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/x-ndjson"));
    response
}
