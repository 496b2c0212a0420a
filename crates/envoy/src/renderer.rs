//! From changes of the model to changes of resources.

use std::collections::BTreeMap;
use std::sync::Arc;

use isoline_base::{Key, ObjectRef, Str};
use isoline_model::{Cluster, Delta, Extension, GatewayPolicy, Listener, ServicePort};
use isoline_resource::{Change, ResourceId, ResourceType};

use crate::encode::{Globals, admin, runtime};
use crate::hosts::routes::Round;
use crate::hosts::{Hosts, listing};
use crate::pool::Step;
use crate::upstreams::Upstreams;
use crate::{Advice, Arrival, Listing, Settings, blame};

/// The resources of one gateway, kept up to date with its contributions.
pub struct Renderer {
    globals: Globals,
    round: Round,
    listeners: BTreeMap<Str, Hosts>,
    upstreams: Upstreams,
    /// The listeners for which the runtime layer has a limit, once there is such a layer.
    limited: Option<Vec<Str>>,
    precedents: blame::Precedents,
    has_advised: bool,
}

/// What one flush changed.
#[derive(Debug, Default)]
pub struct Output {
    /// At most one for each resource.
    pub changes: Vec<Change>,
    /// The service ports that gained their first cluster, and now need an assignment.
    pub wanted: Vec<ServicePort>,
    /// The service ports that lost their last cluster.
    pub released: Vec<ServicePort>,
    /// The extensions that came or changed, and need an assignment. Their ports are wanted too.
    pub extensions: Vec<Arc<Extension>>,
    /// The extensions that went.
    pub dropped_extensions: Vec<Key>,
}

impl Renderer {
    /// A gateway with no contributions.
    pub fn new(settings: Settings) -> Self {
        Self {
            globals: Globals {
                settings: Arc::new(settings),
                gateway: Arc::default(),
                clashes: Arc::default(),
            },
            round: 0,
            listeners: BTreeMap::new(),
            upstreams: Upstreams::default(),
            limited: None,
            precedents: blame::Precedents::default(),
            has_advised: false,
        }
    }

    /// Notes a change, all of which belongs to this gateway. Nothing is encoded until the flush.
    pub fn apply(&mut self, delta: &Delta) {
        let Delta { removed, added, gateway } = delta;
        if let Some(gateway) = gateway.as_ref().filter(|new| **new != self.globals.gateway) {
            self.replace_policy(gateway);
        }
        for (contributions, step) in [(removed, Step::Release), (added, Step::Acquire)] {
            for contribution in contributions {
                self.upstreams.count(contribution, step);
                let listener = &contribution.listener;
                let new = || Hosts::new(listener.clone(), self.globals.clone());
                self.listeners
                    .entry(listener.name.clone())
                    .or_insert_with(new)
                    .count(contribution, step);
            }
        }
    }

    /// The net effect of the deltas since the last flush.
    ///
    /// The first flush also gives what every Envoy has: the listeners for statistics, health and
    /// the admin interface, and the runtime layer.
    pub fn flush(&mut self) -> Output {
        let is_first = self.round == 0;
        // Zero stands for never.
        self.round = self.round.checked_add(1).unwrap_or(1);
        let mut output = Output::default();
        let clusters = self.upstreams.flush_clusters(&mut self.globals, &mut output);
        let mut of_hosts = Vec::new();
        self.listeners.retain(|_, hosts| {
            hosts.flush(self.round, &self.globals, &mut self.upstreams.secrets, &mut of_hosts);
            !hosts.is_unused()
        });
        output.changes.extend(self.runtime_layer());
        if is_first {
            output.changes.extend(admin::resources(&self.globals.settings).map(Change::Put));
        }
        output.changes.extend(self.upstreams.flush_secrets().chain(clusters).chain(of_hosts));
        output
    }

    /// Speaks up once, after the first flush at which the layout serves badly.
    pub fn take_advice(&mut self) -> Option<Advice> {
        let mut listeners = self.listeners.values().filter(|_| !self.has_advised);
        let advice = listeners.find_map(|hosts| Advice::on(hosts, self.globals.settings.layout));
        self.has_advised |= advice.is_some();
        advice
    }

    /// The objects that a resource which Envoy rejected with `envoy_message` came from, sorted.
    ///
    /// For a table or a listener that objects share, these are the objects with the regex or the
    /// hosts that the message names, or else the few whose change first drew it, or else none.
    pub fn blame(&self, id: &ResourceId, envoy_message: &str) -> Vec<ObjectRef> {
        let mut id = id.clone();
        if id.kind == ResourceType::Cluster {
            id.name = self.upstreams.clusters.full_name(&id.name);
        }
        blame::culprits(self.listeners.values(), &self.precedents, &id, envoy_message)
    }

    /// The listeners that are open, as of the last flush.
    pub fn listeners(&self) -> impl Iterator<Item = &Arc<Listener>> {
        self.listeners.values().filter(|it| it.served_count() > 0).map(|it| &it.listener)
    }

    /// The hosts that `listener` serves.
    pub fn hosts_of(&self, listener: &Listener) -> impl Iterator<Item = &Str> + use<'_> {
        let sites = self.listeners.get(&listener.name).into_iter().flat_map(Hosts::sites);
        sites.filter(|(_, site)| site.seat.is_some()).map(|(host, _)| host)
    }

    /// Its hosts in a fixed order, from the first or from the one that follows `host`.
    pub fn hosts_after(&self, host: Option<Str>) -> impl Iterator<Item = Listing<'_>> {
        listing::after(self.listeners.values(), host)
    }

    /// Where Envoy takes a request for `host`, on a connection to `listener` that names
    /// `server_name`. Both are in lower case, without a port.
    pub fn look_up(
        &self,
        listener: &Listener,
        server_name: Option<&str>,
        host: &str,
    ) -> Option<Arrival> {
        Some(self.listeners.get(&listener.name)?.look_up(server_name, host))
    }

    /// What Envoy calls a cluster.
    pub fn cluster_name(&self, cluster: &Cluster) -> Str {
        self.globals.cluster_name(cluster)
    }

    /// The operator's choices.
    pub fn settings(&self) -> &Arc<Settings> {
        &self.globals.settings
    }

    /// What holds for all the gateway's hosts.
    pub fn policy(&self) -> &Arc<GatewayPolicy> {
        &self.globals.gateway
    }

    fn replace_policy(&mut self, gateway: &Arc<GatewayPolicy>) {
        self.globals.extensions().for_each(|it| self.upstreams.count_extension(it, Step::Release));
        self.globals.gateway = gateway.clone();
        self.globals.extensions().for_each(|it| self.upstreams.count_extension(it, Step::Acquire));
    }

    fn runtime_layer(&mut self) -> Option<Change> {
        let settings = &self.globals.settings;
        let names = self.listeners.keys().filter(|_| settings.sockets.max_connections.is_some());
        let limited: Vec<_> = names.cloned().collect();
        if self.limited.as_ref() == Some(&limited) {
            return None;
        }
        Some(Change::Put(runtime::layer(settings, self.limited.insert(limited))))
    }
}
