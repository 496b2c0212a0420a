//! `isoline envoy shutdown`.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use isoline_base::duration;
use tokio::time::sleep;

use super::{Error, READY_FILE, admin, remove_stale};

/// Long enough for an Envoy that has just started to open its socket.
const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_millis(600), Duration::from_millis(1200)];
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub struct Args {
    /// The Unix socket of Envoy's admin interface.
    #[arg(long, value_name = "PATH", default_value = "/admin/admin.sock")]
    admin_address: PathBuf,
    /// Deprecated, and without effect.
    #[arg(long = "admin-port", value_name = "PORT")]
    _admin_port: Option<u16>,
    /// The wait before Envoy turns unready.
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = duration::parse)]
    drain_delay: Duration,
    /// The wait after that, before connections are first counted.
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = duration::parse)]
    check_delay: Duration,
    /// The time between counts.
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = duration::parse)]
    check_interval: Duration,
    /// The drain is over when no more client connections than this are open.
    #[arg(long, value_name = "COUNT", default_value_t)]
    min_open_connections: u64,
    /// The file to write then.
    #[arg(long, value_name = "PATH", default_value = READY_FILE)]
    ready_file: PathBuf,
}

pub async fn run(args: Args, stop: impl Future<Output = ()>) -> Result<(), Error> {
    remove_stale(&args.ready_file);
    tokio::select! {
        () = drain(&args) => {
            fs::write(&args.ready_file, "").map_err(|error| Error::ReadyFile(args.ready_file, error))
        }
        () = stop => {
            tracing::info!("stopped before the drain was over");
            Ok(())
        }
    }
}

/// Returns when Envoy may stop. While it is there but cannot be asked, it may still have clients,
/// so that wait is left for the pod's grace period to end.
async fn drain(args: &Args) {
    let socket = &args.admin_address;
    let gone = |error| tracing::warn!(socket = %socket.display(), %error, "no Envoy to drain");
    sleep(args.drain_delay).await;
    let mut unready = match retry(async || admin::fail_health_checks(socket).await).await {
        Ok(()) => true,
        Err(error @ admin::Error::Absent(_)) => return gone(error),
        Err(error) => {
            tracing::warn!(%error, "cannot turn Envoy unready");
            false
        }
    };
    sleep(args.check_delay).await;
    loop {
        match retry(async || admin::client_connections(socket).await).await {
            Ok(open) if open <= args.min_open_connections => {
                return tracing::info!(open, "Envoy is drained");
            }
            Ok(open) => tracing::info!(open, "waiting for connections to close"),
            Err(error @ admin::Error::Absent(_)) => return gone(error),
            Err(error) => tracing::warn!(%error, "cannot count Envoy's connections"),
        }
        sleep(args.check_interval.max(SHORTEST_INTERVAL)).await;
        unready = unready || admin::fail_health_checks(socket).await.is_ok();
    }
}

async fn retry<T>(request: impl AsyncFn() -> Result<T, admin::Error>) -> Result<T, admin::Error> {
    for pause in RETRY_PAUSES {
        match request().await {
            Ok(answer) => return Ok(answer),
            Err(_) => sleep(pause).await,
        }
    }
    request().await
}
