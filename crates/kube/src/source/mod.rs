//! Reading: a list and a watch for each kind, and Secrets on demand.

mod absence;
mod fetcher;
mod gateway;
mod list;
mod mirror;
mod nodes;
mod once;
mod pace;
mod sources;
mod split;
mod stream;
mod watcher;

use isoline_base::{Key, Str};
use serde::Deserialize;

pub(crate) use self::absence::Need;
pub(crate) use self::fetcher::Fetcher;
pub(crate) use self::gateway::follow_gateways;
pub(crate) use self::list::Reader;
use self::mirror::Mirror;
pub(crate) use self::nodes::{Nodes, Zones};
pub use self::once::{Listed, Visit, VisitError};
pub(crate) use self::sources::{Sources, complete, first_failure};
pub(crate) use self::watcher::{Consumer, Watcher};

/// The namespaces that are read.
#[derive(Clone)]
pub(crate) struct Scope(Vec<Option<Str>>);

impl Scope {
    /// All namespaces if `names` is empty.
    pub(crate) fn new(names: &[String]) -> Self {
        let mut parts: Vec<_> = names.iter().map(|name| Some(Str::new(name))).collect();
        parts.sort();
        parts.dedup();
        Self(if parts.is_empty() { vec![None] } else { parts })
    }

    /// What each list covers: one namespace, or with `None` all of them.
    pub(crate) fn parts(&self) -> impl Iterator<Item = Option<Str>> {
        self.0.iter().cloned()
    }
}

fn covers(part: Option<&Str>, key: &Key) -> bool {
    part.is_none_or(|namespace| *namespace == key.namespace)
}

/// Versions that are not numbers have no order.
fn is_before(one: &str, other: &str) -> bool {
    matches!((one.parse::<u128>(), other.parse::<u128>()), (Ok(one), Ok(other)) if one < other)
}

/// What can be read of any object, whatever the rest of it holds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    namespace: Str,
    name: Str,
    resource_version: String,
}

impl Identity {
    fn read(json: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Identity,
        }
        serde_json::from_slice::<Object>(json).ok().map(|object| object.metadata)
    }

    fn key(&self) -> Key {
        Key { namespace: self.namespace.clone(), name: self.name.clone() }
    }
}
