//! The fields that Kubernetes defines, so that a misspelt one is noticed.
//!
//! Decoding skips what routing does not read, which suits objects that the API server has checked.
//! It does check the specifications of custom resources.

use isoline_base::Kind;

use super::node::Node;

/// The fields of an object, or of each object in a list.
struct Shape {
    /// Those whose insides are not checked.
    leaves: &'static [&'static str],
    branches: &'static [(&'static str, Shape)],
}

const fn leaves(leaves: &'static [&'static str]) -> Shape {
    Shape { leaves, branches: &[] }
}

const METADATA: Shape = leaves(&[
    "name",
    "namespace",
    "labels",
    "annotations",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "finalizers",
    "generateName",
    "managedFields",
    "ownerReferences",
    "selfLink",
]);

const CUSTOM: Shape = Shape {
    leaves: &["apiVersion", "kind", "spec", "status"],
    branches: &[("metadata", METADATA)],
};

const BACKEND: Shape = Shape {
    leaves: &["resource"],
    branches: &[(
        "service",
        Shape { leaves: &["name"], branches: &[("port", leaves(&["name", "number"]))] },
    )],
};

const PATH: Shape = Shape { leaves: &["path", "pathType"], branches: &[("backend", BACKEND)] };

const RULE: Shape = Shape {
    leaves: &["host"],
    branches: &[("http", Shape { leaves: &[], branches: &[("paths", PATH)] })],
};

const INGRESS_SPEC: Shape = Shape {
    leaves: &["ingressClassName"],
    branches: &[
        ("defaultBackend", BACKEND),
        ("rules", RULE),
        ("tls", leaves(&["hosts", "secretName"])),
    ],
};

const INGRESS: Shape = Shape {
    leaves: &["apiVersion", "kind", "status"],
    branches: &[("metadata", METADATA), ("spec", INGRESS_SPEC)],
};

const SERVICE_SPEC: Shape = Shape {
    leaves: &[
        "type",
        "selector",
        "clusterIP",
        "clusterIPs",
        "externalIPs",
        "externalName",
        "ipFamilies",
        "ipFamilyPolicy",
        "sessionAffinity",
        "sessionAffinityConfig",
        "externalTrafficPolicy",
        "internalTrafficPolicy",
        "trafficDistribution",
        "publishNotReadyAddresses",
        "healthCheckNodePort",
        "allocateLoadBalancerNodePorts",
        "loadBalancerClass",
        "loadBalancerIP",
        "loadBalancerSourceRanges",
    ],
    branches: &[(
        "ports",
        leaves(&["name", "port", "protocol", "appProtocol", "targetPort", "nodePort"]),
    )],
};

const SERVICE: Shape = Shape {
    leaves: &["apiVersion", "kind", "status"],
    branches: &[("metadata", METADATA), ("spec", SERVICE_SPEC)],
};

const ENDPOINT: Shape = Shape {
    leaves: &[
        "addresses",
        "hostname",
        "nodeName",
        "zone",
        "targetRef",
        "hints",
        "deprecatedTopology",
    ],
    branches: &[("conditions", leaves(&["ready", "serving", "terminating"]))],
};

const SLICE: Shape = Shape {
    leaves: &["apiVersion", "kind", "addressType"],
    branches: &[
        ("metadata", METADATA),
        ("endpoints", ENDPOINT),
        ("ports", leaves(&["name", "port", "protocol", "appProtocol"])),
    ],
};

const SECRET: Shape = Shape {
    leaves: &["apiVersion", "kind", "type", "data", "stringData", "immutable"],
    branches: &[("metadata", METADATA)],
};

const CONFIG_MAP: Shape = Shape {
    leaves: &["apiVersion", "kind", "data", "binaryData", "immutable"],
    branches: &[("metadata", METADATA)],
};

fn shape_of(kind: Kind) -> &'static Shape {
    match kind {
        Kind::Ingress => &INGRESS,
        Kind::Service => &SERVICE,
        Kind::EndpointSlice => &SLICE,
        Kind::Secret => &SECRET,
        Kind::ConfigMap => &CONFIG_MAP,
        _ => &CUSTOM,
    }
}

/// The fields that an object of `kind` may have at `path`, which is empty for the object itself.
pub fn known_fields(kind: Kind, path: &str) -> Vec<&'static str> {
    let shape = path.split_terminator('.').try_fold(shape_of(kind), |shape, step| {
        let name = step.split('[').next()?;
        shape.branches.iter().find(|(known, _)| *known == name).map(|(_, shape)| shape)
    });
    let Some(Shape { leaves, branches }) = shape else {
        return isoline_api::spec_fields(kind, path);
    };
    leaves.iter().chain(branches.iter().map(|(name, _)| name)).copied().collect()
}

/// The paths of the fields that an object of `kind` does not have.
pub fn unknown(kind: Kind, object: &Node) -> Vec<String> {
    unknown_within(object, shape_of(kind))
        .into_iter()
        .map(|path| path.trim_start_matches('.').into())
        .collect()
}

/// Paths are built on the way back up, so a sound object allocates none.
fn unknown_within(node: &Node, shape: &Shape) -> Vec<String> {
    let mut paths = Vec::new();
    for (index, item) in node.items().iter().enumerate() {
        paths.extend(unknown_within(item, shape).iter().map(|rest| format!("[{index}]{rest}")));
    }
    for (key, field) in node.fields().iter().filter(|(key, _)| !shape.leaves.contains(&&**key)) {
        match shape.branches.iter().find(|(name, _)| name == key) {
            Some((_, shape)) => {
                paths.extend(
                    unknown_within(field, shape).iter().map(|rest| format!(".{key}{rest}")),
                );
            }
            None => paths.push(format!(".{}", key.escape_debug())),
        }
    }
    paths
}
