//! The CustomResourceDefinitions that Isoline ships.

use isoline_base::Kind;
use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::{delegation, extension, group_version, httpproxy, plural, schema, status};

/// The definitions of HTTPProxy, TLSCertificateDelegation and ExtensionService, interchangeable
/// with Contour's.
pub fn crds() -> Vec<Value> {
    let mut proxy = definition::<httpproxy::Spec, status::HttpProxyStatus>(
        Kind::HttpProxy,
        &["proxy", "proxies"],
        "Routes the requests for a host to Services.",
    );
    proxy["spec"]["versions"][0]["additionalPrinterColumns"] = json!([
        column("FQDN", ".spec.virtualhost.fqdn", "The host"),
        column("TLS Secret", ".spec.virtualhost.tls.secretName", "The Secret with its certificate"),
        column("Status", ".status.currentStatus", "The verdict"),
        column("Status Description", ".status.description", "The verdict in a sentence"),
    ]);
    let delegation = definition::<delegation::Spec, status::DelegationStatus>(
        Kind::Delegation,
        &["tlscerts"],
        "Lets other namespaces use Secrets of this one.",
    );
    let mut extension = definition::<extension::Spec, status::ExtensionStatus>(
        Kind::ExtensionService,
        &["extensionservice", "extensionservices"],
        "Describes a gRPC server that Envoy consults.",
    );
    // Contour's takes an object with no specification.
    if let Value::Object(schema) =
        &mut extension["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    {
        schema.remove("required");
    }
    vec![proxy, delegation, extension]
}

fn column(name: &str, path: &str, description: &str) -> Value {
    json!({"name": name, "type": "string", "jsonPath": path, "description": description})
}

fn definition<Spec: JsonSchema, Status: JsonSchema>(
    kind: Kind,
    short_names: &[&str],
    description: &str,
) -> Value {
    let (group, version) = group_version(kind).split_once('/').unwrap_or_default();
    let schema = json!({
        "description": description,
        "type": "object",
        "required": ["metadata", "spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": schema::of::<Spec>(),
            "status": schema::of::<Status>(),
        },
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{group}", plural(kind))},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {
                "kind": kind.to_string(),
                "listKind": format!("{kind}List"),
                "plural": plural(kind),
                "singular": kind.to_string().to_lowercase(),
                "shortNames": short_names,
            },
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}
