//! What the API server calls each kind.

use isoline_base::Kind;

const V1: &str = "gateway.networking.k8s.io/v1";
const V1_BETA_1: &str = "gateway.networking.k8s.io/v1beta1";
const V1_ALPHA_3: &str = "gateway.networking.k8s.io/v1alpha3";
const V1_ALPHA_2: &str = "gateway.networking.k8s.io/v1alpha2";

/// Every `apiVersion` in which objects of `kind` can be read, the best first. Never empty.
pub fn group_versions(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::HttpProxy | Kind::Delegation => &["projectcontour.io/v1"],
        Kind::ExtensionService => &["projectcontour.io/v1alpha1"],
        Kind::Ingress => &["networking.k8s.io/v1"],
        Kind::GatewayClass | Kind::Gateway | Kind::HttpRoute => &[V1, V1_BETA_1],
        Kind::ListenerSet => &[V1],
        Kind::GrpcRoute | Kind::TcpRoute | Kind::UdpRoute => &[V1, V1_ALPHA_2],
        Kind::TlsRoute | Kind::BackendTlsPolicy => &[V1, V1_ALPHA_3, V1_ALPHA_2],
        Kind::ReferenceGrant => &[V1, V1_BETA_1, V1_ALPHA_2],
        Kind::GatewayParameters => &["isoline.internal/v1alpha1"],
        Kind::EndpointSlice => &["discovery.k8s.io/v1"],
        Kind::Namespace | Kind::ConfigMap | Kind::Service | Kind::Secret => &["v1"],
    }
}

/// The best `apiVersion` of objects of `kind`.
pub fn group_version(kind: Kind) -> &'static str {
    group_versions(kind)[0]
}

/// The API group of `kind`; empty for the core group.
pub fn group(kind: Kind) -> &'static str {
    group_version(kind).split_once('/').map_or("", |(group, _)| group)
}

/// The name of `kind` in URLs and in roles.
pub fn plural(kind: Kind) -> &'static str {
    match kind {
        Kind::HttpProxy => "httpproxies",
        Kind::Delegation => "tlscertificatedelegations",
        Kind::ExtensionService => "extensionservices",
        Kind::Ingress => "ingresses",
        Kind::GatewayClass => "gatewayclasses",
        Kind::Gateway => "gateways",
        Kind::ListenerSet => "listenersets",
        Kind::HttpRoute => "httproutes",
        Kind::GrpcRoute => "grpcroutes",
        Kind::TlsRoute => "tlsroutes",
        Kind::TcpRoute => "tcproutes",
        Kind::UdpRoute => "udproutes",
        Kind::ReferenceGrant => "referencegrants",
        Kind::BackendTlsPolicy => "backendtlspolicies",
        Kind::GatewayParameters => "gatewayparameters",
        Kind::Namespace => "namespaces",
        Kind::ConfigMap => "configmaps",
        Kind::Service => "services",
        Kind::EndpointSlice => "endpointslices",
        Kind::Secret => "secrets",
    }
}
