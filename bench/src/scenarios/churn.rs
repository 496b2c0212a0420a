//! Replaces many pods without waiting for any: at a steady rate, and all at once.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::time::{sleep, sleep_until};

use super::endpoints::FLAT;
use super::{LINGER, Stage};
use crate::api_relay::Gate;
use crate::fleet::Ticket;
use crate::generator::spread;
use crate::options::HOSTS;
use crate::report::{Measure, Target, Unit};
use crate::stats::Samples;
use crate::world::{Change, write_each};

const PER_SECOND: u32 = 200;
/// Below this share of the rate, the run was not the one that the target describes.
const LEAST_RATE: f64 = 0.98;
const STEADY_CHANGES: usize = 2_000;
const BURST_CHANGES: usize = 5_000;

const LIVE: &str = "200 replaced pods a second, as they are written";
const REPLAYED: &str = "200 replaced pods a second, with the API server at rest";
const RATE: Measure = Measure::new("Watch events a second", Unit::Count);
const MEDIAN: Measure = Measure::new("Watch event to last Envoy, median", Unit::Time);
const P99: Measure = Measure::new("Watch event to last Envoy, p99", Unit::Time)
    .target(Target::AtMost { limit: 0.010, hosts: HOSTS })
    .and(FLAT);
const SLOWEST: Measure = Measure::new("Watch event to last Envoy, most", Unit::Time);

const BURST: &str = "Pods replaced at once";
const PODS: Measure = Measure::new("Pods, each of another Service", Unit::Count);
const FROM_FIRST: Measure = Measure::new("First watch event to last Envoy current", Unit::Time);
const FROM_LAST: Measure = Measure::new("Last watch event to last Envoy current", Unit::Time)
    .target(Target::AtMost { limit: 1.0, hosts: HOSTS });

/// When a change's watch event reached the subject, and when the change reached the last Envoy.
struct Passage {
    event: Instant,
    latency: Duration,
}

/// The API server handles the writes meanwhile, on the same cores.
pub async fn live(stage: &mut Stage<'_>) -> Result<()> {
    let (changes, tickets) = prepare(stage, STEADY_CHANGES);
    write(stage, &changes, interval()).await?;
    let passages = follow(stage, &changes, tickets).await?;
    record_steady(stage, LIVE, &passages)
}

/// The relay collects the events first, so that the API server takes no core from the subject.
pub async fn replayed(stage: &mut Stage<'_>) -> Result<()> {
    let passages = hold_and_release(stage, STEADY_CHANGES, Gate::Paced(interval())).await?;
    record_steady(stage, REPLAYED, &passages)
}

/// The API server would trickle the events out over seconds, so the relay collects them.
pub async fn burst(stage: &mut Stage<'_>) -> Result<()> {
    let passages = hold_and_release(stage, BURST_CHANGES, Gate::Open).await?;
    let (first, last) = span(&passages)?;
    let current =
        passages.iter().map(|passage| passage.event + passage.latency).max().unwrap_or(last);
    let mut column = stage.report.column(BURST, stage.world.size());
    column.record(PODS, passages.len() as f64);
    column.record(FROM_FIRST, (current - first).as_secs_f64());
    column.record(FROM_LAST, (current - last).as_secs_f64());
    Ok(())
}

fn interval() -> Duration {
    Duration::from_secs(1) / PER_SECOND
}

async fn hold_and_release(stage: &mut Stage<'_>, count: usize, gate: Gate) -> Result<Vec<Passage>> {
    let (changes, tickets) = prepare(stage, count);
    let events = stage.subject.relay()?.events();
    events.set(Gate::Held);
    write(stage, &changes, Duration::ZERO).await?;
    sleep(LINGER).await;
    events.set(gate);
    follow(stage, &changes, tickets).await
}

/// No host changes again until every other has changed.
fn prepare(stage: &mut Stage<'_>, count: usize) -> (Vec<Change>, Vec<Ticket>) {
    let Stage { world, fleet, options, .. } = stage;
    let count = options.scaled(count);
    let hosts = spread(count.min(world.size()), world.size()).into_iter().cycle().take(count);
    let changes: Vec<_> = hosts.map(|host| world.replace_pod(host)).collect();
    let expect = |c: &Change| fleet.expect(c.carrier, &c.host.assignment(), &c.text);
    let tickets = changes.iter().map(expect).collect();
    (changes, tickets)
}

/// Begins one write in each `interval`, whether or not the one before has ended.
async fn write(stage: &Stage<'_>, changes: &[Change], interval: Duration) -> Result<()> {
    let started = tokio::time::Instant::now();
    write_each(stage.world.cluster()?, changes.iter().zip(0..), async |writer, (change, turn)| {
        sleep_until(started + interval * turn).await;
        writer.update(&change.host, change.kind).await
    })
    .await
}

async fn follow(
    stage: &Stage<'_>,
    changes: &[Change],
    tickets: Vec<Ticket>,
) -> Result<Vec<Passage>> {
    let mut arrivals = Vec::new();
    for ticket in tickets {
        arrivals.push(stage.fleet.arrival(ticket).await?);
    }
    let events = stage.subject.relay()?.events().take_times();
    sleep(LINGER).await;
    let passage = |(change, arrived): (&Change, Instant)| {
        Ok(Passage {
            event: events.of(&change.text)?,
            latency: events.until(&change.text, arrived)?,
        })
    };
    changes.iter().zip(arrivals).map(passage).collect()
}

fn record_steady(stage: &mut Stage<'_>, table: &'static str, passages: &[Passage]) -> Result<()> {
    let (first, last) = span(passages)?;
    let rate = (passages.len() - 1) as f64 / (last - first).as_secs_f64();
    let mut times = Samples::default();
    passages.iter().for_each(|passage| times.push_time(passage.latency));
    let mut column = stage.report.column(table, stage.world.size());
    column.record(RATE, rate.round());
    column.record(MEDIAN, times.median()?);
    column.record_judged_if(rate >= f64::from(PER_SECOND) * LEAST_RATE, P99, times.percentile(99)?);
    column.record(SLOWEST, times.max()?);
    Ok(())
}

/// The first and the last event.
fn span(passages: &[Passage]) -> Result<(Instant, Instant)> {
    let events = || passages.iter().map(|passage| passage.event);
    events().min().zip(events().max()).context("nothing was changed")
}
