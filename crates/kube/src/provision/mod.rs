//! The Envoys that each Gateway has to itself, and their identities.
//!
//! ```text
//! compiler ─▶ Fleets ─┐                     ┌─▶ manifest ─▶ mend ─▶ API server
//! watches ──▶ Seen ───┼─▶ term ─▶ Keeper ───┤
//! CA's Secret ▶ Ca ───┘   (one per fleet)   └─▶ outlook ─▶ status board
//!                └─▶ GatewayTrust
//! ```
//!
//! Every replica follows the CA. Only the leader watches the fleets' objects and writes. Neither
//! begins before there is a fleet, so a cluster without Gateways needs no further permission.

mod authority;
mod keeper;
mod manifest;
mod mark;
mod mend;
mod outlook;
mod seen;
mod term;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use isoline_base::{Key, Str};
use isoline_model::{Fleet, GatewayId};
use isoline_pki::gateway::GatewayTrust;
use k8s_openapi::ByteString;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};

use crate::ProvisionOptions;
use crate::api::{Api, Fault, Resource};
use crate::election::Mandate;
use crate::source::Scope;
use crate::status::Board;

/// What the compiler wants, and what the xDS server needs.
#[derive(Default)]
pub(crate) struct Fleets {
    wanted: Mutex<Wanted>,
    phase: watch::Sender<Phase>,
    dirty: Dirty,
    pub(crate) trust: GatewayTrust,
}

/// A fleet goes by the namespace and name that all its objects share.
#[derive(Default)]
struct Wanted {
    by_name: HashMap<Key, Arc<Fleet>>,
    names: HashMap<GatewayId, Key>,
}

/// It only advances.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    #[default]
    Partial,
    Complete,
    /// There has been a fleet.
    InUse,
    /// There has been one that should run.
    Planned,
}

/// The fleets that need a look. Bounded by the number of names.
#[derive(Default)]
struct Dirty {
    /// `None` while this replica does not lead.
    names: Mutex<Option<HashSet<Key>>>,
    wake: Notify,
}

impl Dirty {
    fn add(&self, names: impl IntoIterator<Item = Key>) {
        if let Some(dirty) = &mut *self.names.lock() {
            dirty.extend(names);
            self.wake.notify_one();
        }
    }
}

impl Fleets {
    /// The first call must bring every fleet.
    pub(crate) fn update(&self, changes: Vec<(GatewayId, Option<Arc<Fleet>>)>) {
        let mut reached = Phase::Complete;
        let mut wanted = self.wanted.lock();
        for (id, fleet) in changes {
            if let Some(fleet) = fleet {
                reached =
                    reached.max(manifest::plan(&fleet).map_or(Phase::InUse, |_| Phase::Planned));
                let name = mark::name_for(&fleet.gateway);
                wanted.names.insert(id, name.clone());
                wanted.by_name.insert(name.clone(), fleet);
                self.dirty.add([name]);
            } else if let Some(name) = wanted.names.remove(&id) {
                // A Gateway of the same name may have taken its place.
                if wanted.by_name.get(&name).is_some_and(|fleet| fleet.uid == id.0) {
                    wanted.by_name.remove(&name);
                }
                self.dirty.add([name]);
            }
        }
        self.phase
            .send_if_modified(|phase| std::mem::replace(phase, reached.max(*phase)) < reached);
    }

    fn get(&self, name: &Key) -> Option<Arc<Fleet>> {
        self.wanted.lock().by_name.get(name).cloned()
    }

    fn stir_all(&self) {
        self.dirty.add(self.wanted.lock().by_name.keys().cloned());
    }

    async fn reaches(&self, phase: Phase) {
        // The sender lives as long as `self`.
        _ = self.phase.subscribe().wait_for(|reached| *reached >= phase).await;
    }
}

/// Everything that provisioning works with.
pub(crate) struct Provisioner {
    api: Api,
    scope: Scope,
    board: Arc<Board>,
    fleets: Arc<Fleets>,
    controller: Str,
    options: ProvisionOptions,
    authority: watch::Sender<authority::View>,
}

impl Provisioner {
    pub(crate) fn new(
        api: Api,
        scope: Scope,
        board: Arc<Board>,
        fleets: Arc<Fleets>,
        options: &crate::GatewayOptions,
    ) -> Option<Arc<Self>> {
        let controller = options.controller_name.as_str().into();
        let options = options.provision.clone()?;
        let authority = watch::Sender::default();
        Some(Arc::new(Self { api, scope, board, fleets, controller, options, authority }))
    }

    /// Keeps this replica's trust current.
    pub(crate) async fn follow(self: Arc<Self>) -> Infallible {
        self.fleets.reaches(Phase::InUse).await;
        authority::follow(self).await
    }

    /// Keeps the CA and the fleets, whenever this replica leads.
    pub(crate) async fn lead(self: Arc<Self>, mut mandate: Mandate) -> Infallible {
        self.fleets.reaches(Phase::Complete).await;
        loop {
            mandate.gained().await;
            term::serve(&self, &mut mandate).await;
        }
    }

    /// Logs a failed request once, and says whether it belongs in a Gateway's status.
    fn setback(&self, verb: &'static str, resource: &Resource, fault: Fault) -> Setback {
        let denied = format!("cannot {verb} resource");
        match &fault {
            Fault::Forbidden(message) if message.contains(&denied) => {
                self.api.complain(verb, resource, &fault);
                Setback::Lasting(not_permitted(verb, resource))
            }
            // Quotas, admission policies and namespaces that are being deleted.
            Fault::Forbidden(message) | Fault::Refused { code: 400..500, message } => {
                Setback::Lasting(format!("cannot {verb} {resource}: {message}"))
            }
            Fault::NoObject => Setback::Passing,
            _ => {
                self.api.complain(verb, resource, &fault);
                Setback::Passing
            }
        }
    }

    /// The object as it is now, whatever any watch has shown.
    async fn read(&self, resource: &Resource, name: &str) -> Result<Option<Value>, Setback> {
        match self.api.get(&resource.object(name)).await.and_then(|json| parse(&json)) {
            Ok(object) => Ok(Some(object)),
            Err(Fault::NoObject) => Ok(None),
            Err(fault) => Err(self.setback("get", resource, fault)),
        }
    }

    /// Creates `object`, or if it has a resourceVersion, replaces that version.
    async fn store(
        &self,
        mandate: &Mandate,
        resource: &Resource,
        object: &Value,
    ) -> Result<Value, Setback> {
        let metadata = &object["metadata"];
        let (verb, method, path) = match metadata.get("resourceVersion") {
            None => ("create", http::Method::POST, resource.collection()),
            Some(_) => ("update", http::Method::PUT, resource.object(text(&metadata["name"]))),
        };
        if !mandate.holds() {
            return Err(Setback::Passing);
        }
        let answer = self.api.exchange(method, &path, object.to_string().into_bytes()).await;
        answer.and_then(|json| parse(&json)).map_err(|fault| self.setback(verb, resource, fault))
    }
}

/// Why something was not done.
#[derive(Clone, Debug, PartialEq)]
enum Setback {
    /// A retry will probably mend it, so no status changes.
    Passing,
    /// Somebody has to act.
    Lasting(String),
}

const NOT_PERMITTED: &str = "Isoline is not permitted";

fn not_permitted(verb: &str, resource: &Resource) -> String {
    format!(
        "{NOT_PERMITTED} to {verb} {resource}; apply deploy/gateway-api/rbac.yaml, or set the \
         chart's gatewayApi.enabled"
    )
}

/// The parser's own message might quote a Secret.
fn parse(json: &[u8]) -> Result<Value, Fault> {
    let object = serde_json::from_slice(json).ok().filter(|it: &Value| it["metadata"].is_object());
    object.ok_or(Fault::Garbled("an unreadable object"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// One entry of a Secret, if it is text.
fn entry(secret: &Value, name: &str) -> Option<String> {
    String::from_utf8(ByteString::deserialize(secret["data"].get(name)?).ok()?.0).ok()
}

/// A Secret's `data`.
fn data<'a>(entries: impl IntoIterator<Item = (&'a str, String)>) -> Value {
    let encoded = entries.into_iter().map(|(name, text)| (name, ByteString(text.into_bytes())));
    json!(encoded.collect::<BTreeMap<_, _>>())
}
