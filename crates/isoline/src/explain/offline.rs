//! An answer from files or from a cluster, compiled for the occasion.

use std::collections::{BTreeMap, BTreeSet};

use isoline_config::Config;
use isoline_envoy::Renderer;
use isoline_explain::{Explanation, Gateway, Outcome, Pods, Request, Subject};
use isoline_model::{Delta, GatewayId};
use jiff::Timestamp;

use super::Error;
use crate::terminal::Progress;
use crate::world::World;

pub async fn explain(config: Config, request: &Request) -> Result<Explanation, Error> {
    let progress = Progress::start("Reading");
    let mut count = 0;
    let world = World::read(config, &mut |_| {
        count += 1;
        progress.set(format_args!("Read {count} objects"));
    })
    .await?;
    progress.set("Building the routes");
    let renderers = render(&world);
    let gateways = renderers.iter().map(|(name, renderer)| Gateway {
        name: name.clone(),
        renderer,
        rejections: Vec::new(),
    });
    let pods = |port: &_| Pods::of(&world.endpoints, port);
    let subject = Subject::new(&world.compiler, gateways, &pods, Timestamp::now());
    let mut answer = isoline_explain::explain(&subject, request)?;
    answer.sources = sources(&world, &answer);
    answer.notes.extend(caveats(&world, &answer));
    Ok(answer)
}

/// A renderer for each gateway that would be served, with its name.
fn render(world: &World) -> Vec<(String, Renderer)> {
    let mut models: BTreeMap<_, _> = (world.fleets.iter())
        .map(|(id, fleet)| (id.clone(), (fleet.gateway.to_string(), Delta::default())))
        .collect();
    let (id, gateway) = (GatewayId::default(), world.policy.clone());
    models.insert(id.clone(), (id.0.to_string(), Delta { gateway, ..Default::default() }));
    for contribution in &world.contributions {
        if let Some((_, model)) = models.get_mut(&contribution.listener.gateway) {
            model.added.push(contribution.clone());
        }
    }
    let render = |(name, model): (String, Delta)| {
        let mut renderer = Renderer::new(world.config.envoy.clone());
        renderer.apply(&model);
        renderer.flush();
        (name, renderer)
    };
    models.into_values().map(render).collect()
}

fn sources(world: &World, answer: &Explanation) -> BTreeMap<String, String> {
    let named: BTreeSet<_> = answer.objects().collect();
    let objects = world.places.keys().filter(|object| named.contains(&object.to_string()));
    objects.filter_map(|object| Some((object.to_string(), world.place_of(object)?))).collect()
}

/// Where this answer may differ from what a running replica serves.
fn caveats(world: &World, answer: &Explanation) -> Vec<String> {
    let mut notes: Vec<_> = (world.denied.iter())
        .map(|kind| {
            format!("You may not list the kind {kind}, so this answer assumes that there is none.")
        })
        .collect();
    let lacks_pods = matches!(answer.outcome, Outcome::NoEndpoints | Outcome::PartlyForwarded);
    if lacks_pods && world.server.is_none() && world.endpoints.held() == 0 {
        notes.push(
            "These files have no EndpointSlice. In a cluster, Kubernetes writes them.".into(),
        );
    }
    if world.server.is_some() && !answer.is_served() {
        notes.push(
            "This goes by the flags given here. Without --cluster, the running replicas answer."
                .into(),
        );
    }
    notes
}
