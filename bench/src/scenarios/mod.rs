//! What is measured. Each scenario names its own rows and targets.

use std::time::Duration;

use anyhow::{Context, Result};
use isoline_lab::Lab;

mod backlog;
mod churn;
mod endpoints;
mod envoy_move;
mod gateway;
mod growth;
mod idle;
mod layouts;
mod memory;
mod on_call;
mod reconnect;
mod routes;
mod sizing;
mod soak;
mod start;

use crate::fleet::Fleet;
use crate::generator::{Keys, Style};
use crate::options::{Options, Section};
use crate::profile;
use crate::report::{Measure, Report, Unit};
use crate::subject::{Link, Subject};
use crate::world::{self, World};

/// The rest after a change, in which the subject reads the ACKs and goes idle.
const REST: Duration = Duration::from_millis(5);
/// The wait for stragglers before a count is taken.
const LINGER: Duration = Duration::from_millis(500);
/// The size against which the cost of a change is compared.
const FEW_HOSTS: usize = 1_000;
/// The size at which a real Envoy gets a new TLS host.
const TLS_HOSTS: usize = 8_000;

const CHANGED: &str = "Memory after those changes";
const RESIDENT: Measure = Measure::new("RSS at rest", Unit::Memory).target(memory::STEADY_LIMIT);
const PEAK: Measure = Measure::new("Peak RSS", Unit::Memory).target(memory::PEAK_LIMIT);

/// A leader at rest with a fleet connected, which several scenarios share.
struct Stage<'a> {
    options: &'a Options,
    report: &'a mut Report,
    fleet: Fleet,
    subject: Subject,
    world: World,
}

pub async fn run(
    lab: &Lab,
    options: &Options,
    section: Section,
    report: &mut Report,
) -> Result<()> {
    if let Some(need) = need_for_isoline(section).filter(|_| !options.measures_isoline()) {
        report.text(format!("The section `{}` does not apply: it needs {need}.", section.name()));
        return Ok(());
    }
    match section {
        Section::Start => start::run(lab, options, report).await,
        Section::Memory => memory::proxies(lab, options, report).await,
        Section::Tls => memory::tls_ingresses(lab, options, report).await,
        Section::Files => growth::hosts(lab, options, report).await,
        Section::Fleet => growth::envoys(lab, options, report).await,
        Section::Changes => changes(lab, options, report).await,
        Section::Peers => crate::peers::baselines(lab, options, report).await,
        Section::Streams => crate::peers::streams(lab, options, report).await,
        Section::Replicas => replicas(lab, options, report).await,
        Section::Backlog => backlog::run(lab, options, report).await,
        Section::Envoy => layouts::plain(lab, options, report).await,
        Section::EnvoyTls => layouts::tls(lab, options, report).await,
        Section::Gateway => gateway::run(lab, options, report).await,
        Section::Sizing => sizing::run(lab, options, report).await,
        Section::Soak => soak::run(lab, options, report).await,
    }
}

/// What keeps a section from measuring another binary.
fn need_for_isoline(section: Section) -> Option<&'static str> {
    match section {
        Section::Peers => Some("the bytes that Isoline sends on delta ADS"),
        Section::Backlog => Some("Isoline's count of pending status writes"),
        Section::Files | Section::Sizing => Some("Isoline's `--from`"),
        Section::Gateway => Some("Isoline's sharded layout and its count of pending status writes"),
        _ => None,
    }
}

/// Loads every cluster that a section opens. Each grows from the one before.
pub async fn load_clusters(lab: &Lab, options: &Options) -> Result<()> {
    let (plain, tls) = (Style::Proxy, Style::TlsIngress(Keys::Ecdsa));
    let (few, backlog) = (options.scaled(FEW_HOSTS), options.scaled(backlog::HOSTS));
    for (style, size) in [
        (plain, few),
        (plain, backlog),
        (plain, options.hosts),
        (tls, options.scaled(TLS_HOSTS)),
        (tls, options.hosts),
    ] {
        eprintln!("kept {}", world::keep(lab, &options.isoline, style, size).await?.display());
    }
    Ok(())
}

async fn changes(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    for hosts in [options.scaled(FEW_HOSTS), options.scaled(backlog::HOSTS), options.hosts] {
        let mut stage = Stage::set(lab, options, hosts, Link::Relayed, report).await?;
        stage.profiled("endpoints", endpoints::run).await?;
        stage.profiled("live", churn::live).await?;
        stage.profiled("replayed", churn::replayed).await?;
        if hosts == options.hosts {
            stage.profiled("burst", churn::burst).await?;
        }
        stage.profiled("routes", routes::run).await?;
        let memory = stage.subject.memory_at_rest().await?;
        let mut column = stage.report.column(CHANGED, hosts);
        column.record(RESIDENT, memory.resident);
        column.record(PEAK, memory.peak);
    }
    Ok(())
}

async fn replicas(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    let mut stage = Stage::set(lab, options, options.hosts, Link::Direct, report).await?;
    // The second replica never sees these as changes, so its versions owe nothing to history.
    for change in [stage.world.replace_pod(0), stage.world.change_route(1)] {
        stage.fleet.await_change(change.carrier, &change.text);
        stage.world.write(&change).await?;
        stage.fleet.last_arrival().await?;
    }
    let second = Subject::start(&stage.world, options, 1, Link::Direct).await?;
    step("reconnect", reconnect::run(&mut stage, &second)).await?;
    step("idle", idle::run(&mut stage)).await?;
    if options.measures_isoline() {
        step("on call", on_call::run(&mut stage)).await?;
    }
    step("real Envoy", envoy_move::run(&mut stage, &second)).await
}

async fn step<T>(name: &str, scenario: impl Future<Output = Result<T>>) -> Result<T> {
    eprintln!("  scenario {name}");
    scenario.await.with_context(|| format!("in the scenario {name}"))
}

impl<'a> Stage<'a> {
    async fn set(
        lab: &Lab,
        options: &'a Options,
        hosts: usize,
        link: Link,
        report: &'a mut Report,
    ) -> Result<Self> {
        let world = World::open(lab, options, Style::Proxy, hosts).await?;
        let subject = Subject::start(&world, options, 0, link).await?;
        subject.settle().await?;
        let (fleet, _) = subject.new_fleet(&world, options).await?;
        tokio::time::sleep(LINGER).await;
        Ok(Self { options, report, fleet, subject, world })
    }

    async fn profiled(
        &mut self,
        name: &str,
        scenario: impl AsyncFnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let Some(folder) = &self.options.profile else { return step(name, scenario(self)).await };
        let file = folder.join(format!("{name}-{}.perf", self.world.size()));
        let (lab, pid) = (self.world.lab.clone(), self.subject.process.pid());
        profile::record(&lab, pid, &file, step(name, scenario(self))).await
    }
}
