//! Isoline's own HTTP pages: health, metrics and debugging.

mod explain;
mod metrics;
mod profile;
mod resources;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response, StatusCode, Uri};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use isoline_xds::Gateways;
use prometheus_client::encoding::prometheus_text;
use tokio::io::{AsyncRead, AsyncWrite};

pub use self::metrics::MetricsPage;
use crate::pipeline::Inquirer;

const PLAIN: &str = "text/plain; charset=utf-8";

type Body = Full<Bytes>;

/// A group of pages that has its own address flags.
#[derive(Clone, Copy)]
pub enum Pages {
    Health,
    Metrics,
    Debug,
}

pub struct Admin {
    pub metrics: MetricsPage,
    pub gateways: Gateways,
    pub inquirer: Inquirer,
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

    async fn answer(&self, request: &Request<Incoming>, pages: &[Pages]) -> Response<Body> {
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return plain(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD");
        }
        for &pages in pages {
            if let Some(found) = self.page(pages, request.uri()).await {
                return found;
            }
        }
        plain(StatusCode::NOT_FOUND, "no such page")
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
            (Pages::Debug, "/debug/explain") => {
                Some(explain::page(&self.inquirer, uri.query().unwrap_or_default()).await)
            }
            (Pages::Debug, path) => {
                if let Some(rest) = path.strip_prefix("/debug/pprof") {
                    return profile::page(rest, uri.query().unwrap_or_default()).await;
                }
                // Listing 50,000 resources must not hold up this thread's other tasks.
                tokio::task::block_in_place(|| match path.strip_prefix("/debug/resources") {
                    Some(rest) => resources::page(self.gateways.default_cache(), rest),
                    None => {
                        let rest = path.strip_prefix("/debug/gateways")?;
                        resources::gateway_page(&self.gateways, rest)
                    }
                })
            }
            _ => None,
        }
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
