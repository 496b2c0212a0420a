//! The specification of a GatewayParameters.
//!
//! Whoever may create a Gateway may write one, so no field chooses what runs, or with which
//! privileges. The two that choose nodes are honoured only through a GatewayClass.

use std::borrow::Cow;
use std::collections::BTreeMap;

use isoline_base::Str;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::schema;
use crate::wire::objects;

objects! {
    /// How the Envoys of a Gateway are sized, placed and published. What a Gateway's parameters
    /// leave out comes from those of its class.
    pub struct Spec {
        /// The number of Envoys. Without it, one is started and the number is left to others,
        /// such as an autoscaler.
        #[schemars(range(min = 0), extend("format" = "int32"))]
        pub replicas: Option<i64>,
        /// What each Envoy may use.
        pub resources: Resources,
        /// The most client connections to one Envoy. 0, the default, is no limit.
        #[schemars(range(min = 0), extend("format" = "int32"))]
        pub max_connections: Option<i64>,
        /// How much Envoy logs. The default is `info`.
        #[schemars(extend("enum" = ["trace", "debug", "info", "warn", "error", "critical", "off"]))]
        pub log_level: Str,
        /// Added to the pods.
        pub pod_annotations: BTreeMap<Str, Str>,
        /// The labels of the nodes to run on. Only in the parameters of a GatewayClass.
        pub node_selector: BTreeMap<Str, Str>,
        /// The taints to put up with. Only in the parameters of a GatewayClass.
        pub tolerations: Box<[Toleration]>,
        /// The Service in front of the Envoys.
        pub service: Service,
    }

    /// What a container may use.
    pub struct Resources {
        /// What is set aside. The defaults are 100m and 128Mi.
        pub requests: Amounts,
        /// The most. The default is 1Gi, or the request if that is more, and any amount of CPU.
        /// Envoy turns requests away before it reaches the memory limit, which is at least 160Mi.
        pub limits: Amounts,
    }

    /// Amounts of a node's resources.
    pub struct Amounts {
        /// Cores, such as `2` or `500m`.
        pub cpu: Option<Quantity>,
        /// Bytes, such as `512Mi`.
        pub memory: Option<Quantity>,
    }

    /// A taint to put up with, as in a pod.
    pub struct Toleration {
        /// The taint's key. Without it, every key matches.
        pub key: Str,
        /// `Equal`, the default, compares the value; `Exists` takes any.
        #[schemars(extend("enum" = ["Equal", "Exists"]))]
        pub operator: Str,
        /// The taint's value.
        pub value: Str,
        /// The taint's effect. Without it, every effect matches.
        #[schemars(extend("enum" = ["NoSchedule", "PreferNoSchedule", "NoExecute"]))]
        pub effect: Str,
        /// How long a running pod stays after a `NoExecute` taint appears.
        pub toleration_seconds: Option<i64>,
    }

    /// Fields of the Service.
    pub struct Service {
        /// The default is `LoadBalancer`.
        #[serde(rename = "type")]
        #[schemars(extend("enum" = ["LoadBalancer", "NodePort", "ClusterIP"]))]
        pub kind: Str,
        /// The default is `Local`, which keeps the client's address. Not for `ClusterIP`.
        #[schemars(extend("enum" = ["Local", "Cluster"]))]
        pub external_traffic_policy: Str,
        /// Which implementation provides the load balancer. Kubernetes refuses to change it.
        pub load_balancer_class: Str,
        /// The networks that the load balancer admits, such as `10.0.0.0/8`.
        pub load_balancer_source_ranges: Box<[Str]>,
        /// Whether the Service has an address of each IP family.
        #[schemars(extend("enum" = ["SingleStack", "PreferDualStack", "RequireDualStack"]))]
        pub ip_family_policy: Str,
        /// Added to the Service.
        pub annotations: BTreeMap<Str, Str>,
    }
}

/// A Kubernetes quantity as it was written, which may have been as a number.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Quantity(pub Str);

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        if !input.is_human_readable() {
            return Str::deserialize(input).map(Self);
        }
        match Value::deserialize(input)? {
            Value::String(text) => Ok(Self(text.into())),
            Value::Number(number) => Ok(Self(number.to_string().into())),
            _ => Err(serde::de::Error::custom("must be a number or a string")),
        }
    }
}

impl schemars::JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "x-kubernetes-int-or-string": true})
    }
}

/// The CustomResourceDefinition.
pub fn definition() -> Value {
    let mut spec = schema::of::<Spec>();
    tidy(&mut spec);
    let schema = json!({
        "description": "Parameters for the Envoys of a Gateway, or of every Gateway of a class.",
        "type": "object",
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": spec,
        },
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "gatewayparameters.isoline.internal"},
        "spec": {
            "group": "isoline.internal",
            "scope": "Namespaced",
            "names": {
                "kind": "GatewayParameters",
                "listKind": "GatewayParametersList",
                "plural": "gatewayparameters",
                "singular": "gatewayparameters",
            },
            "versions": [{
                "name": "v1alpha1",
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}

/// A stored default would hide the class's value, and a quantity may have no one type.
fn tidy(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    schema.remove("default");
    if schema.contains_key("x-kubernetes-int-or-string") {
        schema.remove("type");
    }
    schema.values_mut().for_each(tidy);
}
