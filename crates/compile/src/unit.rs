//! The unit of work, and what compiling one gives.

use std::sync::Arc;

use isoline_base::{Key, Kind, ObjectRef};
use isoline_model::{Contribution, Diagnostic, Rank};

use crate::store::Context;
use crate::{httpproxy, ingress};

/// One route object in one place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unit {
    /// An HTTPProxy that has a virtual host.
    Root(Key),
    /// An HTTPProxy under one chain of includes. Each chain makes a unit of its own.
    Included(Key, Arc<httpproxy::Scope>),
    Ingress(Key),
}

impl Unit {
    pub fn object(&self) -> ObjectRef {
        match self {
            Self::Root(key) | Self::Included(key, _) => {
                ObjectRef::new(Kind::HttpProxy, key.clone())
            }
            Self::Ingress(key) => ObjectRef::new(Kind::Ingress, key.clone()),
        }
    }

    /// How many units stand above this one.
    pub fn depth(&self) -> usize {
        match self {
            Self::Root(_) | Self::Ingress(_) => 0,
            Self::Included(_, scope) => scope.depth(),
        }
    }

    /// The root above an included proxy.
    pub fn root(&self) -> Option<ObjectRef> {
        let Self::Included(_, scope) = self else { return None };
        Some(ObjectRef::new(Kind::HttpProxy, scope.top()?.clone()))
    }

    /// Whether its diagnostics count towards its object's verdict.
    pub fn is_judged(&self) -> bool {
        !matches!(self, Self::Included(_, scope) if scope.mode() == httpproxy::Mode::Detached)
    }

    pub fn compile(&self, context: &mut Context<'_>) -> Outcome {
        match self {
            Self::Root(key) => httpproxy::compile_root(context, key),
            Self::Included(key, scope) => httpproxy::compile_included(context, key, scope),
            Self::Ingress(key) => ingress::compile(context, key),
        }
    }
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub contributions: Vec<Contribution>,
    pub diagnostics: Vec<Diagnostic>,
    /// Units that exist because this one does.
    pub children: Vec<Unit>,
}

/// Where equal matches meet on a host, a later tier beats an earlier one.
#[derive(Clone, Copy)]
pub(crate) enum Tier {
    IngressDefaultBackend,
    Ingress,
    /// Routes that an HTTPProxy implies without declaring them.
    ImpliedByProxy,
    Proxy,
}

impl Tier {
    pub fn rank(self, within: impl IntoIterator<Item = u32>) -> Rank {
        Rank([self as u32].into_iter().chain(within).collect())
    }
}
