//! Status as Contour shapes it.

use isoline_base::{Kind, ObjectRef, Revision};
use isoline_model::{Diagnostic, Reason, Standing, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::Digest;
use super::address::LoadBalancer;
use super::gateway::{Owner, Part, has_conditions};

/// The type of the one condition that is ours.
const VALID: &str = "Valid";
/// With [`LONGEST_MESSAGE`], keeps a status well within what the API server stores.
const MOST_DETAILS: usize = 64;
const LONGEST_MESSAGE: usize = 4096;

/// The parts of a status that Isoline writes, without their times.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    current_status: String,
    description: String,
    conditions: Vec<Condition>,
    pub(super) load_balancer: LoadBalancer,
}

#[derive(Default, Hash, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
    observed_generation: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    errors: Vec<Detail>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<Detail>,
}

#[derive(Default, Hash, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default)]
struct Detail {
    r#type: String,
    reason: String,
    message: String,
    status: String,
}

/// What one version of an object is and says.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Observed {
    pub(super) revision: Digest,
    pub(super) verdict: Digest,
    /// Its `loadBalancer`, or for Gateway API how much room other controllers take up.
    pub(super) surroundings: Digest,
}

impl Observed {
    pub(super) fn read(object: &ObjectRef, revision: Revision, json: &[u8], owner: &Owner) -> Self {
        if has_conditions(object.kind) {
            return Part::observe(object, revision, json, owner);
        }
        let status = Status::read(json);
        let surroundings = Digest::of(&status.load_balancer);
        let verdict = status.verdict_digest(object.kind);
        Self { revision: Digest::of(&revision), verdict, surroundings }
    }
}

impl Status {
    /// The status of an object. One that cannot be read counts as empty, and so gets replaced.
    pub(super) fn read(json: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Object {
            status: Status,
        }
        serde_json::from_slice::<Object>(json).map(|object| object.status).unwrap_or_default()
    }

    /// What an HTTPProxy or an ExtensionService says of `verdict`.
    pub(super) fn expressing(kind: Kind, verdict: &Verdict) -> Self {
        let standing = verdict.standing();
        let is_extension = kind == Kind::ExtensionService;
        let (status, reason, message) = match standing {
            Standing::Valid if is_extension => ("True", "Valid", "Valid ExtensionService"),
            Standing::Valid => ("True", "Valid", "Valid HTTPProxy"),
            Standing::Invalid | Standing::Orphaned => {
                ("False", "ErrorPresent", "At least one error present, see Errors for details")
            }
        };
        let orphaned = verdict.diagnostics.iter().find(|found| found.reason == Reason::Orphaned);
        let details = |warnings: bool| {
            let chosen = verdict.diagnostics.iter().filter(|found| found.is_warning() == warnings);
            chosen.take(MOST_DETAILS).map(Detail::from).collect()
        };
        let condition = Condition {
            r#type: VALID.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: verdict.revision.generation,
            errors: details(false),
            warnings: details(true),
        };
        if is_extension {
            return Self { conditions: vec![condition], ..Self::default() };
        }
        Self {
            current_status: standing.to_string(),
            description: orphaned.map_or(message, |found| shorten(&found.message)).into(),
            conditions: vec![condition],
            load_balancer: LoadBalancer::default(),
        }
    }

    /// Ignores others' conditions, and the order of details, in which Contour differs.
    pub(super) fn verdict_digest(self, kind: Kind) -> Digest {
        if kind == Kind::Ingress {
            return Digest::of(&());
        }
        let mut valid = self.conditions.into_iter().find(|condition| condition.r#type == VALID);
        if let Some(valid) = &mut valid {
            valid.errors.sort();
            valid.warnings.sort();
        }
        Digest::of(&(self.current_status, self.description, valid))
    }
}

impl From<&Diagnostic> for Detail {
    fn from(found: &Diagnostic) -> Self {
        Self {
            r#type: found.topic.to_string(),
            reason: found.reason.to_string(),
            message: shorten(&found.message).into(),
            status: "True".into(),
        }
    }
}

pub(super) fn shorten(message: &str) -> &str {
    &message[..message.floor_char_boundary(LONGEST_MESSAGE)]
}

/// Puts `new` in the place of the condition of its type. Its time moves only if its truth does.
pub(super) fn restate(conditions: &mut Vec<Value>, mut new: Value, now: &str) {
    new["lastTransitionTime"] = json!(now);
    match conditions.iter_mut().find(|old| old["type"] == new["type"]) {
        Some(old) => {
            if old["status"] == new["status"] && old["lastTransitionTime"].is_string() {
                new["lastTransitionTime"] = old["lastTransitionTime"].take();
            }
            *old = new;
        }
        None => conditions.push(new),
    }
}

/// An object as it was read, to be sent back with another status.
///
/// The rest goes back untouched. From a status update without them, the API server erases an
/// Ingress's labels and annotations, and the record of who manages an HTTPProxy's. `metadata` also
/// carries the resourceVersion that makes the update conditional.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Document<'a> {
    #[serde(borrow)]
    api_version: &'a RawValue,
    kind: &'a RawValue,
    metadata: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    spec: Option<&'a RawValue>,
    #[serde(default)]
    pub(super) status: Option<Map<String, Value>>,
}

impl Document<'_> {
    pub(super) fn set_addresses(&mut self, addresses: &LoadBalancer) {
        self.status.get_or_insert_default().insert("loadBalancer".into(), json!(addresses));
    }

    pub(super) fn set_verdict(&mut self, wanted: Status, now: &str) {
        let status = self.status.get_or_insert_default();
        let mut conditions = match status.remove("conditions") {
            Some(Value::Array(conditions)) => conditions,
            _ => Vec::new(),
        };
        wanted.conditions.iter().for_each(|ours| restate(&mut conditions, json!(ours), now));
        status.insert("conditions".into(), conditions.into());
        if !wanted.current_status.is_empty() {
            status.insert("currentStatus".into(), wanted.current_status.into());
            status.insert("description".into(), wanted.description.into());
        }
    }
}
