//! What the status of a Gateway API object says, as data.

use std::fmt;

use isoline_base::{Key, Kind, Str};

use crate::{Diagnostic, GatewayId, Reason, Topic};

/// The compiler's part of an object's status. It names neither the object nor its generation, so
/// objects that fare alike share one value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Conditions {
    /// Of a GatewayClass.
    Class {
        /// `Accepted`.
        conditions: Box<[Condition]>,
        /// Its `supportedFeatures`, sorted.
        features: &'static [&'static str],
    },
    /// Of a Gateway.
    Gateway {
        /// The Envoys that serve it, whose addresses are its own. `None` if it has none.
        fleet: Option<GatewayId>,
        /// `Programmed` holds as far as the compiler knows: it cannot see whether Envoys run.
        conditions: Box<[Condition]>,
        /// Its own listeners, in the order written.
        listeners: Box<[ListenerStatus]>,
        /// How many ListenerSets it has accepted.
        attached_listener_sets: u32,
    },
    /// Of a ListenerSet.
    ListenerSet {
        /// `Accepted` and `Programmed`.
        conditions: Box<[Condition]>,
        /// In the order written. Empty if its Gateway does not take it.
        listeners: Box<[ListenerStatus]>,
    },
    /// Of a route: one for each `parentRef` that is Isoline's, in the order written. Never empty.
    Route(Box<[ParentStatus]>),
    /// Of a BackendTLSPolicy: one for each Gateway that routes to its targets, sorted. Never empty.
    Policy(Box<[ParentStatus]>),
}

/// How one listener fares.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ListenerStatus {
    /// Its name within its Gateway or ListenerSet.
    pub name: Str,
    /// The kinds of route that it takes. May be empty.
    pub supported_kinds: Box<[Kind]>,
    /// How many routes it has accepted.
    pub attached_routes: u32,
    /// Each of another kind.
    pub conditions: Box<[Condition]>,
}

/// How a route fares with one parent, or a policy with one ancestor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ParentStatus {
    /// The parent.
    pub parent: ParentRef,
    /// Each of another kind.
    pub conditions: Box<[Condition]>,
}

/// A Gateway or a ListenerSet, as a route names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ParentRef {
    /// Either of those two.
    pub kind: Kind,
    /// `None` where the route leaves it to be its own.
    pub namespace: Option<Str>,
    /// Its name.
    pub name: Str,
    /// The only listener that is meant.
    pub section: Option<Str>,
    /// The only port that is meant.
    pub port: Option<u16>,
}

impl ParentRef {
    /// The whole of the object at `key`.
    pub fn whole(kind: Kind, Key { namespace, name }: Key) -> Self {
        Self { kind, namespace: Some(namespace), name, section: None, port: None }
    }
}

/// One entry of a list of conditions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    /// Its `type`.
    pub kind: ConditionKind,
    /// Its `status`.
    pub holds: bool,
    /// Its `reason`.
    pub cause: Cause,
    /// For people. Never empty.
    pub message: Str,
}

impl Condition {
    /// `kind` is true.
    pub fn yes(kind: ConditionKind, cause: Cause, message: impl fmt::Display) -> Self {
        Self { kind, holds: true, cause, message: message.to_string().into() }
    }

    /// `kind` is false.
    pub fn no(kind: ConditionKind, cause: Cause, message: impl fmt::Display) -> Self {
        Self { holds: false, ..Self::yes(kind, cause, message) }
    }

    /// Whether it tells of a mistake that no other condition tells of.
    pub fn is_fault(&self) -> bool {
        match self.kind {
            ConditionKind::Accepted => !self.holds,
            ConditionKind::ResolvedRefs => !self.holds && self.cause != Cause::ListenersNotResolved,
            ConditionKind::Programmed => !self.holds && self.cause == Cause::AddressNotUsable,
            ConditionKind::PartiallyInvalid => self.holds,
            ConditionKind::Conflicted
            | ConditionKind::InsecureFrontendValidationMode
            | ConditionKind::OverlappingTLSConfig => false,
        }
    }
}

impl Conditions {
    /// Its faults, for the log and the metrics.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let mut found = Vec::new();
        let mut note = |topic, place: &dyn fmt::Display, conditions: &[Condition]| {
            found.extend(conditions.iter().filter(|each| each.is_fault()).map(|fault| {
                let message = format_args!("{place}{}", fault.message);
                Diagnostic::new(topic, Reason::Condition(fault.cause), message)
            }));
        };
        match self {
            Self::Class { conditions, .. } => note(Topic::GatewayError, &"", conditions),
            Self::Gateway { conditions, listeners, .. }
            | Self::ListenerSet { conditions, listeners } => {
                note(Topic::GatewayError, &"", conditions);
                for ListenerStatus { name, conditions, .. } in listeners {
                    note(Topic::ListenerError, &format_args!("listener {name}: "), conditions);
                }
            }
            Self::Route(parents) => {
                for ParentStatus { parent: ParentRef { kind, name, .. }, conditions } in parents {
                    note(Topic::RouteError, &format_args!("on {kind} {name}: "), conditions);
                }
            }
            Self::Policy(ancestors) => {
                ancestors.iter().for_each(|each| note(Topic::TLSError, &"", &each.conditions));
            }
        }
        found
    }
}

/// Displays as the `type` of a condition.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[expect(missing_docs, reason = "Gateway API defines them")]
pub enum ConditionKind {
    Accepted,
    Conflicted,
    InsecureFrontendValidationMode,
    OverlappingTLSConfig,
    PartiallyInvalid,
    Programmed,
    ResolvedRefs,
}

/// Displays as the `reason` of a condition.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, strum::IntoStaticStr,
)]
#[expect(missing_docs, reason = "Gateway API defines them, or docs/gateway-api.md")]
pub enum Cause {
    Accepted,
    AddressNotAssigned,
    AddressNotUsable,
    BackendNotFound,
    ConfigurationChanged,
    Conflicted,
    HostnameConflict,
    IncompatibleFilters,
    Invalid,
    InvalidBackendTLS,
    InvalidCACertificateKind,
    InvalidCACertificateRef,
    InvalidCertificateRef,
    InvalidClientCertificateRef,
    InvalidKind,
    InvalidParameters,
    InvalidRouteKinds,
    ListenersNotResolved,
    ListenersNotValid,
    NoConflicts,
    NoMatchingListenerHostname,
    NoMatchingParent,
    NoResources,
    NoValidCACertificate,
    NotAllowed,
    NotAllowedByListeners,
    OverlappingHostnames,
    ParentNotAccepted,
    ParentNotProgrammed,
    Pending,
    PortUnavailable,
    Programmed,
    ProtocolConflict,
    RefNotPermitted,
    RejectedByEnvoy,
    ResolvedRefs,
    TargetNotFound,
    TooManyListeners,
    UnsupportedAddress,
    UnsupportedProtocol,
    UnsupportedValue,
}
