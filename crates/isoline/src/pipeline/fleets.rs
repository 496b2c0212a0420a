//! A renderer and a cache for each gateway. A change touches only the gateways that it names.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Instant;

use isoline_base::{Key, Table};
use isoline_compile::Compiler;
use isoline_envoy::{Renderer, Settings};
use isoline_model::{Delta, Fleet, GatewayId};
use isoline_xds::{Cache, Gateways};

use super::inbox::Inbox;
use super::lane::Lane;

/// A provisioned fleet that came or changed, or with `None`, went.
pub type FleetNews = (GatewayId, Option<Arc<Fleet>>);

pub(super) struct Fleets {
    by_id: Table<GatewayId, Box<Gateway>>,
    /// Those that have a fleet, and are not complete yet.
    waiting: BTreeSet<GatewayId>,
    /// For provisioned fleets.
    settings: Settings,
    served: Gateways,
    inbox: Arc<Inbox>,
}

pub(super) struct Gateway {
    pub renderer: Renderer,
    pub cache: Cache,
    /// Its Gateway object.
    pub key: Option<Key>,
    state: State,
    contributions: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Nothing is published until its model is complete.
    Waiting,
    /// Every change is published.
    Served,
    /// It has no fleet, and lasts until its last contribution goes. Nothing is published, so that
    /// its Envoys finish their requests with what they have.
    Retired,
}

impl Fleets {
    /// Only the default gateway, which `gateway_ref` may name a Gateway for.
    pub fn new(
        settings: Settings,
        gateway_ref: Option<Key>,
        served: Gateways,
        inbox: Arc<Inbox>,
    ) -> Self {
        let (id, cache) = (GatewayId::default(), served.default_cache().clone());
        let provisioned = for_provisioned(&settings);
        let default = Gateway::new(id.clone(), settings, cache, &inbox);
        let mut by_id = Table::default();
        by_id.insert(
            id.clone(),
            Box::new(Gateway { key: gateway_ref, state: State::Waiting, ..default }),
        );
        Self { by_id, waiting: [id].into(), settings: provisioned, served, inbox }
    }

    /// A gateway, while it is served.
    pub fn get(&self, id: &GatewayId) -> Option<&Gateway> {
        self.by_id.get(id).map(|it| &**it).filter(|gateway| gateway.state == State::Served)
    }

    /// The gateways that are served, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (&GatewayId, &Gateway)> {
        let served = self.by_id.iter().filter(|(_, gateway)| gateway.state == State::Served);
        served.map(|(id, gateway)| (id, &**gateway))
    }

    /// Notes what the compiler has changed, and returns the gateways that this concerns.
    pub fn apply(&mut self, news: &[FleetNews], delta: Delta) -> BTreeSet<GatewayId> {
        let mut touched = BTreeSet::new();
        for (id, fleet) in news.iter().filter(|(id, _)| *id != GatewayId::default()) {
            self.note_fleet(id, fleet.as_deref());
            touched.insert(id.clone());
        }
        for (id, part) in partition(delta) {
            let gateway = self.entry(&id, None);
            gateway.contributions = gateway.contributions + part.added.len() - part.removed.len();
            gateway.renderer.apply(&part);
            touched.insert(id);
        }
        touched
    }

    /// Publishes the changes of `touched`, to which it adds the gateways that are now complete.
    pub fn publish(
        &mut self,
        touched: &mut BTreeSet<GatewayId>,
        compiler: &Compiler,
        lane: &Lane,
        since: Instant,
    ) {
        let complete: BTreeSet<_> =
            self.waiting.extract_if(.., |id| compiler.is_complete_for(id)).collect();
        touched.extend(complete.iter().cloned());
        for id in touched.iter() {
            let Some(gateway) = self.by_id.get_mut(id) else { continue };
            match gateway.state {
                State::Served => gateway.publish(lane, since),
                State::Waiting if complete.contains(id) => {
                    gateway.publish(lane, since);
                    gateway.state = State::Served;
                    self.served.open(gateway.cache.clone());
                }
                State::Retired if gateway.contributions == 0 => {
                    let output = gateway.renderer.flush();
                    lane.leave(&gateway.cache, &output.dropped_extensions, &output.released);
                    self.by_id.remove(id);
                }
                State::Waiting | State::Retired => {}
            }
        }
    }

    fn note_fleet(&mut self, id: &GatewayId, fleet: Option<&Fleet>) {
        let Some(fleet) = fleet else {
            self.served.close(&id.0);
            self.waiting.remove(id);
            if let Some(gateway) = self.by_id.get_mut(id) {
                gateway.state = State::Retired;
            }
            return;
        };
        let gateway = self.entry(id, Some(&fleet.gateway));
        gateway.key = Some(fleet.gateway.clone());
        if gateway.state == State::Retired {
            gateway.state = State::Waiting;
            self.waiting.insert(id.clone());
        }
    }

    fn entry(&mut self, id: &GatewayId, key: Option<&Key>) -> &mut Gateway {
        self.by_id.get_or_insert_with(id.clone(), || {
            let name = key.map_or_else(|| id.0.clone(), |key| key.to_string().into());
            let cache = Cache::of_gateway(id.0.clone(), name);
            Box::new(Gateway::new(id.clone(), self.settings.clone(), cache, &self.inbox))
        })
    }
}

impl Gateway {
    fn new(id: GatewayId, settings: Settings, cache: Cache, inbox: &Arc<Inbox>) -> Self {
        let inbox = inbox.clone();
        cache.on_rejections_changed(move || inbox.note_rejections(&id));
        let renderer = Renderer::new(settings);
        Self { renderer, cache, key: None, state: State::Retired, contributions: 0 }
    }

    /// A cluster never exists without its assignment.
    fn publish(&mut self, lane: &Lane, since: Instant) {
        let (output, cache) = (self.renderer.flush(), &self.cache);
        lane.want(cache, &output.wanted, since);
        lane.want_extensions(cache, &output.extensions, since);
        cache.publish_since(output.changes, since);
        lane.release_extensions(cache, &output.dropped_extensions, since);
        lane.release(cache, &output.released, since);
        if let Some(advice) = self.renderer.take_advice() {
            tracing::warn!(gateway = cache.name(), "{advice}");
        }
    }
}

/// The operator's global policy is the default gateway's alone, since the clusters of its servers
/// carry the operator's client certificate.
fn partition(delta: Delta) -> BTreeMap<GatewayId, Delta> {
    let Delta { removed, added, gateway } = delta;
    let mut parts = BTreeMap::<_, Delta>::new();
    if gateway.is_some() {
        parts.entry(GatewayId::default()).or_default().gateway = gateway;
    }
    for old in removed {
        parts.entry(old.listener.gateway.clone()).or_default().removed.push(old);
    }
    for new in added {
        parts.entry(new.listener.gateway.clone()).or_default().added.push(new);
    }
    parts
}

/// A provisioned pod has its probes on fixed ports, and none of the operator's files.
fn for_provisioned(operator: &Settings) -> Settings {
    let usual = Settings::default();
    let any: IpAddr = match operator.stats_address.ip() {
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    Settings {
        stats_address: (any, usual.stats_address.port()).into(),
        stats_tls: None,
        health_address: None,
        enforced_health_address: None,
        admin_port: usual.admin_port,
        ..operator.clone()
    }
}
