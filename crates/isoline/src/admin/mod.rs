//! Isoline's own HTTP pages: health, metrics and debugging.

mod explain;
mod metrics;
mod page;
mod profile;
mod resources;
mod status;
mod watch;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use isoline_xds::Gateways;
use prometheus_client::encoding::prometheus_text;
use tokio::io::{AsyncRead, AsyncWrite};

pub use self::metrics::MetricsPage;
pub use self::status::Outlook;
use crate::pipeline::{Followers, Inquirer};

const PLAIN: &str = "text/plain; charset=utf-8";

type Body = Full<Bytes>;

/// A group of pages that has its own address flags.
#[derive(Clone, Copy, PartialEq)]
pub enum Pages {
    Health,
    Metrics,
    Debug,
}

pub struct Admin {
    pub metrics: MetricsPage,
    pub gateways: Gateways,
    pub inquirer: Inquirer,
    pub followers: Arc<Followers>,
    pub outlook: Outlook,
    pub ready: Arc<AtomicBool>,
}

impl Admin {
    /// Answers the requests of one connection.
    pub async fn serve(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        pages: Vec<Pages>,
    ) {
        let answer = service_fn(move |request| {
            let (admin, pages) = (self.clone(), pages.clone());
            async move { Ok::<_, Infallible>(admin.answer(&request, &pages).await) }
        });
        // The timer lets hyper drop a client that never sends its headers.
        let mut server = http1::Builder::new();
        _ = server.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), answer).await;
    }

    async fn answer(
        &self,
        request: &Request<Incoming>,
        pages: &[Pages],
    ) -> Response<watch::Stream> {
        let uri = request.uri();
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return plain(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD")
                .map(Body::boxed_unsync);
        }
        if uri.path() == "/debug/watch" && pages.contains(&Pages::Debug) {
            return watch::page(&self.followers, uri.query().unwrap_or_default());
        }
        for &pages in pages {
            if let Some(found) = self.page(pages, uri).await {
                return found.map(Body::boxed_unsync);
            }
        }
        plain(StatusCode::NOT_FOUND, "no such page").map(Body::boxed_unsync)
    }

    async fn page(&self, pages: Pages, uri: &Uri) -> Option<Response<Body>> {
        match (pages, uri.path()) {
            // Restarting cures neither a slow start nor an API server outage, so both pass.
            (Pages::Health, "/health" | "/healthz") => Some(plain(StatusCode::OK, "OK")),
            (Pages::Health, "/ready" | "/readyz") => Some(if self.ready.load(Ordering::Relaxed) {
                plain(StatusCode::OK, "OK")
            } else {
                plain(StatusCode::SERVICE_UNAVAILABLE, "not serving xDS")
            }),
            (Pages::Metrics, "/metrics") => {
                Some(match tokio::task::block_in_place(|| self.metrics.render()) {
                    Ok(page) => respond(StatusCode::OK, prometheus_text::CONTENT_TYPE, page),
                    Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, error),
                })
            }
            (Pages::Debug, path) => self.debug_page(path, uri.query().unwrap_or_default()).await,
            _ => None,
        }
    }

    async fn debug_page(&self, path: &str, query: &str) -> Option<Response<Body>> {
        if let Some(rest) = path.strip_prefix("/debug/pprof") {
            return profile::page(rest, query).await;
        }
        match path {
            "/" => Some(page::page(self, query).await),
            "/debug/explain" => Some(explain::page(&self.inquirer, query).await),
            // Listing 50,000 resources must not hold up this thread's other tasks.
            _ => tokio::task::block_in_place(|| self.listing(path, query)),
        }
    }

    fn listing(&self, path: &str, query: &str) -> Option<Response<Body>> {
        if let Some(rest) = path.strip_prefix("/debug/resources") {
            return resources::page(self.gateways.default_cache(), rest);
        }
        match path {
            "/debug/status" => Some(json(&self.report())),
            "/debug/versions" => Some(status::versions(&self.gateways, query)),
            _ => resources::gateway_page(&self.gateways, path.strip_prefix("/debug/gateways")?),
        }
    }
}

/// The first value of `name` in `query`, or an empty one.
fn parameter(query: &str, name: &str) -> String {
    let mut pairs = form_urlencoded::parse(query.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned()).unwrap_or_default()
}

fn json(value: &impl serde::Serialize) -> Response<Body> {
    match serde_json::to_string(value) {
        Ok(text) => respond(StatusCode::OK, "application/json", text + "\n"),
        Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, error),
    }
}

fn plain(status: StatusCode, line: impl std::fmt::Display) -> Response<Body> {
    respond(status, PLAIN, format!("{line}\n"))
}

fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response<Body> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
