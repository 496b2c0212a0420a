//! The leader's resident memory, with the fleet connected.

use std::time::Duration;

use anyhow::Result;

use super::Stage;
use crate::procfs::Memory;
use crate::report::{MIB, Measure, Target, Unit};

const TABLE: &str = "Memory";
const LIMIT: Target = Target::AtMost { limit: 150.0 * MIB, hosts: 25_000 };
/// The allocator returns what a burst has freed over about a second. The peak shows the burst.
const REST: Duration = Duration::from_secs(3);
const STEADY: Measure =
    Measure::new("RSS with the fleet in sync, at rest", Unit::Memory).target(LIMIT);
const STEADY_PEAK: Measure = Measure::new("Peak RSS until then", Unit::Memory);
const CHANGED: Measure = Measure::new("RSS after the changes", Unit::Memory).target(LIMIT);
const CHANGED_PEAK: Measure = Measure::new("Peak RSS, changes included", Unit::Memory);

pub async fn before_changes(stage: &mut Stage<'_>) -> Result<()> {
    tokio::time::sleep(REST).await;
    record(stage, STEADY, STEADY_PEAK)
}

pub fn after_changes(stage: &mut Stage<'_>) -> Result<()> {
    record(stage, CHANGED, CHANGED_PEAK)
}

fn record(stage: &mut Stage<'_>, resident: Measure, peak: Measure) -> Result<()> {
    let memory = Memory::of(stage.subject.process.pid())?;
    let mut column = stage.report.column(TABLE, stage.world.size());
    column.record(resident, memory.resident);
    column.record(peak, memory.peak);
    Ok(())
}
