//! A cold start, of a replica and of the fleet.

use std::time::Instant;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use isoline_lab::Lab;

use super::memory::PEAK_LIMIT;
use crate::generator::Style;
use crate::options::{HOSTS, Options};
use crate::procfs::CpuClock;
use crate::report::{Chart, Measure, Report, Target, Unit};
use crate::stats::Samples;
use crate::subject::{Link, Subject};
use crate::world::{World, list};

const ROUNDS: usize = 3;

const TABLE: &str = "Cold start";
const LIST_BYTES: Measure = Measure::new("JSON in the three lists", Unit::Bytes);
const IN_TURN: Measure = Measure::new("Downloading them one after another", Unit::Time);
const TOGETHER: Measure = Measure::new("Downloading them all at once", Unit::Time);
const READY: Measure = Measure::new("Process start to ready", Unit::Time);
const RATIO: Measure = Measure::new("The same, to the quicker download", Unit::Ratio)
    .target(Target::AtMost { limit: 1.5, hosts: HOSTS });
const LIST_CPU: Measure = Measure::new("The API server's CPU for one download", Unit::Time);
const SERVER_CPU: Measure = Measure::new("The API server's CPU during the start", Unit::Time);
const OWN_CPU: Measure = Measure::new("The replica's CPU during the start", Unit::Time);
const SYNC_TIME: Measure = Measure::new("First sync of the whole fleet", Unit::Time);
const SYNC_BYTES: Measure = Measure::new("Sent to each Envoy in that sync", Unit::Bytes);
const PEAK: Measure = Measure::new("Peak RSS until then", Unit::Memory).target(PEAK_LIMIT);

pub async fn run(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    let world = World::open(lab, options, Style::Proxy, options.hosts).await?;
    let (cluster, kinds) = (world.cluster()?, Style::Proxy.kinds());
    let [mut bytes, mut in_turn, mut together, mut ready] = <[Samples; 4]>::default();
    let [mut list_cpu, mut server_cpu, mut own_cpu] = <[Samples; 3]>::default();
    let mut server = CpuClock::new(cluster.api_server_pid().context("the API server has stopped")?);
    let mut round = async || {
        let started = Instant::now();
        for &kind in kinds {
            list(cluster, kind).await?;
        }
        in_turn.push_time(started.elapsed());
        let (before, started) = (server.read()?, Instant::now());
        let lists = try_join_all(kinds.iter().map(|&kind| list(cluster, kind))).await?;
        together.push_time(started.elapsed());
        bytes.push(lists.iter().map(|list| list.len() as f64).sum());
        let downloaded = server.read()?;
        list_cpu.push_time(downloaded - before);
        // No relay, which would slow its lists.
        let subject = Subject::start(&world, options, 0, Link::Direct).await?;
        ready.push_time(subject.time_to_ready);
        server_cpu.push_time(server.read()? - downloaded);
        own_cpu.push_time(CpuClock::new(subject.process.pid()).read()?);
        subject.settle().await?;
        anyhow::Ok(subject)
    };
    for _ in 1..ROUNDS {
        round().await?.stop().await?;
    }
    let subject = round().await?;
    let (fleet, time_to_sync) = subject.new_fleet(&world, options).await?;

    let times =
        [(IN_TURN, in_turn.median()?), (TOGETHER, together.median()?), (READY, ready.median()?)];
    let mut column = report.column(TABLE, world.size());
    column.record(LIST_BYTES, bytes.median()?);
    times.into_iter().for_each(|(measure, time)| column.record(measure, time));
    column.record(RATIO, ready.median()? / in_turn.median()?.min(together.median()?));
    for (measure, samples) in [(LIST_CPU, list_cpu), (SERVER_CPU, server_cpu), (OWN_CPU, own_cpu)] {
        column.record(measure, samples.median()?);
    }
    column.record(SYNC_TIME, time_to_sync.as_secs_f64());
    column.record(SYNC_BYTES, fleet.take_tally()?.bytes as f64);
    column.record(PEAK, subject.memory()?.peak);
    let bars = times.map(|(measure, time)| (measure.label.replace("them", "the lists"), time));
    report.chart(Chart::bars("start", "A cold start, and its lists alone", Unit::Time, bars));
    Ok(())
}
