//! Brings an object into line with its manifest, and leaves what others own.

use serde_json::Value;

use super::manifest::Part;
use super::mark::Mark;

/// What `stored`, which bears `mark`, should become. Equal to it if nothing is amiss.
pub(super) fn mend(part: Part, stored: &Value, mark: &Mark, wanted: &Value) -> Value {
    let mut object = stored.clone();
    let (metadata, ours) = (&mut object["metadata"], &wanted["metadata"]);
    overlay(metadata, ours, "labels", &mark.labels);
    overlay(metadata, ours, "annotations", &mark.annotations);
    own(&mut metadata["ownerReferences"], &ours["ownerReferences"][0]);
    match part {
        Part::ServiceAccount => copy(&mut object, wanted, "automountServiceAccountToken"),
        Part::Secret => copy(&mut object, wanted, "data"),
        Part::Service => {
            overlay(&mut object, wanted, "spec", &mark.fields);
            mend_service(&mut object["spec"], &stored["spec"]);
        }
        Part::Deployment => {
            let (spec, ours) = (&mut object["spec"], &wanted["spec"]);
            copy(spec, ours, "replicas");
            copy(spec, ours, "strategy");
            let (template, ours) = (&mut spec["template"], &ours["template"]);
            copy(template, ours, "spec");
            // `kubectl rollout restart` works through an annotation here.
            let (metadata, ours) = (&mut template["metadata"], &ours["metadata"]);
            overlay(metadata, ours, "labels", &mark.labels);
            overlay(metadata, ours, "annotations", &mark.pod_annotations);
        }
    }
    object
}

/// Whether no update can make `stored` right, so that it must be deleted and made again.
pub(super) fn is_beyond_repair(part: Part, stored: &Value, wanted: &Value) -> bool {
    match part {
        Part::Secret => stored["immutable"] == true || stored["type"] != wanted["type"],
        Part::Deployment => stored["spec"]["selector"] != wanted["spec"]["selector"],
        Part::ServiceAccount | Part::Service => false,
    }
}

fn copy(object: &mut Value, wanted: &Value, field: &str) {
    if let Some(value) = wanted.get(field) {
        object[field] = value.clone();
    }
}

/// Within `field`, sets the wanted keys and removes the others that were `set_before`.
fn overlay(object: &mut Value, wanted: &Value, field: &str, set_before: &[String]) {
    let wanted = &wanted[field];
    if let Some(Value::Object(present)) = object.get_mut(field) {
        present.retain(|key, _| wanted.get(key).is_some() || !set_before.contains(key));
    }
    for (key, value) in wanted.as_object().into_iter().flatten() {
        object[field][key] = value.clone();
    }
}

/// An object can have many owners, but only one controller.
fn own(references: &mut Value, ours: &Value) {
    let mut all = references.as_array().cloned().unwrap_or_default();
    if !all.contains(ours) {
        all.retain(|other| other["uid"] != ours["uid"] && other["controller"] != true);
        all.push(ours.clone());
    }
    *references = all.into();
}

fn mend_service(spec: &mut Value, stored: &Value) {
    if let Value::Object(fields) = spec {
        // With either, clients would not reach the Envoys that are ready.
        fields.retain(|key, _| key != "externalName" && key != "publishNotReadyAddresses");
    }
    if spec["type"] == "ClusterIP" {
        return;
    }
    for port in spec["ports"].as_array_mut().into_iter().flatten() {
        let same = |it: &&Value| it["port"] == port["port"] && it["protocol"] == port["protocol"];
        if let Some(before) = stored["ports"].as_array().into_iter().flatten().find(same) {
            copy(port, before, "nodePort");
        }
    }
}
