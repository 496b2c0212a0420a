//! Searches the hosts, a few at a time, so that no route change waits for a whole scan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use isoline_base::{Kind, ObjectRef, Str};
use isoline_envoy::Listing;
use isoline_model::{Diagnostic, GatewayId, ListenerProtocol};

use super::fleets::Gateway;
use super::{Busy, Inquirer, Pipeline};

/// Routes or objects. A host is never split.
const PER_TURN: usize = 256;
/// For each host. `isoline explain` and `isoline check` have the rest.
const MOST_SHOWN: usize = 4;

/// One host of one gateway.
#[derive(Debug, Default)]
pub struct Host {
    /// Empty for the faults of objects that name no host.
    pub name: Str,
    /// Set for a provisioned one.
    pub gateway: Option<String>,
    /// Those that serve it, which may be none.
    pub listeners: Vec<Str>,
    /// Whether some listener serves it in the clear.
    pub is_plain: bool,
    /// How many it has.
    pub routes: usize,
    /// Those that add to it.
    pub objects: Few<ObjectRef>,
    /// What is wrong with it.
    pub faults: Few<Fault>,
}

/// The first few of a list.
#[derive(Clone, Debug)]
pub struct Few<T> {
    /// Those few.
    pub shown: Vec<T>,
    /// How many others there are.
    pub more: usize,
}

/// Something that is wrong with a host.
#[derive(Clone, Debug)]
pub enum Fault {
    /// As in an object's status.
    Diagnosed(ObjectRef, Diagnostic),
    /// A route leads to this Service, which has no pod for the port.
    NoEndpoints(ObjectRef),
}

/// What a search finds.
#[derive(Debug, Default)]
pub struct Found {
    /// The first matches: those with faults, then the rest, each by name.
    pub hosts: Vec<Host>,
    /// How many match.
    pub matching: usize,
    /// How many of those have faults.
    pub faulty: usize,
}

/// Keeps only the hosts that sort first.
struct Collector {
    kept: BTreeMap<(bool, Str, Option<String>), Host>,
    limit: usize,
    found: Found,
}

impl Inquirer {
    /// The first `limit` hosts that have `text` in their name, or in an object's `namespace/name`.
    pub(crate) async fn hosts(&self, text: &str, limit: usize) -> Result<Found, Busy> {
        let text: Arc<str> = text.to_lowercase().into();
        let faults = self.faults_by_host().await?;
        let mut unserved: BTreeSet<_> = faults.keys().collect();
        let mut collector = Collector { kept: BTreeMap::new(), limit, found: Found::default() };
        let gateways = self.ask(|it| Vec::from_iter(it.fleets.iter().map(|(id, _)| id.clone())));
        for gateway in gateways.await? {
            let mut last = None;
            loop {
                let (gateway, text) = (gateway.clone(), text.clone());
                let turn = self.ask(move |pipeline| pipeline.hosts(&gateway, last, &text)).await?;
                last = turn.last().map(|(name, _)| name.clone());
                for (name, host) in turn {
                    unserved.remove(&name);
                    collector.extend(host.map(|host| host.with(faults.get(&name))));
                }
                if last.is_none() {
                    break;
                }
            }
        }
        for name in unserved {
            let host = Host { name: name.clone(), ..Host::default() }.with(faults.get(name));
            let is_named =
                |fault: &Fault| matches!(fault, Fault::Diagnosed(it, _) if has(it, &text));
            let matches = name.contains(&*text) || host.faults.shown.iter().any(is_named);
            collector.extend(matches.then_some(host));
        }
        Ok(Found { hosts: collector.kept.into_values().collect(), ..collector.found })
    }

    async fn faults_by_host(&self) -> Result<BTreeMap<Str, Few<Fault>>, Busy> {
        let mut faulty: Vec<_> = self.ask(|it| it.verdicts.faulty().cloned().collect()).await?;
        faulty.sort_unstable();
        let mut by_host = BTreeMap::<_, Few<_>>::new();
        for turn in faulty.chunks(PER_TURN).map(<[_]>::to_vec) {
            let describe = |pipeline: &Pipeline, object: ObjectRef| {
                let hosts = Vec::from_iter(pipeline.compiler.hosts_claimed_by(&object));
                (hosts, pipeline.verdicts.faults_of(&object).to_vec(), object)
            };
            let all =
                self.ask(move |it| Vec::from_iter(turn.into_iter().map(|of| describe(it, of))));
            for (mut hosts, diagnostics, object) in all.await? {
                hosts.resize(hosts.len().max(1), Str::default());
                for host in hosts.into_iter().filter(|_| !diagnostics.is_empty()) {
                    let own =
                        diagnostics.iter().map(|it| Fault::Diagnosed(object.clone(), it.clone()));
                    by_host.entry(host).or_default().extend(own);
                }
            }
        }
        Ok(by_host)
    }
}

fn has(object: &ObjectRef, text: &str) -> bool {
    match text.split_once('/') {
        Some((namespace, name)) => {
            object.key.namespace.ends_with(namespace) && object.key.name.starts_with(name)
        }
        None => object.key.namespace.contains(text) || object.key.name.contains(text),
    }
}

impl Pipeline {
    /// The hosts of one turn, each described if it matches `text`.
    fn hosts(&self, id: &GatewayId, after: Option<Str>, text: &str) -> Vec<(Str, Option<Host>)> {
        let Some(gateway) = self.fleets.get(id) else { return Vec::new() };
        let describe = |listing: Listing<'_>| {
            let matches = listing.host.contains(text) || listing.objects().any(|it| has(it, text));
            (listing.host.clone(), matches.then(|| self.describe(gateway, &listing)))
        };
        let mut routes = 0;
        let has_time = |listing: &Listing<'_>| {
            let next = routes + listing.objects().count().max(1);
            std::mem::replace(&mut routes, next) < PER_TURN
        };
        gateway.renderer.hosts_after(after).take_while(has_time).map(describe).collect()
    }

    fn describe(&self, gateway: &Gateway, listing: &Listing<'_>) -> Host {
        let mut host = Host {
            name: listing.host.clone(),
            gateway: gateway.cache.name().map(Into::into),
            listeners: listing.listeners().map(|listener| listener.name.clone()).collect(),
            is_plain: listing.listeners().any(|it| it.protocol == ListenerProtocol::Http),
            routes: listing.routes(),
            ..Host::default()
        };
        host.objects.extend(BTreeSet::from_iter(listing.objects()).into_iter().cloned());
        let mut targets = listing.targets();
        targets.retain(|target| !self.intake.lane.read(|index| index.has_any(target)));
        let empty = BTreeSet::from_iter(targets.into_iter().map(|target| target.service));
        let service = |key| Fault::NoEndpoints(ObjectRef::new(Kind::Service, key));
        host.faults.extend(empty.into_iter().map(service));
        host
    }
}

impl Host {
    fn with(mut self, faults: Option<&Few<Fault>>) -> Self {
        if let Some(Few { shown, more }) = faults {
            self.faults.extend(shown.iter().cloned());
            self.faults.more += more;
        }
        self
    }
}

impl<T> Default for Few<T> {
    fn default() -> Self {
        Self { shown: Vec::new(), more: 0 }
    }
}

impl<T> Extend<T> for Few<T> {
    fn extend<All: IntoIterator<Item = T>>(&mut self, all: All) {
        let mut all = all.into_iter();
        self.shown.extend(all.by_ref().take(MOST_SHOWN - self.shown.len()));
        self.more += all.count();
    }
}

impl Extend<Host> for Collector {
    fn extend<All: IntoIterator<Item = Host>>(&mut self, all: All) {
        for host in all {
            let is_sound = host.faults.shown.is_empty();
            self.found.matching += 1;
            self.found.faulty += usize::from(!is_sound);
            self.kept.insert((is_sound, host.name.clone(), host.gateway.clone()), host);
            if self.kept.len() > self.limit {
                self.kept.pop_last();
            }
        }
    }
}
