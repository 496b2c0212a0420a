//! The types of resource, and the ways to ask for them.

use anyhow::{Context, Result};

/// How an Envoy talks to its control plane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Delta ADS, as after `isoline bootstrap`.
    Delta,
    /// State-of-the-world ADS.
    Sotw,
    /// As after Contour's bootstrap: state of the world, with a stream for each wildcard type and
    /// for each name of the other types.
    PerCluster,
}

/// A type of resource, in the order in which Envoy asks for them when it reconnects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Runtime,
    Cluster,
    Endpoints,
    Listener,
    Scopes,
    Routes,
    Secret,
}

impl Type {
    pub const ALL: [Self; 7] = {
        use Type::*;
        [Runtime, Cluster, Endpoints, Listener, Scopes, Routes, Secret]
    };

    pub fn url(self) -> &'static str {
        match self {
            Self::Runtime => "type.googleapis.com/envoy.service.runtime.v3.Runtime",
            Self::Cluster => "type.googleapis.com/envoy.config.cluster.v3.Cluster",
            Self::Endpoints => "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment",
            Self::Listener => "type.googleapis.com/envoy.config.listener.v3.Listener",
            Self::Scopes => "type.googleapis.com/envoy.config.route.v3.ScopedRouteConfiguration",
            Self::Routes => "type.googleapis.com/envoy.config.route.v3.RouteConfiguration",
            Self::Secret => "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret",
        }
    }

    pub fn from_url(url: &[u8]) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|kind| kind.url().as_bytes() == url);
        known.with_context(|| format!("nobody asked for the type `{}`", url.escape_ascii()))
    }

    /// The gRPC method of this type's own stream, after `/envoy.service.`.
    pub fn method(self) -> &'static str {
        match self {
            Self::Runtime => "runtime.v3.RuntimeDiscoveryService/StreamRuntime",
            Self::Cluster => "cluster.v3.ClusterDiscoveryService/StreamClusters",
            Self::Endpoints => "endpoint.v3.EndpointDiscoveryService/StreamEndpoints",
            Self::Listener => "listener.v3.ListenerDiscoveryService/StreamListeners",
            Self::Scopes => "route.v3.ScopedRoutesDiscoveryService/StreamScopedRoutes",
            Self::Routes => "route.v3.RouteDiscoveryService/StreamRoutes",
            Self::Secret => "secret.v3.SecretDiscoveryService/StreamSecrets",
        }
    }

    pub fn is_wildcard(self) -> bool {
        matches!(self, Self::Cluster | Self::Listener | Self::Scopes)
    }
}
