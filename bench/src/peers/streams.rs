//! The first day of a migration: Envoys that Contour bootstrapped, with a stream for each cluster.

use std::time::Instant;

use anyhow::{Result, ensure};
use isoline_lab::Lab;

use crate::fleet::{Fleet, Protocol};
use crate::generator::Style;
use crate::options::{HOSTS, Options};
use crate::procfs::CpuClock;
use crate::report::{KIB, Measure, Report, Target, Unit};
use crate::subject::{Link, Subject, idle, runtime_layers};
use crate::world::World;

const TABLE: &str = "Envoys that Contour bootstrapped";
const STREAMS: Measure = Measure::new("Streams", Unit::Count);
const CONNECTIONS: Measure = Measure::new("Connections", Unit::Count);
const TIME: Measure = Measure::new("Until every stream is answered", Unit::Time);
const CPU: Measure = Measure::new("The replica's CPU, acknowledgements included", Unit::Time);
const OWN_CPU: Measure = Measure::new("The fleet's CPU, on one thread", Unit::Time);
const RESIDENT: Measure = Measure::new("RSS at rest", Unit::Memory);
const PEAK: Measure = Measure::new("Peak RSS", Unit::Memory);
const EACH: Measure = Measure::new("RSS for each stream", Unit::Memory)
    .target(Target::AtMost { limit: 4.0 * KIB, hosts: HOSTS });
const CHANGE: Measure = Measure::new("One replaced pod, write to last Envoy", Unit::Time);

pub async fn run(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    let mut world = World::open(lab, options, Style::Proxy, options.hosts).await?;
    let layers = runtime_layers(lab, options).await?;
    let mut fleet = Fleet::speaking(Protocol::PerCluster, options.envoys, &layers);
    // Each time a new replica, which has seen none of these Envoys.
    for (host, occasion) in ["New Envoys", "All reconnect to one replica"].into_iter().enumerate() {
        eprintln!("  {occasion}");
        let subject = Subject::start(&world, options, 0, Link::Direct).await?;
        subject.settle().await?;
        let mut figures = connect(&mut fleet, &subject, options).await?;

        let change = world.replace_pod(host);
        fleet.await_change(change.carrier, &change.text);
        let written = world.write(&change).await?;
        figures.push((CHANGE, (fleet.last_arrival().await? - written).as_secs_f64()));
        let mut column = report.named_column(TABLE, options.hosts, occasion);
        figures.into_iter().for_each(|(measure, value)| column.record(measure, value));
        fleet.disconnect().await;
        subject.stop().await?;
    }
    Ok(())
}

async fn connect(
    fleet: &mut Fleet,
    subject: &Subject,
    options: &Options,
) -> Result<Vec<(Measure, f64)>> {
    let pid = subject.process.pid();
    let alone = subject.memory_at_rest().await?;
    let (mut clock, mut own_clock) = (CpuClock::new(pid), CpuClock::new(std::process::id()));
    let (cpu_before, own_before, started) = (clock.read()?, own_clock.read()?, Instant::now());
    fleet.connect(|_| subject.xds_address()).await?;
    let time = started.elapsed();
    idle(pid).await?;
    let (cpu, own_cpu) = (clock.read()? - cpu_before, own_clock.read()? - own_before);
    let memory = subject.memory_at_rest().await?;

    super::check_complete(fleet, options.hosts)?;
    let open = fleet.open();
    ensure!(open.streams > options.envoys * options.hosts, "only {} streams", open.streams);
    Ok(vec![
        (STREAMS, open.streams as f64),
        (CONNECTIONS, open.connections as f64),
        (TIME, time.as_secs_f64()),
        (CPU, cpu.as_secs_f64()),
        (OWN_CPU, own_cpu.as_secs_f64()),
        (RESIDENT, memory.resident),
        (PEAK, memory.peak),
        (EACH, (memory.resident - alone.resident) / open.streams as f64),
    ])
}
