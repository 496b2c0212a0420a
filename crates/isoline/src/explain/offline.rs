//! An answer from files or from a cluster, compiled for the occasion.

use std::collections::{BTreeMap, BTreeSet};

use isoline_api::Record;
use isoline_base::{Kind, ObjectRef};
use isoline_config::Config;
use isoline_envoy::Renderer;
use isoline_explain::{Explanation, Gateway, Outcome, Pods, Request, Subject};
use isoline_model::{Delta, GatewayId, host_fit};
use jiff::Timestamp;

use super::Error;
use crate::terminal::Progress;
use crate::world::{Options, Sighting, World};

/// Of the objects that are left out for one cause. `isoline check` names all.
const MOST_NAMED: usize = 3;

/// `namespace` is that of the objects in files that name none.
pub async fn explain(
    config: Config,
    namespace: Option<&str>,
    request: &Request,
) -> Result<Explanation, Error> {
    let progress = Progress::start("Reading");
    let (mut count, mut left_out, host) = (0, BTreeMap::new(), request.host());
    let (options, mut unused) =
        (Options { namespace: namespace.map(Into::into), ..Options::default() }, Unused::default());
    let world =
        World::read(config, &options, &mut |Sighting { key, record, is_admitted, .. }| {
            let object = ObjectRef::new(record.kind(), key.clone());
            unused.note(&object, record);
            match is_admitted {
                true => _ = left_out.remove(&object),
                false => left_out.extend(class_if_for(record, &host).map(|class| (object, class))),
            }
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
    if !answer.is_served() && world.server.is_none() {
        answer.notes.extend(unused.notes(&world));
    }
    answer.notes.extend(left_out.iter().map(|(object, class)| {
        format!(
            "{object} names this host, but is left out: it has {class}. See --ingress-class-name \
             and --watch-namespaces."
        )
    }));
    Ok(answer)
}

/// Objects in files that may count as absent, with no verdict to say so.
#[derive(Default)]
struct Unused {
    broken: BTreeMap<ObjectRef, String>,
    of_gateway_api: BTreeSet<ObjectRef>,
}

impl Unused {
    fn note(&mut self, object: &ObjectRef, record: &Record) {
        self.broken.remove(object);
        if let Record::Malformed(_, fault) = record {
            self.broken.insert(object.clone(), fault.to_string());
        } else if object.kind.is_route() || object.kind == Kind::Gateway {
            self.of_gateway_api.insert(object.clone());
        }
    }

    fn notes(&self, world: &World) -> impl Iterator<Item = String> {
        let named = |object| format!("{object} ({})", world.place_of(object).unwrap_or_default());
        let broken = self.broken.iter().take(MOST_NAMED).map(move |(object, fault)| {
            format!("{} cannot be read, and counts as absent: {fault}", named(object))
        });
        let foreign = self.of_gateway_api.iter().filter(|it| !world.verdicts.contains_key(it));
        broken.chain(foreign.take(MOST_NAMED).map(move |object| {
            let controller = &world.config.compile.gateways.controller_name;
            format!(
                "{} is left out: these files do not lead from it to a GatewayClass of {controller}.",
                named(object)
            )
        }))
    }
}

/// The class of `record` in words, if it is an HTTPProxy or an Ingress that names `host`.
fn class_if_for(record: &Record, host: &str) -> Option<String> {
    let fits = |name: &str| host_fit(&name.to_ascii_lowercase(), host).is_some();
    let class = match record {
        Record::HttpProxy(proxy) if fits(&proxy.spec.unpack().virtualhost?.fqdn) => &proxy.class,
        Record::Ingress(ingress) if ingress.paths.iter().any(|it| fits(&it.host)) => &ingress.class,
        _ => return None,
    };
    Some(class.as_ref().map_or_else(|| "no class".into(), |class| format!("the class {class}")))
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
