//! Writes statuses while this replica leads.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use isoline_api::Sink;
use isoline_base::Revision;
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Board;
use super::board::Job;
use super::gateway::{Part, has_conditions, merge};
use super::queue::Track;
use super::shape::{Document, Observed};
use crate::api::{Api, Fault, Resource};
use crate::backoff::Backoff;
use crate::election::Mandate;
use crate::metrics::Write;
use crate::rate::Rate;

const CONCURRENCY: usize = 16;
/// After a write, a Gateway's changes gather for this long. Each new route changes its counts.
const GATHERING: Duration = Duration::from_millis(100);
const GARBLED: Fault = Fault::Garbled("an unreadable object");

/// Clones share everything, except that each track has its own backoff.
#[derive(Clone)]
pub(crate) struct Writer {
    api: Api,
    board: Arc<Board>,
    sink: Arc<dyn Sink>,
    mandate: Mandate,
    /// Failures in a row, of any objects on one track. It keeps a long queue from battering a sick server.
    backoff: Arc<Mutex<Backoff>>,
}

enum Outcome {
    Written(Observed),
    /// The object is gone, is not ours, is another revision, or already has the status.
    Skipped(Option<Observed>),
    /// Somebody wrote to the object between our read and our write.
    Conflict,
    Failed(&'static str, Resource, Fault),
    /// The mandate ran out after the read.
    Deposed,
}

impl Writer {
    pub(crate) fn new(api: Api, board: Arc<Board>, sink: Arc<dyn Sink>, mandate: Mandate) -> Self {
        Self { api, board, sink, mandate, backoff: Arc::default() }
    }

    pub(crate) async fn run(self, mut rate: Rate) -> Infallible {
        let mut mandate = self.mandate.clone();
        let (second, mut second_rate) =
            (Self { backoff: Arc::default(), ..self.clone() }, rate.clone());
        loop {
            mandate.gained().await;
            tracing::info!("this replica now writes status");
            let term = Term::begin(&self);
            tokio::select! {
                () = mandate.lost() => {}
                never = self.dispatch(Track::Routes, &mut rate) => match never {},
                never = second.dispatch(Track::Gateways, &mut second_rate) => match never {},
            }
            drop(term);
            tracing::warn!("this replica has lost the Lease: it stops writing, and still serves");
        }
    }

    /// Dropping this future abandons the writes under way.
    async fn dispatch(&self, track: Track, rate: &mut Rate) -> Infallible {
        let mut writes = JoinSet::new();
        loop {
            while writes.try_join_next().is_some() {}
            if writes.len() >= CONCURRENCY {
                writes.join_next().await;
            }
            // The job is chosen last, so that a fresh edit waits behind nothing already chosen.
            rate.ready().await;
            let job = self.board.next_job(track).await;
            rate.spend();
            writes.spawn(self.clone().carry_out(job));
        }
    }

    async fn carry_out(self, job: Job) {
        let started = Instant::now();
        let outcome = self.write(&job).await;
        let (ending, found) = match outcome {
            Outcome::Written(observed) => (Write::Written, Ok(Some(observed))),
            Outcome::Skipped(observed) => (Write::Skipped, Ok(observed)),
            Outcome::Conflict => (Write::Conflict, Err(())),
            Outcome::Failed(..) | Outcome::Deposed => (Write::Failed, Err(())),
        };
        self.api.metrics.count_write(job.object.kind, ending, started.elapsed());
        if ending == Write::Written && Track::of(job.object.kind) == Track::Gateways {
            tokio::time::sleep(GATHERING).await;
        }
        self.board.finish(&job, found);
        if let Outcome::Failed(verb, resource, fault) = outcome {
            self.api.complain(verb, &resource, &fault);
            let wait = self.backoff.lock().after(&fault);
            tokio::time::sleep(wait).await;
        } else {
            self.backoff.lock().reset();
        }
    }

    /// Reads the object first, since the board keeps too little to rebuild what must be kept.
    async fn write(&self, job: &Job) -> Outcome {
        let (kind, key) = (job.object.kind, &job.object.key);
        let resource = self.api.served(kind, key.namespace.clone());
        let json = match self.api.get(&resource.object(&key.name)).await {
            Ok(json) => json,
            Err(Fault::NoObject) => return Outcome::Skipped(None),
            Err(fault) => return Outcome::Failed("get", resource, fault),
        };
        let revision = match isoline_api::decode(kind, &json) {
            // An annotation can hand it to another class without a new generation.
            Ok(found) if !self.sink.admits(key, &found.record) => return Outcome::Skipped(None),
            Ok(found) => found.revision,
            Err(_) => return Outcome::Failed("get", resource, GARBLED),
        };
        let before = Observed::read(&job.object, revision, &json, &job.owner);
        if before.revision != job.wanted.revision {
            return Outcome::Skipped(Some(before));
        }
        let found = Found { job, resource, revision, json: &json, before };
        if !has_conditions(kind) {
            return self.update(&found, |document| found.draft_for_contour(document)).await;
        }
        let mut part = job.wanted.part(revision);
        match self.update(&found, |document| found.draft(document, &part)).await {
            // Before v1.2, features had another shape.
            Outcome::Failed(.., Fault::Refused { code: 422, .. }) if part.has_features() => {
                part.drop_features();
                self.update(&found, |document| found.draft(document, &part)).await
            }
            outcome => outcome,
        }
    }

    /// Sends the object back as `draft` leaves it, if that says that it has changed anything.
    async fn update(
        &self,
        found: &Found<'_>,
        draft: impl FnOnce(&mut Document) -> bool,
    ) -> Outcome {
        let Found { job, resource, revision, json, before } = found;
        let body = serde_json::from_slice(json).and_then(|mut document| {
            draft(&mut document).then(|| serde_json::to_vec(&document)).transpose()
        });
        let body = match body {
            Ok(Some(body)) => body,
            Ok(None) => return Outcome::Skipped(Some(*before)),
            Err(_) => return Outcome::Failed("get", resource.clone(), GARBLED),
        };
        if !self.mandate.holds() {
            return Outcome::Deposed;
        }
        let resource = resource.status();
        match self.api.exchange(Method::PUT, &resource.object(&job.object.key.name), body).await {
            // What was stored may be less than what was sent.
            Ok(stored) => {
                Outcome::Written(Observed::read(&job.object, *revision, &stored, &job.owner))
            }
            Err(Fault::Conflict | Fault::NoObject) => Outcome::Conflict,
            Err(fault) => Outcome::Failed("update", resource, fault),
        }
    }
}

/// The revision of an object that a job is for, as it has just been read.
struct Found<'a> {
    job: &'a Job,
    resource: Resource,
    revision: Revision,
    json: &'a [u8],
    before: Observed,
}

impl Found<'_> {
    fn draft_for_contour(&self, document: &mut Document) -> bool {
        let Job { object, wanted, addresses, .. } = self.job;
        let mut changed = self.before.verdict != wanted.verdict;
        if changed {
            document.set_verdict(wanted.status(object.kind, self.revision), &now());
        }
        if let Some((addresses, digest)) = addresses.as_ref().and_then(|it| it.on(object.kind)) {
            document.set_addresses(addresses);
            changed |= self.before.surroundings != *digest;
        }
        changed
    }

    fn draft(&self, document: &mut Document, part: &Part) -> bool {
        let Job { object, wanted, owner, .. } = self.job;
        if self.before.verdict == wanted.verdict {
            return false;
        }
        let status = document.status.get_or_insert_default();
        let unchanged = status.clone();
        merge(status, part, object, owner, &now());
        *status != unchanged
    }
}

fn now() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// A spell of leadership. It also ends when the writer's task is stopped.
struct Term<'a>(&'a Writer);

impl<'a> Term<'a> {
    fn begin(writer: &'a Writer) -> Self {
        writer.board.set_leading(true);
        writer.api.metrics.leader.set(1);
        Self(writer)
    }
}

impl Drop for Term<'_> {
    fn drop(&mut self) {
        self.0.api.metrics.leader.set(0);
        self.0.board.set_leading(false);
    }
}
