//! Memory while many HTTPRoutes are created, each with a Service, and then keep changing.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use isoline_lab::{Lab, User};

use super::attached_routes;
use crate::fleet::Type;
use crate::options::Options;
use crate::procfs::CpuClock;
use crate::report::{MIB, Measure, Report, Target, Unit, grouped};
use crate::scenarios::{LINGER, Stage, soak};
use crate::stats::Samples;
use crate::subject::{Link, Subject};
use crate::wait;
use crate::world::{World, Writer, write_each};

const ROUTES: usize = 5_000;
const ROUNDS: usize = 60;
const LIMIT: Target = Target::AtMost { limit: 50.0 * MIB, hosts: ROUTES };

const TABLE: &str = "HTTPRoutes with a Service each, under churn";
const BEFORE: Measure = Measure::new("RSS at rest, before the churn", Unit::Memory);
const DURING: Measure = Measure::new("RSS under churn, median", Unit::Memory).target(LIMIT);
const AFTER: Measure = Measure::new("RSS at rest, after the churn", Unit::Memory).target(LIMIT);
const PEAK: Measure = Measure::new("Peak RSS, creation included", Unit::Memory).target(LIMIT);
const LENGTH: Measure = Measure::new("Seconds of churn", Unit::Count);
const CPU: Measure = Measure::new("CPU under churn, of one core", Unit::Percent);
const RESTART: Measure = Measure::new("A new replica: process start to ready", Unit::Time);
const RESTARTED: Measure = Measure::new("A new replica: peak RSS", Unit::Memory);

pub async fn run(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    // A round of churn must not delete the hosts that it has just made.
    let routes = options.scaled(ROUTES).max(soak::TURNOVER);
    let mut stage = create(lab, options, routes, report).await?;
    let before = stage.subject.memory_at_rest().await?.resident;
    let (during, length, cpu) = churn(&mut stage, routes).await?;

    let Stage { mut fleet, subject, world, .. } = stage;
    let count = attached_routes(&mut world.cluster()?.api(User::Admin)).await?;
    ensure!(count == Some(routes), "attachedRoutes is {count:?} after the churn, not {routes}");
    let after = subject.memory_at_rest().await?;
    fleet.take_tally()?;
    fleet.disconnect().await;
    subject.stop().await?;
    let second = Subject::start(&world, options, 0, Link::Direct).await?;
    fleet.connect(|_| second.xds_address()).await?;
    second.settle().await?;

    let mut column = report.named_column(TABLE, routes, &format!("{} routes", grouped(routes)));
    column.record(BEFORE, before);
    column.record(DURING, during.median()?);
    column.record(AFTER, after.resident);
    column.record(PEAK, after.peak);
    column.record(LENGTH, length.as_secs_f64());
    column.record(CPU, cpu.div_duration_f64(length));
    column.record(RESTART, second.time_to_ready.as_secs_f64());
    column.record(RESTARTED, second.memory()?.peak);
    Ok(())
}

/// The replica runs from before the first route, and writes every status.
async fn create<'a>(
    lab: &Lab,
    options: &'a Options,
    routes: usize,
    report: &'a mut Report,
) -> Result<Stage<'a>> {
    let mut world = World::with_gateway(lab).await?;
    let subject = Subject::start(&world, options, 0, Link::Direct).await?;
    let hosts: Vec<_> = (0..routes).map(|_| world.add_host()).collect();
    let cluster = world.cluster()?;
    write_each(cluster, &hosts, async |writer, host| writer.create_host(host).await).await?;
    let mut api = cluster.api(User::Admin);
    let attached = async || Ok(attached_routes(&mut api).await? == Some(routes));
    wait::until(wait::LOAD, LINGER, "every route to be attached", attached).await?;
    subject.settle().await?;
    let (fleet, _) = subject.new_fleet(&world, options).await?;
    Ok(Stage { options, report, fleet, subject, world })
}

/// Gives the RSS after each round, and the time and the replica's CPU that they took.
async fn churn(stage: &mut Stage<'_>, routes: usize) -> Result<(Samples, Duration, Duration)> {
    let (mut writer, mut random) =
        (Writer::new(stage.world.cluster()?), fastrand::Rng::with_seed(1));
    let (clusters, mut resident) = (stage.fleet.held(Type::Cluster), Samples::default());
    let mut clock = CpuClock::new(stage.subject.process.pid());
    let (started, cpu_before) = (Instant::now(), clock.read()?);
    for _ in 0..stage.options.scaled(ROUNDS) {
        let next = Instant::now() + soak::ROUND;
        soak::round(stage, routes, &mut writer, &mut random).await?;
        resident.push(stage.subject.memory()?.resident);
        tokio::time::sleep_until(next.into()).await;
    }
    let (length, cpu) = (started.elapsed(), clock.read()? - cpu_before);
    let same = async || Ok(stage.fleet.held(Type::Cluster) == clusters);
    wait::until(wait::STEP, LINGER, "the fleet to hold as many clusters as before", same).await?;
    stage.subject.settle().await?;
    Ok((resident, length, cpu))
}
