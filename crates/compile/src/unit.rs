//! The unit of work, and what compiling one gives.

use std::sync::Arc;

use isoline_base::{Key, Kind, ObjectRef};
use isoline_model::{Contribution, Diagnostic, GatewayPolicy, Rank};

use crate::gateway::{self, Layout, Remarks};
use crate::httpproxy::{self, Scope};
use crate::store::Context;
use crate::{extension, gateway_policy, ingress};

/// One object in one place, or the gateway's policy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unit {
    /// An HTTPProxy that has a virtual host.
    Root(Key),
    /// An HTTPProxy under one chain of includes. Each chain makes a unit of its own.
    Included(Key, Arc<Scope>),
    /// The `tcpproxy` of an HTTPProxy, under a chain of TCP includes.
    TcpIncluded(Key, Arc<Scope>),
    Ingress(Key),
    /// Gives only a verdict. Whatever uses an ExtensionService reads it for itself.
    Extension(Key),
    /// The default gateway's policy.
    Gateway,
    /// A Gateway's listeners and its ListenerSets', for other units to read.
    Layout(Key),
    /// An object of Gateway API that has a status.
    GatewayApi(Kind, Key),
}

impl Unit {
    pub fn object(&self) -> Option<ObjectRef> {
        let (kind, key) = match self {
            Self::Root(key) | Self::Included(key, _) | Self::TcpIncluded(key, _) => {
                (Kind::HttpProxy, key)
            }
            Self::Ingress(key) => (Kind::Ingress, key),
            Self::Extension(key) => (Kind::ExtensionService, key),
            Self::GatewayApi(kind, key) => (*kind, key),
            Self::Gateway | Self::Layout(_) => return None,
        };
        Some(ObjectRef::new(kind, key.clone()))
    }

    /// How many units stand above this one.
    pub fn depth(&self) -> usize {
        self.scope().map_or(0, Scope::depth)
    }

    /// Units are compiled in this order: each after those that could drop it or that it reads.
    pub fn stage(&self) -> usize {
        if matches!(self, Self::Layout(_)) { 0 } else { 1 + self.depth() }
    }

    /// The objects of the units above this one.
    pub fn includers(&self) -> impl Iterator<Item = ObjectRef> {
        let keys = self.scope().into_iter().flat_map(Scope::includers);
        keys.map(|key| ObjectRef::new(Kind::HttpProxy, key.clone()))
    }

    /// Whether `other` exists because this unit does.
    pub fn is_above(&self, other: &Self) -> bool {
        match (self, other.scope()) {
            (Self::Root(key), Some(below)) => below.descends_from(key, None),
            (Self::Included(key, scope) | Self::TcpIncluded(key, scope), Some(below)) => {
                below.descends_from(key, Some(scope))
            }
            _ => false,
        }
    }

    /// Whether its diagnostics count towards its object's verdict.
    pub fn is_judged(&self) -> bool {
        self.scope().is_none_or(|scope| scope.mode() != httpproxy::Mode::Detached)
    }

    pub fn compile(&self, context: &mut Context<'_>) -> Outcome {
        let routed = match self {
            Self::Root(key) => httpproxy::compile_root(context, key),
            Self::Included(key, scope) => httpproxy::compile_included(context, key, scope),
            Self::TcpIncluded(key, scope) => httpproxy::compile_tcp_included(context, key, scope),
            Self::Ingress(key) => ingress::compile(context, key),
            Self::Extension(key) => return extension::judge(context, key),
            Self::Gateway => return gateway_policy::compile(context),
            Self::Layout(key) => {
                return Outcome { layout: gateway::lay_out(context, key), ..Outcome::default() };
            }
            Self::GatewayApi(kind, key) => {
                return gateway::compile(context, &ObjectRef::new(*kind, key.clone()));
            }
        };
        gateway::relocate(context, routed)
    }

    pub fn scope(&self) -> Option<&Scope> {
        match self {
            Self::Included(_, scope) | Self::TcpIncluded(_, scope) => Some(scope),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub contributions: Vec<Contribution>,
    pub diagnostics: Vec<Diagnostic>,
    /// Units that exist because this one does.
    pub children: Vec<Unit>,
    pub gateway: Option<Arc<GatewayPolicy>>,
    pub layout: Option<Layout>,
    pub remarks: Remarks,
}

/// Where equal matches meet on a host, a later tier beats an earlier one.
#[derive(Clone, Copy)]
pub(crate) enum Tier {
    IngressDefaultBackend,
    Ingress,
    GatewayRoute,
    /// Routes that an HTTPProxy implies without declaring them.
    ImpliedByProxy,
    Proxy,
    /// A TCP proxy, wherever among the includes it is declared.
    TcpProxy,
    /// The 503 of a host whose access rule cannot be served. Ingresses look out for it.
    ClosedHost,
}

impl Tier {
    pub fn rank(self, within: impl IntoIterator<Item = u32>) -> Rank {
        Rank([self as u32].into_iter().chain(within).collect())
    }

    pub fn holds(self, rank: &Rank) -> bool {
        rank.0.first() == Some(&(self as u32))
    }
}
