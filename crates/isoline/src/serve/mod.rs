//! `isoline serve`.

mod admin_ports;
mod balance;
mod configure;
mod hearsay;
mod port;
mod source;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, thread};

use isoline_base::Key;
use isoline_config::{Flags, TlsFiles, Xds};
use isoline_envoy::Layout;
use isoline_pki::ServerTls;
use isoline_pki::gateway::{self, GatewayTrust};
use isoline_xds::{GatewayTls, Gateways, Options, Requirements, Server};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use self::balance::Balancing;
pub use self::balance::Neighbours;
use self::port::{Port, PortError};
pub use self::source::Source;
use crate::admin::{Admin, MetricsPage, Outlook};
use crate::logging::Verbosity;
use crate::pipeline::Pipeline;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] isoline_config::Error),
    #[error("cannot read the ContourConfiguration {0}: {1}")]
    Object(Key, #[source] isoline_kube::ReadError),
    #[error("cannot serve metrics over TLS: {0}")]
    MetricsTls(#[source] isoline_pki::Error),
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
pub async fn run(flags: Flags, verbosity: Verbosity) -> Result<(), Error> {
    let mut signals = StopSignals::new().map_err(|error| Error::System("handle signals", error))?;
    let mut running = Running::default();
    let result = tokio::select! {
        failure = serve(&flags, &verbosity, &mut running) => failure,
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
async fn serve(flags: &Flags, verbosity: &Verbosity, running: &mut Running) -> Result<(), Error> {
    let config = configure::load(flags, verbosity).await?;
    let Running { ready, tasks, shutdown, .. } = running;
    let mut registry = Registry::default();
    let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
    registry.register("isoline_build", "The version that is running", version);

    let mut options = xds_options(&config.xds, config.envoy.layout)?;
    let admin_ports = admin_ports::open(&config)?;
    let xds_address = config.xds.address;
    let xds_port = Port::claim(xds_address, "xds")?;

    let gateways = Gateways::default();
    let pipeline = Pipeline::new(
        config.compile.clone(),
        config.envoy.clone(),
        gateways.clone(),
        &mut registry,
    );
    let source = Source::start(&config, pipeline.intake(), &mut registry, tasks, shutdown).await?;
    running.cluster = source.cluster();
    if let Some(cluster) = source.cluster() {
        options.gateway_tls = Some(gateway_tls(cluster.gateway_trust()));
        options.zone_of_node = Some(Arc::new(move |node| cluster.zone_of_node(node)));
    }
    let server = Server::new(gateways.clone(), options, &mut registry);
    let electorate = source.cluster().zip(config.cluster.election.clone());
    if let Some((cluster, election)) = electorate.clone() {
        tokio::spawn(hearsay::run(cluster, election, gateways.clone(), pipeline.hearsay()));
    }
    let balancing = Balancing::new(&config.balance, server.fleet(), electorate, &mut registry);
    let admin = Arc::new(Admin {
        outlook: Outlook::new(&config, &server, &source, balancing.neighbours()),
        metrics: MetricsPage::new(registry, pipeline.contour_metrics(), source.cluster(), &config),
        gateways,
        inquirer: pipeline.inquirer(),
        followers: pipeline.followers(),
        ready: ready.clone(),
    });
    let (complete, compiler_stopped) = spawn_compiler(pipeline, source)?;
    for port in admin_ports {
        tokio::spawn(port.serve(admin.clone()));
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

fn xds_options(xds: &Xds, layout: Layout) -> Result<Options, Error> {
    let mut options = Options { requirements: requirements(layout), ..Options::default() };
    if let Some(TlsFiles { certificate, key, authority }) = &xds.tls {
        let tls = ServerTls::load(&authority.clone().unwrap_or_default(), certificate, key)?;
        options.tls = Some(Arc::new(move || tls.current()));
    }
    Ok(options)
}

fn gateway_tls(trust: GatewayTrust) -> GatewayTls {
    GatewayTls {
        server_name: gateway::SERVER_NAME,
        config: Arc::new(move || trust.current()),
        uid_of: |certificate| gateway::uid_of(certificate).map(Into::into),
    }
}

fn requirements(layout: Layout) -> Requirements {
    Requirements {
        oldest_envoy: layout.oldest_envoy(),
        removable_secrets: layout == Layout::Sharded,
        reason: format!("isoline serve runs with --envoy-layout={layout}"),
    }
}

/// Compiles on a thread of its own, so that no compile holds up the network or an endpoint.
///
/// The first receiver hears when the default cache is first complete; the second, if the thread ends.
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
            step.fleets.into_iter().for_each(|news| source.provision(news));
            source.report(step.reports);
        }
    };
    let spawned = thread::Builder::new().name("compiler".into()).spawn(compile);
    spawned.map_err(|error| Error::System("start the compiler", error))?;
    Ok((on_complete, on_stopped))
}
