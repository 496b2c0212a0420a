//! What the API server calls each kind.

use isoline_base::Kind;

/// The `apiVersion` of objects of `kind`.
pub fn group_version(kind: Kind) -> &'static str {
    match kind {
        Kind::HttpProxy | Kind::Delegation => "projectcontour.io/v1",
        Kind::ExtensionService => "projectcontour.io/v1alpha1",
        Kind::Ingress => "networking.k8s.io/v1",
        Kind::EndpointSlice => "discovery.k8s.io/v1",
        Kind::Service | Kind::Secret => "v1",
    }
}

/// The name of `kind` in URLs and in roles.
pub fn plural(kind: Kind) -> &'static str {
    match kind {
        Kind::HttpProxy => "httpproxies",
        Kind::Delegation => "tlscertificatedelegations",
        Kind::ExtensionService => "extensionservices",
        Kind::Ingress => "ingresses",
        Kind::Service => "services",
        Kind::EndpointSlice => "endpointslices",
        Kind::Secret => "secrets",
    }
}
