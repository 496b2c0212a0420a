//! Constant traffic that counts what fails.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::{Echo, Lab, Request, eventually};

const PAUSE: Duration = Duration::from_millis(5);
const FAILURES_KEPT: usize = 10;

/// One request, sent over and over and never retried: by one client on a kept-alive connection,
/// and by another on a new connection each time.
pub struct Traffic {
    report: Arc<Mutex<Report>>,
    stopping: Arc<AtomicBool>,
    clients: JoinSet<()>,
}

/// What became of the requests.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// How many have completed, well or not.
    pub sent: u64,
    /// How many got anything but a 2xx from an echo backend.
    pub failed: u64,
    /// The first few failures.
    pub failures: Vec<String>,
    /// How many each pod address served.
    pub served_by: BTreeMap<String, u64>,
}

impl Lab {
    /// Starts sending `request`, at most 400 times a second.
    pub fn traffic(&self, request: Request) -> Traffic {
        let report = Arc::<Mutex<Report>>::default();
        let stopping = Arc::<AtomicBool>::default();
        let mut clients = JoinSet::new();
        for keep_alive in [true, false] {
            let (request, report, stopping) = (request.clone(), report.clone(), stopping.clone());
            clients.spawn(async move {
                let mut connection = None;
                while !stopping.load(Ordering::Relaxed) {
                    let response = request.send_on(&mut connection).await;
                    report.lock().record(response.and_then(|response| response.ok()?.echo()));
                    connection = connection.filter(|_| keep_alive);
                    tokio::time::sleep(PAUSE).await;
                }
            });
        }
        Traffic { report, stopping, clients }
    }
}

impl Traffic {
    /// The counts so far.
    pub fn report(&self) -> Report {
        self.report.lock().clone()
    }

    /// Waits until `count` more requests have completed.
    pub async fn advance(&self, count: u64) -> Result<()> {
        let goal = self.report.lock().sent + count;
        eventually("more requests complete", async || {
            let sent = self.report.lock().sent;
            ensure!(sent >= goal, "{sent} of {goal}");
            Ok(())
        })
        .await
    }

    /// Lets the requests under way finish, and returns the counts.
    pub async fn stop(self) -> Report {
        self.stopping.store(true, Ordering::Relaxed);
        self.clients.join_all().await;
        self.report.lock().clone()
    }
}

impl Report {
    /// Fails unless there were requests and all of them succeeded.
    pub fn flawless(self) -> Result<Self> {
        ensure!(self.sent > 0, "no request completed");
        ensure!(self.failed == 0, "{} of {} failed: {:#?}", self.failed, self.sent, self.failures);
        Ok(self)
    }

    fn record(&mut self, outcome: Result<Echo>) {
        self.sent += 1;
        match outcome {
            Ok(echo) => *self.served_by.entry(echo.address).or_default() += 1,
            Err(error) => {
                self.failed += 1;
                if self.failures.len() < FAILURES_KEPT {
                    self.failures.push(format!("request {}: {error:#}", self.sent));
                }
            }
        }
    }
}
