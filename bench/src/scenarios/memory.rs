//! Resident memory with the fleet connected, through a start and a relist.

use anyhow::{Result, ensure};
use isoline_lab::Lab;

use crate::generator::{Keys, Kind, Style, unrelated};
use crate::options::{HOSTS, Options};
use crate::procfs::Memory;
use crate::report::{MIB, Measure, Report, Target, Unit};
use crate::subject::{Link, Subject};
use crate::world::{World, write_each};

pub const STEADY_LIMIT: Target = at_most(100.0);
pub const PEAK_LIMIT: Target = at_most(160.0);

const RELISTED: Measure = Measure::new("Read from the API server in the relist", Unit::Bytes);
const STEADY: Measure = Measure::new("RSS at rest, with the fleet in sync", Unit::Memory);
const AFTER: Measure = Measure::new("RSS at rest, after a relist", Unit::Memory);
const PEAK: Measure = Measure::new("Peak RSS, start and relist included", Unit::Memory);

const UNRELATED: &str = "Unrelated Secrets, and objects of another class";
const SECRET_BYTES: Measure = Measure::new("Data in the unrelated Secrets", Unit::Bytes);
const FOREIGN: Measure = Measure::new("Objects of applications of another class", Unit::Count);
const MORE: [Measure; 3] = [
    Measure::new("More RSS at rest", Unit::Memory).target(at_most(5.0)),
    Measure::new("More RSS at rest, after a relist", Unit::Memory).target(at_most(5.0)),
    Measure::new("More peak RSS", Unit::Memory).target(at_most(48.0)),
];

const fn at_most(mebibytes: f64) -> Target {
    Target::AtMost { limit: mebibytes * MIB, hosts: HOSTS }
}

/// One replica's life.
struct Life {
    /// At rest, at rest after the relist, and at its peak.
    resident: [f64; 3],
    relisted: f64,
}

/// HTTPProxies, first alone and then among objects that are of no use to the subject.
pub async fn proxies(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    let world = World::open(lab, options, Style::Proxy, options.hosts).await?;
    let alone = live(&world, options).await?;
    let rows = [STEADY.target(STEADY_LIMIT), AFTER.target(STEADY_LIMIT), PEAK.target(PEAK_LIMIT)];
    alone.record(report, "Memory", world.size(), rows);

    let (secret_bytes, objects) = add_unrelated(&world, options).await?;
    let crowded = live(&world, options).await?;
    let mut column = report.column(UNRELATED, world.size());
    column.record(SECRET_BYTES, secret_bytes as f64);
    column.record(FOREIGN, objects as f64);
    for (row, measure) in MORE.into_iter().enumerate() {
        column.record(measure, crowded.resident[row] - alone.resident[row]);
    }
    column.record(RELISTED, crowded.relisted);
    Ok(())
}

pub async fn tls_ingresses(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    let world = World::open(lab, options, Style::TlsIngress(Keys::Ecdsa), options.hosts).await?;
    let rows = [STEADY.target(at_most(150.0)), AFTER.target(at_most(150.0)), PEAK];
    let title = "Memory for Ingresses, each with a TLS Secret";
    live(&world, options).await?.record(report, title, world.size(), rows);
    Ok(())
}

async fn live(world: &World, options: &Options) -> Result<Life> {
    let subject = Subject::start(world, options, 0, Link::Relayed).await?;
    subject.settle().await?;
    let (fleet, _) = subject.new_fleet(world, options).await?;
    let steady = subject.memory_at_rest().await?.resident;
    let relisted = subject.relist().await? as f64;
    // Not even a compressed list has an object in under 10 bytes.
    let least = (10 * world.size() * world.style.kinds().len()) as f64;
    ensure!(relisted > least, "the relist read only {relisted} bytes");
    let Memory { resident, peak } = subject.memory_at_rest().await?;
    fleet.take_tally()?;
    drop(fleet);
    subject.stop().await?;
    Ok(Life { resident: [steady, resident, peak], relisted })
}

/// Gives the bytes in the new Secrets, and the number of other new objects.
async fn add_unrelated(world: &World, options: &Options) -> Result<(usize, usize)> {
    eprintln!("  adding unrelated objects");
    let (cluster, secrets) = (world.cluster()?, 0..options.scaled(unrelated::SECRETS));
    write_each(cluster, secrets.clone(), async |writer, number| {
        let owner = world.host(number * 7 % world.size());
        writer.create(Kind::Secret, &unrelated::secret(number, owner)).await
    })
    .await?;
    let applications = 0..options.scaled(unrelated::APPLICATIONS);
    let objects = applications.map(unrelated::application).collect::<Result<Vec<_>>>()?.concat();
    write_each(cluster, &objects, async |writer, (kind, object)| {
        writer.create(*kind, object).await
    })
    .await?;
    Ok((secrets.map(unrelated::secret_size).sum(), objects.len()))
}

impl Life {
    fn record(&self, report: &mut Report, title: &'static str, hosts: usize, rows: [Measure; 3]) {
        let mut column = report.column(title, hosts);
        rows.into_iter().zip(self.resident).for_each(|(row, value)| column.record(row, value));
        column.record(RELISTED, self.relisted);
    }
}
