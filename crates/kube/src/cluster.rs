//! Starts and stops everything that talks to the cluster.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::future::join_all;
use isoline_api::{Event, Sink};
use isoline_base::{Key, Kind};
use isoline_model::Report;
use prometheus_client::registry::Registry;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::api::{Api, KubeTransport, Transport};
use crate::election::{Candidate, Mandate};
use crate::metrics::Metrics;
use crate::source::{Fetcher, Mirror, Scope, Watcher};
use crate::status::{Addresses, Board, EnvoyService, Rate, Writer};
use crate::{Error, Options};

/// The kinds that decide which Secrets are in use.
const BEFORE_SECRETS: [Kind; 4] = [Kind::HttpProxy, Kind::Delegation, Kind::Ingress, Kind::Service];

/// A cluster to read from and write to.
pub struct Cluster {
    api: Api,
    options: Options,
    scope: Scope,
    handle: Handle,
}

/// The compiler's way to talk back. Its methods do no I/O and need no runtime.
#[derive(Clone)]
pub struct Handle {
    board: Arc<Board>,
    fetcher: Arc<Fetcher>,
}

impl Handle {
    /// Replaces the verdicts on some objects. Only HTTPProxies and Ingresses have a status.
    pub fn report(&self, reports: Vec<Report>) {
        for report in reports {
            self.board.report(report);
        }
    }

    /// Asks for Secrets. Each that exists in a watched namespace comes as [`Event::Fetched`].
    pub fn fetch(&self, secrets: Vec<Key>) {
        self.fetcher.request(secrets);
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
            board: Arc::new(Board::new(api.metrics.pending.clone())),
            fetcher: Arc::new(Fetcher::new(api.clone(), scope.clone())),
        };
        Self { api, options, scope, handle }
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
        let mut tasks = JoinSet::new();
        let serving = self.serve(&sink, candidate.as_mut(), &mut tasks);
        let failure = shutdown.run_until_cancelled(serving).await;
        tasks.shutdown().await;
        if let Some(candidate) = candidate {
            candidate.release().await;
        }
        failure.map_or(Ok(()), Err)
    }

    /// Returns only if a task panics.
    async fn serve(
        &self,
        sink: &Arc<dyn Sink>,
        candidate: Option<&mut Candidate>,
        tasks: &mut JoinSet<Infallible>,
    ) -> Error {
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

        let mut rest = self.follow(&[Kind::EndpointSlice], sink, tasks);
        let routing = self.follow(&BEFORE_SECRETS, sink, tasks);
        if let Err(error) = complete(routing, tasks).await {
            return error;
        }
        rest.extend(self.follow(&[Kind::Secret], sink, tasks));
        if let Err(error) = complete(rest, tasks).await {
            return error;
        }
        sink.send(vec![Event::Synced]);

        // A replica that cannot read has nothing to write, and must not hold the Lease from others.
        let mandate = candidate.as_ref().map_or(Mandate::Permanent, |ours| ours.mandate());
        let rate = Rate::new(self.options.qps, self.options.burst);
        tasks.spawn(Writer::new(self.api.clone(), board.clone(), mandate).run(rate));
        let Some(candidate) = candidate else { return first_failure(tasks).await };
        tokio::select! {
            error = first_failure(tasks) => error,
            never = candidate.run() => match never {},
        }
    }

    /// Starts the watches of `kinds`. Each receiver hears when one first list is complete.
    fn follow(
        &self,
        kinds: &[Kind],
        sink: &Arc<dyn Sink>,
        tasks: &mut JoinSet<Infallible>,
    ) -> Vec<oneshot::Receiver<()>> {
        let mut lists = Vec::new();
        for &kind in kinds {
            for namespace in self.scope.parts() {
                let (board, metrics) = (self.handle.board.clone(), self.api.metrics.clone());
                let (mirror, list) = Mirror::new(kind, sink.clone(), board, metrics);
                tasks.spawn(Watcher::all(&self.api, kind, namespace, mirror).run());
                lists.push(list);
            }
        }
        lists
    }
}

async fn complete(
    lists: Vec<oneshot::Receiver<()>>,
    tasks: &mut JoinSet<Infallible>,
) -> Result<(), Error> {
    tokio::select! {
        error = first_failure(tasks) => Err(error),
        // A list whose task died is not complete.
        true = async { join_all(lists).await.iter().all(Result::is_ok) } => Ok(()),
    }
}

async fn first_failure(tasks: &mut JoinSet<Infallible>) -> Error {
    match tasks.join_next().await {
        Some(Err(error)) => error.into(),
        None => std::future::pending().await,
    }
}
