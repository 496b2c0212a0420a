//! How long the person on call waits for the page and for each command.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::Stage;
use crate::report::{Measure, Unit};
use crate::stats::Samples;

const ROUNDS: usize = 9;
const DEBUG_PORT: ([u8; 4], u16) = ([127, 0, 0, 1], 6060);
const REPLICAS: [&str; 2] = ["--replica=127.0.0.1:6060", "--replica=127.0.0.1:6160"];

const TABLE: &str = "The page and the commands";
const PAGE: Measure = Measure::new("The page, median", Unit::Time);
const SEARCH: Measure = Measure::new("A search for one host, median", Unit::Time);
const STATUS: Measure = Measure::new("`isoline status` of two replicas, median", Unit::Time);
const EXPLAIN: Measure = Measure::new("`isoline explain` of two replicas, median", Unit::Time);
const RESIDENT: Measure = Measure::new("RSS at rest, afterwards", Unit::Memory);

/// Needs a second replica beside the stage's.
pub async fn run(stage: &mut Stage<'_>) -> Result<()> {
    let (lab, size) = (&stage.world.lab, stage.world.size());
    let host = stage.world.host(size - 1);
    let page = async |query: &str, expected: &str| {
        let request = lab.get(&format!("http://127.0.0.1/{query}")).via(DEBUG_PORT);
        ensure!(
            request.expect(200).await?.text().contains(expected),
            "no {expected:?} on the page"
        );
        Ok(())
    };
    let command = async |words: &[&str]| {
        let mut command = Command::new(&stage.options.isoline);
        command.args(words).args(REPLICAS);
        let output = tokio::process::Command::from(command).output().await?;
        ensure!(output.status.success(), "{words:?} failed: {output:?}");
        Ok(())
    };
    let (all, search) = (format!(">{size} hosts"), format!("?q={}", host.fqdn()));
    let times = [
        (PAGE, median(async || page("", &all).await).await?),
        (SEARCH, median(async || page(&search, ">1 host").await).await?),
        (STATUS, median(async || command(&["status"]).await).await?),
        (EXPLAIN, median(async || command(&["explain", &host.url()]).await).await?),
    ];
    let memory = stage.subject.memory_at_rest().await?;
    let mut column = stage.report.column(TABLE, size);
    times.into_iter().for_each(|(measure, seconds)| column.record(measure, seconds));
    column.record(RESIDENT, memory.resident);
    Ok(())
}

async fn median(ask: impl AsyncFn() -> Result<()>) -> Result<f64> {
    let mut samples = Samples::default();
    for _ in 0..ROUNDS {
        let started = Instant::now();
        ask().await?;
        samples.push_time(started.elapsed());
    }
    samples.median()
}
