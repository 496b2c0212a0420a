//! Adds routes to a real Envoy, each when the one before it answers.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use isoline_lab::{Lab, Response};
use tokio::time::sleep;

use crate::generator::{Host, Kind, gateway};
use crate::options::Options;
use crate::real_envoy::{RealEnvoy, Setup};
use crate::report::{Measure, Report, Target, Unit, grouped};
use crate::stats::Samples;
use crate::subject::Subject;
use crate::wait;
use crate::world::{World, Writer};

const ROUTES: usize = 3_000;
/// The further routes, each of which needs a new cluster and its endpoints first.
const WITH_OWN_SERVICE: usize = 300;
const BETWEEN_PROBES: Duration = Duration::from_millis(1);

const TABLE: &str = "HTTPRoutes added one by one to a real Envoy, sharded";
const QUICK: Target = Target::AtMost { limit: 0.020, hosts: ROUTES };
const MEAN: Measure = Measure::new("API write to first 200, mean", Unit::Time).target(QUICK);
const P99: Measure = Measure::new("API write to first 200, p99", Unit::Time);
const SLOWEST: Measure = Measure::new("API write to first 200, most", Unit::Time);
const LATE: Measure = Measure::new("The same mean, over the last tenth", Unit::Time);
const WRITE: Measure = Measure::new("The API write alone, mean", Unit::Time);
/// What gateway-api-bench times.
const AFTER_WRITE: Measure =
    Measure::new("The API server's answer to first 200, mean", Unit::Time).target(QUICK);
const NOT_YET: Measure = Measure::new("Answers of 404", Unit::Count);
const WRONG: Measure =
    Measure::new("Answers other than 404 or 200", Unit::Count).target(Target::Exactly(0.0));

#[derive(Default)]
struct Series {
    /// In the order of the routes.
    times: Vec<Duration>,
    writes: Samples,
    not_yet: usize,
    /// By status, or by the error of a request that got none.
    wrong: BTreeMap<String, usize>,
}

/// The hosts of `world` must have Services and slices, and no routes.
pub async fn run(
    world: &mut World,
    subject: &Subject,
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    let shared = world.host(world.size() - 1).clone();
    let to_shared = (0..options.scaled(ROUTES)).map(|_| (world.add_host(), shared.clone()));
    let to_shared: Vec<_> = to_shared.collect();
    let to_own = (0..options.scaled(WITH_OWN_SERVICE)).map(|number| world.host(number).clone());
    let to_own: Vec<_> = to_own.map(|host| (host.clone(), host)).collect();

    subject.settle().await?;
    let (lab, mut writer) = (&world.lab, Writer::new(world.cluster()?));
    let _envoy = RealEnvoy::start(lab, options, Setup::SHARDED, subject.xds_address()).await?;
    let is_open = async || Ok(lab.get(&shared.url()).expect(404).await.is_ok());
    wait::until(wait::STEP, 10 * BETWEEN_PROBES, "the Gateway's listener", is_open).await?;

    let mut added = Vec::new();
    for (hosts, name) in [(to_shared, "to one Service"), (to_own, "more, with a Service each")] {
        let mut series = Series::default();
        for (mut host, backend) in hosts {
            host.prefix = format!("/{}", added.len());
            series.add(lab, &mut writer, &host, &backend).await?;
            added.push((host, backend));
        }
        series.record(report, &format!("{} {name}", grouped(series.times.len())))?;
    }
    for (host, backend) in &added {
        let response = lab.get(&host.url()).expect(200).await;
        check(&response.with_context(|| format!("{} was lost", host.fqdn()))?, backend)?;
    }
    Ok(())
}

impl Series {
    async fn add(
        &mut self,
        lab: &Lab,
        writer: &mut Writer,
        host: &Host,
        backend: &Host,
    ) -> Result<()> {
        let (route, request) = (host.probed_route(backend), lab.get(&host.url()));
        let started = Instant::now();
        writer.create(Kind::Route, &route).await?;
        self.writes.push_time(started.elapsed());
        let served = async {
            loop {
                match request.send().await {
                    Ok(response) if response.status == 200 => break Ok(response),
                    Ok(response) if response.status == 404 => self.not_yet += 1,
                    Ok(response) => self.count_wrong(response.status.to_string()),
                    Err(error) => self.count_wrong(error.root_cause().to_string()),
                }
                sleep(BETWEEN_PROBES).await;
            }
        };
        let served = wait::within(wait::STEP, "a new route to be served", served).await;
        let response = served.with_context(|| format!("wrong answers so far: {:?}", self.wrong))?;
        self.times.push(started.elapsed());
        check(&response, backend)
    }

    fn count_wrong(&mut self, answer: String) {
        *self.wrong.entry(answer).or_default() += 1;
    }

    fn record(&self, report: &mut Report, name: &str) -> Result<()> {
        let (routes, all) = (self.times.len(), samples(&self.times));
        let mut column = report.named_column(TABLE, routes, name);
        column.record(MEAN, all.mean()?);
        column.record(P99, all.percentile(99)?);
        column.record(SLOWEST, all.max()?);
        column.record(LATE, samples(&self.times[routes * 9 / 10..]).mean()?);
        column.record(WRITE, self.writes.mean()?);
        column.record(AFTER_WRITE, all.mean()? - self.writes.mean()?);
        column.record(NOT_YET, self.not_yet as f64);
        column.record(WRONG, self.wrong.values().sum::<usize>() as f64);
        if !self.wrong.is_empty() {
            eprintln!("  wrong answers: {:?}", self.wrong);
        }
        Ok(())
    }
}

fn samples(times: &[Duration]) -> Samples {
    let mut samples = Samples::default();
    times.iter().for_each(|time| samples.push_time(*time));
    samples
}

/// A 200 counts only if it went through the route's filters to one of the right pods.
fn check(response: &Response, backend: &Host) -> Result<()> {
    let pod = response.echo()?.address;
    ensure!(backend.pods.contains(&pod.parse()?), "the pod {pod} answered");
    ensure!(response.header(gateway::ADDED_HEADER).is_some(), "a filter was not applied");
    Ok(())
}
