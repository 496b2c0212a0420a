//! The text that replicas share. It is stored state, which other versions of Isoline also write.

use std::collections::BTreeMap;

use isoline_base::Str;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Raised only for a change that older replicas would misread. New fields need none.
const VERSION: u64 = 1;
const MOST_REPLICAS: usize = 64;
const LONGEST_ENTRY: usize = 1024;

/// How far a replica's watches are behind.
///
/// The step between the two ends keeps replicas that lose the API server together, but notice at
/// different times, from handing Envoys to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Freshness {
    Fresh,
    Stale,
    #[serde(other)]
    Lagging,
}

/// What a replica says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// Replicas of different groups serve different Envoys.
    pub group: Str,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<Str>,
    pub envoys: u32,
    /// The sum of their weights.
    pub load: u32,
    pub freshness: Freshness,
    /// It has an Envoy that a Service which prefers zones would have sent elsewhere.
    #[serde(default)]
    pub scattered: bool,
    /// It is moving Envoys to their zone or within it, so loads are about to change.
    #[serde(default)]
    pub sorting: bool,
}

/// Every replica's entry. What this version does not understand is written back as it was read.
#[derive(Serialize, Deserialize)]
pub struct Roster {
    version: u64,
    pub replicas: BTreeMap<String, Value>,
    #[serde(flatten)]
    unknown: BTreeMap<String, Value>,
}

impl Default for Roster {
    fn default() -> Self {
        Self { version: VERSION, replicas: BTreeMap::new(), unknown: BTreeMap::new() }
    }
}

impl Roster {
    /// `None` if the format is a later one. Anything else that cannot be read counts as empty,
    /// since every replica soon writes its entry again.
    pub fn read(text: &str) -> Option<Self> {
        let value: Value = serde_json::from_str(text).unwrap_or_default();
        if value["version"].as_u64().is_some_and(|version| version > VERSION) {
            return None;
        }
        let mut roster: Self = serde_json::from_value(value).unwrap_or_default();
        for entries in [&mut roster.replicas, &mut roster.unknown] {
            entries.retain(|key, value| key.len() + value.to_string().len() <= LONGEST_ENTRY);
            while entries.len() > MOST_REPLICAS {
                entries.pop_last();
            }
        }
        Some(roster)
    }

    /// Adds or replaces an entry, unless the roster is full. `beat` makes each one differ.
    pub fn enter(&mut self, id: &str, report: &Report, beat: u64) -> bool {
        let has_room = self.replicas.len() < MOST_REPLICAS || self.replicas.contains_key(id);
        if has_room {
            let mut entry = json!(report);
            entry["beat"] = beat.into();
            self.replicas.insert(id.into(), entry);
        }
        has_room
    }

    pub fn text(&self) -> String {
        json!(self).to_string()
    }
}
