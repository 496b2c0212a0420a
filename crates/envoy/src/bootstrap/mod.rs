//! The file that Envoy starts from: how to reach the control plane, and little else.

mod fleet;
mod options;
mod overload;
mod size;
mod stats;
mod tls;

use std::net::IpAddr;
use std::path::PathBuf;

pub use fleet::launch;
pub use options::{DnsLookupFamily, Error, Options, Protocol};
pub use overload::heap_within;
use serde_json::{Value, json};
pub use size::{Size, SizeError};
pub use stats::Stats;

use crate::names::{ADMIN_CLUSTER, RUNTIME_LAYER, XDS_CLUSTER};

/// The key in Envoy's node metadata under which `--node-name` reaches the control plane.
pub const NODE_NAME_KEY: &str = "isoline.node-name";

/// What to write. The caller writes it, and checks that the certificate files can be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Files {
    /// The bootstrap, as JSON.
    pub bootstrap: String,
    /// The files under `--resources-dir` that the bootstrap names, by their whole paths.
    pub resources: Vec<(PathBuf, String)>,
}

/// The bootstrap for `options`.
pub fn render(options: &Options) -> Result<Files, Error> {
    let (bootstrap, resources) = build(options, &tls::Peer::DEFAULT_GATEWAY)?;
    Ok(Files { bootstrap: print(bootstrap), resources })
}

fn build(options: &Options, peer: &tls::Peer) -> Result<(Value, Vec<(PathBuf, String)>), Error> {
    let options = &options.checked()?;
    let mut xds = xds_cluster(options);
    let mut resources = Vec::new();
    if let Some(tls) = tls::client(options, peer)? {
        xds["transport_socket"] = tls.socket;
        resources.extend(tls.files.into_iter().map(|(path, content)| (path, print(content))));
    }
    let source = config_source(options.protocol);
    let mut bootstrap = json!({
        "admin": {"address": admin_socket(options)},
        "static_resources": {"clusters": [xds, admin_cluster(options)]},
        "dynamic_resources": {"cds_config": source, "lds_config": source},
        // Envoy waits for this layer before it asks for anything else, so the limit on regular
        // expressions is raised by the time that it reads a route.
        "layered_runtime": {"layers": [
            {"name": RUNTIME_LAYER, "rtds_layer": {"name": RUNTIME_LAYER, "rtds_config": source}},
            {"name": "admin", "admin_layer": {}},
        ]},
    });
    if options.protocol == Protocol::Delta {
        bootstrap["dynamic_resources"]["ads_config"] = grpc_source("DELTA_GRPC");
    }
    // Envoy adds `--service-node` and `--service-cluster` to this node.
    if !options.zone.is_empty() {
        bootstrap["node"]["locality"]["zone"] = options.zone.as_str().into();
    }
    if !options.node_name.is_empty() {
        bootstrap["node"]["metadata"][NODE_NAME_KEY] = options.node_name.as_str().into();
    }
    stats::apply(options, &mut bootstrap);
    if let Some(manager) = overload::manager(options)? {
        bootstrap["overload_manager"] = manager;
    }
    Ok((bootstrap, resources))
}

fn print(mut json: Value) -> String {
    json.sort_all_objects();
    format!("{json:#}\n")
}

/// The JSON of an `Any`.
fn typed(message: &str, mut fields: Value) -> Value {
    fields["@type"] = format!("type.googleapis.com/{message}").into();
    fields
}

fn config_source(protocol: Protocol) -> Value {
    // With any other timeout, Envoy reports ready without its configuration.
    let mut source = json!({"initial_fetch_timeout": "0s", "resource_api_version": "V3"});
    match protocol {
        Protocol::Delta => source["ads"] = json!({}),
        Protocol::Sotw => source["api_config_source"] = grpc_source("GRPC"),
    }
    source
}

fn grpc_source(api_type: &str) -> Value {
    json!({
        "api_type": api_type,
        "transport_api_version": "V3",
        // The node lists every extension, in some 58 kB.
        "set_node_on_first_message_only": true,
        "grpc_services": [{"envoy_grpc": {
            "cluster_name": XDS_CLUSTER,
            "authority": XDS_CLUSTER,
            "retry_policy": {"retry_back_off": {"base_interval": "0.050s", "max_interval": "2s"}},
        }}],
    })
}

fn xds_cluster(options: &Options) -> Value {
    let Options { xds_address, xds_port, .. } = options;
    let address = json!({"socket_address": {"address": xds_address, "port_value": xds_port}});
    // Separate streams take one request for every cluster, far above Envoy's default of 1,024.
    let thresholds = ["HIGH", "DEFAULT"].map(|priority| {
        json!({
            "priority": priority,
            "max_connections": 100_000,
            "max_pending_requests": 100_000,
            "max_requests": 60_000_000,
            "max_retries": 50,
            "track_remaining": true,
        })
    });
    json!({
        "name": XDS_CLUSTER,
        "alt_stat_name": xds_stats_name(options),
        "type": if xds_address.parse::<IpAddr>().is_ok() { "STATIC" } else { "STRICT_DNS" },
        "dns_lookup_family": match options.dns_lookup_family {
            DnsLookupFamily::Auto => "AUTO",
            DnsLookupFamily::V4 => "V4_ONLY",
            DnsLookupFamily::V6 => "V6_ONLY",
            DnsLookupFamily::All => "ALL",
        },
        "connect_timeout": "5s",
        "load_assignment": assignment(XDS_CLUSTER, address),
        "circuit_breakers": {"thresholds": thresholds},
        "upstream_connection_options": {
            "tcp_keepalive": {"keepalive_time": 30, "keepalive_interval": 5, "keepalive_probes": 3},
        },
        "typed_extension_protocol_options": http2_options(options.protocol),
    })
}

fn xds_stats_name(options: &Options) -> String {
    format!("{}_{XDS_CLUSTER}_{}", options.namespace, options.xds_port)
}

fn http2_options(protocol: Protocol) -> Value {
    const MESSAGE: &str = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
    // With Envoy's 15% of jitter on the interval, a dead peer is found within 27 s.
    let pings = json!({"connection_keepalive": {"interval": "10s", "timeout": "15s"}});
    let mut options = json!({"explicit_http_config": {"http2_protocol_options": pings}});
    if protocol == Protocol::Delta {
        // A new stream gets a new connection, and so may land on another replica.
        options["common_http_protocol_options"] = json!({"max_requests_per_connection": 1});
    } else {
        // Past its default of 1,024, Envoy opens more connections, and updates lose their order.
        options["explicit_http_config"]["http2_protocol_options"]["max_concurrent_streams"] =
            500_000.into();
    }
    json!({MESSAGE: typed(MESSAGE, options)})
}

fn admin_cluster(options: &Options) -> Value {
    json!({
        "name": ADMIN_CLUSTER,
        "alt_stat_name": format!("{}_{ADMIN_CLUSTER}_{}", options.namespace, options.admin_port),
        "type": "STATIC",
        "connect_timeout": "0.250s",
        "load_assignment": assignment(ADMIN_CLUSTER, admin_socket(options)),
    })
}

fn admin_socket(options: &Options) -> Value {
    json!({"pipe": {"path": options.admin_address, "mode": 0o644}})
}

fn assignment(cluster: &str, address: Value) -> Value {
    let endpoint = json!({"endpoint": {"address": address}});
    json!({"cluster_name": cluster, "endpoints": [{"lb_endpoints": [endpoint]}]})
}
