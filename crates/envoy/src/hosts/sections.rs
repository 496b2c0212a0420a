//! Gateway API's listeners on one port: which contributions they admit, and where those sit.
//!
//! HTTPProxy and Ingress may share the port. Their hosts keep their own chains, and never sit
//! behind a section's.

use std::collections::BTreeMap;
use std::sync::Arc;

use isoline_base::Str;
use isoline_model::{Contribution, ListenerProtocol, Section};

use super::Hosts;
use super::routes::Round;
use super::site::{Claim, HostName, Place, covering};
use crate::Layout;
use crate::encode::chain::Chain;

/// As many as a Gateway can have. Each section's table may name all the others.
const MOST_NAMED: usize = 64;

/// Nothing here costs memory on a port without Gateway API.
#[derive(Default)]
pub struct Sections {
    entrances: BTreeMap<HostName, Entrance>,
    /// Contributions that their section does not admit at present.
    withheld: BTreeMap<HostName, Vec<Arc<Contribution>>>,
}

/// What a section does with a connection. Rotating a certificate leaves it equal.
#[derive(PartialEq)]
enum Entrance {
    Requests(Chain),
    /// With a copy of the chain for each host.
    Connections(Chain),
    Closed,
}

/// What the section that a host belongs to has for it.
pub struct Offer {
    section: Str,
    /// Whether it is the section's own host, which is served with routes or without.
    pub is_own: bool,
    /// Whether contributions under the section are served.
    pub admits: bool,
    /// Whether those give proxies, or else routes.
    pub proxies: bool,
    /// `None` on a plain listener, or where the host has a chain of its own from elsewhere.
    pub place: Option<Place>,
}

impl Entrance {
    fn of(section: &Section, protocol: ListenerProtocol) -> Self {
        let chain = Chain::of_section(section.tls());
        match section {
            Section::Closed => Self::Closed,
            Section::Https(_) => Self::Requests(chain),
            _ if protocol == ListenerProtocol::Http => Self::Requests(chain),
            Section::Plain | Section::Terminate(_) | Section::Passthrough => {
                Self::Connections(chain)
            }
        }
    }
}

impl Offer {
    fn serves(&self, contribution: &Contribution) -> bool {
        self.admits
            && contribution.under() == Some(&self.section)
            && contribution.policy.is_some() == self.proxies
    }
}

impl Sections {
    pub fn hosts(&self) -> impl ExactSizeIterator<Item = &HostName> {
        self.entrances.keys()
    }

    pub fn withheld_hosts(&self) -> impl Iterator<Item = &HostName> {
        self.withheld.keys()
    }

    pub fn has(&self, host: &HostName) -> bool {
        self.entrances.contains_key(host)
    }

    /// `removed` is sorted.
    pub fn forget(&mut self, host: &HostName, removed: &[*const Contribution]) {
        let Some(withheld) = self.withheld.get_mut(host) else { return };
        withheld.retain(|it| removed.binary_search(&Arc::as_ptr(it)).is_err());
    }
}

impl Hosts {
    /// Notes the sections and claims of the `touched` hosts, and adds the hosts that depend on them.
    pub(super) fn survey(&mut self, touched: &mut Vec<HostName>) {
        let had_sections = !self.sections.entrances.is_empty();
        let mut changed = Vec::new();
        for name in touched.iter() {
            let Some(site) = self.sites.get_mut(name) else { continue };
            let claim = Claim::on(&name.0, &site.routes);
            let old_claim = std::mem::replace(&mut site.claim, claim);
            self.claimed = self.claimed + usize::from(claim.routed) - usize::from(old_claim.routed);
            let section = site.routes.section_owner().and_then(Contribution::section);
            let entrances = &mut self.sections.entrances;
            let old = match section.map(|it| Entrance::of(it, self.listener.protocol)) {
                Some(entrance) => entrances.insert(name.clone(), entrance),
                None => entrances.remove(name),
            };
            if old.as_ref() != entrances.get(name) || (had_sections && claim != old_claim) {
                changed.extend(name.0.starts_with('*').then(|| name.clone()));
            }
        }
        if changed.is_empty() {
            return;
        }
        for wildcard in &changed {
            let served = wildcard.matches_in(&self.sites).map(|(name, _)| name);
            let withheld = wildcard.matches_in(&self.sections.withheld).map(|(name, _)| name);
            touched.extend(served.chain(withheld).cloned());
        }
        touched.sort_unstable();
        touched.dedup();
    }

    /// Leaves the host with just the contributions that are served, and returns its section's offer.
    pub(super) fn admit(&mut self, name: &HostName, round: Round) -> Option<Offer> {
        let offer = self.offer(name);
        let is_served = |it: &Contribution| {
            it.under().is_none() || offer.as_ref().is_some_and(|offer| offer.serves(it))
        };
        let mut withheld = self.sections.withheld.remove(name).unwrap_or_default();
        let back: Vec<_> = withheld.extract_if(.., |it| is_served(it)).collect();
        let routes = &mut self.sites.entry(name.clone()).or_default().routes;
        withheld.extend(routes.expel(|it| !is_served(it)));
        if !back.is_empty() {
            routes.update(&[], &Vec::from_iter(&back), round);
        }
        if !withheld.is_empty() {
            self.sections.withheld.insert(name.clone(), withheld);
        }
        offer
    }

    fn offer(&self, name: &HostName) -> Option<Offer> {
        let entrances = &self.sections.entrances;
        entrances.first_key_value()?;
        let (section, entrance) = covering(&name.0).find_map(|it| entrances.get_key_value(&it))?;
        let claim = self.claim_on(name);
        let is_free = !claim.routed && !claim.exclusive;
        let (admits, place) = match entrance {
            Entrance::Closed => (false, Some(Place::OwnChain(Chain::of_section(None)))),
            Entrance::Connections(chain) => (is_free, Some(Place::OwnChain(chain.clone()))),
            Entrance::Requests(_) if self.listener.protocol != ListenerProtocol::Https => {
                (!claim.exclusive, None)
            }
            Entrance::Requests(chain) => {
                // Another chain would let clients round the section's validation.
                let may_stray = chain.policy().is_none();
                match self.claimed_chain(name, section) {
                    None => (is_free, Some(self.place_behind(section, chain, name))),
                    Some(host) if host == *name => (may_stray && !claim.exclusive, None),
                    Some(host) => {
                        let admits = may_stray && is_free && self.claim_on(&host).takes_guests;
                        (admits, Some(Place::Guest(host.0)))
                    }
                }
            }
        };
        let proxies = !matches!(entrance, Entrance::Requests(_));
        Some(Offer { section: section.0.clone(), is_own: section == name, admits, proxies, place })
    }

    fn claim_on(&self, name: &HostName) -> Claim {
        self.sites.get(name).map(|site| site.claim).unwrap_or_default()
    }

    /// The host of HTTPProxy or Ingress whose chain takes connections for `name` before `section`'s.
    fn claimed_chain(&self, name: &HostName, section: &HostName) -> Option<HostName> {
        let first = covering(&name.0).find(|it| it == section || self.claim_on(it).has_chain);
        first.filter(|it| self.claim_on(it).has_chain)
    }

    fn place_behind(&self, section: &HostName, chain: &Chain, name: &HostName) -> Place {
        let is_sharded =
            self.globals.settings.layout == Layout::Sharded && section.0.starts_with('*');
        match (section == name, is_sharded) {
            (true, true) => Place::OwnChain(chain.with_shards()),
            (true, false) => Place::OwnChain(chain.clone()),
            (false, true) => Place::GuestInShards(section.0.clone()),
            (false, false) => Place::Guest(section.0.clone()),
        }
    }

    /// The port's sections, if they are few and a name that none matches gets 404. Otherwise every
    /// name that a chain does not match gets 421.
    pub(super) fn all_names(&self) -> Option<Box<[HostName]>> {
        let hosts = self.sections.hosts();
        let is_known = (1..=MOST_NAMED).contains(&hosts.len())
            && self.claimed == 0
            && self.listener.protocol == ListenerProtocol::Https
            && !self.sections.has(&HostName::any());
        is_known.then(|| hosts.cloned().collect())
    }
}
