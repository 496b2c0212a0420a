//! A cold start, of a replica and of the fleet.

use std::time::Duration;

use anyhow::Result;

use super::Stage;
use crate::options::{Options, Source};
use crate::report::{Measure, Report, Unit};
use crate::subject::{Link, Subject};
use crate::world::World;

const TABLE: &str = "Start";
const LIST_BYTES: Measure = Measure::new("JSON in the three lists", Unit::Bytes);
const LIST_TIME: Measure = Measure::new("Downloading the lists, one after another", Unit::Time);
const READY: Measure = Measure::new("Process start to ready", Unit::Time);
const SYNC_TIME: Measure = Measure::new("First sync of the whole fleet", Unit::Time);
const SYNC_BYTES: Measure = Measure::new("Sent to each Envoy in that sync", Unit::Bytes);

/// Times a replica of its own, with no relay to slow its lists.
pub async fn replica(world: &World, options: &Options, report: &mut Report) -> Result<()> {
    let mut column = report.column(TABLE, world.size());
    if options.source == Source::Cluster {
        let (bytes, time) = world.download_lists().await?;
        column.record(LIST_BYTES, bytes as f64);
        column.record(LIST_TIME, time.as_secs_f64());
    }
    let subject = Subject::start(world, options, 0, Link::Direct).await?;
    column.record(READY, subject.time_to_ready.as_secs_f64());
    subject.settle().await?;
    subject.stop().await
}

pub fn fleet(stage: &mut Stage<'_>, time_to_sync: Duration) -> Result<()> {
    let mut column = stage.report.column(TABLE, stage.world.size());
    column.record(SYNC_TIME, time_to_sync.as_secs_f64());
    column.record(SYNC_BYTES, stage.fleet.take_tally()?.bytes as f64);
    Ok(())
}
