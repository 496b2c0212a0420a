//! The reads of the Gateway API front end.

use isoline_api::record::{
    BackendTlsPolicy, Gateway, GatewayClass, GatewayParameters, ListenerSet, Namespace, Route,
};
use isoline_base::{Key, Kind, ObjectRef, Str, Table};
use isoline_model::Bundle;

use super::Context;
use crate::gateway::{Claim, Member, SharedPorts, View};
use crate::store::gateways::gateway_of;
use crate::store::{Input, Vetted};

impl<'a> Context<'a> {
    pub fn class(&mut self, name: &Str) -> Option<&'a GatewayClass> {
        let key = Key::cluster_scoped(name.clone());
        self.object(Kind::GatewayClass, &key, &self.store.gateways.classes).map(AsRef::as_ref)
    }

    pub fn parameters(&mut self, key: &Key) -> Option<&'a GatewayParameters> {
        self.object(Kind::GatewayParameters, key, &self.store.gateways.parameters)
            .map(AsRef::as_ref)
    }

    /// Not for routes, which read a [`Self::parent`].
    pub fn gateway(&mut self, key: &Key) -> Option<&'a Gateway> {
        self.object(Kind::Gateway, key, &self.store.gateways.gateways).map(AsRef::as_ref)
    }

    pub fn own_listener_set(&mut self, key: &Key) -> Option<&'a ListenerSet> {
        self.object(Kind::ListenerSet, key, &self.store.gateways.sets).map(AsRef::as_ref)
    }

    pub fn own_policy(&mut self, key: &Key) -> Option<&'a BackendTlsPolicy> {
        self.object(Kind::BackendTlsPolicy, key, &self.store.gateways.policies).map(AsRef::as_ref)
    }

    pub fn own_route(&mut self, route: &ObjectRef) -> Option<&'a Route> {
        self.reads.push(Input::Object(route.kind, route.key.clone()));
        self.store.gateways.route(route)
    }

    pub fn namespace(&mut self, name: &Str) -> Option<&'a Namespace> {
        let key = Key::cluster_scoped(name.clone());
        self.object(Kind::Namespace, &key, &self.store.gateways.namespaces)
    }

    /// The `ca.crt` of a ConfigMap, if it exists and has one.
    pub fn config_map_bundle(&mut self, key: &Key) -> Option<Vetted<Bundle>> {
        self.reads.push(Input::Object(Kind::ConfigMap, key.clone()));
        self.store.gateways.bundle(key)
    }

    /// Whether several Gateways have `uid`.
    pub fn shares_uid(&mut self, uid: &Str) -> bool {
        self.reads.push(Input::Uid(uid.clone()));
        self.store.gateways.uid_counts.get(uid).is_some_and(|&count| count > 1)
    }

    /// Sorted, and whoever's they are.
    pub fn default_gateways(&mut self) -> impl Iterator<Item = &'a Key> + use<'a> {
        self.reads.push(Input::DefaultGateways);
        self.store.gateways.defaults.iter()
    }

    /// Those that name `gateway`: the oldest first, and then by name.
    pub fn listener_sets(&mut self, gateway: &Key) -> Vec<(&'a Key, &'a ListenerSet)> {
        self.reads.push(Input::ListenerSets(gateway.clone()));
        let all = &self.store.gateways;
        let keys = all.sets_by_gateway.of(gateway);
        keys.filter_map(|key| Some((key, all.sets.get(key)?.as_ref()))).collect()
    }

    /// Those that target `service`, in the same order.
    pub fn backend_tls_policies(&mut self, service: &Key) -> Vec<(&'a Key, &'a BackendTlsPolicy)> {
        self.reads.push(Input::Policies(service.clone()));
        let all = &self.store.gateways;
        let keys = all.policies_by_service.of(service);
        keys.filter_map(|key| Some((key, all.policies.get(key)?.as_ref()))).collect()
    }

    pub fn reads_so_far(&self) -> usize {
        self.reads.len()
    }

    /// The BackendTLSPolicies that target a Service which was looked up after `start` reads,
    /// whether or not it exists.
    pub fn policies_of_services_read(&mut self, start: usize) -> Vec<Key> {
        let service = |input: &Input| match input {
            Input::Object(Kind::Service, key) => Some(key.clone()),
            _ => None,
        };
        let services: Vec<_> = self.reads[start..].iter().filter_map(service).collect();
        let policies = services.iter().flat_map(|service| self.backend_tls_policies(service));
        policies.map(|(key, _)| key.clone()).collect()
    }

    /// Whether an object of the kind `from` in `namespace` may refer to `target`.
    pub fn may_refer(&mut self, from: Kind, namespace: &Str, to: Kind, target: &Key) -> bool {
        if target.namespace == *namespace {
            return true;
        }
        self.reads.push(Input::Grants { from: namespace.clone(), to: target.namespace.clone() });
        let is = |group: &Str, name: &Str, kind: Kind| {
            *group == isoline_api::group(kind) && *name == <&str>::from(kind)
        };
        self.store.gateways.grants(&target.namespace).any(|grant| {
            grant.from.iter().any(|it| it.namespace == *namespace && is(&it.group, &it.kind, from))
                && (grant.to.iter().filter(|it| is(&it.group, &it.kind, to)))
                    .any(|it| it.name.is_empty() || it.name == target.name)
        })
    }

    /// The part that a Gateway or a ListenerSet has in a layout, if it is Isoline's.
    pub fn member(&mut self, object: &ObjectRef) -> Option<&'a Member> {
        self.reads.push(Input::Member(object.clone()));
        self.find_member(object)
    }

    /// What a route that names `section` sees of that.
    pub fn parent(&mut self, object: &ObjectRef, section: &Str) -> Option<View<'a>> {
        self.reads.push(Input::Parent(object.clone()));
        let member = self.find_member(object)?;
        self.reads.push(Input::Section(object.clone(), section.clone()));
        Some(member.view(section))
    }

    /// `None` unless `gatewayRef` names a Gateway that exists.
    pub fn shared_ports(&mut self) -> Option<&'a SharedPorts> {
        let gateway = self.store.settings.gateways.gateway_ref.as_ref()?;
        self.reads.push(Input::SharedPorts);
        self.store.layouts.by_gateway.get(gateway)?.shared.as_ref()
    }

    /// The kind of the oldest route at a place, once `own` is among the claims to it.
    pub fn holder(&mut self, own: &Claim) -> Kind {
        self.reads.push(Input::Holder(own.place.clone()));
        let mut claims = self.store.layouts.claims(&own.place);
        let other = claims.find(|it| (it.kind, &it.route) != (own.kind, &own.route));
        other.map_or(own, |other| other.min(own)).kind
    }

    /// A ListenerSet that moves to another Gateway changes both layouts, so that is no read.
    fn find_member(&self, object: &ObjectRef) -> Option<&'a Member> {
        let gateway = match object.kind {
            Kind::Gateway => object.key.clone(),
            _ => gateway_of(&object.key, self.store.gateways.sets.get(&object.key)?)?,
        };
        self.store.layouts.by_gateway.get(&gateway)?.members.get(object)
    }

    fn object<V>(&mut self, kind: Kind, key: &Key, table: &'a Table<Key, V>) -> Option<&'a V> {
        self.reads.push(Input::Object(kind, key.clone()));
        table.get(key)
    }
}
