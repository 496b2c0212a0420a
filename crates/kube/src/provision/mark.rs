//! The names of a fleet's objects, and how Isoline knows that it made one.

use isoline_base::{Key, Str};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::text;

/// Selects a fleet's pods.
pub(super) const UID_LABEL: &str = "isoline.internal/gateway-uid";
/// Selects the objects of one installation.
pub(super) const CONTROLLER_LABEL: &str = "isoline.internal/controller";
/// Holds the [`Mark`].
pub(super) const ANNOTATION: &str = "isoline.internal/fleet";

const PREFIX: &str = "isoline-";
/// For a Service's name, and for a label's value.
const LONGEST: usize = 63;
const HASH_DIGITS: usize = 12;

/// The namespace and name of every object of this Gateway's fleet.
pub(super) fn name_for(gateway: &Key) -> Key {
    let whole = format!("{PREFIX}{}", gateway.name);
    // A name that looks shortened is shortened too, so that it cannot be another's.
    let last = whole.rsplit('-').next().unwrap_or_default();
    let looks_shortened =
        last.len() == HASH_DIGITS && last.bytes().all(|it| it.is_ascii_hexdigit());
    let plain = whole.len() <= LONGEST && !whole.contains('.') && !looks_shortened;
    Key::new(gateway.namespace.clone(), if plain { whole } else { shorten(&whole) })
}

/// An object's name as the value of a label.
pub(super) fn label_value(name: &str) -> String {
    if name.len() <= LONGEST { name.into() } else { shorten(name) }
}

/// The value of [`CONTROLLER_LABEL`]. A controller's name has a slash, which no label may.
pub(super) fn controller_value(controller: &str) -> String {
    shorten(controller)
}

fn shorten(name: &str) -> String {
    let safe = name.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '-' });
    let stem: String = safe.take(LONGEST - HASH_DIGITS - 1).collect();
    let hash = xxh3_64(name.as_bytes()) >> (64 - 4 * HASH_DIGITS);
    format!("{}-{hash:0HASH_DIGITS$x}", stem.trim_matches('-'))
}

/// For whom Isoline made an object, and which of its keys it set. Without the keys, one that is no
/// longer wanted could not be told from somebody else's.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Mark {
    pub controller: Str,
    pub namespace: Str,
    pub gateway: Str,
    pub uid: Str,
    pub labels: Vec<String>,
    pub annotations: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pod_annotations: Vec<String>,
    /// Of a Service's `spec`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
}

impl Mark {
    /// `None` unless `controller` made the object. A copy elsewhere is not its work.
    pub(super) fn on(object: &Value, controller: &str) -> Option<Self> {
        let metadata = &object["metadata"];
        let written = serde_json::from_str::<Self>(text(&metadata["annotations"][ANNOTATION])).ok();
        let written = written.filter(|mark| !mark.uid.is_empty());
        let mark = written.or_else(|| Self::from_labels(metadata, controller))?;
        let made = name_for(&Key::new(mark.namespace.clone(), mark.gateway.clone()));
        let found = Key::new(text(&metadata["namespace"]), text(&metadata["name"]));
        (mark.controller == controller && made == found).then_some(mark)
    }

    /// For an object whose annotation somebody has removed.
    fn from_labels(metadata: &Value, controller: &str) -> Option<Self> {
        let labels = &metadata["labels"];
        let uid = labels.get(UID_LABEL)?;
        let owner = metadata["ownerReferences"].as_array()?.iter().find(|it| it["uid"] == *uid)?;
        (labels[CONTROLLER_LABEL] == controller_value(controller)).then(|| Self {
            controller: controller.into(),
            namespace: text(&metadata["namespace"]).into(),
            gateway: text(&owner["name"]).into(),
            uid: text(uid).into(),
            ..Self::default()
        })
    }
}
