//! Creates, changes and deletes hosts for a long time, with their number constant.

use std::time::{Duration, Instant};

use anyhow::Result;
use isoline_lab::Lab;

use super::{LINGER, Stage};
use crate::fleet::Type;
use crate::options::{HOSTS, Options, SOAK_SECONDS};
use crate::report::{Chart, Measure, Report, Target, Unit};
use crate::stats::Samples;
use crate::subject::Link;
use crate::wait;
use crate::world::Writer;

/// A round takes longer where the machine cannot keep up.
pub const ROUND: Duration = Duration::from_secs(1);
/// In each round this many hosts are created, as many deleted, and as many get another route.
pub const TURNOVER: usize = 10;
const PODS_PER_TURN: usize = 3;

const TABLE: &str = "Creating, changing and deleting";
const LENGTH: Measure = Measure::new("Seconds", Unit::Count);
const REPLACED: Measure = Measure::new("Hosts created, and as many deleted", Unit::Count);
const ROUTES: Measure = Measure::new("Routes changed", Unit::Count);
const PODS: Measure = Measure::new("Pods replaced", Unit::Count);
const BEFORE: Measure = Measure::new("RSS at rest, before", Unit::Memory);
const DURING: Measure = Measure::new("RSS meanwhile, median", Unit::Memory);
const AFTER: Measure = Measure::new("RSS at rest, after", Unit::Memory);
const RATIO: Measure = Measure::new("After, to before", Unit::Percent)
    .target(Target::AtMost { limit: 1.1, hosts: HOSTS });
const PEAK: Measure = Measure::new("Peak RSS", Unit::Memory);

pub async fn run(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    let mut stage = Stage::set(lab, options, options.hosts, Link::Direct, report).await?;
    let (mut writer, mut random) =
        (Writer::new(stage.world.cluster()?), fastrand::Rng::with_seed(1));
    let clusters = stage.fleet.held(Type::Cluster);
    let before = stage.subject.memory_at_rest().await?.resident;
    let (mut timeline, mut during) = (vec![(0.0, before)], Samples::default());

    let (started, mut turns) = (Instant::now(), 0);
    while started.elapsed().as_secs() < options.soak_seconds as u64 {
        let next = Instant::now() + ROUND;
        round(&mut stage, options.hosts, &mut writer, &mut random).await?;
        turns += TURNOVER;
        tokio::time::sleep_until(next.into()).await;
        let resident = stage.subject.memory()?.resident;
        timeline.push((started.elapsed().as_secs_f64(), resident));
        during.push(resident);
    }
    let length = started.elapsed();
    let same = async || Ok(stage.fleet.held(Type::Cluster) == clusters);
    wait::until(wait::STEP, LINGER, "the fleet to hold as many clusters as before", same).await?;
    stage.subject.settle().await?;
    let after = stage.subject.memory_at_rest().await?;
    stage.fleet.take_tally()?;
    timeline.push((started.elapsed().as_secs_f64(), after.resident));

    let mut column = stage.report.column(TABLE, options.hosts);
    column.record(LENGTH, length.as_secs_f64());
    column.record(REPLACED, turns as f64);
    column.record(ROUTES, turns as f64);
    column.record(PODS, (turns * PODS_PER_TURN) as f64);
    column.record(BEFORE, before);
    column.record(DURING, during.median()?);
    column.record(AFTER, after.resident);
    column.record_judged_if(options.soak_seconds >= SOAK_SECONDS, RATIO, after.resident / before);
    column.record(PEAK, after.peak);
    stage.report.chart(Chart::timeline("soak", "RSS through the soak", Unit::Memory, timeline));
    Ok(())
}

/// The oldest hosts go, and those that come have new names, so nothing that leaks is reused.
pub(super) async fn round(
    stage: &mut Stage<'_>,
    hosts: usize,
    writer: &mut Writer,
    random: &mut fastrand::Rng,
) -> Result<()> {
    let Stage { world, fleet, .. } = stage;
    for turn in 1..=TURNOVER {
        writer.delete_host(world.host(world.size() - hosts)).await?;
        writer.create_host(&world.add_host()).await?;
        let living = world.size() - hosts..world.size();
        for _ in 0..PODS_PER_TURN {
            let change = world.replace_pod(random.usize(living.clone()));
            world.write(&change).await?;
        }
        let change = world.change_route(random.usize(living));
        if turn == TURNOVER {
            fleet.await_change(change.carrier, &change.text);
        }
        world.write(&change).await?;
    }
    fleet.last_arrival().await.map(drop)
}
