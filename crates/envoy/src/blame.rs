//! Traces a resource that Envoy rejected back to the objects behind it.

use std::collections::BTreeSet;

use isoline_base::{Kind, ObjectRef, Str};
use isoline_model::{Contribution, ListenerProtocol};
use isoline_resource::{ResourceId, ResourceType};

use crate::host::{Host, Round};
use crate::layout::Layout;
use crate::names;
use crate::renderer::clusters_of;

/// Past this many suspects, an accusation would mostly hit the innocent.
const MOST_SUSPECTS: usize = 16;

type Objects<'a> = BTreeSet<&'a ObjectRef>;

/// One object's share in a table or a listener.
struct Part<'a> {
    host: &'a Str,
    origin: &'a ObjectRef,
    /// Whether it came with the last change of the resource.
    is_recent: bool,
}

pub fn culprits<'a>(
    mut layouts: impl Iterator<Item = &'a Layout>,
    id: &ResourceId,
    message: &str,
) -> Vec<ObjectRef> {
    let name = &id.name;
    let objects = match id.kind {
        ResourceType::Runtime => Objects::new(),
        ResourceType::Endpoints => {
            return Vec::from_iter(
                names::service_of(name).map(|it| ObjectRef::new(Kind::Service, it)),
            );
        }
        ResourceType::Cluster => (layouts.flat_map(Layout::hosts).flat_map(Host::routes))
            .filter(|(_, route)| clusters_of(route).any(|cluster| names::cluster(cluster) == *name))
            .map(|(owner, _)| &owner.origin)
            .collect(),
        ResourceType::Secret => (layouts.flat_map(Layout::hosts).filter_map(Host::tls_owner))
            .filter(|owner| secret_of(owner).as_ref() == Some(name))
            .map(|owner| &owner.origin)
            .collect(),
        ResourceType::Listener => {
            let layout = layouts.find(|layout| layout.listener.name == *name);
            narrow(&layout.map(listener_parts).unwrap_or_default(), message)
        }
        ResourceType::Routes => {
            narrow(&Vec::from_iter(layouts.flat_map(|layout| table_parts(layout, name))), message)
        }
    };
    objects.into_iter().cloned().collect()
}

fn secret_of(contribution: &Contribution) -> Option<Str> {
    contribution.tls.as_ref().map(|tls| names::secret(&tls.certificate.secret))
}

/// A plain listener has none: nothing in it comes from an object.
fn listener_parts(layout: &Layout) -> Vec<Part<'_>> {
    if layout.listener.protocol == ListenerProtocol::Http {
        return Vec::new();
    }
    let parts = layout.served().filter_map(|(host, site)| {
        let is_recent = site.chain_changed == layout.listener_changed;
        Some(Part { host, origin: &site.host.tls_owner()?.origin, is_recent })
    });
    parts.collect()
}

fn table_parts<'a>(layout: &'a Layout, table: &Str) -> Vec<Part<'a>> {
    let only_host = names::host_of_table(&layout.listener, table);
    let mut parts = Vec::new();
    for (host, site) in layout.served() {
        let last_change: Round = match layout.listener.protocol {
            ListenerProtocol::Http if layout.listener.name == *table => layout.table_changed,
            ListenerProtocol::Https if only_host == Some(host) => site.routes_changed,
            _ => continue,
        };
        parts.extend(site.host.winners().map(|(owner, added)| Part {
            host,
            origin: &owner.origin,
            is_recent: added == last_change && site.routes_changed == last_change,
        }));
    }
    parts
}

/// The first of ever wider guesses that picks out a few objects, and not all of them.
fn narrow<'a>(parts: &[Part<'a>], message: &str) -> Objects<'a> {
    let select = |chosen: &dyn Fn(&Part) -> bool| -> Objects<'a> {
        parts.iter().filter(|part| chosen(part)).map(|part| part.origin).collect()
    };
    let everybody = select(&|_| true);
    if everybody.len() == 1 {
        return everybody;
    }
    let named = named_hosts(message);
    let is_named = |part: &Part| named.contains(part.host.as_str());
    let guesses = [
        select(&|part| is_named(part) && part.is_recent),
        select(&is_named),
        select(&|part| part.is_recent),
    ];
    let is_narrow = |guess: &Objects| (1..=MOST_SUSPECTS).contains(&guess.len());
    guesses.into_iter().find(|guess| is_narrow(guess) && *guess != everybody).unwrap_or_default()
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
