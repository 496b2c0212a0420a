//! What the layouts and the two sets of statistics cost a real Envoy.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use isoline_lab::Lab;
use tokio::time::sleep;

use super::{LINGER, TLS_HOSTS, step};
use crate::generator::{Keys, Style};
use crate::options::{HOSTS, Options};
use crate::real_envoy::{RealEnvoy, Setup};
use crate::report::{Chart, Measure, Report, Target, Unit, grouped};
use crate::stats::Samples;
use crate::wait;
use crate::world::{World, Writer};

const NEW_HOSTS: usize = 11;
/// Requests for a new host are apart by at most this part of the time that has passed.
const PROBE_RESOLUTION: u32 = 50;

const READY: Measure = Measure::new("Process start to ready", Unit::Time);
const SERVED: Measure = Measure::new("Hosts that answered from their own pods", Unit::Count);
const NEW_HOST: Measure = Measure::new("New host, API write to first 200, median", Unit::Time);
const SLOWEST: Measure = Measure::new("New host, API write to first 200, most", Unit::Time);
const QUICKER: Measure = Measure::new("That median, to the first column's", Unit::Fraction)
    .target(Target::AtMost { limit: 1.0 / 20.0, hosts: HOSTS });
const UNUSED: Measure = Measure::new("RSS before any request", Unit::Memory);
const USED: Measure = Measure::new("RSS after a request to every host", Unit::Memory);
const SMALLER: Target = Target::AtMost { limit: 0.55, hosts: HOSTS };
const UNUSED_SHARE: Measure =
    Measure::new("RSS before, to the first column's", Unit::Percent).target(SMALLER);
const USED_SHARE: Measure =
    Measure::new("RSS after, to the first column's", Unit::Percent).target(SMALLER);

struct Findings {
    ready: Duration,
    served: usize,
    new_host: Samples,
    unused: f64,
    used: f64,
}

pub async fn plain(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    let mut world = World::open(lab, options, Style::Proxy, options.hosts).await?;
    let charts = ["new-host", "envoy-memory"];
    compare(&mut world, options, report, "A real Envoy", charts).await
}

pub async fn tls(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    let (style, size) = (Style::TlsIngress(Keys::Ecdsa), options.scaled(TLS_HOSTS));
    let mut world = World::open(lab, options, style, size).await?;
    let charts = ["new-tls-host", "envoy-tls-memory"];
    compare(&mut world, options, report, "A real Envoy with TLS hosts", charts).await
}

async fn compare(
    world: &mut World,
    options: &Options,
    report: &mut Report,
    table: &'static str,
    [time_chart, memory_chart]: [&'static str; 2],
) -> Result<()> {
    let (size, is_plain) = (world.size(), world.style == Style::Proxy);
    // The targets are set for plain hosts. TLS hosts are only reported.
    let aim = |measure: Measure| if is_plain { measure } else { measure.without_target() };
    let (mut times, mut memory, mut first) = (Vec::new(), Vec::new(), None);
    for setup in [Setup::STANDARD, Setup::SHARDED, Setup::SHARDED_LEAN] {
        let name = setup.name();
        if setup != Setup::STANDARD && !options.measures_isoline() {
            report.named_column(table, size, &name).record_if_known(READY, None);
            continue;
        }
        let found = step(&name, measure(world, options, setup)).await?;
        let median = found.new_host.median()?;
        let (slow, unused, used) = *first.get_or_insert((median, found.unused, found.used));
        let mut column = report.named_column(table, size, &name);
        column.record(READY, found.ready.as_secs_f64());
        column.record(SERVED, found.served as f64);
        column.record(UNUSED, found.unused);
        column.record(USED, found.used);
        column.record(NEW_HOST, median);
        column.record(SLOWEST, found.new_host.max()?);
        if setup != Setup::STANDARD {
            column.record(aim(QUICKER), median / slow);
        }
        if setup == Setup::SHARDED_LEAN {
            column.record(aim(UNUSED_SHARE), found.unused / unused);
            column.record(aim(USED_SHARE), found.used / used);
        }
        times.push((name.clone(), median));
        memory.push((name, found.used));
    }
    let among = format!("{} {}", grouped(size), if is_plain { "hosts" } else { "TLS hosts" });
    let title = format!("A new host among {among}: API write to first 200");
    report.chart(Chart::bars(time_chart, title, Unit::Time, times));
    let title = format!("Envoy's RSS with {among}, each visited");
    report.chart(Chart::bars(memory_chart, title, Unit::Memory, memory));
    Ok(())
}

async fn measure(world: &mut World, options: &Options, setup: Setup) -> Result<Findings> {
    let subject = setup.serve(world, options).await?;
    let envoy = RealEnvoy::start(&world.lab, options, setup, subject.xds_address()).await?;
    sleep(LINGER).await;
    let unused = envoy.resident()?;
    let (mut writer, mut new_host) = (Writer::new(world.cluster()?), Samples::default());
    for _ in 0..NEW_HOSTS {
        let time = add_host(world, &mut writer, &envoy).await?;
        new_host.push_time(time);
        // Envoy goes on to free what the new configuration replaced.
        sleep(time / 2).await;
    }
    envoy.visit_all(world).await?;
    let (ready, served, used) = (envoy.time_to_ready, world.size(), envoy.resident()?);
    drop(envoy);
    subject.stop().await?;
    Ok(Findings { ready, served, new_host, unused, used })
}

/// Times the write of the route object. What it refers to exists by then, unreferenced.
async fn add_host(world: &mut World, writer: &mut Writer, envoy: &RealEnvoy) -> Result<Duration> {
    let (host, route) = (world.add_host(), world.style.route_kind());
    for &kind in world.style.kinds().iter().filter(|&&kind| kind != route) {
        writer.create(kind, &host.object(kind)?).await?;
    }
    sleep(LINGER / 2).await;
    ensure!(envoy.visit(&host).await.is_err(), "{} is served before it exists", host.fqdn());
    let (object, started) = (host.object(route)?, Instant::now());
    let probe = wait::within(wait::LOAD, "a new host to be served", async {
        while envoy.visit(&host).await.is_err() {
            sleep(started.elapsed() / PROBE_RESOLUTION).await;
        }
        Ok(started.elapsed())
    });
    writer.create(route, &object).await?;
    probe.await
}
