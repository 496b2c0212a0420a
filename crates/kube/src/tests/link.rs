//! A link to the API server whose faults a test scripts.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, StreamExt};
use http::{Request, Response};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::server::{Server, reply};
use crate::api::{Chunks, Fault, Transport};

#[derive(Clone, Copy)]
pub enum Trouble {
    Unreachable,
    Code(u16),
    RetryAfter(u64),
    /// The request reaches the server after this many seconds.
    Slow(u64),
    /// The response ends cleanly, but early.
    Truncated,
    /// The response stalls for good after this many pieces.
    Stalled(usize),
}

/// One replica's way to the server.
#[derive(Default)]
pub struct Link {
    server: Server,
    /// Requests that contain the text meet the trouble, so many more times.
    script: Mutex<Vec<(&'static str, usize, Trouble)>>,
    requests: Mutex<Vec<(Instant, String)>>,
    pub renewals: AtomicUsize,
}

impl Link {
    pub fn to(server: &Server) -> Arc<Self> {
        Arc::new(Self { server: server.clone(), ..Self::default() })
    }

    pub fn fail(&self, text: &'static str, trouble: Trouble) {
        self.fail_times(text, usize::MAX, trouble);
    }

    pub fn fail_times(&self, text: &'static str, times: usize, trouble: Trouble) {
        self.script.lock().push((text, times, trouble));
    }

    pub fn mend(&self) {
        self.script.lock().clear();
    }

    /// When the requests were made whose method and path contain `text`.
    pub fn times(&self, text: &str) -> Vec<Instant> {
        let requests = self.requests.lock();
        requests.iter().filter(|(_, line)| line.contains(text)).map(|(at, _)| *at).collect()
    }

    pub fn count(&self, text: &str) -> usize {
        self.times(text).len()
    }
}

impl Transport for Link {
    fn server(&self) -> String {
        "api.test".into()
    }

    fn send(&self, request: Request<Vec<u8>>) -> BoxFuture<'_, Result<Response<Chunks>, Fault>> {
        let line = format!("{} {}", request.method(), request.uri());
        let mut script = self.script.lock();
        let step = script.iter_mut().find(|(text, left, _)| *left > 0 && line.contains(text));
        let trouble = step.map(|(_, left, trouble)| {
            *left -= 1;
            *trouble
        });
        self.requests.lock().push((Instant::now(), line));
        Box::pin(async move {
            match trouble {
                Some(Trouble::Unreachable) => Err(Fault::Unreachable("refused".into())),
                Some(Trouble::Code(code)) => Ok(reply(code, &json!({"message": "scripted"}))),
                Some(Trouble::RetryAfter(seconds)) => {
                    let mut response = reply(429, &json!({}));
                    response.headers_mut().insert("retry-after", seconds.into());
                    Ok(response)
                }
                Some(Trouble::Slow(seconds)) => {
                    sleep(Duration::from_secs(seconds)).await;
                    Ok(self.server.answer(&request))
                }
                Some(Trouble::Truncated) => {
                    Ok(self.server.answer(&request).map(|body| body.take(1).boxed()))
                }
                Some(Trouble::Stalled(pieces)) => {
                    let stall = |body: Chunks| body.take(pieces).chain(stream::pending()).boxed();
                    Ok(self.server.answer(&request).map(stall))
                }
                None => Ok(self.server.answer(&request)),
            }
        })
    }

    fn renew(&self) {
        self.renewals.fetch_add(1, Ordering::Relaxed);
    }
}
