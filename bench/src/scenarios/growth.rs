//! What each further host, and each further Envoy, costs in memory.

use anyhow::Result;
use isoline_lab::Lab;

use super::Stage;
use crate::generator::Style;
use crate::options::{ENVOYS, HOSTS, Options};
use crate::report::{Chart, KIB, MIB, Measure, Report, Target, Unit, grouped};
use crate::subject::{Link, Subject};
use crate::world::World;

const RESIDENT: Measure = Measure::new("RSS at rest, with the fleet in sync", Unit::Memory);
const PEAK: Measure = Measure::new("Peak RSS", Unit::Memory);

const HOSTS_TABLE: &str = "More hosts, from files";
const SIZES: [usize; 3] = [HOSTS, 100_000, 250_000];
const PER_HOST: Measure = Measure::new("RSS for each host past the first column's", Unit::Memory)
    .target(Target::Under(3.0 * KIB));
const READY: Measure = Measure::new("Process start to ready", Unit::Time);

const ENVOYS_TABLE: &str = "More Envoys";
const FLEETS: [usize; 3] = [100, 250, 500];
const PER_ENVOY: Measure = Measure::new("RSS for each Envoy past the first column's", Unit::Memory)
    .target(Target::AtMost { limit: 0.5 * MIB, hosts: HOSTS });

pub async fn hosts(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    let mut found: Vec<(usize, f64)> = Vec::new();
    for size in SIZES.map(|size| options.scaled(size)) {
        let world = World::in_files(lab, Style::Proxy, size)?;
        let subject = Subject::start(&world, options, 0, Link::Direct).await?;
        let (fleet, _) = subject.new_fleet(&world, options).await?;
        let memory = subject.memory_at_rest().await?;
        fleet.take_tally()?;
        let mut column = report.column(HOSTS_TABLE, size);
        column.record(READY, subject.time_to_ready.as_secs_f64());
        column.record(RESIDENT, memory.resident);
        column.record(PEAK, memory.peak);
        if let Some(&first) = found.first() {
            let each = slope(first, (size, memory.resident));
            column.record_judged_if(options.hosts == HOSTS, PER_HOST, each);
        }
        found.push((size, memory.resident));
    }
    report.chart(chart("hosts", found));
    Ok(())
}

pub async fn envoys(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    let mut stage = Stage::set(lab, options, options.hosts, Link::Direct, report).await?;
    let Stage { subject, fleet, report, .. } = &mut stage;
    let mut larger = FLEETS.map(|size| options.envoys + options.scaled(size - ENVOYS)).to_vec();
    larger.dedup();
    let mut found: Vec<(usize, f64)> = Vec::new();
    for size in [options.envoys].into_iter().chain(larger) {
        if let Some(&(before, _)) = found.last() {
            eprintln!("  {size} Envoys");
            fleet.grow(size - before, subject.xds_address()).await?;
        }
        let memory = subject.memory_at_rest().await?;
        fleet.take_tally()?;
        let mut column =
            report.named_column(ENVOYS_TABLE, options.hosts, &format!("{size} Envoys"));
        column.record(RESIDENT, memory.resident);
        column.record(PEAK, memory.peak);
        if let Some(&first) = found.first() {
            column.record(PER_ENVOY, slope(first, (size, memory.resident)));
        }
        found.push((size, memory.resident));
    }
    report.chart(chart("envoys", found));
    Ok(())
}

/// The growth of a figure for each further thing.
pub fn slope((few, less): (usize, f64), (many, more): (usize, f64)) -> f64 {
    (more - less) / (many - few) as f64
}

fn chart(name: &'static str, found: Vec<(usize, f64)>) -> Chart {
    let things = name.replace("envoys", "Envoys");
    let bars = found.into_iter().map(|(count, rss)| (format!("{} {things}", grouped(count)), rss));
    Chart::bars(name, format!("RSS by the number of {things}"), Unit::Memory, bars)
}
