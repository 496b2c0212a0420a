//! `isoline serve`.

mod args;
mod port;
mod protection;
mod source;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, thread};

use isoline_pki::ServerTls;
use isoline_xds::{Cache, Server};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

pub use self::args::Args;
use self::port::{Port, PortError};
use self::source::Source;
use crate::admin::{Admin, Pages};
use crate::pipeline::Pipeline;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Flags(#[from] args::Conflict),
    #[error(transparent)]
    Port(#[from] PortError),
    #[error("{0}; `isoline certgen` makes certificates for xDS, and --insecure does without")]
    Tls(#[from] isoline_pki::Error),
    #[error(transparent)]
    Files(#[from] isoline_files::Error),
    #[error(transparent)]
    Cluster(#[from] isoline_kube::Error),
    #[error("cannot {0}: {1}")]
    System(&'static str, #[source] io::Error),
    #[error("a task stopped unexpectedly, which is a bug: {0}")]
    Task(#[from] JoinError),
    #[error("the compiler stopped unexpectedly, which is a bug")]
    Compiler,
}

/// Serves until SIGTERM or SIGINT, or until something fails for good.
pub async fn run(args: Args) -> Result<(), Error> {
    args.check()?;
    let stop_requested = stop_signal().map_err(|error| Error::System("handle signals", error))?;
    let shutdown = CancellationToken::new();
    let ready = Arc::new(AtomicBool::new(false));
    let mut tasks = JoinSet::new();
    let mut result = tokio::select! {
        failure = serve(&args, &ready, &mut tasks, &shutdown) => failure,
        () = stop_requested => {
            tracing::info!("shutting down");
            Ok(())
        }
    };
    ready.store(false, Ordering::Relaxed);
    shutdown.cancel();
    while let Some(ended) = tasks.join_next().await {
        result = result.and(ended?);
    }
    result
}

/// Returns only on a failure.
async fn serve(
    args: &Args,
    ready: &Arc<AtomicBool>,
    tasks: &mut JoinSet<Result<(), Error>>,
    shutdown: &CancellationToken,
) -> Result<(), Error> {
    let mut registry = Registry::default();
    let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
    registry.register("isoline_build", "The version that is running", version);

    let options = xds_options(&args.xds)?;
    let admin_ports = open_admin_ports(&args.ports)?;
    let xds_address = SocketAddr::new(args.xds.xds_address, args.xds.xds_port);
    let xds_port = Port::claim(xds_address, "xds")?;

    let cache = Cache::new();
    let server = Server::new(cache.clone(), options, &mut registry);
    let pipeline =
        Pipeline::new(args.compile_settings(), args.envoy_settings(), cache.clone(), &mut registry);
    let source = Source::start(args, pipeline.intake(), &mut registry, tasks, shutdown).await?;
    let (complete, compiler_stopped) = spawn_compiler(pipeline, source)?;

    let admin = Arc::new(Admin { registry, cache, ready: ready.clone() });
    for (listener, pages) in admin_ports {
        tokio::spawn(admin.clone().serve(listener, pages));
    }

    tokio::select! {
        Some(ended) = tasks.join_next() => return ended?,
        first_build = complete => first_build.map_err(|_| Error::Compiler)?,
    }
    let serving = server.serve(xds_port.open()?, shutdown.clone());
    tasks.spawn(async {
        serving.await;
        Ok(())
    });
    ready.store(true, Ordering::Relaxed);
    tracing::info!(address = %xds_address, "serving xDS");

    tokio::select! {
        Some(ended) = tasks.join_next() => ended?,
        _ = compiler_stopped => Err(Error::Compiler),
    }
}

fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

fn xds_options(flags: &args::Xds) -> Result<isoline_xds::Options, Error> {
    let mut options = isoline_xds::Options::default();
    if !flags.insecure {
        let args::Xds { contour_cafile, contour_cert_file, contour_key_file, .. } = flags;
        let tls = ServerTls::load(contour_cafile, contour_cert_file, contour_key_file)?;
        options.tls = Some(Arc::new(move || tls.current()));
    }
    Ok(options)
}

/// Pages that are given the same address share a listener.
fn open_admin_ports(flags: &args::Ports) -> Result<Vec<(TcpListener, Vec<Pages>)>, PortError> {
    let wanted = [
        (Pages::Metrics, "http", SocketAddr::new(flags.http_address, flags.http_port)),
        (Pages::Health, "health", SocketAddr::new(flags.health_address, flags.health_port)),
        (
            Pages::Debug,
            "debug-http",
            SocketAddr::new(flags.debug_http_address, flags.debug_http_port),
        ),
    ];
    let mut open = Vec::new();
    for (index, &(_, flags, address)) in wanted.iter().enumerate() {
        if wanted[..index].iter().all(|(.., earlier)| *earlier != address) {
            let sharing = wanted.iter().filter(|(.., other)| *other == address);
            open.push((Port::claim(address, flags)?.open()?, sharing.map(|each| each.0).collect()));
        }
    }
    Ok(open)
}

/// Compiles on a thread of its own, so that no compile holds up the network or an endpoint.
///
/// The first receiver hears when the cache is first complete; the second, if the thread ends.
fn spawn_compiler(
    mut pipeline: Pipeline,
    source: Source,
) -> Result<(oneshot::Receiver<()>, oneshot::Receiver<()>), Error> {
    let (complete, on_complete) = oneshot::channel();
    let (alive, on_stopped) = oneshot::channel();
    let compile = move || {
        let _alive = alive;
        let mut complete = Some(complete);
        loop {
            pipeline.wait();
            let step = pipeline.step();
            if let Some(first_time) = complete.take_if(|_| pipeline.is_published()) {
                _ = first_time.send(());
            }
            source.fetch(step.fetch);
            source.report(step.reports);
        }
    };
    let spawned = thread::Builder::new().name("compiler".into()).spawn(compile);
    spawned.map_err(|error| Error::System("start the compiler", error))?;
    Ok((on_complete, on_stopped))
}
