//! The kinds of object that make up a host.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Service,
    Slice,
    Secret,
    Proxy,
    Ingress,
    Route,
}

impl Kind {
    /// The path of this kind's objects, in one namespace or in all.
    pub fn collection(self, namespace: Option<&str>) -> String {
        let (group, plural) = match self {
            Self::Service => ("/api/v1", "services"),
            Self::Slice => ("/apis/discovery.k8s.io/v1", "endpointslices"),
            Self::Secret => ("/api/v1", "secrets"),
            Self::Proxy => ("/apis/projectcontour.io/v1", "httpproxies"),
            Self::Ingress => ("/apis/networking.k8s.io/v1", "ingresses"),
            Self::Route => ("/apis/gateway.networking.k8s.io/v1", "httproutes"),
        };
        match namespace {
            Some(namespace) => format!("{group}/namespaces/{namespace}/{plural}"),
            None => format!("{group}/{plural}"),
        }
    }

    /// Who writes this kind in a real cluster. The API server derives `managedFields` from it.
    pub fn field_manager(self) -> &'static str {
        if self == Self::Slice { "kube-controller-manager" } else { "helm" }
    }
}
