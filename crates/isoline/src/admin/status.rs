//! `/debug/status` and `/debug/versions`, which `isoline status` reads.

use std::sync::atomic::Ordering;

use http::{Response, StatusCode};
use isoline_base::Str;
use isoline_config::{Balance, Config};
use isoline_kube::{Election, Handle};
use isoline_resource::ResourceType;
use isoline_xds::{Cache, EnvoyState, Fleet, Gateways, Propagation, Server};
use prometheus_client::metrics::gauge::Gauge;
use strum::VariantArray;

use super::{Admin, Body, json, parameter, plain};
use crate::serve::{Neighbours, Source};
use crate::status::report::{Envoy, Holding, LastRejection, Rejection, Report, Versions, seconds};

/// What this replica knows of itself and its surroundings.
pub struct Outlook {
    pub fleet: Fleet,
    pub propagation: Propagation,
    pub neighbours: Neighbours,
    pub cluster: Option<Handle>,
    pub election: Option<Election>,
    pub placement: Balance,
    pub broken_files: Gauge,
}

impl Outlook {
    pub fn new(config: &Config, server: &Server, source: &Source, neighbours: Neighbours) -> Self {
        let cluster = source.cluster();
        Self {
            fleet: server.fleet(),
            propagation: server.propagation(),
            neighbours,
            election: config.cluster.election.clone().filter(|_| cluster.is_some()),
            cluster,
            placement: config.balance.clone(),
            broken_files: source.broken_files(),
        }
    }
}

impl Admin {
    /// Asks nothing of the compiler, which may be what is stuck.
    pub(super) fn report(&self) -> Report {
        let Outlook { fleet, cluster, election, placement, .. } = &self.outlook;
        let of_node = || cluster.as_ref()?.zone_of_node(placement.node_name.as_ref()?);
        let caches = [self.gateways.default_cache().clone()].into_iter();
        let caches = caches.chain(self.gateways.provisioned());
        let mut envoys: Vec<_> = fleet.census().into_iter().map(describe).collect();
        envoys.sort_by(|one, other| one.node.cmp(&other.node));
        Report {
            version: env!("CARGO_PKG_VERSION").into(),
            installation: election.as_ref().map(|election| election.lease.to_string()),
            zone: placement.zone.clone().or_else(of_node).map(|zone| zone.to_string()),
            ready: self.ready.load(Ordering::Relaxed),
            leader: cluster.as_ref().is_some_and(Handle::is_leading),
            watch_age_seconds: cluster.as_ref().map(|cluster| seconds(cluster.watch_age())),
            watches: cluster.as_ref().map(Handle::positions).unwrap_or_default(),
            backlog_seconds: seconds(self.inquirer.backlog()),
            broken_files: self.outlook.broken_files.get().try_into().unwrap_or(0),
            holdings: caches.flat_map(holdings).collect(),
            envoys,
        }
    }
}

fn holdings(cache: Cache) -> impl Iterator<Item = Holding> {
    ResourceType::VARIANTS.iter().filter_map(move |kind| {
        let held = cache.holding(*kind);
        (held.count > 0).then(|| Holding {
            gateway: cache.uid().map(Str::to_string).unwrap_or_default(),
            r#type: kind.to_string(),
            count: held.count,
            digest: format!("{:016x}", held.digest),
            unchanged_seconds: seconds(held.unchanged_for.unwrap_or_default()),
        })
    })
}

fn describe(envoy: EnvoyState) -> Envoy {
    let named =
        |it: isoline_xds::Rejection| Rejection { resource: it.id.to_string(), message: it.message };
    let last = |(it, ago)| LastRejection { rejection: named(it), seconds_ago: seconds(ago) };
    Envoy {
        node: envoy.client.node.to_string(),
        address: envoy.address.to_string(),
        zone: envoy.client.zone.as_ref().map(Str::to_string),
        gateway: envoy.gateway.as_ref().map(Str::to_string),
        version: envoy.version,
        protocol: envoy.protocol.into(),
        connected_seconds: seconds(envoy.client.age),
        pending: envoy.pending,
        lag_seconds: seconds(envoy.lag),
        rejecting: envoy.rejecting,
        rejected: envoy.rejected.into_iter().map(named).collect(),
        last_rejection: envoy.last_rejection.map(last),
    }
}

/// `query` has a `type`, and may have a `gateway`'s UID. One that is unknown has no resources.
pub(super) fn versions(gateways: &Gateways, query: &str) -> Response<Body> {
    let Ok(kind) = parameter(query, "type").parse() else {
        return plain(StatusCode::BAD_REQUEST, "type must be a resource type, such as eds");
    };
    let cache = match &*parameter(query, "gateway") {
        "" => Some(gateways.default_cache().clone()),
        uid => gateways.cache(&uid.into()),
    };
    let all = cache.into_iter().flat_map(|cache| cache.versions(kind));
    let rows = all.map(|(name, it, age)| (name.to_string(), (it.to_string(), seconds(age))));
    json(&Versions::from_iter(rows))
}
