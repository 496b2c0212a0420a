//! Moves the fleet to another replica, with nothing changed.

use std::time::Instant;

use anyhow::Result;
use futures_util::future::try_join_all;
use isoline_lab::Relay;

use super::{LINGER, Stage};
use crate::report::{Measure, Target, Unit};
use crate::subject::Subject;
use crate::wait;

pub const LIMIT: Target = Target::Under(4e3);

const TABLE: &str = "Reconnecting to another replica";
const BYTES: Measure =
    Measure::new("Bytes on the wire to each Envoy, most", Unit::Bytes).target(LIMIT);
const RESOURCES: Measure = Measure::new("Resources sent to each Envoy, most", Unit::Count);
const UPLOAD: Measure = Measure::new("Bytes on the wire from each Envoy, most", Unit::Bytes);
const TIME: Measure = Measure::new("Until the whole fleet has its answers", Unit::Time);

pub async fn run(stage: &mut Stage<'_>, second: &Subject) -> Result<()> {
    let relay = |_| stage.world.lab.relay(second.xds_address());
    let relays = try_join_all((0..stage.options.envoys).map(relay)).await?;
    stage.fleet.take_tally()?;
    let started = Instant::now();
    stage.fleet.connect(|envoy| relays[envoy].address()).await?;
    let time = started.elapsed();
    let sent = || relays.iter().map(Relay::bytes_to_client).sum();
    wait::quiet(LINGER, "the second replica to stop sending", sent).await?;

    let most = |bytes: fn(&Relay) -> u64| relays.iter().map(bytes).max().unwrap_or(0) as f64;
    let mut column = stage.report.column(TABLE, stage.world.size());
    column.record(BYTES, most(Relay::bytes_to_client));
    column.record(RESOURCES, stage.fleet.take_tally()?.resources as f64);
    column.record(UPLOAD, most(Relay::bytes_to_target));
    column.record(TIME, time.as_secs_f64());
    stage.fleet.connect(|_| stage.subject.xds_address()).await
}
