//! Replaces pods under Isoline, then gives go-control-plane the same bytes and the same changes.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use isoline_lab::Lab;

use super::baseline::{self, Baseline, Cache};
use crate::fleet::{Fleet, Recorded, Type};
use crate::generator::{Style, spread};
use crate::options::{HOSTS, Options};
use crate::procfs::CpuClock;
use crate::report::{Chart, Measure, Report, Target, Unit};
use crate::stats::Samples;
use crate::subject::{Link, Subject, runtime_layers};
use crate::wait;
use crate::world::World;

/// Changes that size buffers and heaps, and are not measured.
const WARM_UP: usize = 3;
/// A baseline takes about a second over each.
const MOST_CHANGES: usize = 40;
/// Longer than the scheduler's tick, at which the time of a running thread is counted.
const GLANCE: Duration = Duration::from_millis(20);

const TABLE: &str = "One replaced pod, beside go-control-plane";
const CPU: Measure = Measure::new("CPU, mean", Unit::Time);
const LATENCY: Measure = Measure::new("Change received to last Envoy, median", Unit::Time);
const BYTES: Measure = Measure::new("Bytes sent to each Envoy, mean", Unit::Bytes);
const RESIDENT: Measure = Measure::new("RSS at rest, afterwards", Unit::Memory);
const OF_SNAPSHOT: Measure = share("CPU against the snapshot cache", 0.01);
const OF_LINEAR: Measure = share("CPU against the linear caches", 0.5);
const OF_FLOOR: Measure =
    Measure::new("CPU against linear caches of only the changed hosts", Unit::Ratio);

const fn share(label: &'static str, limit: f64) -> Measure {
    Measure::new(label, Unit::Fraction).target(Target::AtMost { limit, hosts: HOSTS })
}

/// What Isoline sent, at first and for each change.
struct Script {
    runtime_layers: Vec<String>,
    first: Vec<Recorded>,
    /// Each with the new address.
    changes: Vec<(String, Vec<Recorded>)>,
}

impl Script {
    /// Leaves the library next to nothing to search, and so shows its fixed cost for a change.
    fn with_only_changed_hosts(mut self) -> Self {
        // Clusters and assignments are named `namespace/service/...`.
        let service = |it: &Recorded| it.name.split('/').take(2).collect::<Vec<_>>().join("/");
        let changed = self.changes.iter().flat_map(|(_, resources)| resources);
        let changed: BTreeSet<_> = changed.map(service).collect();
        self.first.retain(|it| {
            !matches!(it.kind, Type::Cluster | Type::Endpoints) || changed.contains(&service(it))
        });
        self
    }
}

struct Figures {
    series: Series,
    resident: f64,
}

/// Seconds and bytes, for one change.
struct Series {
    cpu: f64,
    latency: f64,
    bytes: f64,
}

pub async fn run(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    let (isoline, script) = isoline(lab, options).await?;
    let snapshot =
        replay(lab, options, Cache::Snapshot, &script).await.context("snapshot cache")?;
    let linear = replay(lab, options, Cache::Linear, &script).await.context("linear caches")?;
    let script = script.with_only_changed_hosts();
    let floor =
        replay(lab, options, Cache::Linear, &script).await.context("small linear caches")?;

    let all = [
        ("Isoline, delta", &isoline),
        ("Linear caches, delta", &linear),
        ("Snapshot cache, state of the world", &snapshot),
        ("Linear caches, only the changed hosts", &floor),
    ];
    for (name, Figures { series, resident }) in all {
        let mut column = report.named_column(TABLE, options.hosts, name);
        column.record(CPU, series.cpu);
        column.record(LATENCY, series.latency);
        column.record(BYTES, series.bytes);
        column.record(RESIDENT, *resident);
    }
    let mut column = report.named_column(TABLE, options.hosts, all[0].0);
    column.record(OF_SNAPSHOT, isoline.series.cpu / snapshot.series.cpu);
    column.record(OF_LINEAR, isoline.series.cpu / linear.series.cpu);
    column.record(OF_FLOOR, isoline.series.cpu / floor.series.cpu);
    let bars = all.map(|(name, figures)| (name, figures.series.cpu));
    report.chart(Chart::bars("peers-cpu", "CPU for one replaced pod", Unit::Time, bars));
    Ok(())
}

/// The cluster stops at the end of this, so the baselines have the machine to themselves.
async fn isoline(lab: &Lab, options: &Options) -> Result<(Figures, Script)> {
    eprintln!("  Isoline");
    let mut world = World::open(lab, options, Style::Proxy, options.hosts).await?;
    let subject = Subject::start(&world, options, 0, Link::Relayed).await?;
    subject.settle().await?;
    let runtime_layers = runtime_layers(lab, options).await?;
    let mut fleet = Fleet::new(options.envoys, &runtime_layers);
    fleet.record();
    fleet.connect(|_| subject.xds_address()).await?;
    super::check_complete(&fleet, options.hosts)?;
    let mut script = Script { runtime_layers, first: fleet.take_recorded(), changes: Vec::new() };

    let hosts = spread(WARM_UP + options.changes.min(MOST_CHANGES), options.hosts);
    let relay = subject.relay()?;
    let series = series(subject.process.pid(), &fleet, hosts, async |host| {
        let change = world.replace_pod(host);
        fleet.await_change(change.carrier, &change.text);
        world.write(&change).await?;
        let arrived = fleet.last_arrival().await?;
        let received = relay.events().take_times().of(&change.text)?;
        script.changes.push((change.text, fleet.take_recorded()));
        Ok((received, arrived))
    })
    .await?;
    let resident = subject.memory_at_rest().await?.resident;
    Ok((Figures { series, resident }, script))
}

async fn replay(lab: &Lab, options: &Options, cache: Cache, script: &Script) -> Result<Figures> {
    eprintln!("  the {} baseline", cache.name());
    let mut baseline = Baseline::start(lab, cache, &script.first).await?;
    let mut fleet = Fleet::speaking(cache.protocol(), options.envoys, &script.runtime_layers);
    fleet.record();
    fleet.connect(|_| baseline::XDS).await?;
    let same = contents(&fleet.take_recorded()) == contents(&script.first);
    ensure!(same, "it serves other bytes than Isoline did");

    let pid = baseline.process.pid();
    let series = series(pid, &fleet, &script.changes, async |(address, resources)| {
        fleet.await_change(Type::Endpoints, address);
        Ok((baseline.change(resources).await?, fleet.last_arrival().await?))
    })
    .await?;
    Ok(Figures { series, resident: baseline.live_memory().await? })
}

fn contents(resources: &[Recorded]) -> BTreeSet<(&str, &str, &[u8])> {
    resources.iter().map(|it| (it.kind.url(), it.name.as_str(), &*it.body)).collect()
}

/// Measures any server in the same way. `make` gives the times at which a change reached the
/// server and the last Envoy.
async fn series<T>(
    pid: u32,
    fleet: &Fleet,
    changes: impl IntoIterator<Item = T>,
    mut make: impl AsyncFnMut(T) -> Result<(Instant, Instant)>,
) -> Result<Series> {
    let (mut changes, mut clock) = (changes.into_iter(), CpuClock::new(pid));
    for change in changes.by_ref().take(WARM_UP) {
        rest(&mut clock).await?;
        make(change).await?;
    }
    let before = rest(&mut clock).await?;
    fleet.take_tally()?;
    let (mut latencies, mut count) = (Samples::default(), 0.0);
    for change in changes {
        let (received, arrived) = make(change).await?;
        let latency = arrived.checked_duration_since(received);
        latencies.push_time(latency.context("a change arrived before it was made")?);
        rest(&mut clock).await?;
        count += 1.0;
    }
    Ok(Series {
        cpu: (clock.read()? - before).as_secs_f64() / count,
        latency: latencies.median()?,
        bytes: fleet.take_tally()?.bytes as f64 / count,
    })
}

/// Waits until the server has dealt with the acknowledgements, and gives its CPU time.
async fn rest(clock: &mut CpuClock) -> Result<Duration> {
    wait::until(wait::STEP, Duration::ZERO, "the server to go idle", async || {
        let before = clock.read()?;
        tokio::time::sleep(GLANCE).await;
        Ok(clock.read()? - before < GLANCE / 10)
    })
    .await?;
    clock.read()
}
