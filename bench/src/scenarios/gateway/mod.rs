//! Gateway API, in three shapes of <https://github.com/howardjohn/gateway-api-bench>.

use anyhow::Result;
use isoline_lab::{Cluster, Lab};

mod attached;
mod one_by_one;
mod scale;

use super::step;
use crate::generator::gateway;
use crate::options::Options;
use crate::real_envoy::Setup;
use crate::report::Report;
use crate::world::World;

pub async fn run(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    step("scale", scale::run(lab, options, report)).await?;

    let mut world = World::with_gateway(lab).await?;
    let subject = Setup::SHARDED.serve(&world, options).await?;
    step("attached routes", attached::run(&mut world, &subject, options, report)).await?;
    step("one by one", one_by_one::run(&mut world, &subject, options, report)).await?;
    subject.stop().await
}

/// What the status of the Gateway's listener says, if it has one.
async fn attached_routes(api: &mut isoline_lab::Api) -> Result<Option<usize>> {
    let path = Cluster::path("Gateway", &gateway::id())?;
    let gateway = api.request("GET", &path, "").await?.ok()?.json()?;
    Ok(gateway["status"]["listeners"][0]["attachedRoutes"].as_u64().map(|count| count as usize))
}
