//! Changes routes, one at a time.

use anyhow::Result;

use super::Stage;
use crate::generator::spread;
use crate::procfs::CpuClock;
use crate::report::{Measure, Target, Unit};
use crate::stats::Samples;

const CHANGES: usize = 9;

const TABLE: &str = "One changed route";
const COMPILED: Measure =
    Measure::new("Objects compiled, most", Unit::Count).target(Target::Exactly(1.0));
const RESOURCES: Measure = Measure::new("Resources sent to each Envoy, most", Unit::Count);
const BYTES: Measure = Measure::new("Bytes sent to each Envoy, most", Unit::Bytes);
const CPU: Measure = Measure::new("CPU, median", Unit::Time);
const TIME: Measure = Measure::new("Write to last Envoy, median", Unit::Time);

pub async fn run(stage: &mut Stage<'_>) -> Result<()> {
    let Stage { world, subject, fleet, report, .. } = stage;
    let [mut compiled, mut resources, mut bytes, mut cpu, mut time] = <[Samples; 5]>::default();
    let mut clock = CpuClock::new(subject.process.pid());
    fleet.take_tally()?;
    for host in spread(CHANGES, world.size()) {
        let compiled_before = subject.objects_compiled().await?;
        let change = world.change_route(host);
        fleet.await_change(change.carrier, &change.text);
        let cpu_before = clock.read()?;
        let written = world.write(&change).await?;
        time.push_time(fleet.last_arrival().await? - written);
        tokio::time::sleep(super::REST * 10).await;
        cpu.push_time(clock.read()? - cpu_before);
        // The status write comes back as a watch event, and what that compiles counts too.
        subject.settle().await?;
        if let Some((after, before)) = subject.objects_compiled().await?.zip(compiled_before) {
            compiled.push(after - before);
        }
        let tally = fleet.take_tally()?;
        resources.push(tally.resources as f64);
        bytes.push(tally.bytes as f64);
    }
    let mut column = report.column(TABLE, world.size());
    column.record_if_known(COMPILED, compiled.max().ok());
    column.record(RESOURCES, resources.max()?);
    column.record(BYTES, bytes.max()?);
    column.record(CPU, cpu.median()?);
    column.record(TIME, time.median()?);
    Ok(())
}
