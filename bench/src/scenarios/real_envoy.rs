//! A real Envoy loads every host, serves some, and moves to another replica.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use isoline_lab::{Echo, Relay};

use super::{Stage, reconnect};
use crate::generator::POD_PORT;
use crate::procfs::Memory;
use crate::report::{Measure, Target, Unit};
use crate::subject::Subject;
use crate::wait;
use crate::world::World;

const POLL: Duration = Duration::from_millis(50);
/// Longer than Envoy's main thread is busy with a flush of its statistics.
const SILENCE: Duration = Duration::from_secs(2);

const TABLE: &str = "A real Envoy";
const READY: Measure = Measure::new("Process start to ready", Unit::Time);
const LOADED: Measure = Measure::new("Bytes on the wire to it until then", Unit::Bytes);
const SERVED: Measure = Measure::new("Hosts served, of the first and the last", Unit::Count)
    .target(Target::Exactly(2.0));
const RESIDENT: Measure = Measure::new("Envoy's RSS", Unit::Memory);
const MOVED: Measure =
    Measure::new("Bytes on the wire to it from another replica, with one new pod", Unit::Bytes)
        .target(reconnect::LIMIT);

pub async fn run(stage: &mut Stage<'_>, second: &Subject) -> Result<()> {
    let Stage { world, options, subject, report, .. } = stage;
    let _pods = world.lab.backend(POD_PORT).await?;
    let relay = world.lab.relay(subject.xds_address()).await?;
    let port = format!("--xds-port={}", relay.address().port());
    let bootstrap = world.lab.bootstrap(&options.isoline, &[&port]).await?;
    let mut column = report.column(TABLE, world.size());

    let started = Instant::now();
    let envoy = world.lab.spawn_envoy(&bootstrap, &[]).await?;
    wait::until(wait::LOAD, POLL, "Envoy to be ready", async || {
        ensure!(envoy.is_running(), "it exited");
        Ok(envoy.admin("/ready").expect(200).await.is_ok())
    })
    .await?;
    column.record(READY, started.elapsed().as_secs_f64());
    column.record(LOADED, relay.bytes_to_client() as f64);

    let last = world.size() - 1;
    let mut served = 0;
    for host in [0, last] {
        match visit(world, host).await {
            Ok(_) => served += 1,
            Err(error) => eprintln!("  {} is not served: {error:#}", world.host(host).fqdn()),
        }
    }
    column.record(SERVED, served.into());
    column.record(RESIDENT, Memory::of(envoy.pid())?.resident);
    column.record(MOVED, bytes_to_move(world, &relay, second).await? as f64);
    Ok(())
}

/// Sends one request, which one of the host's own pods must answer.
async fn visit(world: &World, host: usize) -> Result<Echo> {
    let host = world.host(host);
    let request = world.lab.get(&format!("http://{}{}", host.fqdn(), host.prefix));
    let echo = wait::within(wait::STEP, "Envoy to answer", request.echo()).await?;
    ensure!(host.pods.contains(&echo.address.parse()?), "the pod {} answered", echo.address);
    Ok(echo)
}

/// Silence alone could be a dead stream, so the count goes on until a new pod has come down it.
async fn bytes_to_move(world: &mut World, relay: &Relay, second: &Subject) -> Result<u64> {
    let traffic = || relay.bytes_to_client() + relay.bytes_to_target();
    wait::quiet(SILENCE, "Envoy's stream to fall silent", traffic).await?;
    relay.aim(second.xds_address());
    relay.cut().await;
    let before = relay.bytes_to_client();
    relay.restore();
    let reconnected = async || Ok(relay.bytes_to_client() > before);
    wait::until(wait::STEP, POLL, "Envoy to reconnect", reconnected).await?;
    wait::quiet(SILENCE, "Envoy's new stream to fall silent", traffic).await?;

    let last = world.size() - 1;
    let change = world.replace_pod(last);
    world.write(&change).await?;
    let reached =
        async || Ok(visit(world, last).await.is_ok_and(|echo| echo.address == change.text));
    wait::until(wait::STEP, POLL, "Envoy to reach a new pod", reached).await?;
    Ok(relay.bytes_to_client() - before)
}
