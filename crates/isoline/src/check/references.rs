//! What is referred to and missing, and what may have been meant.

use std::collections::BTreeMap;
use std::str::FromStr;

use isoline_api::Record;
use isoline_base::{Kind, ObjectRef, Str};
use isoline_model::{Cause, Diagnostic, Reason};
use strum::VariantArray;

use super::finding::{Clue, Finding, Severity, Spot};
use super::inventory::Inventory;
use super::lack::{Lack, Need, split_path};
use super::spelling::{Speller, few};
use crate::world::World;

/// A value of `--allow-missing`.
#[derive(Clone, Debug)]
pub struct Allowance {
    /// `None` for every kind.
    kind: Option<Kind>,
    /// `name` or `namespace/name`; `None` for every object.
    name: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("expected `all`, or a kind that Isoline reads, as in `Secret` or `Service/web`")]
pub struct UnknownKind;

impl FromStr for Allowance {
    type Err = UnknownKind;

    fn from_str(text: &str) -> Result<Self, UnknownKind> {
        if text == "all" {
            return Ok(Self { kind: None, name: None });
        }
        let (word, name) = text.split_once('/').map_or((text, None), |it| (it.0, Some(it.1)));
        let is_meant = |kind: &&Kind| {
            [(*kind).into(), isoline_api::plural(**kind)]
                .iter()
                .any(|it| word.eq_ignore_ascii_case(it))
        };
        let kind = Kind::VARIANTS.iter().find(is_meant).ok_or(UnknownKind)?;
        Ok(Self { kind: Some(*kind), name: name.map(Into::into) })
    }
}

impl Allowance {
    /// A delegation or a grant goes by the name of what it is for, and comes with that.
    fn covers(&self, lack: &Lack) -> bool {
        let ObjectRef { kind, key } = &lack.target;
        let Some(missing) = lack.missing_kind() else { return false };
        self.kind.is_none_or(|allowed| allowed == missing || allowed == *kind)
            && self.name.as_ref().is_none_or(|name| key.name == &**name || key.to_string() == *name)
    }
}

struct Adviser<'a> {
    world: &'a World,
    inventory: &'a Inventory,
    allowances: &'a [Allowance],
    speller: Speller,
    /// For each kind and name, a namespace that has such an object.
    homes: BTreeMap<(Kind, &'a Str), &'a Str>,
    /// The name that each missing object is close to, once that has been looked for.
    nearest: BTreeMap<ObjectRef, Option<String>>,
}

pub fn findings(
    world: &World,
    inventory: &Inventory,
    lacks: BTreeMap<(ObjectRef, String, Lack), Diagnostic>,
    allowances: &[Allowance],
) -> Vec<Finding> {
    let all = inventory.all().filter(|_| !lacks.is_empty());
    let homes = all.map(|(it, _)| ((it.kind, &it.key.name), &it.key.namespace)).collect();
    let (speller, nearest) = (Speller::new(), BTreeMap::new());
    let mut adviser = Adviser { world, inventory, allowances, speller, homes, nearest };
    let mut found = Vec::new();
    for ((object, path, lack), fault) in lacks {
        let has_faults = |object| inventory.get(object).is_some_and(|it| !it.faults.is_empty());
        // The field that cannot be read is reported, and this only follows from it.
        let follows = match lack.target.key.name.is_empty() {
            true => has_faults(&object),
            false => lack.need == Need::Object && lack.target != object && has_faults(&lack.target),
        };
        if follows {
            continue;
        }
        let text = split_path(&fault.message).1;
        let (message, remedy) = text.split_once("; ").unwrap_or((text, ""));
        let (severity, help) = match fault.reason {
            Reason::Orphaned => adviser.for_orphan(&lack),
            _ => adviser.advise(&lack, remedy),
        };
        let code = code_for(&lack, fault.reason);
        let spot = match fault.reason {
            Reason::Orphaned => Spot::field(&object, "metadata.name"),
            // The configuration names that Secret.
            Reason::FallbackNotValid | Reason::FallbackNotDelegated => {
                Spot::field(&object, "spec.virtualhost.tls.enableFallbackCertificate")
            }
            _ => Spot::Within(object, Clue::Reference(path, lack)),
        };
        found.push(Finding::new(severity, code, spot, message).help(help));
    }
    found
}

/// A condition of Gateway API has one reason for all that it sums up.
fn code_for(lack: &Lack, reason: Reason) -> Reason {
    match (reason, &lack.need, lack.target.kind) {
        (Reason::Condition(_), Need::Grant(..), _) => Reason::Condition(Cause::RefNotPermitted),
        (
            Reason::Condition(
                Cause::RefNotPermitted | Cause::InvalidKind | Cause::UnsupportedProtocol,
            ),
            _,
            Kind::Service,
        ) => Reason::Condition(Cause::BackendNotFound),
        _ => reason,
    }
}

impl Adviser<'_> {
    fn advise(&mut self, lack: &Lack, remedy: &str) -> (Severity, String) {
        let remedy = match &lack.need {
            Need::Port { udp, port } => return (Severity::Error, self.ports(lack, *udp, port)),
            Need::Object => return self.for_object(lack),
            Need::Delegation(_) => remedy.into(),
            Need::Grant(..) => format!("add one to namespace {}", lack.target.key.namespace),
        };
        self.unless_elsewhere(lack, remedy)
    }

    fn for_orphan(&self, lack: &Lack) -> (Severity, String) {
        let remedy = "list it under `includes` of a root, or give it a `virtualhost`";
        match self.unless_elsewhere(lack, String::new()) {
            (Severity::Error, _) => (
                Severity::Error,
                format!("{remedy}; if its root is elsewhere, pass --allow-missing HTTPProxy"),
            ),
            excused => excused,
        }
    }

    fn for_object(&mut self, lack: &Lack) -> (Severity, String) {
        let ObjectRef { kind, key } = &lack.target;
        if self.inventory.get(&lack.target).is_some() {
            let why = match kind {
                Kind::ConfigMap => "add the entry `ca.crt` to it",
                _ => "it exists, but its class, its namespace or a flag keeps it from being read",
            };
            return (Severity::Error, why.into());
        }
        let names = || self.inventory.names(*kind, &key.namespace);
        let nearest = self.nearest.entry(lack.target.clone());
        let nearest =
            nearest.or_insert_with(|| self.speller.nearest(&key.name, names()).map(Into::into));
        if let Some(name) = nearest.clone() {
            let is_named = |it: &Allowance| it.name.is_some() && it.covers(lack);
            // A chart that lacks one Secret may still misspell another.
            if !self.allowances.iter().any(is_named) {
                let severity = self.unless_elsewhere(lack, String::new()).0.min(Severity::Warning);
                return (severity, format!("did you mean `{name}`?"));
            }
        }
        let remedy = match (self.homes.get(&(*kind, &key.name)), few(names())) {
            (Some(home), _) => format!("there is one of that name in namespace {home}"),
            (None, Some(names)) => format!("add it, or name one that exists: {names}"),
            (None, None) => "add it".into(),
        };
        self.unless_elsewhere(lack, remedy)
    }

    /// An error with `remedy`, unless there is reason to think that nothing is missing.
    fn unless_elsewhere(&self, lack: &Lack, remedy: String) -> (Severity, String) {
        let kind = lack.missing_kind().unwrap_or(lack.target.kind);
        let is_parent = matches!(kind, Kind::GatewayClass | Kind::Gateway | Kind::ListenerSet);
        if self.allowances.iter().any(|it| it.covers(lack)) {
            (Severity::Note, "taken to exist elsewhere, as --allow-missing says".into())
        } else if self.world.server.is_some() {
            // Whose route it is cannot be told.
            (if is_parent { Severity::Warning } else { Severity::Error }, remedy)
        } else if kind == Kind::GatewayClass {
            (Severity::Note, "taken to be a class of Isoline's".into())
        } else if !self.world.broken.is_empty() {
            (Severity::Warning, "what is missing may be in the input that cannot be read".into())
        } else {
            (
                Severity::Error,
                format!("{remedy}; if it is defined elsewhere, pass --allow-missing {kind}"),
            )
        }
    }

    fn ports(&mut self, lack: &Lack, udp: bool, written: &str) -> String {
        let Some(Record::Service(service)) = self.inventory.get(&lack.target).map(|it| &it.record)
        else {
            return "add the port to the Service".into();
        };
        let ports = || service.ports.iter().filter(|port| port.udp == udp);
        let spelt: Vec<_> = match written.parse::<u16>() {
            Ok(_) => ports().map(|it| it.port.to_string()).collect(),
            Err(_) => ports().map(|it| it.name.to_string()).filter(|it| !it.is_empty()).collect(),
        };
        let spelt = || spelt.iter().map(String::as_str);
        match (self.speller.nearest(written, spelt()), few(spelt())) {
            (Some(port), _) => format!("did you mean `{port}`?"),
            (None, Some(all)) => {
                format!("name a `port` of the Service, not a `targetPort`; it has {all}")
            }
            (None, None) => "add the port to the Service".into(),
        }
    }
}
