//! The config sources inside clusters and listeners, which follow how an Envoy connected.

use std::sync::{Arc, LazyLock};

use isoline_base::Place;
use isoline_proto::envoy::config::cluster::v3::Cluster;
use isoline_proto::envoy::config::core::v3::api_config_source::ApiType;
use isoline_proto::envoy::config::core::v3::config_source::ConfigSourceSpecifier;
use isoline_proto::envoy::config::core::v3::{
    AggregatedConfigSource, ApiConfigSource, ApiVersion, ConfigSource, GrpcService, grpc_service,
};
use isoline_proto::google::protobuf::Duration;
use isoline_resource::{Audience, Body, Transport, Vary};
use prost::Message;

use crate::names;

/// Shared by every cluster.
pub static CLUSTER: LazyLock<Arc<dyn Vary>> = LazyLock::new(|| Arc::new(AnyCluster));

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
        grpc_services: vec![GrpcService { target_specifier: Some(target), timeout: None }],
        set_node_on_first_message_only,
    })
}

fn variant(audience: &Audience) -> Option<Audience> {
    let transport = audience.transport;
    (transport != Transport::Aggregated).then(|| Audience { transport, place: Place::default() })
}

/// A resource that is encoded afresh for each transport.
pub struct ByTransport<F>(pub F);

impl<F: Fn(Transport) -> Body + Send + Sync> Vary for ByTransport<F> {
    fn variant(&self, audience: &Audience) -> Option<Audience> {
        variant(audience)
    }

    fn encode(&self, _: &Body, variant: &Audience) -> Body {
        self.0(variant.transport)
    }
}

/// Edits a cluster's body, so that no cluster has to keep what it was made from.
struct AnyCluster;

impl Vary for AnyCluster {
    fn variant(&self, audience: &Audience) -> Option<Audience> {
        variant(audience)
    }

    fn encode(&self, body: &Body, variant: &Audience) -> Body {
        // This crate encoded the body from the same types, so it decodes and loses nothing.
        let Ok(mut cluster) = Cluster::decode(&*body.to_vec()) else { return body.clone() };
        if let Some(eds) = &mut cluster.eds_cluster_config {
            eds.eds_config = Some(config_source(variant.transport));
        }
        cluster.encode_to_vec().into()
    }
}
