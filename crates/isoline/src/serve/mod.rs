//! `isoline serve`.

mod args;
mod balance;
mod hearsay;
mod port;
mod protection;
mod source;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, thread};

use isoline_envoy::Layout;
use isoline_pki::ServerTls;
use isoline_xds::{Cache, Requirements, Server};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

pub use self::args::Args;
use self::balance::Balancing;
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

/// What has been started, and must be stopped in order.
#[derive(Default)]
struct Running {
    ready: Arc<AtomicBool>,
    tasks: JoinSet<Result<(), Error>>,
    shutdown: CancellationToken,
    cluster: Option<isoline_kube::Handle>,
    /// Present once xDS is served.
    balancing: Option<Balancing>,
}

/// Serves until SIGTERM or SIGINT, or until something fails for good.
pub async fn run(args: Args) -> Result<(), Error> {
    args.check()?;
    let mut signals = StopSignals::new().map_err(|error| Error::System("handle signals", error))?;
    let mut running = Running::default();
    let result = tokio::select! {
        failure = serve(&args, &mut running) => failure,
        () = signals.next() => {
            tracing::info!("shutting down");
            Ok(())
        }
    };
    tokio::select! {
        stopped = running.stop(result.is_ok()) => result.and(stopped),
        () = signals.next() => {
            tracing::info!("exiting at once, on another signal");
            result
        }
    }
}

impl Running {
    /// The source runs to the end, so that the Envoys still here get every change.
    async fn stop(mut self, gradually: bool) -> Result<(), Error> {
        self.ready.store(false, Ordering::Relaxed);
        if let Some(cluster) = &self.cluster {
            cluster.resign();
        }
        if let Some(balancing) = self.balancing.filter(|_| gradually) {
            balancing.hand_over().await;
        }
        self.shutdown.cancel();
        let mut result = Ok(());
        while let Some(ended) = self.tasks.join_next().await {
            result = result.and(ended?);
        }
        result
    }
}

/// Returns only on a failure.
async fn serve(args: &Args, running: &mut Running) -> Result<(), Error> {
    let Running { ready, tasks, shutdown, .. } = running;
    let mut registry = Registry::default();
    let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
    registry.register("isoline_build", "The version that is running", version);

    let mut options = xds_options(&args.xds)?;
    options.requirements = requirements(args.envoy_layout);
    let admin_ports = open_admin_ports(&args.ports)?;
    let xds_address = SocketAddr::new(args.xds.xds_address, args.xds.xds_port);
    let xds_port = Port::claim(xds_address, "xds")?;

    let cache = Cache::new();
    let pipeline =
        Pipeline::new(args.compile_settings(), args.envoy_settings(), cache.clone(), &mut registry);
    let source = Source::start(args, pipeline.intake(), &mut registry, tasks, shutdown).await?;
    running.cluster = source.cluster();
    if let Some(cluster) = source.cluster() {
        options.zone_of_node = Some(Arc::new(move |node| cluster.zone_of_node(node)));
    }
    let server = Server::new(cache.clone(), options, &mut registry);
    let electorate = source.cluster().zip(args.cluster_options().election);
    if let Some((cluster, election)) = electorate.clone() {
        tokio::spawn(hearsay::run(cluster, election, cache.clone(), pipeline.hearsay()));
    }
    let balancing = Balancing::new(&args.balance, server.fleet(), electorate, &mut registry);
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
        never = running.balancing.insert(balancing).run(ready) => match never {},
    }
}

struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    fn new() -> io::Result<Self> {
        let terminate = signal(SignalKind::terminate())?;
        Ok(Self { terminate, interrupt: signal(SignalKind::interrupt())? })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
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

fn requirements(layout: Layout) -> Requirements {
    Requirements {
        oldest_envoy: layout.oldest_envoy(),
        removable_secrets: layout == Layout::Sharded,
        reason: format!("isoline serve runs with --envoy-layout={layout}"),
    }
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
