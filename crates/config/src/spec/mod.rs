//! The schema of ContourConfiguration: Contour's fields, and Isoline's under `isoline`.

mod envoy;
mod root;

use std::sync::LazyLock;

use isoline_api::status::DelegationStatus;
use isoline_api::structural_schema;
use isoline_base::Key;
use serde_json::{Value, json};

const GROUP: &str = "projectcontour.io";
const VERSION: &str = "v1alpha1";
const PLURAL: &str = "contourconfigurations";

pub(crate) static SCHEMA: LazyLock<Value> = LazyLock::new(structural_schema::<root::Spec>);

/// Declares objects of the schema, in which every field is optional unless it is `required`.
/// Doc comments become descriptions.
macro_rules! sections {
    ($(
        $(#[$attribute:meta])*
        struct $name:ident { $($(#[$field_attribute:meta])* $field:ident: $type:ty,)* }
    )*) => {$(
        #[derive(schemars::JsonSchema)]
        #[schemars(rename_all = "camelCase")]
        #[expect(dead_code, reason = "values are read by path, so that an error can name its place")]
        $(#[$attribute])*
        pub struct $name { $($(#[$field_attribute])* $field: Option<$type>,)* }
    )*};
}
use sections;

/// Where the API server has the ContourConfiguration called `key`.
pub fn object_path(key: &Key) -> String {
    format!("/apis/{GROUP}/{VERSION}/namespaces/{}/{PLURAL}/{}", key.namespace, key.name)
}

/// The definition of ContourConfiguration, which can replace Contour's.
pub fn crd() -> Value {
    let mut status = structural_schema::<DelegationStatus>();
    status["description"] = "Left to other controllers.".into();
    let schema = json!({
        "description": "The settings of a control plane, read once when it starts.",
        "type": "object",
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": *SCHEMA,
            "status": status,
        },
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{PLURAL}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": "ContourConfiguration",
                "listKind": "ContourConfigurationList",
                "plural": PLURAL,
                "singular": "contourconfiguration",
                "shortNames": ["contourconfig"],
            },
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}
