//! The ports of Isoline's own pages.

use std::sync::Arc;
use std::time::Duration;

use isoline_config::{Config, TlsFiles};
use isoline_pki::ServerTls;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::Error;
use super::port::Port;
use crate::admin::{Admin, Pages};

/// Accepting fails while file descriptors are short, and trying again at once would spin.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);
const LONGEST_HANDSHAKE: Duration = Duration::from_secs(10);

pub struct AdminPort {
    listener: TcpListener,
    pages: Vec<Pages>,
    tls: Option<ServerTls>,
}

/// Pages that are given the same address share a listener.
pub fn open(config: &Config) -> Result<Vec<AdminPort>, Error> {
    let load = |TlsFiles { certificate, key, authority }: &TlsFiles| {
        ServerTls::load_for_metrics(authority.as_deref(), certificate, key)
    };
    let mut tls = config.metrics.tls.as_ref().map(load).transpose().map_err(Error::MetricsTls)?;
    // Metrics come first, and so take the TLS.
    let wanted = [
        (Pages::Metrics, "http", config.metrics.address),
        (Pages::Health, "health", config.health_address),
        (Pages::Debug, "debug-http", config.debug_address),
    ];
    let mut open = Vec::new();
    for (index, &(_, flags, address)) in wanted.iter().enumerate() {
        if wanted[..index].iter().all(|(.., earlier)| *earlier != address) {
            let sharing = wanted.iter().filter(|(.., other)| *other == address);
            open.push(AdminPort {
                listener: Port::claim(address, flags)?.open()?,
                pages: sharing.map(|each| each.0).collect(),
                tls: tls.take(),
            });
        }
    }
    Ok(open)
}

impl AdminPort {
    pub async fn serve(self, admin: Arc<Admin>) {
        loop {
            let Ok((stream, _)) = self.listener.accept().await else {
                sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                continue;
            };
            let (admin, pages) = (admin.clone(), self.pages.clone());
            let Some(tls) = &self.tls else {
                tokio::spawn(admin.serve(stream, pages));
                continue;
            };
            let handshake = TlsAcceptor::from(tls.current()).accept(stream);
            tokio::spawn(async move {
                match timeout(LONGEST_HANDSHAKE, handshake).await {
                    Ok(Ok(stream)) => admin.serve(stream, pages).await,
                    Ok(Err(error)) => tracing::debug!(%error, "refused a client of the metrics"),
                    Err(_) => {}
                }
            });
        }
    }
}
