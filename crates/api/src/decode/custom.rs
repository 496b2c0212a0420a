//! The custom resources, whose specifications have schemas.

use std::sync::Arc;

use isoline_base::Kind;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::json::{Map, read_with_path};
use super::metadata::{Identity, Metadata};
use super::prune::prune;
use super::{DecodeError, Decoded, Wire, schemas};
use crate::record::{self, ExtensionService, FieldFault, Grant, HttpProxy};
use crate::{Packed, Record, delegation, httpproxy};

pub type Proxy<'a> = Custom<'a, httpproxy::Spec>;
pub type Delegation<'a> = Custom<'a, delegation::Spec>;

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a, Spec: Deserialize<'de> + Default")]
pub struct Custom<'a, Spec> {
    metadata: Map<Metadata<'a>>,
    spec: Option<Spec>,
}

impl<'a> Wire<'a> for Proxy<'a> {
    fn metadata(&self) -> &Metadata<'a> {
        &self.metadata
    }

    fn into_record(self) -> Result<Record, FieldFault> {
        let spec = self.spec.ok_or_else(missing_spec)?;
        Ok(Record::HttpProxy(Arc::new(HttpProxy {
            revision: self.metadata.revision(),
            class: self.metadata.class(&spec.ingress_class_name),
            foreign: self.metadata.foreign(),
            spec: Packed::new(&spec),
            faults: Box::default(),
        })))
    }
}

impl<'a> Wire<'a> for Delegation<'a> {
    fn metadata(&self) -> &Metadata<'a> {
        &self.metadata
    }

    fn into_record(self) -> Result<Record, FieldFault> {
        self.spec.map(delegation_record).ok_or_else(missing_spec)
    }
}

fn missing_spec() -> FieldFault {
    FieldFault::new("spec", "is required")
}

fn delegation_record(spec: delegation::Spec) -> Record {
    let grants = (spec.delegations.into_iter())
        .map(|entry| Grant { secret: entry.secret_name, namespaces: entry.target_namespaces });
    Record::Delegation(record::Delegation { grants: grants.collect() })
}

/// Keeps all that can be read, so that the compiler knows which requests the object claims.
pub fn salvage_proxy(json: &[u8]) -> Result<Decoded, DecodeError> {
    #[derive(Default, Deserialize)]
    #[serde(default, bound = "'de: 'a")]
    struct Object<'a> {
        metadata: Map<Metadata<'a>>,
    }

    let identity = Identity::salvage(json)?;
    let mut faults = Vec::new();
    let Object { metadata } = or_default(read_with_path(json), &mut faults);
    let spec: httpproxy::Spec = salvage_spec(json, Kind::HttpProxy, &mut faults);
    let class = metadata.class(&spec.ingress_class_name);
    let (foreign, spec) = (metadata.foreign(), Packed::new(&spec));
    let proxy =
        HttpProxy { revision: identity.revision, class, foreign, spec, faults: faults.into() };
    Ok(identity.with(Record::HttpProxy(Arc::new(proxy))))
}

pub fn salvage_delegation(json: &[u8]) -> Result<Decoded, DecodeError> {
    let identity = Identity::salvage(json)?;
    let mut faults = Vec::new();
    let spec = salvage_spec(json, Kind::Delegation, &mut faults);
    Ok(identity.with(match faults.into_iter().next() {
        Some(fault) => Record::Malformed(Kind::Delegation, fault),
        None => delegation_record(spec),
    }))
}

/// They are few, so even a sound one takes the slow way.
pub fn read_extension(json: &[u8]) -> Result<Decoded, DecodeError> {
    let identity = Identity::salvage(json)?;
    let mut faults = Vec::new();
    let spec = salvage_spec(json, Kind::ExtensionService, &mut faults);
    let extension = ExtensionService { revision: identity.revision, spec, faults: faults.into() };
    Ok(identity.with(Record::Extension(Arc::new(extension))))
}

/// The specification, less its nulls and the fields that it adds to `faults`.
fn salvage_spec<Spec: DeserializeOwned + Default>(
    json: &[u8],
    kind: Kind,
    faults: &mut Vec<FieldFault>,
) -> Spec {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Object {
        spec: Value,
    }

    let spec = read_with_path(json).and_then(|Object { mut spec }| {
        if spec.is_null() {
            return Err(missing_spec());
        }
        if !prune(&mut spec, schemas::of(kind), "spec", faults) {
            return Ok(Spec::default());
        }
        Spec::deserialize(spec).map_err(|error| FieldFault::new("spec", error.to_string()))
    });
    or_default(spec, faults)
}

fn or_default<T: Default>(result: Result<T, FieldFault>, faults: &mut Vec<FieldFault>) -> T {
    result.map_err(|fault| faults.push(fault)).unwrap_or_default()
}
