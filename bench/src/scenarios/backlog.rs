//! Endpoint latency on a leader with a backlog of status writes, against a follower's.
//!
//! Both replicas get every change, but one at a time, so that they never race for a core: a relay
//! holds the event from one until the other's fleet has it. Each host changes twice, once with
//! either replica first.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use isoline_lab::{Cluster, Lab};
use serde_json::json;
use tokio::time::sleep;

use super::endpoints::WARM_UP;
use super::{LINGER, REST};
use crate::api_relay::{ApiRelay, Gate};
use crate::fleet::Fleet;
use crate::generator::{Style, spread};
use crate::options::Options;
use crate::report::{Column, Measure, Report, Target, Unit};
use crate::stats::Samples;
use crate::subject::{Link, Subject};
use crate::wait;
use crate::world::World;

/// The size at which the target is set.
pub const HOSTS: usize = 8_000;
/// How long the throttle takes to let every status through: 20 a second at 8,000 hosts.
const DRAIN_TIME: Duration = Duration::from_secs(400);
/// The share of all statuses that must stay pending for the figures to count.
const LEAST_BACKLOG: f64 = 0.8;
/// Odd, so that the sides take turns at going first after a scrape.
const HOSTS_BETWEEN_SCRAPES: usize = 25;

const TABLE: &str = "Replaced pods during a backlog of status writes";
const MOST_PENDING: Measure = Measure::new("Status writes pending, most", Unit::Count);
const LEAST_PENDING: Measure = Measure::new("Status writes pending, fewest", Unit::Count);
const WRITTEN: Measure = Measure::new("Status writes let through meanwhile", Unit::Count);

/// The rows that compare one percentile of one clock: leader, follower, and their ratio.
macro_rules! comparison {
    ($clock:literal) => {
        [
            Measure::new(concat!($clock, ": leader"), Unit::Time),
            Measure::new(concat!($clock, ": follower"), Unit::Time),
            Measure::new(concat!($clock, ": ratio"), Unit::Ratio)
                .target(Target::AtMost { limit: 1.2, hosts: HOSTS }),
        ]
    };
}
const FROM_EVENT: [[Measure; 3]; 2] = [
    comparison!("Watch event to last Envoy, median"),
    comparison!("Watch event to last Envoy, p99"),
];
const FROM_WRITE: [[Measure; 3]; 2] =
    [comparison!("Write to last Envoy, median"), comparison!("Write to last Envoy, p99")];

/// A replica, with a fleet of its own.
struct Side {
    subject: Subject,
    fleet: Fleet,
    from_event: Samples,
    /// Only the changes for which this side went first.
    from_write: Samples,
}

pub async fn run(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    let size = options.scaled(HOSTS);
    let world = &mut World::open(lab, options, Style::Proxy, size).await?;
    let link = Link::Throttled(DRAIN_TIME / u32::try_from(size)?);
    let mut leader = Side::start(world, options, 0, link).await?;
    leader.subject.settle().await?;
    let mut follower = Side::start(world, options, 1, link).await?;
    for host in spread(WARM_UP / 2, size) {
        change_twice(world, host, &mut leader, &mut follower).await?;
    }
    for side in [&mut leader, &mut follower] {
        (side.from_event, side.from_write) = Default::default();
    }

    let least = LEAST_BACKLOG * size as f64;
    give_envoy_an_address(world.cluster()?).await?;
    let built = async || Ok(leader.subject.statuses_pending().await? >= least);
    wait::until(wait::STEP, LINGER, "the backlog to build up", built).await?;
    let written_before = leader.relay()?.statuses_written();
    let mut pending = Samples::default();
    for (turn, host) in spread(options.changes / 2, size).into_iter().enumerate() {
        if turn % HOSTS_BETWEEN_SCRAPES == 0 {
            pending.push(backlog(&leader, &follower).await?);
        }
        match turn % 2 {
            0 => change_twice(world, host, &mut leader, &mut follower).await?,
            _ => change_twice(world, host, &mut follower, &mut leader).await?,
        }
    }
    pending.push(backlog(&leader, &follower).await?);
    let written = leader.relay()?.statuses_written() - written_before;
    let fewest = pending.min()?;
    ensure!(fewest >= least, "the backlog fell to {fewest} during the changes; make fewer");

    let mut column = report.column(TABLE, size);
    column.record(MOST_PENDING, pending.max()?);
    column.record(LEAST_PENDING, fewest);
    column.record(WRITTEN, written as f64);
    compare(&mut column, FROM_EVENT, &leader.from_event, &follower.from_event)?;
    compare(&mut column, FROM_WRITE, &leader.from_write, &follower.from_write)
}

/// A load balancer's first address belongs in the status of every HTTPProxy.
async fn give_envoy_an_address(cluster: &Cluster) -> Result<()> {
    let service = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "envoy", "namespace": "projectcontour"},
        "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]},
    });
    let status = json!({"status": {"loadBalancer": {"ingress": [{"ip": "10.244.255.2"}]}}});
    wait::within(wait::STEP, "the API server", async {
        cluster.apply(&service.to_string()).await?;
        cluster.patch_status("Service", "projectcontour/envoy", &status).await.map(drop)
    })
    .await
}

/// The leader's backlog. Both sides are scraped as often, so that neither is disturbed more.
async fn backlog(leader: &Side, follower: &Side) -> Result<f64> {
    let roles = (leader.subject.leads().await?, follower.subject.leads().await?);
    ensure!(roles == (true, false), "the Lease changed hands");
    follower.subject.statuses_pending().await?;
    let pending = leader.subject.statuses_pending().await?;
    sleep(REST).await;
    Ok(pending)
}

async fn change_twice(world: &mut World, host: usize, a: &mut Side, b: &mut Side) -> Result<()> {
    replace_pod(world, host, a, b).await?;
    replace_pod(world, host, b, a).await
}

async fn replace_pod(
    world: &mut World,
    host: usize,
    first: &mut Side,
    second: &mut Side,
) -> Result<()> {
    let change = world.replace_pod(host);
    for side in [&first, &second] {
        side.fleet.await_change(change.carrier, &change.text);
    }
    second.relay()?.events().set(Gate::Held);
    let written = world.write(&change).await?;
    let arrived = first.deliver(&change.text).await?;
    first.from_write.push_time(arrived - written);
    second.relay()?.events().set(Gate::Open);
    second.deliver(&change.text).await.map(drop)
}

fn compare(
    column: &mut Column<'_>,
    rows: [[Measure; 3]; 2],
    leader: &Samples,
    follower: &Samples,
) -> Result<()> {
    for (measures, percent) in rows.into_iter().zip([50, 99]) {
        let (leader, follower) = (leader.percentile(percent)?, follower.percentile(percent)?);
        for (measure, value) in measures.into_iter().zip([leader, follower, leader / follower]) {
            column.record(measure, value);
        }
    }
    Ok(())
}

impl Side {
    async fn start(world: &World, options: &Options, replica: u16, link: Link) -> Result<Self> {
        let subject = Subject::start(world, options, replica, link).await?;
        let (fleet, _) = subject.new_fleet(world, options).await?;
        Ok(Self { subject, fleet, from_event: Samples::default(), from_write: Samples::default() })
    }

    fn relay(&self) -> Result<&ApiRelay> {
        self.subject.relay()
    }

    /// Waits for the change to reach this side's fleet, and for the side to go idle again.
    async fn deliver(&mut self, address: &str) -> Result<Instant> {
        let arrived = self.fleet.last_arrival().await?;
        self.from_event.push_time(self.relay()?.events().take_times().until(address, arrived)?);
        sleep(REST).await;
        Ok(arrived)
    }
}
