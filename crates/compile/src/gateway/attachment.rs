//! Which listeners take a route, and for which hosts.

use isoline_api::gateway::{FromNamespaces, LabelSelector, Namespaces};
use isoline_api::record::{self, Namespace};
use isoline_base::{ObjectRef, Str};
use isoline_model::{Cause, ParentRef};

use super::slot::Door;
use super::{EVERY_HOST, Fault};
use crate::store::Context;

/// A listener that takes a route.
pub(super) struct Attachment<'a> {
    pub door: &'a Door,
    /// Never empty. Each with the specificity of the route's hostname that gave it.
    pub hosts: Vec<(Str, u32)>,
}

/// Those of the `doors` of the parent `written` that take the route. Never empty.
pub(super) fn find<'a>(
    context: &mut Context<'_>,
    origin: &ObjectRef,
    route: &record::Route,
    written: &ParentRef,
    mut doors: Vec<&'a Door>,
) -> Result<Vec<Attachment<'a>>, Fault> {
    doors.retain(|door| written.port.is_none_or(|port| port == door.port));
    if doors.is_empty() {
        let message = "it has no such listener, or is a ListenerSet that its Gateway refuses";
        return Err(Fault::new(Cause::NoMatchingParent, message));
    }
    let from = &origin.key.namespace;
    let home = written.namespace.as_ref().unwrap_or(from);
    doors.retain(|it| {
        it.kinds.contains(&origin.kind) && admits(context, &it.namespaces, home, from)
    });
    if doors.is_empty() {
        let message = format_args!("no listener allows a {} of this namespace", origin.kind);
        return Err(Fault::new(Cause::NotAllowedByListeners, message));
    }
    let attach = |door: &'a Door| Attachment { door, hosts: hosts(&door.host, &route.hostnames) };
    let found: Vec<_> = doors.into_iter().map(attach).filter(|it| !it.hosts.is_empty()).collect();
    if found.is_empty() {
        let message = "no listener's hostname matches one of the route's";
        return Err(Fault::new(Cause::NoMatchingListenerHostname, message));
    }
    Ok(found)
}

/// Whether `allowed`, written in the namespace `home`, takes objects of the namespace `from`.
pub(super) fn admits(
    context: &mut Context<'_>,
    allowed: &Namespaces,
    home: &Str,
    from: &Str,
) -> bool {
    match (allowed.from, allowed.selector.as_deref()) {
        (FromNamespaces::All, _) => true,
        (FromNamespaces::Same, _) => home == from,
        (FromNamespaces::Selector, Some(selector)) => match context.namespace(from) {
            Some(namespace) => selector.selects(from, namespace),
            // Its labels are unknown, and so cannot be said to lack anything.
            None => goes_by_name(selector) && selector.selects(from, &Namespace::default()),
        },
        _ => false,
    }
}

fn goes_by_name(selector: &LabelSelector) -> bool {
    let terms = selector.match_expressions.iter().map(|term| &term.key);
    terms.chain(selector.match_labels.keys()).all(|key| *key == "kubernetes.io/metadata.name")
}

/// The hosts that both a listener and a route name.
fn hosts(listener: &Str, written: &[Str]) -> Vec<(Str, u32)> {
    if written.is_empty() {
        return vec![(listener.clone(), 0)];
    }
    let narrower = |name: &Str| match (covers(listener, name), covers(name, listener)) {
        (true, _) => Some((name.clone(), specificity(name))),
        (_, true) => Some((listener.clone(), specificity(name))),
        _ => None,
    };
    written.iter().filter_map(narrower).collect()
}

/// Whether `broad` matches every name that `narrow` does.
fn covers(broad: &str, narrow: &str) -> bool {
    broad.strip_prefix(EVERY_HOST).map_or(broad == narrow, |suffix| narrow.ends_with(suffix))
}

/// Greater for a name than for any wildcard, and for a longer wildcard than for a shorter.
pub(super) fn specificity(host: &str) -> u32 {
    if host.starts_with(EVERY_HOST) {
        u32::try_from(host.len()).unwrap_or_default()
    } else {
        u32::MAX
    }
}
