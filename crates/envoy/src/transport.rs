//! The config sources inside clusters and listeners, which follow how an Envoy connected.

use std::sync::{Arc, LazyLock};

use isoline_base::Place;
use isoline_proto::envoy::config::cluster::v3::Cluster;
use isoline_proto::envoy::config::core::v3::api_config_source::ApiType;
use isoline_proto::envoy::config::core::v3::config_source::ConfigSourceSpecifier;
use isoline_proto::envoy::config::core::v3::{
    AggregatedConfigSource, ApiConfigSource, ApiVersion, ConfigSource, GrpcService, grpc_service,
    transport_socket,
};
use isoline_proto::envoy::config::listener::v3::{FilterChain, Listener, filter};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::{
    HttpConnectionManager, http_connection_manager::RouteSpecifier,
};
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::DownstreamTlsContext;
use isoline_proto::google::protobuf::{Any, Duration};
use isoline_resource::{Audience, Body, Transport, Vary};
use prost::{Message, Name};

use crate::names;

/// Shared by every cluster.
pub static CLUSTER: LazyLock<Arc<dyn Vary>> = LazyLock::new(|| Arc::new(Resource(in_cluster)));
/// Shared by every listener that names a table.
pub static LISTENER: LazyLock<Arc<dyn Vary>> = LazyLock::new(|| Arc::new(Resource(in_listener)));

/// Where an Envoy on `transport` fetches what a resource names.
pub fn config_source(transport: Transport) -> ConfigSource {
    // Envoy's default gives up after 15 s, which a large configuration outlasts.
    let forever = Some(Duration::default());
    let (specifier, initial_fetch_timeout) = match transport {
        Transport::Aggregated => (ConfigSourceSpecifier::Ads(AggregatedConfigSource {}), forever),
        // Contour's to the byte: any difference makes a migrating Envoy warm everything again.
        Transport::Streams => (own_stream(ApiType::Grpc, false), None),
        Transport::DeltaStreams => (own_stream(ApiType::DeltaGrpc, true), forever),
    };
    ConfigSource {
        config_source_specifier: Some(specifier),
        initial_fetch_timeout,
        resource_api_version: ApiVersion::V3.into(),
    }
}

fn own_stream(api_type: ApiType, set_node_on_first_message_only: bool) -> ConfigSourceSpecifier {
    let target = grpc_service::TargetSpecifier::EnvoyGrpc(grpc_service::EnvoyGrpc {
        cluster_name: names::XDS_CLUSTER.into(),
        authority: names::XDS_CLUSTER.into(),
    });
    ConfigSourceSpecifier::ApiConfigSource(ApiConfigSource {
        api_type: api_type.into(),
        transport_api_version: ApiVersion::V3.into(),
        grpc_services: vec![GrpcService { target_specifier: Some(target) }],
        set_node_on_first_message_only,
    })
}

/// A type of resource, as the function that replaces its config sources.
struct Resource<M>(fn(&mut M, &ConfigSource));

impl<M: Message + Default> Vary for Resource<M> {
    fn variant(&self, audience: &Audience) -> Option<Audience> {
        let transport = audience.transport;
        (transport != Transport::Aggregated)
            .then(|| Audience { transport, place: Place::default() })
    }

    fn encode(&self, body: &Body, variant: &Audience) -> Body {
        // This crate encoded the body from the same types, so it decodes and loses nothing.
        let Ok(mut message) = M::decode(&*body.to_vec()) else { return body.clone() };
        self.0(&mut message, &config_source(variant.transport));
        message.encode_to_vec().into()
    }
}

fn in_cluster(cluster: &mut Cluster, source: &ConfigSource) {
    if let Some(eds) = &mut cluster.eds_cluster_config {
        eds.eds_config = Some(source.clone());
    }
}

fn in_listener(listener: &mut Listener, source: &ConfigSource) {
    for FilterChain { filters, transport_socket, .. } in &mut listener.filter_chains {
        for config in filters.iter_mut().filter_map(|filter| filter.config_type.as_mut()) {
            let filter::ConfigType::TypedConfig(config) = config;
            repack(config, |manager: &mut HttpConnectionManager| {
                if let Some(RouteSpecifier::Rds(rds)) = &mut manager.route_specifier {
                    rds.config_source = Some(source.clone());
                }
            });
        }
        if let Some(config) = transport_socket.as_mut().and_then(|it| it.config_type.as_mut()) {
            let transport_socket::ConfigType::TypedConfig(config) = config;
            repack(config, |tls: &mut DownstreamTlsContext| {
                let common = tls.common_tls_context.iter_mut();
                for secret in common.flat_map(|it| &mut it.tls_certificate_sds_secret_configs) {
                    secret.sds_config = Some(source.clone());
                }
            });
        }
    }
}

fn repack<M: Name + Default>(any: &mut Any, edit: impl FnOnce(&mut M)) {
    if let Some(mut message) = any.unpack() {
        edit(&mut message);
        *any = Any::pack(&message);
    }
}
