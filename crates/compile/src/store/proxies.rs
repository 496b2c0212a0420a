//! HTTPProxies, packed, with the little that other objects read of them at hand.

use std::sync::Arc;

use isoline_api::httpproxy::Spec;
use isoline_api::record::{FieldFault, HttpProxy};
use isoline_base::{Key, Kind, Str, Table};
use smallvec::SmallVec;

use super::Input;
use crate::httpproxy::include_target;
use crate::policy::host::lower_case;

const LEAST_WEIGHT: usize = 16;

#[derive(Default)]
pub(super) struct Proxies {
    by_key: Table<Key, Entry>,
    /// Sorted.
    claimants_by_host: Table<Str, SmallVec<[Key; 1]>>,
}

struct Entry {
    record: Arc<HttpProxy>,
    /// `None` for a root. Kept, so that no includer unpacks its targets.
    child: Option<Box<Child>>,
}

/// An HTTPProxy, unpacked for one compile.
pub(crate) struct Proxy<'a> {
    pub spec: Spec,
    pub faults: &'a [FieldFault],
}

/// All that an includer needs to know of an HTTPProxy.
#[derive(PartialEq, Eq)]
pub(crate) enum Shape<'a> {
    Missing,
    Root,
    Child(&'a Child),
}

/// An HTTPProxy that can be included.
#[derive(PartialEq, Eq)]
pub(crate) struct Child {
    pub includes: Box<[Key]>,
    /// Its routes, services, conditions and includes, rounded up so that few edits change it.
    pub weight: usize,
}

impl Proxies {
    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    pub fn record(&self, key: &Key) -> Option<&HttpProxy> {
        self.by_key.get(key).map(|entry| &*entry.record)
    }

    pub fn unpack(&self, key: &Key) -> Option<Proxy<'_>> {
        self.record(key).map(|record| Proxy { spec: record.spec.unpack(), faults: &record.faults })
    }

    pub fn shape(&self, key: &Key) -> Shape<'_> {
        Shape::of(self.by_key.get(key))
    }

    pub fn claimants(&self, host: &Str) -> &[Key] {
        self.claimants_by_host.get(host).map_or(&[], |claimants| claimants)
    }

    /// Returns the inputs that changed. Only with `may_claim` does a root claim its host.
    pub fn set(&mut self, key: Key, new: Option<Arc<HttpProxy>>, may_claim: bool) -> Vec<Input> {
        if self.record(&key) == new.as_deref() {
            return Vec::new();
        }
        let claim = |spec: &Spec| {
            spec.virtualhost.as_ref().filter(|_| may_claim).map(|host| lower_case(&host.fqdn))
        };
        let old_claim = self.unpack(&key).and_then(|old| claim(&old.spec));
        let spec = new.as_ref().map(|record| record.spec.unpack());
        let new_claim = spec.as_ref().and_then(claim);
        let new = new.zip(spec).map(|(record, spec)| Entry { record, child: child(&key, &spec) });
        let old = self.by_key.set(&key, new);

        let mut changed = vec![Input::Object(Kind::HttpProxy, key.clone())];
        if Shape::of(old.as_ref()) != self.shape(&key) {
            changed.push(Input::Shape(key.clone()));
        }
        if old_claim != new_claim {
            changed.extend(old_claim.map(|host| self.unclaim(host, &key)));
            changed.extend(new_claim.map(|host| self.claim(host, key)));
        }
        changed
    }

    fn claim(&mut self, host: Str, key: Key) -> Input {
        let claimants = self.claimants_by_host.get_or_insert_with(host.clone(), SmallVec::new);
        claimants.insert(claimants.partition_point(|claimant| *claimant < key), key);
        Input::Claimants(host)
    }

    fn unclaim(&mut self, host: Str, key: &Key) -> Input {
        if let Some(claimants) = self.claimants_by_host.get_mut(&host) {
            claimants.retain(|claimant| claimant != key);
            claimants.shrink_to_fit();
            if claimants.is_empty() {
                self.claimants_by_host.remove(&host);
            }
        }
        Input::Claimants(host)
    }
}

impl<'a> Shape<'a> {
    fn of(entry: Option<&'a Entry>) -> Self {
        entry.map_or(Self::Missing, |entry| entry.child.as_deref().map_or(Self::Root, Self::Child))
    }
}

fn child(key: &Key, spec: &Spec) -> Option<Box<Child>> {
    spec.virtualhost.is_none().then(|| {
        let of_routes =
            spec.routes.iter().map(|route| 1 + route.conditions.len() + route.services.len());
        let size = spec.includes.len() + of_routes.sum::<usize>();
        Box::new(Child {
            includes: spec.includes.iter().map(|each| include_target(key, each)).collect(),
            weight: size.next_power_of_two().max(LEAST_WEIGHT),
        })
    })
}
