//! Replaces pods, one at a time, all over the cluster.

use anyhow::Result;
use tokio::time::sleep;

use super::{LINGER, REST, Stage};
use crate::generator::spread;
use crate::procfs::CpuClock;
use crate::report::{Measure, Target, Unit};
use crate::stats::Samples;

/// Changes that open connections and size buffers. They are counted, but not timed.
pub const WARM_UP: usize = 20;

const TABLE: &str = "One replaced pod";
pub const FLAT: Target = Target::Growth { factor: 1.5, from: 1_000, to: 25_000 };
const RESOURCES: Measure =
    Measure::new("Resources sent to each Envoy, most", Unit::Count).target(Target::Exactly(1.0));
const BYTES: Measure =
    Measure::new("Bytes sent to each Envoy, most", Unit::Bytes).target(Target::Under(1e3));
const COMPILED: Measure =
    Measure::new("Objects compiled, over all changes", Unit::Count).target(Target::Exactly(0.0));
const CPU: Measure = flat("CPU, mean");
const FROM_EVENT: [Measure; 2] =
    [flat("Watch event to last Envoy, median"), flat("Watch event to last Envoy, p99")];
const FROM_WRITE: [Measure; 2] =
    [flat("Write to last Envoy, median"), flat("Write to last Envoy, p99")];

const fn flat(label: &'static str) -> Measure {
    Measure::new(label, Unit::Time).target(FLAT)
}

#[derive(Default)]
struct Findings {
    resources: Samples,
    bytes: Samples,
    from_event: Samples,
    from_write: Samples,
}

pub async fn run(stage: &mut Stage<'_>) -> Result<()> {
    let (size, changes) = (stage.world.size(), stage.options.changes);
    let compiled_before = stage.subject.objects_compiled().await?;
    stage.fleet.take_tally()?;
    let mut found = Findings::default();
    for host in spread(WARM_UP, size) {
        replace_pod(stage, host, &mut found).await?;
    }
    (found.from_event, found.from_write) = Default::default();

    let mut clock = CpuClock::new(stage.subject.process.pid());
    let cpu_before = clock.read()?;
    for host in spread(changes, size) {
        replace_pod(stage, host, &mut found).await?;
        clock.read()?;
    }
    // Work that the subject puts off is still the cost of these changes.
    sleep(LINGER).await;
    let cpu = clock.read()? - cpu_before;
    let late = stage.fleet.take_tally()?;
    let compiled = stage.subject.objects_compiled().await?.zip(compiled_before);

    let mut column = stage.report.column(TABLE, size);
    column.record(RESOURCES, found.resources.max()? + late.resources as f64);
    column.record(BYTES, found.bytes.max()? + late.bytes as f64);
    column.record_if_known(COMPILED, compiled.map(|(after, before)| after - before));
    column.record(CPU, cpu.as_secs_f64() / changes as f64);
    for ([median, p99], times) in [(FROM_EVENT, found.from_event), (FROM_WRITE, found.from_write)] {
        column.record(median, times.median()?);
        column.record(p99, times.percentile(99)?);
    }
    Ok(())
}

async fn replace_pod(stage: &mut Stage<'_>, host: usize, found: &mut Findings) -> Result<()> {
    let change = stage.world.replace_pod(host);
    stage.fleet.await_change(change.carrier, &change.text);
    let written = stage.world.write(&change).await?;
    let arrived = stage.fleet.last_arrival().await?;
    found.from_write.push_time(arrived - written);
    let events = stage.subject.relay()?.events().take_times();
    found.from_event.push_time(events.until(&change.text, arrived)?);
    sleep(REST).await;
    let tally = stage.fleet.take_tally()?;
    found.resources.push(tally.resources as f64);
    found.bytes.push(tally.bytes as f64);
    Ok(())
}
