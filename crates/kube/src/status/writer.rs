//! Writes statuses while this replica leads.

use std::convert::Infallible;
use std::sync::Arc;

use http::Method;
use isoline_api::Sink;
use isoline_base::Revision;
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Board;
use super::board::Job;
use super::shape::{Document, Observed};
use crate::api::{Api, Fault, Resource};
use crate::backoff::Backoff;
use crate::election::Mandate;
use crate::metrics::Write;
use crate::rate::Rate;

const CONCURRENCY: usize = 16;
const GARBLED: Fault = Fault::Garbled("an unreadable object");

/// Clones share everything.
#[derive(Clone)]
pub(crate) struct Writer {
    api: Api,
    board: Arc<Board>,
    sink: Arc<dyn Sink>,
    mandate: Mandate,
    /// Failures in a row, of any objects. It keeps a long queue from battering a sick server.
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
        loop {
            mandate.gained().await;
            tracing::info!("this replica now writes status");
            let term = Term::begin(&self);
            tokio::select! {
                () = mandate.lost() => {}
                never = self.dispatch(&mut rate) => match never {},
            }
            drop(term);
            tracing::warn!("this replica has lost the Lease: it stops writing, and still serves");
        }
    }

    /// Dropping this future abandons the writes under way.
    async fn dispatch(&self, rate: &mut Rate) -> Infallible {
        let mut writes = JoinSet::new();
        loop {
            while writes.try_join_next().is_some() {}
            if writes.len() >= CONCURRENCY {
                writes.join_next().await;
            }
            // The job is chosen last, so that a fresh edit waits behind nothing already chosen.
            rate.ready().await;
            let job = self.board.next_job().await;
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
        let resource = Resource::of(kind, Some(key.namespace.clone()));
        let draft = match self.api.get(&resource.object(&key.name)).await {
            Ok(json) => match isoline_api::decode(kind, &json) {
                // An annotation can hand it to another class without a new generation.
                Ok(found) if !self.sink.admits(key, &found.record) => {
                    return Outcome::Skipped(None);
                }
                Ok(found) => draft(job, found.revision, &json),
                Err(_) => Err(GARBLED),
            },
            Err(Fault::NoObject) => return Outcome::Skipped(None),
            Err(fault) => Err(fault),
        };
        let (observed, body) = match draft {
            Ok((observed, Some(body))) => (observed, body),
            Ok((observed, None)) => return Outcome::Skipped(Some(observed)),
            Err(fault) => return Outcome::Failed("get", resource, fault),
        };
        if !self.mandate.holds() {
            return Outcome::Deposed;
        }
        let resource = resource.status();
        match self.api.exchange(Method::PUT, &resource.object(&key.name), body).await {
            Ok(_) => Outcome::Written(observed),
            Err(Fault::Conflict | Fault::NoObject) => Outcome::Conflict,
            Err(fault) => Outcome::Failed("update", resource, fault),
        }
    }
}

/// The update that the object in `json` needs, if any, and what the object will then be.
fn draft(job: &Job, revision: Revision, json: &[u8]) -> Result<(Observed, Option<Vec<u8>>), Fault> {
    let kind = job.object.kind;
    let before = Observed::read(kind, revision, json);
    if before.revision != job.wanted.revision {
        return Ok((before, None));
    }
    let mut document: Document = serde_json::from_slice(json).map_err(|_| GARBLED)?;
    let mut after = before;
    if before.verdict != job.wanted.verdict {
        document.set_verdict(job.wanted.status(kind, revision), jiff::Timestamp::now());
        after.verdict = job.wanted.verdict;
    }
    if let Some((addresses, digest)) = job.addresses.as_ref().and_then(|known| known.on(kind)) {
        document.set_addresses(addresses);
        after.addresses = *digest;
    }
    let body = (after != before).then(|| serde_json::to_vec(&document));
    Ok((after, body.transpose().map_err(|_| GARBLED)?))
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
