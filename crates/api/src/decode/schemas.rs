//! The schema of each kind's specification, made when the first object of that kind is read.
//!
//! Kinds share types, so each schema is that of a type less the fields that the kind lacks.

use std::sync::OnceLock;

use isoline_base::Kind;
use serde_json::{Value, json};

use crate::gateway::{
    BackendTlsSpec, ClassSpec, GatewaySpec, GrantSpec, ListenerSetSpec, RouteSpec,
};
use crate::{delegation, extension, httpproxy, parameters, schema};

const FILTERS: [&str; 2] = ["rules.filters", "rules.backendRefs.filters"];

pub fn of(kind: Kind) -> &'static Value {
    /// One for each kind.
    static SCHEMAS: [OnceLock<Value>; Kind::Secret as usize + 1] =
        [const { OnceLock::new() }; Kind::Secret as usize + 1];
    SCHEMAS[kind as usize].get_or_init(|| {
        let mut schema = make(kind);
        slim(&mut schema);
        schema
    })
}

/// The fields that a custom resource of `kind` may have at a path such as `spec.routes[0]`.
pub fn spec_fields(kind: Kind, path: &str) -> Vec<&'static str> {
    let mut steps = path.split('.').map(|step| step.split('[').next().unwrap_or(step));
    if steps.next() != Some("spec") {
        return Vec::new();
    }
    let object = steps.fold(of(kind), |schema, name| {
        let field = &schema["properties"][name];
        field.get("items").unwrap_or(field)
    });
    object["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect()
}

fn make(kind: Kind) -> Value {
    match kind {
        Kind::HttpProxy => schema::of::<httpproxy::Spec>(),
        Kind::Delegation => schema::of::<delegation::Spec>(),
        Kind::ExtensionService => schema::of::<extension::Spec>(),
        Kind::GatewayClass => schema::of::<ClassSpec>(),
        Kind::Gateway => {
            without(schema::of::<GatewaySpec>(), "infrastructure.parametersRef", &["namespace"])
        }
        Kind::ListenerSet => {
            without(schema::of::<ListenerSetSpec>(), "parentRef", &["sectionName", "port"])
        }
        Kind::ReferenceGrant => schema::of::<GrantSpec>(),
        Kind::BackendTlsPolicy => {
            without(schema::of::<BackendTlsSpec>(), "validation.caCertificateRefs", &["namespace"])
        }
        Kind::GatewayParameters => schema::of::<parameters::Spec>(),
        Kind::HttpRoute => without(requests(), "rules.matches", &["grpcMethod"]),
        Kind::GrpcRoute => calls(),
        Kind::TlsRoute => connections(),
        Kind::TcpRoute | Kind::UdpRoute => without(connections(), "", &["hostnames"]),
        // Built-in kinds are read without one.
        _ => Value::Null,
    }
}

fn requests() -> Value {
    FILTERS.iter().fold(schema::of::<RouteSpec>(), |schema, filters| {
        without(schema, &format!("{filters}.extensionRef"), &["namespace"])
    })
}

fn calls() -> Value {
    let mut schema = without(requests(), "rules", &["timeouts", "retry"]);
    let matches = properties(&mut schema, "rules.matches");
    matches["method"] = matches["grpcMethod"].take();
    schema = without(schema, "rules.matches", &["path", "queryParams", "grpcMethod"]);
    for filters in FILTERS {
        properties(&mut schema, filters)["type"]["enum"] = json!([
            "RequestHeaderModifier",
            "ResponseHeaderModifier",
            "RequestMirror",
            "ExtensionRef"
        ]);
        schema =
            without(schema, filters, &["requestRedirect", "urlRewrite", "cors", "externalAuth"]);
    }
    schema
}

fn connections() -> Value {
    let of_requests = ["matches", "filters", "timeouts", "retry", "sessionPersistence"];
    let schema = without(schema::of::<RouteSpec>(), "rules", &of_requests);
    without(schema, "rules.backendRefs", &["filters"])
}

/// The fields of the object at `path`, or of the items of the list there.
fn properties<'a>(schema: &'a mut Value, path: &str) -> &'a mut Value {
    path.split_terminator('.').fold(&mut schema["properties"], |properties, name| {
        let field = &mut properties[name];
        let object = if field["type"] == "array" { &mut field["items"] } else { field };
        &mut object["properties"]
    })
}

fn without(mut schema: Value, path: &str, fields: &[&str]) -> Value {
    if let Value::Object(properties) = properties(&mut schema, path) {
        properties.retain(|name, _| !fields.contains(&name.as_str()));
    }
    schema
}

/// Drops what no check reads, since the schema is kept for good.
fn slim(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    schema.retain(|keyword, _| keyword != "description" && keyword != "default");
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(slim);
    }
    schema.get_mut("items").into_iter().for_each(slim);
}
