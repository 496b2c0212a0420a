//! Clusters: of a service port, of an extension, and of a key server.

use std::sync::Arc;

use isoline_base::Str;
use isoline_model::{
    Balancing, Cluster, ClusterPolicy, DnsFamily, Extension, External, KeyServer, Limits,
    SlowStart, Timeout, UpstreamProtocol,
};
use isoline_proto::envoy::config::cluster::v3::circuit_breakers::Thresholds;
use isoline_proto::envoy::config::cluster::v3::cluster::{
    ClusterDiscoveryType, CommonLbConfig, DiscoveryType, DnsLookupFamily, EdsClusterConfig,
    LbConfig, LbPolicy, LeastRequestLbConfig, RoundRobinLbConfig, SlowStartConfig,
    common_lb_config,
};
use isoline_proto::envoy::config::cluster::v3::{self as wire, CircuitBreakers};
use isoline_proto::envoy::config::core::v3 as core;
use isoline_proto::envoy::extensions::upstreams::http::v3::HttpProtocolOptions;
use isoline_proto::envoy::extensions::upstreams::http::v3::http_protocol_options::{
    ExplicitHttpConfig, UpstreamProtocolOptions, explicit_http_config::ProtocolConfig,
};
use isoline_proto::envoy::r#type::v3::Percent;
use isoline_proto::google::protobuf::Any;
use isoline_resource::{Resource, ResourceId, ResourceType, Transport};
use prost::{Message, Name};

use super::policy::health_check;
use super::{duration, endpoints, resource, seconds, timeout, tls};
use crate::settings::{Clusters, Settings};
use crate::transport::{self, ByTransport, config_source};
use crate::{assignment_id, extension_assignment_id, names};

/// What every kind of cluster has.
struct Connections<'a> {
    protocol: UpstreamProtocol,
    sni: Option<&'a str>,
    idle_timeout: Timeout,
    max_requests: Option<u32>,
    policy: &'a ClusterPolicy,
}

pub fn of_service(name: Str, cluster: &Arc<Cluster>, settings: &Arc<Settings>) -> Resource {
    let policy = cluster.policy.as_deref();
    let is_external = policy.is_some_and(|policy| policy.external.is_some());
    let endpoints = (!is_external).then(|| assignment_id(&cluster.target));
    let (cluster, settings, id) = (cluster.clone(), settings.clone(), name.clone());
    let encode = move |transport| service_message(&id, &cluster, &settings.clusters, transport);
    finish(name, endpoints, policy, encode)
}

pub fn of_extension(name: Str, extension: &Arc<Extension>, settings: &Arc<Settings>) -> Resource {
    let endpoints = extension_assignment_id(&extension.key);
    let (it, settings, id) = (extension.clone(), settings.clone(), name.clone());
    let assignment = endpoints.name.clone();
    let encode = move |transport| {
        let connections = Connections {
            protocol: it.protocol,
            sni: it.sni.as_deref(),
            idle_timeout: it.idle_timeout,
            max_requests: None,
            policy: &it.policy,
        };
        let mut message = common(&id, &connections, &settings.clusters, transport);
        message.alt_stat_name = id.replace('/', "_");
        message.circuit_breakers = it.limits.as_ref().map(circuit_breakers);
        use_assignment(&mut message, &assignment, transport);
        // With one service the cluster equals Contour's, so a migration resets no call under way.
        let by_weight =
            common_lb_config::LocalityConfigSpecifier::LocalityWeightedLbConfig(Default::default());
        message.common_lb_config.get_or_insert_default().locality_config_specifier =
            (it.services.len() > 1).then_some(by_weight);
        message
    };
    finish(name, Some(endpoints), Some(&extension.policy), encode)
}

pub fn of_key_server(name: Str, server: &KeyServer, settings: &Settings) -> Resource {
    let connections = Connections {
        protocol: if server.tls { UpstreamProtocol::Tls } else { UpstreamProtocol::Http1 },
        sni: Some(&server.host),
        idle_timeout: Timeout::Default,
        max_requests: None,
        policy: &ClusterPolicy { validation: server.validation.clone(), ..Default::default() },
    };
    let mut message = common(&name, &connections, &settings.clusters, Transport::Aggregated);
    let external = External { host: server.host.clone(), health_port: None };
    let family = server.family.unwrap_or(settings.clusters.dns_family);
    use_dns(&mut message, &external, server.port, family);
    resource(ResourceType::Cluster, name, &message)
}

fn finish(
    name: Str,
    endpoints: Option<ResourceId>,
    policy: Option<&ClusterPolicy>,
    encode: impl Fn(Transport) -> wire::Cluster + Send + Sync + 'static,
) -> Resource {
    let certificate = policy.and_then(|policy| policy.client_certificate.as_ref());
    let secret = certificate
        .map(|it| ResourceId { kind: ResourceType::Secret, name: names::secret(&it.secret) });
    let plain = resource(ResourceType::Cluster, name, &encode(Transport::Aggregated));
    let vary = if secret.is_some() {
        Some(Arc::new(ByTransport(move |transport| encode(transport).encode_to_vec().into())) as _)
    } else {
        endpoints.is_some().then(|| transport::CLUSTER.clone())
    };
    Resource { needs: endpoints.into_iter().chain(secret).collect(), vary, ..plain }
}

fn service_message(
    name: &str,
    cluster: &Cluster,
    settings: &Clusters,
    transport: Transport,
) -> wire::Cluster {
    let plain = ClusterPolicy::default();
    let connections = Connections {
        protocol: cluster.protocol,
        sni: cluster.sni.as_deref(),
        idle_timeout: cluster.idle_timeout,
        max_requests: settings.max_requests_per_connection,
        policy: cluster.policy.as_deref().unwrap_or(&plain),
    };
    let mut message = wire::Cluster {
        alt_stat_name: names::cluster_stats(cluster),
        circuit_breakers: limits(cluster).as_ref().map(circuit_breakers),
        per_connection_buffer_limit_bytes: settings.buffer_limit,
        ..common(name, &connections, settings, transport)
    };
    match &connections.policy.external {
        Some(external) => use_dns(&mut message, external, cluster.port, settings.dns_family),
        None => use_assignment(&mut message, &names::assignment(&cluster.target), transport),
    }
    if cluster.prefers_near {
        message.outlier_detection = Some(ejection());
        // Where pods are ejected, all of them may be, and then trying any beats answering 503.
        message.common_lb_config =
            Some(CommonLbConfig { update_merge_window: Some(seconds(0)), ..panicking_below(1.0) });
    }
    message
}

fn common(
    name: &str,
    it: &Connections<'_>,
    settings: &Clusters,
    transport: Transport,
) -> wire::Cluster {
    let ClusterPolicy {
        balancing, slow_start, health_check, validation, client_certificate, ..
    } = it.policy;
    let secure = || {
        let secret = (client_certificate.as_ref())
            .map(|own| tls::fetched(&names::secret(&own.secret), &config_source(transport)));
        let is_http2 = it.protocol == UpstreamProtocol::H2;
        let upstream =
            tls::Upstream { sni: it.sni, is_http2, validation: validation.as_ref(), secret };
        tls::upstream(upstream, &settings.tls)
    };
    let lb_policy = match balancing {
        Balancing::RoundRobin => LbPolicy::RoundRobin,
        Balancing::LeastRequest => LbPolicy::LeastRequest,
        Balancing::Random => LbPolicy::Random,
        Balancing::Cookie | Balancing::RequestHash => LbPolicy::RingHash,
    };
    let options = http_options(it).map(|it| (HttpProtocolOptions::full_name(), Any::pack(&it)));
    wire::Cluster {
        name: name.into(),
        connect_timeout: Some(duration(settings.connect_timeout)),
        // However few pods are healthy, the others get nothing.
        common_lb_config: Some(panicking_below(0.0)),
        lb_policy: lb_policy.into(),
        lb_config: slow_start.as_ref().map(|slow_start| ramp(slow_start, *balancing)),
        health_checks: health_check
            .iter()
            .map(|check| health_check::check(check, it.protocol))
            .collect(),
        // A deleted pod goes at once, though it still passes its checks.
        ignore_health_on_host_removal: health_check.is_some(),
        typed_extension_protocol_options: options.into_iter().collect(),
        transport_socket: matches!(it.protocol, UpstreamProtocol::Tls | UpstreamProtocol::H2)
            .then(secure),
        ..Default::default()
    }
}

fn use_assignment(message: &mut wire::Cluster, assignment: &str, transport: Transport) {
    message.cluster_discovery_type = Some(ClusterDiscoveryType::Type(DiscoveryType::Eds.into()));
    message.eds_cluster_config = Some(EdsClusterConfig {
        eds_config: Some(config_source(transport)),
        service_name: assignment.into(),
    });
}

fn use_dns(message: &mut wire::Cluster, external: &External, port: u16, family: DnsFamily) {
    let (discovery, lookup) = match family {
        _ if external.host.parse::<std::net::IpAddr>().is_ok() => {
            (DiscoveryType::Static, DnsLookupFamily::Auto)
        }
        DnsFamily::Auto => (DiscoveryType::StrictDns, DnsLookupFamily::Auto),
        DnsFamily::V4 => (DiscoveryType::StrictDns, DnsLookupFamily::V4Only),
        DnsFamily::V6 => (DiscoveryType::StrictDns, DnsLookupFamily::V6Only),
        // One host with all the addresses, so that Envoy takes the family that connects.
        DnsFamily::All => (DiscoveryType::LogicalDns, DnsLookupFamily::All),
    };
    message.cluster_discovery_type = Some(ClusterDiscoveryType::Type(discovery.into()));
    message.dns_lookup_family = lookup.into();
    message.load_assignment = Some(endpoints::of_name(&message.name, external, port));
}

/// `None` where Envoy's defaults will do.
fn http_options(it: &Connections<'_>) -> Option<HttpProtocolOptions> {
    let common = core::HttpProtocolOptions {
        idle_timeout: timeout(it.idle_timeout),
        max_requests_per_connection: it.max_requests,
        ..Default::default()
    };
    let common = Some(common).filter(|common| *common != Default::default());
    let protocol = match it.protocol {
        UpstreamProtocol::H2 | UpstreamProtocol::H2c => {
            ProtocolConfig::Http2ProtocolOptions(Default::default())
        }
        UpstreamProtocol::Udp => return None,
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

fn panicking_below(value: f64) -> CommonLbConfig {
    CommonLbConfig { healthy_panic_threshold: Some(Percent { value }), ..Default::default() }
}

fn ramp(slow_start: &SlowStart, balancing: Balancing) -> LbConfig {
    let slow_start_config = Some(SlowStartConfig {
        slow_start_window: Some(duration(slow_start.window)),
        aggression: Some(core::RuntimeDouble {
            default_value: f64::from_bits(slow_start.aggression_bits),
            runtime_key: "contour.slowstart.aggression".into(),
        }),
        min_weight_percent: Some(Percent { value: slow_start.min_weight_percent.into() }),
    });
    if balancing == Balancing::LeastRequest {
        LbConfig::LeastRequestLbConfig(LeastRequestLbConfig { slow_start_config })
    } else {
        LbConfig::RoundRobinLbConfig(RoundRobinLbConfig { slow_start_config })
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
    /// Each client of a UDP port counts as a connection until it has been silent for a minute.
    const UDP_SESSIONS: u32 = 16_384;
    let mut limits = cluster.limits.as_deref().cloned();
    if cluster.protocol == UpstreamProtocol::Udp {
        limits.get_or_insert_default().connections.get_or_insert(UDP_SESSIONS);
    }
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
