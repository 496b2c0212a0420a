//! Counts what a leader and a follower write while nothing changes, by the API server's metrics.

use std::time::Duration;

use anyhow::{Result, ensure};
use isoline_lab::{Cluster, Metrics, User};

use super::Stage;
use crate::procfs::CpuClock;
use crate::report::{Measure, Target, Unit};
use crate::wait;

const WINDOW: Duration = Duration::from_secs(10);
const WRITE_VERBS: [&str; 6] = ["POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"];

const TABLE: &str = "Ten idle seconds";
const OTHERS: Measure =
    Measure::new("API writes, except to Leases", Unit::Count).target(Target::Exactly(0.0));
const LEASES: Measure = Measure::new("API writes to Leases", Unit::Count);
const CPU: Measure = Measure::new("The leader's CPU", Unit::Time);

pub async fn run(stage: &mut Stage<'_>) -> Result<()> {
    stage.subject.settle().await?;
    let cluster = stage.world.cluster()?;
    let mut clock = CpuClock::new(stage.subject.process.pid());
    let before = scrape(cluster).await?;
    let cpu_before = clock.read()?;
    tokio::time::sleep(WINDOW).await;
    let cpu = clock.read()? - cpu_before;
    let after = scrape(cluster).await?;

    let all = writes(&after, "") - writes(&before, "");
    let to_leases = r#",resource="leases""#;
    let leases = writes(&after, to_leases) - writes(&before, to_leases);
    ensure!(leases > 0.0, "the API server's metrics show no renewal, so they cannot be trusted");
    if all > leases {
        eprintln!("  these counters grew:");
        let grown = after.0.lines().filter(|line| !before.0.lines().any(|old| old == *line));
        grown.for_each(|line| eprintln!("    {line}"));
    }
    let mut column = stage.report.column(TABLE, stage.world.size());
    column.record(OTHERS, all - leases);
    column.record(LEASES, leases);
    column.record(CPU, cpu.as_secs_f64());
    Ok(())
}

/// The API server's request counters, out of its several megabytes of metrics.
async fn scrape(cluster: &Cluster) -> Result<Metrics> {
    let mut api = cluster.api(User::Admin);
    let request = api.request("GET", "/metrics", "");
    let page = wait::within(wait::STEP, "the API server's metrics", request).await?.ok()?;
    let text = page.text();
    let lines: Vec<_> = text.lines().filter(|l| l.starts_with("apiserver_request_total")).collect();
    Ok(Metrics(lines.join("\n")))
}

fn writes(metrics: &Metrics, labels: &str) -> f64 {
    let of = |verb| metrics.sum(&format!(r#"apiserver_request_total{{verb="{verb}"{labels}}}"#));
    WRITE_VERBS.into_iter().filter_map(of).sum()
}
