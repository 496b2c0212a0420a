//! The objects of Gateway API, and those that only it reads.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::hash::Hash;
use std::sync::Arc;

use isoline_api::Record;
use isoline_api::gateway::{DefaultScope, GrantSpec};
use isoline_api::record::{
    BackendTlsPolicy, Gateway, GatewayClass, GatewayParameters, ListenerSet, Namespace, Route,
};
use isoline_base::{Key, Kind, ObjectRef, Revision, Str, Table};
use isoline_model::Bundle;

use super::{Input, Vetted};

#[derive(Default)]
pub(super) struct Gateways {
    pub classes: Table<Key, Arc<GatewayClass>>,
    pub parameters: Table<Key, Arc<GatewayParameters>>,
    pub gateways: Table<Key, Arc<Gateway>>,
    pub sets: Table<Key, Arc<ListenerSet>>,
    pub policies: Table<Key, Arc<BackendTlsPolicy>>,
    pub namespaces: Table<Key, Namespace>,
    /// In the order of [`Kind::ROUTES`].
    routes: [Table<Key, Arc<Route>>; 5],
    config_maps: Table<Key, ConfigMap>,
    grants_by_namespace: Table<Str, Table<Str, GrantSpec>>,
    grant_count: usize,
    /// The Gateways that take routes which ask for a default.
    pub defaults: BTreeSet<Key>,
    pub uid_counts: Table<Str, u32>,
    pub sets_by_gateway: Referrers,
    pub policies_by_service: Referrers,
}

/// Vetted on first use, since every namespace has one that nothing reads.
struct ConfigMap {
    authorities: Str,
    vetted: OnceCell<Box<Vetted<Bundle>>>,
}

impl PartialEq for ConfigMap {
    fn eq(&self, other: &Self) -> bool {
        self.authorities == other.authorities
    }
}

/// For each target, the objects that name it: the oldest first, and then by name.
#[derive(Default)]
pub(super) struct Referrers(BTreeSet<(Key, i64, Key)>);

impl Referrers {
    pub fn of(&self, target: &Key) -> impl Iterator<Item = &Key> + use<'_> {
        let target = target.clone();
        let rest = self.0.range((target.clone(), i64::MIN, Key::new("", ""))..);
        rest.take_while(move |(named, ..)| *named == target).map(|(.., referrer)| referrer)
    }

    /// Takes what `referrer` named and now names, each with its age. Returns all those targets.
    fn replace(&mut self, referrer: &Key, [old, new]: [Vec<(Key, i64)>; 2]) -> Vec<Key> {
        let entry = |(target, created): &(Key, i64)| (target.clone(), *created, referrer.clone());
        old.iter().for_each(|each| _ = self.0.remove(&entry(each)));
        self.0.extend(new.iter().map(entry));
        old.into_iter().chain(new).map(|(target, _)| target).collect()
    }
}

/// Returns the old value and the new, unless they are equal.
fn replace<'t, K: Hash + Eq + Clone, V: PartialEq>(
    table: &'t mut Table<K, V>,
    key: &K,
    new: Option<V>,
) -> Option<(Option<V>, Option<&'t V>)> {
    (table.get(key) != new.as_ref()).then(|| (table.set(key, new), table.get(key)))
}

impl Gateways {
    /// Stores `record`, or with `None` forgets the object. Returns the inputs that changed.
    pub fn set(&mut self, object: ObjectRef, record: Option<Record>) -> Vec<Input> {
        macro_rules! new {
            ($variant:ident) => {
                if let Some(Record::$variant(new)) = record { Some(new) } else { None }
            };
        }
        fn plain<V: PartialEq>(table: &mut Table<Key, V>, key: &Key, new: Option<V>) -> Changed {
            replace(table, key, new).map(|_| Vec::new())
        }
        let ObjectRef { kind, key } = &object;
        let changed = match kind {
            Kind::GatewayClass => plain(&mut self.classes, key, new!(GatewayClass)),
            Kind::GatewayParameters => plain(&mut self.parameters, key, new!(GatewayParameters)),
            Kind::Namespace => plain(&mut self.namespaces, key, new!(Namespace)),
            Kind::ConfigMap => {
                let authorities = new!(ConfigMap).and_then(|it| it.authorities);
                let new =
                    authorities.map(|it| ConfigMap { authorities: it, vetted: OnceCell::new() });
                plain(&mut self.config_maps, key, new)
            }
            Kind::Gateway => self.set_gateway(key, new!(Gateway)),
            Kind::ListenerSet => self.set_listener_set(key, new!(ListenerSet)),
            Kind::BackendTlsPolicy => self.set_policy(key, new!(BackendTlsPolicy)),
            Kind::ReferenceGrant => self.set_grant(key, new!(ReferenceGrant)),
            _ => route_index(*kind).and_then(|at| plain(&mut self.routes[at], key, new!(Route))),
        };
        let Some(mut inputs) = changed else { return Vec::new() };
        inputs.push(Input::Object(object.kind, object.key));
        inputs
    }

    pub fn route(&self, ObjectRef { kind, key }: &ObjectRef) -> Option<&Route> {
        self.routes[route_index(*kind)?].get(key).map(AsRef::as_ref)
    }

    pub fn revision(&self, object: &ObjectRef) -> Option<Revision> {
        let key = &object.key;
        Some(match object.kind {
            Kind::GatewayClass => self.classes.get(key)?.revision,
            Kind::Gateway => self.gateways.get(key)?.revision,
            Kind::ListenerSet => self.sets.get(key)?.revision,
            Kind::BackendTlsPolicy => self.policies.get(key)?.revision,
            _ => self.route(object)?.revision,
        })
    }

    pub fn grants(&self, namespace: &Str) -> impl Iterator<Item = &GrantSpec> {
        self.grants_by_namespace.get(namespace).into_iter().flat_map(Table::values)
    }

    pub fn bundle(&self, key: &Key) -> Option<Vetted<Bundle>> {
        let ConfigMap { authorities, vetted } = self.config_maps.get(key)?;
        let vet = || -> Vetted<Bundle> {
            let pem = isoline_vet::authorities(authorities.as_bytes());
            let pem = pem.map_err(|error| format!("ca.crt: {error}"))?;
            // No Secret can have this name.
            let secret = Key::new(key.namespace.clone(), format!("configmap:{}", key.name));
            Ok(Arc::new(Bundle { secret, pem: pem.into_boxed_slice().into() }))
        };
        Some(Vetted::clone(vetted.get_or_init(|| Box::new(vet()))))
    }

    pub fn held(&self) -> impl Iterator<Item = (Kind, usize)> {
        let others = [
            (Kind::GatewayClass, self.classes.len()),
            (Kind::GatewayParameters, self.parameters.len()),
            (Kind::Gateway, self.gateways.len()),
            (Kind::ListenerSet, self.sets.len()),
            (Kind::BackendTlsPolicy, self.policies.len()),
            (Kind::ReferenceGrant, self.grant_count),
            (Kind::Namespace, self.namespaces.len()),
            (Kind::ConfigMap, self.config_maps.len()),
        ];
        Kind::ROUTES.into_iter().zip(self.routes.iter().map(Table::len)).chain(others)
    }

    fn set_gateway(&mut self, key: &Key, new: Option<Arc<Gateway>>) -> Changed {
        let (old, new) = replace(&mut self.gateways, key, new)?;
        let mut inputs = Vec::new();
        for (gateway, step) in [(old.as_ref(), -1), (new, 1)] {
            let Some(uid) = gateway.map(|it| &it.uid).filter(|it| !it.is_empty()) else { continue };
            let count = self.uid_counts.get(uid).map_or(0, |it| *it).saturating_add_signed(step);
            self.uid_counts.set(uid, (count > 0).then_some(count));
            inputs.push(Input::Uid(uid.clone()));
        }
        let changes_defaults =
            match new.is_some_and(|it| it.spec.default_scope == DefaultScope::All) {
                true => self.defaults.insert(key.clone()),
                false => self.defaults.remove(key),
            };
        inputs.extend(changes_defaults.then_some(Input::DefaultGateways));
        Some(inputs)
    }

    fn set_listener_set(&mut self, key: &Key, new: Option<Arc<ListenerSet>>) -> Changed {
        let (old, new) = replace(&mut self.sets, key, new)?;
        let named = [old.as_ref(), new].map(|set| {
            Vec::from_iter(set.and_then(|set| Some((gateway_of(key, set)?, set.created))))
        });
        Some(
            self.sets_by_gateway.replace(key, named).into_iter().map(Input::ListenerSets).collect(),
        )
    }

    fn set_policy(&mut self, key: &Key, new: Option<Arc<BackendTlsPolicy>>) -> Changed {
        let (old, new) = replace(&mut self.policies, key, new)?;
        let services = |policy: &Arc<BackendTlsPolicy>| {
            (policy.spec.target_refs.iter())
                .filter(|target| target.group.is_empty() && target.kind == "Service")
                .map(|it| (Key::new(key.namespace.clone(), it.name.clone()), policy.created))
                .collect()
        };
        let named = [old.as_ref(), new].map(|policy| policy.map_or_else(Vec::new, services));
        Some(
            self.policies_by_service.replace(key, named).into_iter().map(Input::Policies).collect(),
        )
    }

    fn set_grant(&mut self, key: &Key, new: Option<GrantSpec>) -> Changed {
        let home = &key.namespace;
        let by_name = self.grants_by_namespace.get_or_insert_with(home.clone(), Table::default);
        let before = by_name.len();
        let changed = replace(by_name, &key.name, new).map(|(old, new)| {
            let referrers = old.iter().chain(new).flat_map(|grant| &grant.from);
            referrers
                .map(|it| Input::Grants { from: it.namespace.clone(), to: home.clone() })
                .collect()
        });
        self.grant_count = self.grant_count + by_name.len() - before;
        if by_name.is_empty() {
            self.grants_by_namespace.remove(home);
        }
        changed
    }
}

/// `None` if the object is as it was, and else the inputs that changed beside its own.
type Changed = Option<Vec<Input>>;

fn route_index(kind: Kind) -> Option<usize> {
    Kind::ROUTES.iter().position(|&route| route == kind)
}

pub(super) fn gateway_of(key: &Key, set: &ListenerSet) -> Option<Key> {
    let parent = &set.spec.parent_ref;
    parent.is(Kind::Gateway).then(|| parent.key(&key.namespace))
}
