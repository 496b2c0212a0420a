//! What sets scopes apart. All listeners of an Envoy share one subscription to all of them.

use isoline_resource::ResourceType;

use super::offer::Ready;
use super::peer::Peer;
use super::slots::SlotSet;
use super::watch::{Cx, Watch};

impl Watch {
    /// A listener that warms goes ready on the first scopes, and answers 404 for the rest.
    pub fn sends_scopes_together(&self, ready: &Ready) -> bool {
        self.kind == ResourceType::Scopes && !ready.puts.is_empty() && self.suspects.is_empty()
    }

    /// An Envoy that has come from a replica with scopes still drains the listeners that use them.
    pub fn keeps_scopes(&self, cx: &Cx<'_>) -> bool {
        self.kind == ResourceType::Scopes && cx.shared.store.present(self.kind).is_empty()
    }

    /// Those listeners also shake hands with the secrets that it brought along, which Envoy would
    /// really remove. It ignores the removal of any other.
    pub fn keeps_secrets(&self, cx: &Cx<'_>) -> bool {
        self.kind == ResourceType::Secret
            && cx.shared.store.present(ResourceType::Scopes).is_empty()
    }
}

/// A listener warms on the tables of every scope, its own or not, and asks for them only once it
/// has the scopes.
pub fn is_loading_scopes(watches: &[Watch], peer: &Peer) -> bool {
    let watch = |kind| watches.iter().find(|watch| watch.kind == kind);
    let Some(scopes) = watch(ResourceType::Scopes) else { return false };
    let lacks_a_table = |tables: &Watch| tables.names.common(&peer.fresh).next().is_some();
    scopes.reply
        || !scopes.dirty.is_empty()
        || !scopes.flights.is_empty()
        || watch(ResourceType::Routes).is_some_and(lacks_a_table)
}

/// Whether a listener with these `needs` was sent with scopes, and the cache now has none.
pub fn lacks_its_scopes(needs: &SlotSet, cx: &Cx<'_>) -> bool {
    let store = &cx.shared.store;
    cx.peer.asked[ResourceType::Scopes as usize]
        && store.present(ResourceType::Scopes).is_empty()
        && needs.iter().any(|need| store.kind(need) == Some(ResourceType::Scopes))
}
