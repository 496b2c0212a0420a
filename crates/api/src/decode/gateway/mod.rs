//! The kinds of Gateway API, in every version that has been served.
//!
//! A specification is held to its kind's schema, read, and then checked for what a schema cannot
//! say. Nothing is a fault that some version's CRD admits and that can be served as it is meant.

mod conform;
mod formats;
mod listeners;
mod rules;

use std::sync::Arc;

use isoline_base::{Kind, Revision};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::json::{Map, read_with_path};
use super::metadata::{Identity, Metadata};
use super::{DecodeError, Decoded, schemas};
use crate::gateway::{AltNameType, BackendTlsSpec, GatewaySpec, ListenerSetSpec, RouteSpec};
use crate::record::{FieldFault, Gateway, Route, Specified};
use crate::{Packed, Record};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Object<'a> {
    metadata: Map<Metadata<'a>>,
    spec: Value,
}

/// Reads an object of `kind`, which `finish` makes a record of.
pub fn read(
    kind: Kind,
    json: &[u8],
    finish: fn(Reading<'_>) -> Record,
) -> Result<Decoded, DecodeError> {
    let mut faults = Faults::default();
    let sound = serde_json::from_slice::<Map<Object>>(json).ok();
    let (identity, Object { metadata, spec }) =
        match sound.and_then(|Map(object)| Some((object.metadata.identity()?, object))) {
            Some(read) => read,
            None => (Identity::salvage(json)?, salvage(json, &mut faults)),
        };
    let created = metadata.created().map_err(|fault| faults.0.push(fault)).unwrap_or_default();
    let revision = identity.revision;
    let reading = Reading { kind, metadata: metadata.0, revision, created, spec, faults };
    Ok(identity.with(finish(reading)))
}

/// Keeps the specification, so that the compiler knows which requests the object claims.
fn salvage<'a>(json: &'a [u8], faults: &mut Faults) -> Object<'a> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct SpecOnly {
        spec: Value,
    }

    faults.0.extend(read_with_path::<Object>(json).err());
    let SpecOnly { spec } = read_with_path(json).unwrap_or_default();
    Object { metadata: Map::default(), spec }
}

#[derive(Default)]
struct Faults(Vec<FieldFault>);

impl Faults {
    fn add(&mut self, path: impl std::fmt::Display, message: impl Into<Box<str>>) {
        let path = path.to_string();
        // A second complaint about a field is a consequence of the first.
        if self.0.iter().rev().take(64).all(|fault| *fault.path != *path) {
            self.0.push(FieldFault::new(path, message));
        }
    }
}

/// An object on its way to being a record.
pub struct Reading<'a> {
    kind: Kind,
    metadata: Metadata<'a>,
    revision: Revision,
    created: i64,
    spec: Value,
    faults: Faults,
}

impl Reading<'_> {
    /// Cuts the specification down to what its type can hold.
    fn conform(&mut self) {
        if self.spec.is_null() && self.kind != Kind::GatewayParameters {
            self.faults.add("spec", "is required");
        }
        let schema = schemas::of(self.kind);
        if self.spec.is_null() || !conform::conform(&mut self.spec, schema, &mut self.faults) {
            self.spec = json!({});
        }
    }

    fn typed<Spec: DeserializeOwned + Default>(&mut self) -> Spec {
        let spec = Spec::deserialize(self.spec.take());
        spec.map_err(|error| self.faults.add("spec", error.to_string())).unwrap_or_default()
    }

    fn specified<Spec: DeserializeOwned + Default>(
        mut self,
        check: impl FnOnce(&Spec, &mut Faults),
    ) -> Arc<Specified<Spec>> {
        self.conform();
        let spec = self.typed();
        check(&spec, &mut self.faults);
        let Self { revision, created, faults, .. } = self;
        Arc::new(Specified { revision, created, spec, faults: faults.0.into() })
    }
}

pub fn class(reading: Reading<'_>) -> Record {
    Record::GatewayClass(reading.specified(|_, _| {}))
}

pub fn parameters(reading: Reading<'_>) -> Record {
    Record::GatewayParameters(reading.specified(|_, _| {}))
}

pub fn listener_set(reading: Reading<'_>) -> Record {
    let check = |spec: &ListenerSetSpec, faults: &mut Faults| {
        listeners::check(&spec.listeners, faults);
    };
    Record::ListenerSet(reading.specified(check))
}

pub fn gateway(mut reading: Reading<'_>) -> Record {
    upgrade_gateway(&mut reading.spec);
    reading.conform();
    // The type is shared with `allowedRoutes`, whose default is another.
    let from = &mut reading.spec["allowedListeners"]["namespaces"]["from"];
    if from.is_null() {
        *from = "None".into();
    }
    let spec: GatewaySpec = reading.typed();
    listeners::check_gateway(&spec, &mut reading.faults);
    let Reading { metadata, revision, created, faults, .. } = reading;
    Record::Gateway(Arc::new(Gateway {
        revision,
        created,
        uid: metadata.uid.intern(),
        deleting: metadata.deletion_timestamp.is_some(),
        spec,
        faults: faults.0.into(),
    }))
}

/// Moves `backendTLS`, of the experimental CRDs until v1.3, to its later place.
fn upgrade_gateway(spec: &mut Value) {
    if let Value::Object(fields) = spec
        && !fields.contains_key("tls")
        && let Some(backend) = fields.remove("backendTLS")
    {
        fields.insert("tls".into(), json!({"backend": backend}));
    }
}

pub fn route(mut reading: Reading<'_>) -> Record {
    reading.conform();
    if reading.kind == Kind::GrpcRoute {
        rules::rename_grpc_methods(&mut reading.spec);
    }
    let spec: RouteSpec = reading.typed();
    let Reading { kind, metadata, revision, created, mut faults, .. } = reading;
    let rules = rules::with_defaults(kind, spec.rules);
    rules::check(&rules, &mut faults);
    Record::Route(Arc::new(Route {
        kind,
        revision,
        created,
        foreign: metadata.foreign(),
        parent_refs: spec.parent_refs,
        use_default_gateways: spec.use_default_gateways,
        hostnames: spec.hostnames,
        rules: Packed::new(&rules),
        faults: faults.0.into(),
    }))
}

/// One with a fault grants nothing: a misspelt `name` would otherwise grant every name.
pub fn grant(mut reading: Reading<'_>) -> Record {
    reading.conform();
    Record::ReferenceGrant(reading.typed()).with_faults(reading.faults.0)
}

pub fn backend_tls(mut reading: Reading<'_>) -> Record {
    upgrade_backend_tls(&mut reading.spec);
    Record::BackendTlsPolicy(reading.specified(check_backend_tls))
}

/// Gives the fields of `v1alpha2` their later names.
fn upgrade_backend_tls(spec: &mut Value) {
    if spec.get("targetRefs").is_some() || spec.get("targetRef").is_none() {
        return;
    }
    rename(spec, "targetRef", "targetRefs");
    spec["targetRefs"] = Value::Array(vec![spec["targetRefs"].take()]);
    rename(spec, "tls", "validation");
    if let Some(validation) = spec.get_mut("validation") {
        rename(validation, "caCertRefs", "caCertificateRefs");
        rename(validation, "wellKnownCACerts", "wellKnownCACertificates");
    }
}

fn rename(object: &mut Value, old: &str, new: &str) {
    if let Value::Object(fields) = object
        && !fields.contains_key(new)
        && let Some(value) = fields.remove(old)
    {
        fields.insert(new.into(), value);
    }
}

fn check_backend_tls(spec: &BackendTlsSpec, faults: &mut Faults) {
    let validation = &spec.validation;
    if validation.ca_certificate_refs.is_empty() == validation.well_known_ca_certificates.is_empty()
    {
        faults.add("spec.validation", "must set caCertificateRefs or wellKnownCACertificates");
    }
    for (index, name) in validation.subject_alt_names.iter().enumerate() {
        let members = [
            (AltNameType::Hostname, "hostname", !name.hostname.is_empty()),
            (AltNameType::Uri, "uri", !name.uri.is_empty()),
        ];
        let at = format_args!("spec.validation.subjectAltNames[{index}]");
        check_union(at, name.r#type, &members, faults);
    }
}

/// Of `members`, each a type, its field and whether that is set, only `chosen` may and must be.
fn check_union<Type: PartialEq + std::fmt::Display>(
    at: std::fmt::Arguments,
    chosen: Type,
    members: &[(Type, &str, bool)],
    faults: &mut Faults,
) {
    if members.iter().all(|(member, ..)| *member != chosen) {
        return;
    }
    for (member, field, is_set) in members {
        if *is_set != (*member == chosen) {
            let verb = if *is_set { "may not be set" } else { "is required" };
            faults.add(format_args!("{at}.{field}"), format!("{verb} when the type is {chosen}"));
        }
    }
}
