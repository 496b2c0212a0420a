//! Ingress.

use std::sync::Arc;

use serde::Deserialize;

use super::json::{List, Map, Text};
use super::metadata::Metadata;
use super::{Wire, port_number};
use crate::Record;
use crate::record::{self, FieldFault, IngressBackend, IngressPath, IngressTls, PathType, PortRef};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Ingress<'a> {
    metadata: Map<Metadata<'a>>,
    spec: Map<Spec<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Spec<'a> {
    ingress_class_name: Text<'a>,
    default_backend: Option<Map<Backend<'a>>>,
    tls: List<Map<Tls<'a>>>,
    rules: List<Map<Rule<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Tls<'a> {
    hosts: List<Text<'a>>,
    secret_name: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Rule<'a> {
    host: Text<'a>,
    http: Map<Http<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Http<'a> {
    paths: List<Map<Path<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Path<'a> {
    path: Text<'a>,
    path_type: Text<'a>,
    backend: Map<Backend<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Backend<'a> {
    service: Option<Map<Service<'a>>>,
    resource: Option<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Service<'a> {
    name: Text<'a>,
    port: Map<Port<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Port<'a> {
    name: Text<'a>,
    number: Option<i64>,
}

impl<'a> Wire<'a> for Ingress<'a> {
    fn metadata(&self) -> &Metadata<'a> {
        &self.metadata
    }

    fn into_record(self) -> Result<Record, FieldFault> {
        let Self { metadata, spec } = self;
        let mut paths = Vec::new();
        for (rule_index, rule) in spec.rules.iter().enumerate() {
            for (index, path) in rule.http.paths.iter().enumerate() {
                let at = || format!("spec.rules[{rule_index}].http.paths[{index}]");
                paths.push(IngressPath {
                    host: rule.host.intern(),
                    path: path.path.intern(),
                    path_type: path_type(&path.path_type, || at() + ".pathType")?,
                    backend: backend(&path.backend, || at() + ".backend")?,
                });
            }
        }
        let default_backend = (spec.default_backend.as_ref())
            .map(|default| backend(default, || "spec.defaultBackend".into()));
        let tls = spec.tls.iter().map(|tls| IngressTls {
            hosts: tls.hosts.iter().map(Text::intern).collect(),
            secret: tls.secret_name.intern(),
        });
        Ok(Record::Ingress(Arc::new(record::Ingress {
            revision: metadata.revision(),
            created: metadata.created()?,
            class: metadata.class(&spec.ingress_class_name),
            annotations: metadata.annotations(""),
            foreign: metadata.foreign(),
            default_backend: default_backend.transpose()?,
            tls: tls.collect(),
            paths: paths.into(),
        })))
    }
}

fn path_type(name: &str, at: impl Fn() -> String) -> Result<PathType, FieldFault> {
    match name {
        "Exact" => Ok(PathType::Exact),
        "Prefix" => Ok(PathType::Prefix),
        "ImplementationSpecific" | "" => Ok(PathType::ImplementationSpecific),
        _ => Err(FieldFault::new(at(), "must be Exact, Prefix or ImplementationSpecific")),
    }
}

fn backend(backend: &Backend, at: impl Fn() -> String) -> Result<IngressBackend, FieldFault> {
    let service = match (&backend.service, backend.resource) {
        (Some(service), None) => service,
        (None, Some(_)) => return Ok(IngressBackend::Resource),
        _ => return Err(FieldFault::new(at(), "must have either service or resource")),
    };
    let Some(name) = service.name.intern_if_set() else {
        return Err(FieldFault::new(at() + ".service.name", "is required"));
    };
    let number = service.port.number.filter(|number| *number != 0);
    let port = match (service.port.name.intern_if_set(), number) {
        (Some(name), None) => PortRef::Name(name),
        (None, Some(_)) => PortRef::Number(port_number(number, || at() + ".service.port.number")?),
        _ => {
            return Err(FieldFault::new(at() + ".service.port", "must have either name or number"));
        }
    };
    Ok(IngressBackend::Service(name, port))
}
