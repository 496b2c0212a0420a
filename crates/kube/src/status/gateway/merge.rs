//! Puts Isoline's part into a status, and leaves everything else as and where it is.

use isoline_base::{Kind, ObjectRef};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::part::{Condition, Listener, Parent, Reference, is_our_type};
use super::{Owner, Part};
use crate::status::shape::restate;

/// What the CRDs allow. Others' entries are never pushed out to make room.
const MOST_CONDITIONS: usize = 8;
const MOST_PARENTS: usize = 32;
const MOST_ANCESTORS: usize = 16;

/// Makes `status`, which is that of `object`, say `wanted`. Conditions that turn do so `now`.
pub(in crate::status) fn merge(
    status: &mut Map<String, Value>,
    wanted: &Part,
    object: &ObjectRef,
    owner: &Owner,
    now: &str,
) {
    let mut whole = Value::Object(std::mem::take(status));
    match object.kind {
        Kind::GatewayClass => {
            set_conditions(&mut whole, &wanted.conditions, now);
            set_list(&mut whole, "supportedFeatures", json!(wanted.supported_features));
        }
        Kind::Gateway | Kind::ListenerSet => {
            set_conditions(&mut whole, &wanted.conditions, now);
            set_listeners(&mut whole, &wanted.listeners, now);
            set_list(&mut whole, "addresses", json!(wanted.addresses));
            // CRDs without ListenerSets would prune it.
            if wanted.attached_listener_sets > 0 || whole.get("attachedListenerSets").is_some() {
                whole["attachedListenerSets"] = wanted.attached_listener_sets.into();
            }
        }
        _ => set_parents(&mut whole, &wanted.parents, object, owner, now),
    }
    if let Value::Object(fields) = whole {
        *status = fields;
    }
}

fn take_list(holder: &mut Value, field: &str) -> Vec<Value> {
    match holder.get_mut(field).map(Value::take) {
        Some(Value::Array(entries)) => entries.into_iter().filter(Value::is_object).collect(),
        _ => Vec::new(),
    }
}

/// Leaves an empty `list` out.
fn set_list(holder: &mut Value, field: &str, list: Value) {
    if list.as_array().is_some_and(|entries| !entries.is_empty()) {
        holder[field] = list;
    } else if let Value::Object(fields) = holder {
        fields.remove(field);
    }
}

fn set_conditions(holder: &mut Value, wanted: &[Condition], now: &str) {
    let mut conditions = take_list(holder, "conditions");
    conditions.retain(|old| {
        let name = old["type"].as_str().unwrap_or_default();
        !is_our_type(name) || wanted.iter().any(|ours| ours.r#type == name)
    });
    wanted.iter().for_each(|ours| restate(&mut conditions, json!(ours), now));
    conditions.truncate(MOST_CONDITIONS);
    holder["conditions"] = conditions.into();
}

fn set_listeners(status: &mut Value, wanted: &[Listener], now: &str) {
    let mut before = take_list(status, "listeners");
    let listeners = wanted.iter().map(|ours| {
        let old = before.iter_mut().find(|old| old["name"] == ours.name);
        let mut listener = old.map_or_else(|| json!({"name": ours.name}), Value::take);
        listener["supportedKinds"] = json!(ours.supported_kinds);
        listener["attachedRoutes"] = ours.attached_routes.into();
        set_conditions(&mut listener, &ours.conditions, now);
        listener
    });
    set_list(status, "listeners", listeners.collect());
}

fn set_parents(
    status: &mut Value,
    wanted: &[Parent],
    object: &ObjectRef,
    owner: &Owner,
    now: &str,
) {
    let (list, field, most) = match object.kind {
        Kind::BackendTlsPolicy => ("ancestors", "ancestorRef", MOST_ANCESTORS),
        _ => ("parents", "parentRef", MOST_PARENTS),
    };
    let fill = |entry: &mut Value, ours: &Parent| {
        entry[field] = json!(ours.reference);
        entry["controllerName"] = json!(*owner.name);
        set_conditions(entry, &ours.conditions, now);
    };
    let namespace = &object.key.namespace;
    let mut missing: Vec<_> = wanted.iter().collect();
    missing.retain(|ours| owner.owns(&owner.name, &ours.reference, namespace));
    let mut entries = take_list(status, list);
    entries.retain_mut(|entry| {
        let reference = Reference::deserialize(&entry[field]).unwrap_or_default();
        let controller = entry["controllerName"].as_str().unwrap_or_default();
        if !owner.owns(controller, &reference, namespace) {
            return true;
        }
        let place = missing.iter().position(|ours| ours.reference == reference);
        place.map(|place| fill(entry, missing.remove(place))).is_some()
    });
    for ours in missing.into_iter().take(most.saturating_sub(entries.len())) {
        let mut entry = json!({});
        fill(&mut entry, ours);
        entries.push(entry);
    }
    status[list] = entries.into();
}
