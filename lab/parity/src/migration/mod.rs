//! Goes from Contour to Isoline and back under traffic, by the steps that the manual gives.

mod site;
mod workload;
mod writes;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use isoline_lab::eventually;
use isoline_lab::fixture::Subject::{self, Contour, Isoline};

use self::site::{Leader, Site};
use self::workload::{Beacon, Load, STEADY};
use self::writes::Writes;
use crate::Outcome;
use crate::rig::Rig;

/// How long each state is watched: longer than Isoline waits between repairs of a status.
const WATCH: Duration = Duration::from_secs(6);
/// The fewest answers to each request in that time.
const ANSWERS: u64 = 50;

type Flags = &'static [&'static str];

#[derive(Clone, Copy)]
enum Action {
    ReplaceFollower(Subject, Flags),
    ReplaceLeader(Subject, Flags),
    ReplaceEnvoys(Subject, Flags),
    InstallCrds(Subject),
}

const STEPS: &[(&str, &[Action])] = {
    use Action::*;
    const SHARDED: Flags = &["--envoy-layout=sharded"];
    &[
        ("Contour", &[]),
        ("Mixed replicas", &[ReplaceFollower(Isoline, &[])]),
        ("Isoline", &[ReplaceLeader(Isoline, &[])]),
        ("Isoline's CRDs", &[InstallCrds(Isoline)]),
        ("Delta Envoys", &[ReplaceEnvoys(Isoline, &["--xds-protocol=delta"])]),
        ("Lean statistics", &[ReplaceEnvoys(Isoline, &["--xds-protocol=delta", "--stats=lean"])]),
        ("Sharded layout", &[ReplaceFollower(Isoline, SHARDED), ReplaceLeader(Isoline, SHARDED)]),
        ("Standard layout", &[ReplaceFollower(Isoline, &[]), ReplaceLeader(Isoline, &[])]),
        ("Contour's bootstrap", &[ReplaceEnvoys(Contour, &[])]),
        ("Contour's CRDs", &[InstallCrds(Contour)]),
        ("Mixed replicas again", &[ReplaceFollower(Contour, &[])]),
        ("Contour again", &[ReplaceLeader(Contour, &[])]),
    ]
};

pub async fn run(rig: &Rig<'_>) -> Result<Outcome> {
    println!("\nMigration");
    workload::apply(rig).await?;
    let mut site = Site::start(rig).await?;
    let mut leader = site.leader().await?;
    await_first_statuses(rig).await?;
    for request in workload::requests(rig)? {
        eventually("Contour serves every host", async || request.echo().await).await?;
    }
    let mut counted = Writes::count(&site.taps)?;
    let (mut sent, mut failed, mut written, mut fights) = (0, 0, 0, 0);
    for (number, (name, actions)) in STEPS.iter().enumerate() {
        let mut load = Load::start(rig)?;
        let step = take(rig, &mut site, &mut load, actions, number + 1).await;
        let earlier = std::mem::replace(&mut leader, step.with_context(|| format!("in {name}"))?);
        let reports = load.stop().await;
        let now = Writes::count(&site.taps)?;
        let writes = now.since(&counted);
        counted = now;
        let requests: u64 = reports.values().map(|report| report.sent).sum();
        let (subject, total) = (leader.subject, writes.total());
        println!("{name}: {requests} requests, {total} status writes, {subject:?} leads");
        sent += requests;
        written += total;
        for (request, report) in reports.iter().filter(|(_, report)| report.failed > 0) {
            failed += report.failed;
            let first = report.failures.first().map_or("", String::as_str);
            println!("  FAILED: {request}, {} of {} times; {first}", report.failed, report.sent);
        }
        for fight in writes.fights((subject != earlier.subject).then_some(leader.tap)) {
            fights += 1;
            println!("  FAILED: {fight}");
        }
    }
    let summary = format!(
        "{} steps of migration: {failed} of {sent} requests failed, \
         {written} status writes, {fights} fights",
        STEPS.len()
    );
    Ok(Outcome { summary, passed: failed == 0 && fights == 0 })
}

/// Acts, waits until a change reaches both Envoys and its status is written, and watches on.
async fn take(
    rig: &Rig<'_>,
    site: &mut Site<'_>,
    load: &mut Load,
    actions: &[Action],
    number: usize,
) -> Result<Leader> {
    for action in actions {
        match *action {
            Action::ReplaceFollower(by, flags) => site.replace_replica(false, by, flags).await?,
            Action::ReplaceLeader(by, flags) => site.replace_replica(true, by, flags).await?,
            Action::ReplaceEnvoys(by, flags) => site.replace_envoys(load, by, flags).await?,
            Action::InstallCrds(of) => rig.install_crds(of).await?,
        }
    }
    site.follows(&Beacon::set(rig, number).await?).await?;
    eventually("the leader judges the change", async || {
        let proxy = rig.cluster.get("HTTPProxy", Beacon::PROXY).await?;
        let judged = &proxy["status"]["conditions"][0]["observedGeneration"];
        ensure!(*judged == proxy["metadata"]["generation"], "it is at generation {judged}");
        Ok(())
    })
    .await?;
    let (leader, answered, ()) =
        tokio::join!(site.leader(), load.advance(ANSWERS), tokio::time::sleep(WATCH));
    answered.and(leader)
}

/// Contour writes a verdict and an address apart. Neither may be counted against a later step.
async fn await_first_statuses(rig: &Rig<'_>) -> Result<()> {
    for (kind, id) in STEADY {
        eventually(&format!("{kind} {id} has its status"), async || {
            let status = &rig.cluster.get(kind, id).await?["status"];
            ensure!(kind == "Ingress" || status["conditions"].is_array(), "it has no verdict");
            let has_address = status["loadBalancer"]["ingress"].is_array();
            ensure!(kind == "ExtensionService" || has_address, "it has no address");
            Ok(())
        })
        .await?;
    }
    Ok(())
}
