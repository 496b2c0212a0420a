//! What is measured. Each scenario names its own rows and targets.

use std::time::Duration;

use anyhow::{Context, Result};
use isoline_lab::Lab;

mod backlog;
mod endpoints;
mod idle;
mod memory;
mod real_envoy;
mod reconnect;
mod routes;
mod start;

use crate::fleet::Fleet;
use crate::options::{Options, Scenario};
use crate::profile;
use crate::report::{Report, grouped};
use crate::subject::{Link, Subject};
use crate::world::World;

/// The rest after a change, in which the subject reads the ACKs and goes idle.
const REST: Duration = Duration::from_millis(5);
/// The wait for stragglers before a count is taken.
const LINGER: Duration = Duration::from_millis(500);

/// A leader at rest with a fleet connected, which most scenarios share.
struct Stage<'a> {
    options: &'a Options,
    world: &'a mut World,
    report: &'a mut Report,
    subject: Subject,
    fleet: Fleet,
}

/// Runs the chosen scenarios at one size.
pub async fn run(lab: &Lab, options: &Options, hosts: usize, report: &mut Report) -> Result<()> {
    let chosen = |scenario| options.runs(scenario) && suits(scenario, hosts, &options.hosts);
    let staged = {
        use Scenario::*;
        [Start, Endpoints, Routes, Memory, Reconnect, Idle, Envoy].into_iter().any(chosen)
    };
    if !staged && !chosen(Scenario::Backlog) {
        return Ok(());
    }
    eprintln!("{} hosts", grouped(hosts));
    let mut world = World::open(lab, options, hosts).await?;
    if chosen(Scenario::Start) {
        step("start", start::replica(&world, options, report)).await?;
    }
    if staged {
        let subject = Subject::start(&world, options, 0, Link::Relayed).await?;
        subject.settle().await?;
        let (fleet, time_to_sync) = subject.new_fleet(&world, options).await?;
        let mut stage = Stage { options, world: &mut world, report, subject, fleet };
        if chosen(Scenario::Start) {
            start::fleet(&mut stage, time_to_sync)?;
        }
        stage.with_one_replica(chosen).await?;
        stage.with_two_replicas(chosen).await?;
        drop(stage.fleet);
        stage.subject.stop().await?;
    }
    if chosen(Scenario::Backlog) {
        step("backlog", backlog::run(&mut world, options, report)).await?;
    }
    Ok(())
}

/// Two scenarios are too slow to run at every size.
fn suits(scenario: Scenario, hosts: usize, sizes: &[usize]) -> bool {
    let only = match scenario {
        Scenario::Envoy => sizes.iter().max(),
        Scenario::Backlog => sizes.iter().min_by_key(|size| size.abs_diff(backlog::HOSTS)),
        _ => return true,
    };
    only == Some(&hosts)
}

async fn step(name: &str, scenario: impl Future<Output = Result<()>>) -> Result<()> {
    eprintln!("  scenario {name}");
    scenario.await.with_context(|| format!("in the scenario {name}"))
}

impl Stage<'_> {
    async fn with_one_replica(&mut self, chosen: impl Fn(Scenario) -> bool) -> Result<()> {
        tokio::time::sleep(LINGER).await;
        if chosen(Scenario::Memory) {
            memory::before_changes(self).await?;
        }
        if chosen(Scenario::Endpoints) {
            self.profiled("endpoints", endpoints::run).await?;
        }
        if chosen(Scenario::Routes) {
            self.profiled("routes", routes::run).await?;
        }
        if chosen(Scenario::Memory) && (chosen(Scenario::Endpoints) || chosen(Scenario::Routes)) {
            memory::after_changes(self)?;
        }
        Ok(())
    }

    async fn with_two_replicas(&mut self, chosen: impl Fn(Scenario) -> bool) -> Result<()> {
        if ![Scenario::Reconnect, Scenario::Idle, Scenario::Envoy].into_iter().any(&chosen) {
            return Ok(());
        }
        let second = Subject::start(self.world, self.options, 1, Link::Direct).await?;
        if chosen(Scenario::Reconnect) {
            step("reconnect", reconnect::run(self, &second)).await?;
        }
        if chosen(Scenario::Idle) {
            step("idle", idle::run(self)).await?;
        }
        if chosen(Scenario::Envoy) {
            step("envoy", real_envoy::run(self, &second)).await?;
        }
        second.stop().await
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
