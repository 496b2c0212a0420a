//! What the fleet knows of each version of each resource, decoded once for all its Envoys.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use isoline_proto::envoy::config::cluster::v3::{Cluster, cluster};
use isoline_proto::envoy::config::core::v3::{TransportSocket, transport_socket};
use isoline_proto::envoy::config::listener::v3::{Listener, filter};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::{
    HttpConnectionManager, http_connection_manager::RouteSpecifier,
};
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::{
    DownstreamTlsContext, UpstreamTlsContext,
};
use isoline_proto::envoy::service::discovery::v3::Resource;
use isoline_proto::google::protobuf::Any;

/// A type of resource, in the order in which Envoy asks for them when it reconnects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Runtime,
    Cluster,
    Endpoints,
    Listener,
    Routes,
    Secret,
}

impl Type {
    pub const ALL: [Self; 6] =
        [Self::Runtime, Self::Cluster, Self::Endpoints, Self::Listener, Self::Routes, Self::Secret];

    pub fn url(self) -> &'static str {
        match self {
            Self::Runtime => "type.googleapis.com/envoy.service.runtime.v3.Runtime",
            Self::Cluster => "type.googleapis.com/envoy.config.cluster.v3.Cluster",
            Self::Endpoints => "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment",
            Self::Listener => "type.googleapis.com/envoy.config.listener.v3.Listener",
            Self::Routes => "type.googleapis.com/envoy.config.route.v3.RouteConfiguration",
            Self::Secret => "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret",
        }
    }

    pub fn from_url(url: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|kind| kind.url() == url);
        known.with_context(|| format!("the server sent a type that nobody asked for: {url}"))
    }

    pub fn is_wildcard(self) -> bool {
        matches!(self, Self::Cluster | Self::Listener)
    }
}

pub type Name = Arc<str>;

/// One version of one resource, without its body.
#[derive(Debug)]
pub struct Known {
    pub name: Name,
    pub version: Box<str>,
    /// What an Envoy that holds it subscribes to.
    pub needs: Box<[(Type, Name)]>,
    /// The change that it was the first to carry, if any.
    pub carries: Option<u64>,
}

/// A change that the fleet is waiting for: a new version of a resource that holds `text`.
pub struct Awaited {
    pub serial: u64,
    pub kind: Type,
    pub text: String,
}

#[derive(Default)]
pub struct Catalog {
    by_name: [HashMap<Name, Vec<Arc<Known>>>; Type::ALL.len()],
    pub awaited: Option<Awaited>,
}

impl Catalog {
    pub fn learn(&mut self, kind: Type, resource: &Resource) -> Result<Arc<Known>> {
        let by_name = &mut self.by_name[kind as usize];
        let versions = by_name.get(resource.name.as_str()).into_iter().flatten();
        if let Some(known) = versions.rev().find(|known| *known.version == resource.version) {
            return Ok(known.clone());
        }
        let named = || format!("{kind:?} {} is malformed", resource.name);
        let body = resource.resource.as_ref().with_context(named)?;
        let awaited = self.awaited.as_ref().filter(|awaited| {
            awaited.kind == kind
                && memchr::memmem::find(&body.value, awaited.text.as_bytes()).is_some()
        });
        let known = Arc::new(Known {
            name: resource.name.as_str().into(),
            version: resource.version.as_str().into(),
            needs: needs(kind, body).with_context(named)?.into(),
            carries: awaited.map(|awaited| awaited.serial),
        });
        by_name.entry(known.name.clone()).or_default().push(known.clone());
        Ok(known)
    }
}

fn needs(kind: Type, body: &Any) -> Option<Vec<(Type, Name)>> {
    let mut needs = Vec::new();
    match kind {
        Type::Cluster => {
            let cluster: Cluster = body.unpack()?;
            let eds = cluster::ClusterDiscoveryType::Type(cluster::DiscoveryType::Eds.into());
            if cluster.cluster_discovery_type == Some(eds) {
                let service = cluster.eds_cluster_config?.service_name;
                let name = if service.is_empty() { cluster.name } else { service };
                needs.push((Type::Endpoints, name.into()));
            }
            needs.extend(secrets(cluster.transport_socket));
        }
        Type::Listener => {
            for chain in body.unpack::<Listener>()?.filter_chains {
                let configs = chain.filters.into_iter().filter_map(|filter| filter.config_type);
                needs.extend(configs.filter_map(routes));
                needs.extend(secrets(chain.transport_socket));
            }
        }
        Type::Runtime | Type::Endpoints | Type::Routes | Type::Secret => {}
    }
    Some(needs)
}

fn routes(filter::ConfigType::TypedConfig(config): filter::ConfigType) -> Option<(Type, Name)> {
    match config.unpack::<HttpConnectionManager>()?.route_specifier? {
        RouteSpecifier::Rds(rds) => Some((Type::Routes, rds.route_config_name.into())),
        RouteSpecifier::RouteConfig(_) => None,
    }
}

fn secrets(socket: Option<TransportSocket>) -> impl Iterator<Item = (Type, Name)> {
    let context = socket.and_then(|socket| {
        let transport_socket::ConfigType::TypedConfig(config) = socket.config_type?;
        match config.unpack::<DownstreamTlsContext>() {
            Some(downstream) => downstream.common_tls_context,
            None => config.unpack::<UpstreamTlsContext>()?.common_tls_context,
        }
    });
    let configs = context.into_iter().flat_map(|tls| tls.tls_certificate_sds_secret_configs);
    configs.map(|config| (Type::Secret, config.name.into()))
}
