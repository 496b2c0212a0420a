//! The leader's resident memory, with the fleet connected.

use anyhow::Result;

use super::Stage;
use crate::procfs::Memory;
use crate::report::{MIB, Measure, Target, Unit};

const TABLE: &str = "Memory";
const LIMIT: Target = Target::AtMost { limit: 150.0 * MIB, hosts: 25_000 };
const STEADY: Measure = Measure::new("RSS with the fleet in sync", Unit::Memory).target(LIMIT);
const STEADY_PEAK: Measure = Measure::new("Peak RSS until then", Unit::Memory);
const CHANGED: Measure = Measure::new("RSS after the changes", Unit::Memory).target(LIMIT);
const CHANGED_PEAK: Measure = Measure::new("Peak RSS, changes included", Unit::Memory);

pub fn before_changes(stage: &mut Stage<'_>) -> Result<()> {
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
