//! The Gateway API front end.
//!
//! ```text
//! class, Gateway, ListenerSets ─▶ Layout ─┬─▶ listeners: sections and conditions ◀─ Secrets
//!                                   │     └─▶ each route: routes and conditions ─▶ tallies
//!                                   └─▶ Fleet
//! ```
//!
//! A [`Layout`] is compiled first and reads no Secret, and routes read nothing else of a Gateway.
//! So a certificate never recompiles a route, and a route never recompiles a Gateway: what a status
//! says of routes is a sum of their [`Tally`]s, which the engine keeps.

mod attachment;
mod backend;
mod backend_tls;
mod class;
mod layout;
mod listeners;
mod ports;
mod route;
mod rules;
mod shared;
mod slot;
mod tls;

use isoline_base::{Key, Kind, ObjectRef, Str};
use isoline_model::{Cause, Condition, ConditionKind, Conditions};

use self::backend::Fault;
pub(crate) use self::layout::{Layout, Member, View, compile as lay_out};
pub(crate) use self::shared::{SharedPorts, relocate};
use crate::store::Context;
use crate::unit::Outcome;

/// The host of a listener or a route that names none.
const EVERY_HOST: &str = "*";

/// What a unit of this front end gives besides contributions.
#[derive(Default)]
pub(crate) struct Remarks {
    /// `None` if the object is not Isoline's.
    pub status: Option<Status>,
    pub tallies: Vec<Tally>,
}

/// An object's status, less what the tallies add to it.
pub(crate) enum Status {
    Whole(Conditions),
    /// The same for each of a policy's ancestors.
    OfPolicy(Box<[Condition]>),
}

/// Something that one unit adds to a sum.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tally {
    /// A route is attached to the listener with this name.
    Route(ObjectRef, Str),
    /// A ListenerSet is attached to this Gateway.
    ListenerSet(Key),
    /// A route of `gateway` leads to a target of `policy`.
    Ancestor { policy: Key, gateway: Key },
    /// An HTTPRoute or a GRPCRoute asks for a host.
    Claim(Claim),
}

/// Sorts by place, and there by precedence.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Claim {
    pub place: Place,
    pub created: i64,
    pub route: Key,
    pub kind: Kind,
}

/// One host on one port of one gateway.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub gateway: Str,
    pub port: u16,
    /// The host of its listener.
    pub section: Str,
    pub host: Str,
}

/// Whether objects of `kind` get their verdict from this front end.
pub(crate) fn judges(kind: Kind) -> bool {
    use Kind::{BackendTlsPolicy, Gateway, GatewayClass, ListenerSet};
    kind.is_route() || matches!(kind, GatewayClass | Gateway | ListenerSet | BackendTlsPolicy)
}

pub(crate) fn compile(context: &mut Context<'_>, object: &ObjectRef) -> Outcome {
    let outcome = match object.kind {
        Kind::GatewayClass => class::judge(context, &object.key),
        Kind::Gateway | Kind::ListenerSet => listeners::compile(context, object),
        Kind::BackendTlsPolicy => context.own_policy(&object.key).map(|policy| {
            Outcome::saying(Status::OfPolicy(backend_tls::judge(context, &object.key, policy)))
        }),
        _ => route::compile(context, object),
    };
    outcome.unwrap_or_default()
}

impl Outcome {
    fn saying(status: Status) -> Self {
        Self { remarks: Remarks { status: Some(status), tallies: Vec::new() }, ..Self::default() }
    }
}

/// `Accepted`, `Programmed` or `ResolvedRefs`, which holds unless there is a fault.
fn unless(kind: ConditionKind, fault: Option<&Fault>) -> Condition {
    match (fault, kind) {
        (Some(fault), _) => Condition::no(kind, fault.cause, &fault.message),
        (None, ConditionKind::Programmed) => Condition::yes(kind, Cause::Programmed, "Programmed"),
        (None, ConditionKind::ResolvedRefs) => {
            Condition::yes(kind, Cause::ResolvedRefs, "All references are resolved")
        }
        (None, _) => Condition::yes(kind, Cause::Accepted, "Accepted"),
    }
}
