//! How soon a Gateway's `attachedRoutes` is right after many routes come, and after they go.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use isoline_lab::{Api, User};

use super::attached_routes;
use crate::generator::Kind;
use crate::options::Options;
use crate::report::{Measure, Report, Target, Unit, grouped};
use crate::subject::Subject;
use crate::wait;
use crate::world::{World, write_each};

const ROUTES: usize = 1_000;
const BETWEEN_READS: Duration = Duration::from_millis(10);

const TABLE: &str = "A Gateway's count of attached routes";
const CREATING: Measure = Measure::new("Creating the routes", Unit::Time);
const COUNTED: Measure = Measure::new("Last creation to the right count", Unit::Time)
    .target(Target::AtMost { limit: 1.0, hosts: ROUTES });
const WRITTEN: Measure = Measure::new("Last creation to every route's status", Unit::Time);
const EMPTIED: Measure = Measure::new("Last deletion to a count of 0", Unit::Time);

/// Leaves the hosts' Services and slices behind, and no route.
pub async fn run(
    world: &mut World,
    subject: &Subject,
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    let hosts: Vec<_> = (0..options.scaled(ROUTES)).map(|_| world.add_host()).collect();
    let cluster = world.cluster()?;
    let mut api = cluster.api(User::Admin);
    write_each(cluster, &hosts, async |writer, host| {
        writer.create(Kind::Service, &host.object(Kind::Service)?).await?;
        writer.create(Kind::Slice, &host.object(Kind::Slice)?).await
    })
    .await?;
    time_to_count(&mut api, 0).await?;

    let started = Instant::now();
    write_each(cluster, &hosts, async |writer, host| {
        writer.create(Kind::Route, &host.object(Kind::Route)?).await
    })
    .await?;
    let (creating, created) = (started.elapsed(), Instant::now());
    let counted = time_to_count(&mut api, hosts.len()).await?;
    let none_pending = async || Ok(subject.statuses_pending().await? == 0.0);
    wait::until(wait::LOAD, 5 * BETWEEN_READS, "every status", none_pending).await?;
    let written = created.elapsed();
    let count = attached_routes(&mut api).await?;
    ensure!(count == Some(hosts.len()), "the count was right, and then became {count:?}");

    write_each(cluster, &hosts, async |writer, host| writer.delete(host, Kind::Route).await)
        .await?;
    let emptied = time_to_count(&mut api, 0).await?;

    let name = format!("{} routes", grouped(hosts.len()));
    let mut column = report.named_column(TABLE, hosts.len(), &name);
    for (row, time) in
        [(CREATING, creating), (COUNTED, counted), (WRITTEN, written), (EMPTIED, emptied)]
    {
        column.record(row, time.as_secs_f64());
    }
    Ok(())
}

async fn time_to_count(api: &mut Api, routes: usize) -> Result<Duration> {
    let (started, what) = (Instant::now(), format!("attachedRoutes to be {routes}"));
    let is_right = async || Ok(attached_routes(api).await? == Some(routes));
    wait::until(wait::LOAD, BETWEEN_READS, &what, is_right).await?;
    Ok(started.elapsed())
}
