//! The status of Gateway API objects.
//!
//! The compiler decides every condition. [`Sites`] adds what only the cluster knows, [`Part`] is
//! Isoline's part of a status in a form that can be compared, and [`merge`] puts it into the rest.

mod merge;
mod owner;
mod part;
mod sites;

use isoline_base::Kind;

pub(super) use self::merge::merge;
pub(super) use self::owner::Owner;
pub(super) use self::part::{Part, Statement};
pub(super) use self::sites::Sites;

/// Whether its status is a list that several controllers share, with an entry for each parent.
pub(super) fn has_parents(kind: Kind) -> bool {
    kind.is_route() || kind == Kind::BackendTlsPolicy
}

/// Whether its whole status is one controller's.
pub(super) fn is_infrastructure(kind: Kind) -> bool {
    matches!(kind, Kind::GatewayClass | Kind::Gateway | Kind::ListenerSet)
}

pub(super) fn has_conditions(kind: Kind) -> bool {
    has_parents(kind) || is_infrastructure(kind)
}
