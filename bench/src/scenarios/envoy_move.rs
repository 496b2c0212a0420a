//! A real Envoy loads every host, and moves to another replica.

use std::time::Duration;

use anyhow::Result;
use isoline_lab::Relay;

use super::{Stage, reconnect};
use crate::real_envoy::{RealEnvoy, Setup};
use crate::report::{Measure, Unit};
use crate::subject::Subject;
use crate::wait;
use crate::world::World;

const POLL: Duration = Duration::from_millis(50);
/// Longer than Envoy's main thread is busy with a flush of its statistics.
const SILENCE: Duration = Duration::from_secs(2);

const TABLE: &str = "Moving a real Envoy to another replica";
const LOADED: Measure = Measure::new("Bytes on the wire to it, from the first", Unit::Bytes);
const MOVED: Measure =
    Measure::new("Bytes on the wire to it, from the second, with one new pod", Unit::Bytes)
        .target(reconnect::LIMIT);

pub async fn run(stage: &mut Stage<'_>, second: &Subject) -> Result<()> {
    let Stage { world, options, subject, report, .. } = stage;
    let relay = world.lab.relay(subject.xds_address()).await?;
    // Lean statistics shorten its start, and change nothing on the wire.
    let envoy = RealEnvoy::start(&world.lab, options, Setup::LEAN, relay.address()).await?;
    let mut column = report.column(TABLE, world.size());
    column.record(LOADED, relay.bytes_to_client() as f64);
    column.record(MOVED, bytes_to_move(world, &envoy, &relay, second).await? as f64);
    Ok(())
}

/// Silence alone could be a dead stream, so the count goes on until a new pod has come down it.
async fn bytes_to_move(
    world: &mut World,
    envoy: &RealEnvoy,
    relay: &Relay,
    second: &Subject,
) -> Result<u64> {
    let traffic = || relay.bytes_to_client() + relay.bytes_to_target();
    wait::quiet(SILENCE, "Envoy's stream to fall silent", traffic).await?;
    relay.aim(second.xds_address());
    relay.cut().await;
    let before = relay.bytes_to_client();
    relay.restore();
    let reconnected = async || Ok(relay.bytes_to_client() > before);
    wait::until(wait::STEP, POLL, "Envoy to reconnect", reconnected).await?;
    wait::quiet(SILENCE, "Envoy's new stream to fall silent", traffic).await?;

    let change = world.replace_pod(world.size() - 1);
    world.write(&change).await?;
    let reached =
        async || Ok(envoy.visit(&change.host).await.is_ok_and(|echo| echo.address == change.text));
    wait::until(wait::STEP, POLL, "Envoy to reach a new pod", reached).await?;
    Ok(relay.bytes_to_client() - before)
}
