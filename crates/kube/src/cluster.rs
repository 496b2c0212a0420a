//! Starts and stops everything that talks to the cluster.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use isoline_api::{Event, Sink};
use isoline_base::{Key, Kind, Str};
use isoline_model::{Fleet, GatewayId, Report};
use isoline_pki::gateway::GatewayTrust;
use prometheus_client::registry::Registry;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::api::{Api, KubeTransport, Transport};
use crate::election::{Candidate, Mandate};
use crate::metrics::Metrics;
use crate::provision::{Fleets, Provisioner};
use crate::rate::Rate;
use crate::source::{
    Fetcher, Nodes, Scope, Sources, Watcher, Zones, complete, first_failure, follow_gateways,
};
use crate::status::{Addresses, Board, EnvoyService, Writer};
use crate::{Error, Note, Options};

/// The kinds that decide which Secrets are in use.
const BEFORE_SECRETS: [Kind; 5] =
    [Kind::HttpProxy, Kind::Delegation, Kind::ExtensionService, Kind::Ingress, Kind::Service];
/// How long the start waits for Nodes, which routing can do without.
const WAIT_FOR_NODES: Duration = Duration::from_secs(10);

/// A cluster to read from and write to.
pub struct Cluster {
    api: Api,
    options: Options,
    scope: Scope,
    before_secrets: Vec<Kind>,
    handle: Handle,
    provisioner: Option<Arc<Provisioner>>,
}

/// The way to talk to a running [`Cluster`]. Its methods do no I/O and need no runtime.
#[derive(Clone)]
pub struct Handle {
    pub(crate) board: Arc<Board>,
    fetcher: Arc<Fetcher>,
    api: Api,
    zones: Arc<Zones>,
    resigned: CancellationToken,
    fleets: Arc<Fleets>,
}

impl Handle {
    /// Replaces the verdicts on some objects. Those on a kind with no status are dropped.
    pub fn report(&self, reports: Vec<Report>) {
        for report in reports {
            self.board.report(report);
        }
    }

    /// Asks for Secrets. Each that exists in a watched namespace comes as [`Event::Fetched`].
    pub fn fetch(&self, secrets: Vec<Key>) {
        self.fetcher.request(secrets);
    }

    /// Replaces some fleets. The first call, which may bring none, says that these are all.
    pub fn provision(&self, changes: Vec<(GatewayId, Option<Arc<Fleet>>)>) {
        self.fleets.update(changes);
    }

    /// Follows the CA of the fleets' identities, once there is a fleet.
    pub fn gateway_trust(&self) -> GatewayTrust {
        self.fleets.trust.clone()
    }

    /// The zone of a Node, once Nodes have been listed. If they are forbidden, the first call
    /// logs that.
    pub fn zone_of_node(&self, name: &str) -> Option<Str> {
        self.zones.of(name)
    }

    /// The time since every watch that routing depends on was known to be current.
    pub fn watch_age(&self) -> Duration {
        self.api.metrics.watch_age()
    }

    /// How far each watch has read, by its kind and any namespace.
    pub fn positions(&self) -> std::collections::BTreeMap<String, crate::Position> {
        self.api.metrics.positions()
    }

    /// Whether this replica is the one that writes status.
    pub fn is_leading(&self) -> bool {
        self.api.metrics.leader.get() == 1
    }

    /// Has `timer` told of each status update: the kind, whether it failed, and how long it took.
    pub fn on_status_write(&self, timer: impl Fn(Kind, bool, Duration) + Send + 'static) {
        self.api.metrics.contour.set_timer(Box::new(timer));
    }

    /// The text that replicas share on this Lease.
    pub fn note(&self, lease: Key) -> Note {
        Note::new(self.api.clone(), lease)
    }

    /// Leaves the election for good, releasing its Lease. Reading goes on.
    pub fn resign(&self) {
        self.resigned.cancel();
    }
}

impl Cluster {
    /// Checks `options` and reads the credentials. The API server need not be up.
    pub async fn connect(options: Options, registry: &mut Registry) -> Result<Self, Error> {
        options.validate()?;
        let transport = KubeTransport::new(options.access.clone()).await?;
        Ok(Self::over(Arc::new(transport), options, registry))
    }

    pub(crate) fn over(
        transport: Arc<dyn Transport>,
        options: Options,
        registry: &mut Registry,
    ) -> Self {
        let api = Api::new(transport, Metrics::register(registry));
        let scope = Scope::new(&options.watch_namespaces);
        let handle = Handle {
            board: Arc::new(Board::new(api.metrics.pending.clone(), options.gateway.as_ref())),
            fetcher: Arc::new(Fetcher::new(api.clone(), scope.clone())),
            api: api.clone(),
            zones: Arc::default(),
            resigned: CancellationToken::new(),
            fleets: Arc::default(),
        };
        let provisioner = options.gateway.as_ref().and_then(|gateway| {
            let (board, fleets) = (handle.board.clone(), handle.fleets.clone());
            Provisioner::new(api.clone(), scope.clone(), board, fleets, gateway)
        });
        Self { api, options, scope, before_secrets: BEFORE_SECRETS.into(), handle, provisioner }
    }

    /// Never asks for ExtensionServices, and so needs no permission to.
    #[must_use]
    pub fn without_extension_services(mut self) -> Self {
        self.before_secrets.retain(|&kind| kind != Kind::ExtensionService);
        self
    }

    /// A handle, usable before and during [`run`](Self::run).
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Feeds `sink` and writes status until `shutdown`, retrying whatever fails.
    ///
    /// It then stops writing and releases the Lease, which takes at most 3 s.
    pub async fn run(self, sink: Arc<dyn Sink>, shutdown: CancellationToken) -> Result<(), Error> {
        let election = self.options.election.clone();
        let mut candidate = election.map(|rules| Candidate::new(self.api.clone(), rules));
        let (mut tasks, mut writer) = (JoinSet::new(), JoinSet::new());
        let serving = async {
            if let Err(error) = self.start_reading(&sink, &mut tasks).await {
                return error;
            }
            // A replica that cannot read has nothing to write, and must not hold the Lease.
            tokio::select! {
                error = first_failure(&mut tasks) => error,
                error = self.write(&sink, candidate.as_mut(), &mut writer) => error,
            }
        };
        let failure = shutdown.run_until_cancelled(serving).await;
        tasks.shutdown().await;
        writer.shutdown().await;
        if let Some(mut candidate) = candidate {
            candidate.release().await;
        }
        failure.map_or(Ok(()), Err)
    }

    /// Returns once every list that routing needs is complete.
    async fn start_reading(
        &self,
        sink: &Arc<dyn Sink>,
        tasks: &mut JoinSet<Infallible>,
    ) -> Result<(), Error> {
        let board = &self.handle.board;
        match Addresses::from_flag(&self.options.status_addresses) {
            fixed @ Some(_) => board.set_addresses(fixed),
            None => {
                let key = self.options.envoy_service.clone();
                let consumer = EnvoyService::new(board.clone());
                tasks.spawn(Watcher::one(&self.api, Kind::Service, key, consumer).run());
            }
        }
        tasks.spawn(self.handle.fetcher.clone().run(sink.clone()));
        if let Some(provisioner) = &self.provisioner {
            tasks.spawn(provisioner.clone().follow());
        }

        let (api, scope) = (self.api.clone(), self.scope.clone());
        let sources = Sources { api, scope, sink: sink.clone(), board: board.clone() };
        let mut rest = sources.follow(&[Kind::EndpointSlice], tasks);
        let mut routing = sources.follow(&self.before_secrets, tasks);
        if let Some(options) = self.options.gateway.clone() {
            let (sender, listed) = oneshot::channel();
            tasks.spawn(follow_gateways(sources.clone(), options, sender));
            routing.push(listed);
        }
        complete(routing, tasks).await?;
        rest.extend(sources.follow(&[Kind::Secret], tasks));
        // Only now does a 403 show that Nodes are forbidden, and not that the server is starting.
        let (nodes, listed) = Nodes::new(self.handle.zones.clone());
        tasks.spawn(Watcher::nodes(&self.api, nodes).run());
        let deadline = Instant::now() + WAIT_FOR_NODES;
        complete(rest, tasks).await?;
        match timeout_at(deadline, complete(vec![listed], tasks)).await {
            Ok(outcome) => outcome?,
            Err(_) => tracing::warn!("starting without the zones of Nodes, until they can be read"),
        }
        sink.send(vec![Event::Synced]);
        Ok(())
    }

    /// Returns only if the writer panics.
    async fn write(
        &self,
        sink: &Arc<dyn Sink>,
        candidate: Option<&mut Candidate>,
        writer: &mut JoinSet<Infallible>,
    ) -> Error {
        let mandate = candidate.as_ref().map_or(Mandate::Permanent, |ours| ours.mandate());
        if let Some(provisioner) = &self.provisioner {
            writer.spawn(provisioner.clone().lead(mandate.clone()));
        }
        let rate = Rate::new(self.options.qps, self.options.burst);
        let board = self.handle.board.clone();
        writer.spawn(Writer::new(self.api.clone(), board, sink.clone(), mandate).run(rate));
        let Some(candidate) = candidate else { return first_failure(writer).await };
        tokio::select! {
            error = first_failure(writer) => return error,
            never = candidate.run() => match never {},
            () = self.handle.resigned.cancelled() => {}
        }
        writer.shutdown().await;
        candidate.release().await;
        std::future::pending().await
    }
}
