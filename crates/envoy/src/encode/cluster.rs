//! Clusters.

use isoline_base::Str;
use isoline_model::{Cluster, Limits, UpstreamProtocol};
use isoline_proto::envoy::config::cluster::v3::circuit_breakers::Thresholds;
use isoline_proto::envoy::config::cluster::v3::cluster::{
    ClusterDiscoveryType, CommonLbConfig, DiscoveryType, EdsClusterConfig,
};
use isoline_proto::envoy::config::cluster::v3::{self as wire, CircuitBreakers};
use isoline_proto::envoy::config::core::v3 as core;
use isoline_proto::envoy::extensions::upstreams::http::v3::HttpProtocolOptions;
use isoline_proto::envoy::extensions::upstreams::http::v3::http_protocol_options::{
    ExplicitHttpConfig, UpstreamProtocolOptions, explicit_http_config::ProtocolConfig,
};
use isoline_proto::envoy::r#type::v3::Percent;
use isoline_proto::google::protobuf::Any;
use isoline_resource::{Resource, ResourceType, Transport};
use prost::Name;

use super::{resource, seconds, timeout, tls};
use crate::{assignment_id, names, transport};

pub fn cluster(name: Str, cluster: &Cluster) -> Resource {
    let endpoints = assignment_id(&cluster.target);
    let options =
        http_options(cluster).map(|it| (HttpProtocolOptions::full_name(), Any::pack(&it)));
    let message = wire::Cluster {
        name: name.to_string(),
        alt_stat_name: names::cluster_stats(cluster),
        cluster_discovery_type: Some(ClusterDiscoveryType::Type(DiscoveryType::Eds.into())),
        eds_cluster_config: Some(EdsClusterConfig {
            eds_config: Some(transport::config_source(Transport::Aggregated)),
            service_name: endpoints.name.to_string(),
        }),
        connect_timeout: Some(seconds(2)),
        common_lb_config: Some(balancing(cluster)),
        outlier_detection: cluster.prefers_near.then(ejection),
        circuit_breakers: limits(cluster).as_ref().map(circuit_breakers),
        typed_extension_protocol_options: options.into_iter().collect(),
        transport_socket: match cluster.protocol {
            UpstreamProtocol::Http1 | UpstreamProtocol::H2c => None,
            UpstreamProtocol::Tls => Some(tls::upstream(cluster.sni.as_deref(), &[])),
            UpstreamProtocol::H2 => Some(tls::upstream(cluster.sni.as_deref(), &["h2"])),
        },
    };
    Resource {
        needs: [endpoints].into(),
        vary: Some(transport::CLUSTER.clone()),
        ..resource(ResourceType::Cluster, name, &message)
    }
}

/// `None` where Envoy's defaults will do.
fn http_options(cluster: &Cluster) -> Option<HttpProtocolOptions> {
    let common = timeout(cluster.idle_timeout)
        .map(|limit| core::HttpProtocolOptions { idle_timeout: Some(limit), ..Default::default() });
    let protocol = match cluster.protocol {
        UpstreamProtocol::H2 | UpstreamProtocol::H2c => {
            ProtocolConfig::Http2ProtocolOptions(Default::default())
        }
        UpstreamProtocol::Http1 | UpstreamProtocol::Tls if common.is_none() => return None,
        UpstreamProtocol::Http1 | UpstreamProtocol::Tls => {
            ProtocolConfig::HttpProtocolOptions(Default::default())
        }
    };
    let explicit = ExplicitHttpConfig { protocol_config: Some(protocol) };
    Some(HttpProtocolOptions {
        common_http_protocol_options: common,
        upstream_protocol_options: Some(UpstreamProtocolOptions::ExplicitHttpConfig(explicit)),
    })
}

/// However few pods are healthy, the others get nothing. But where pods are ejected, all of them
/// may be, and then trying any beats answering 503.
fn balancing(cluster: &Cluster) -> CommonLbConfig {
    let value = if cluster.prefers_near { 1.0 } else { 0.0 };
    CommonLbConfig {
        healthy_panic_threshold: Some(Percent { value }),
        update_merge_window: cluster.prefers_near.then(|| seconds(0)),
    }
}

/// The pods of a dead zone stay listed for most of a minute, and each request would wait out a
/// connection to them before it failed over. No response of a pod counts against it.
fn ejection() -> wire::OutlierDetection {
    wire::OutlierDetection {
        split_external_local_origin_errors: true,
        consecutive_local_origin_failure: Some(3),
        enforcing_consecutive_5xx: Some(0),
        enforcing_success_rate: Some(0),
        enforcing_local_origin_success_rate: Some(0),
        max_ejection_percent: Some(100),
        interval: Some(seconds(2)),
        base_ejection_time: Some(seconds(10)),
        max_ejection_time: Some(seconds(30)),
    }
}

/// Every request may be failing over at once, and Envoy's default allows three retries.
fn limits(cluster: &Cluster) -> Option<Limits> {
    /// Envoy's default limit on requests.
    const REQUESTS: u32 = 1024;
    let mut limits = cluster.limits.as_deref().cloned();
    if cluster.prefers_near {
        let limits = limits.get_or_insert_default();
        limits.retries = limits.retries.or(limits.requests).or(Some(REQUESTS));
    }
    limits
}

fn circuit_breakers(limits: &Limits) -> CircuitBreakers {
    CircuitBreakers {
        thresholds: vec![Thresholds {
            max_connections: limits.connections,
            max_pending_requests: limits.pending_requests,
            max_requests: limits.requests,
            max_retries: limits.retries,
            track_remaining: true,
        }],
        per_host_thresholds: vec![Thresholds {
            max_connections: limits.connections_per_endpoint,
            track_remaining: true,
            ..Default::default()
        }],
    }
}
