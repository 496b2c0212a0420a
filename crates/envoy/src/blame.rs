//! Traces a resource that Envoy rejected back to the objects behind it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use isoline_base::{Key, Kind, ObjectRef, Str};
use isoline_model::{Certificate, Cluster, Contribution, Section};
use isoline_resource::{ResourceId, ResourceType};

use crate::hosts::Hosts;
use crate::hosts::routes::Round;
use crate::hosts::site::Site;
use crate::names;
use crate::upstreams::clusters_of;

/// Past this many suspects, an accusation would mostly hit the innocent.
const MOST_SUSPECTS: usize = 16;

type Objects<'a> = BTreeSet<&'a ObjectRef>;

/// One object's share in a table or a listener.
struct Part<'a> {
    host: &'a Str,
    origin: &'a ObjectRef,
    /// When it took its present form.
    since: Round,
    /// Its encoded route, if it is one.
    bytes: &'a [u8],
}

/// A resource that objects share.
#[derive(Default)]
struct Shared<'a> {
    parts: Vec<Part<'a>>,
    last_change: Round,
}

/// The change that drew each shared resource's latest complaint.
///
/// Any neighbour's edit puts the same fault before Envoy again, and must not take the blame.
#[derive(Default)]
pub struct Precedents(RefCell<BTreeMap<ResourceId, Precedent>>);

struct Precedent {
    message: String,
    change: Round,
    parts: usize,
}

impl Precedents {
    /// The change that drew this very complaint before, if all of it stands, or else the last one.
    fn suspect_change(&self, id: &ResourceId, message: &str, shared: &Shared) -> Round {
        let parts_of = |change| shared.parts.iter().filter(|part| part.since == change).count();
        let mut known = self.0.borrow_mut();
        if let Some(old) = known.get(id)
            && old.message == message
            && old.parts > 0
            && old.parts == parts_of(old.change)
        {
            return old.change;
        }
        let change = shared.last_change;
        let precedent = Precedent { message: message.into(), change, parts: parts_of(change) };
        known.insert(id.clone(), precedent);
        change
    }
}

pub fn culprits<'a>(
    mut listeners: impl Iterator<Item = &'a Hosts>,
    precedents: &Precedents,
    id: &ResourceId,
    message: &str,
) -> Vec<ObjectRef> {
    let name = &id.name;
    let among = |shared: Option<Shared<'a>>| {
        let shared = shared.unwrap_or_default();
        narrow(&shared.parts, message, || precedents.suspect_change(id, message, &shared))
    };
    // Comparing keys spares the scan from working out every name.
    let source = names::source_of(name);
    let is_source = |key: &Key| source.as_ref() == Some(key);
    let objects = match id.kind {
        ResourceType::Runtime | ResourceType::Scopes => Objects::new(),
        ResourceType::Endpoints => {
            return Vec::from_iter(source.map(|key| ObjectRef::new(Kind::Service, key)));
        }
        ResourceType::Cluster => {
            if let Some(key) = names::source_of_extension(name) {
                return vec![ObjectRef::new(Kind::ExtensionService, key)];
            }
            let is_it =
                |it: &Arc<Cluster>| is_source(&it.target.service) && names::cluster(it) == *name;
            let mut objects = Objects::new();
            for (_, site) in listeners.flat_map(Hosts::sites) {
                let users = site.routes.owners().filter(|owner| clusters_of(owner).any(is_it));
                let in_chain =
                    site.chain().is_some_and(|it| it.key_servers().any(|it| it == *name));
                let of_chain = site.routes.tls_owner().filter(|_| in_chain);
                objects.extend(users.chain(of_chain).map(|owner| &owner.origin));
            }
            objects
        }
        ResourceType::Secret => (listeners.flat_map(Hosts::sites))
            .filter_map(|(host, site)| Some(&presenter(host, site, name)?.origin))
            .collect(),
        ResourceType::Listener => {
            among(listeners.find(|hosts| hosts.listener.name == *name).map(listener_parts))
        }
        ResourceType::Routes => among(listeners.find_map(|hosts| table_parts(hosts, name))),
    };
    objects.into_iter().cloned().collect()
}

/// The contribution for which a host presents `secret`, if it does.
fn presenter<'a>(host: &Str, site: &'a Site, secret: &Str) -> Option<&'a Contribution> {
    let is_it = |it: &Arc<Certificate>| names::secret(&it.secret) == *secret;
    let own = site.seat.as_ref().and_then(|it| it.certificate.as_ref());
    let is_own = if site.is_on_shared_chain() { host == secret } else { own.is_some_and(is_it) };
    let lists_it = |owner: &&Contribution| {
        let tls = owner.section().and_then(Section::tls);
        tls.is_some_and(|tls| tls.certificates.iter().any(is_it))
    };
    site.routes.tls_owner().filter(|_| is_own).or(site.routes.section_owner().filter(lists_it))
}

/// Only a chain of a host's own has anything in it that comes from an object.
fn listener_parts(hosts: &Hosts) -> Shared<'_> {
    let chains = hosts.sites().filter(|(_, site)| site.chain().is_some());
    let parts = chains.filter_map(|(host, site)| {
        let routes = &site.routes;
        let origin =
            &routes.tls_owner().or(routes.policy_owner()).or(routes.section_owner())?.origin;
        Some(Part { host, origin, since: site.chain_changed, bytes: &[] })
    });
    Shared { parts: parts.collect(), last_change: hosts.listener_changed }
}

/// `None` if the table is not this listener's.
fn table_parts<'a>(hosts: &'a Hosts, table: &Str) -> Option<Shared<'a>> {
    let table = hosts.table_named(table)?;
    let mut shared = Shared { parts: Vec::new(), last_change: hosts.last_change(&table) };
    for (host, site) in hosts.members(&table) {
        shared.parts.extend(site.routes.winners().map(|(owner, added, fragment)| Part {
            host,
            origin: &owner.origin,
            since: added.min(site.routes_changed),
            bytes: &fragment.bytes,
        }));
        if let Some((owner, head)) = site.routes.policy_owner().zip(site.head.as_ref()) {
            let since = site.routes_changed;
            shared.parts.push(Part { host, origin: &owner.origin, since, bytes: &head.bytes });
        }
    }
    (!shared.parts.is_empty()).then_some(shared)
}

/// The first of ever wider guesses that picks out a few objects, and not all of them.
fn narrow<'a>(parts: &[Part<'a>], message: &str, change: impl FnOnce() -> Round) -> Objects<'a> {
    let select = |chosen: &dyn Fn(&Part) -> bool| -> Objects<'a> {
        parts.iter().filter(|part| chosen(part)).map(|part| part.origin).collect()
    };
    let everybody = select(&|_| true);
    if everybody.len() <= 1 {
        return everybody;
    }
    let named = named_hosts(message);
    let is_named = |part: &Part| named.contains(part.host.as_str());
    let change = change();
    let regex = quoted_regex(message).map(str::as_bytes);
    let has_regex = |part: &Part| regex.is_some_and(|regex| has_field(part.bytes, regex));
    let guesses = [
        select(&has_regex),
        select(&|part| is_named(part) && part.since == change),
        select(&is_named),
        select(&|part| part.since == change),
    ];
    let is_narrow = |guess: &Objects| (1..=MOST_SUSPECTS).contains(&guess.len());
    guesses.into_iter().find(|guess| is_narrow(guess) && *guess != everybody).unwrap_or_default()
}

/// The expression that is too large for this Envoy, whose message names no host.
fn quoted_regex(message: &str) -> Option<&str> {
    Some(message.split_once("regex '")?.1.rsplit_once("' RE2 program size")?.0)
}

/// Whether an encoded message has a field with exactly this text.
fn has_field(encoded: &[u8], text: &[u8]) -> bool {
    let mut field = Vec::new();
    prost::encoding::encode_varint(text.len() as u64, &mut field);
    field.extend(text);
    encoded.windows(field.len()).any(|window| window == field)
}

/// The words of `message` that could be host names.
fn named_hosts(message: &str) -> BTreeSet<&str> {
    // After a failed schema check Envoy prints the whole resource, innocent hosts and all.
    if message.contains("virtual_hosts {") || message.contains("filter_chains {") {
        return BTreeSet::new();
    }
    (message.split(|c: char| !c.is_ascii_alphanumeric() && !"*-._".contains(c)))
        .map(|word| word.trim_end_matches('.'))
        // A name without a dot cannot be told from Envoy's own words.
        .filter(|word| word.contains('.'))
        .collect()
}
