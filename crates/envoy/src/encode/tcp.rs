//! The TCP proxy.

use isoline_model::{Backend, IpFilter, Listener, TcpProxy};
use isoline_proto::envoy::config::listener::v3::{Filter, filter};
use isoline_proto::envoy::extensions::filters::network::tcp_proxy::v3::tcp_proxy::{
    ClusterSpecifier, WeightedCluster, weighted_cluster::ClusterWeight,
};
use isoline_proto::envoy::extensions::filters::network::tcp_proxy::v3::{self as wire};
use isoline_proto::google::protobuf::Any;

use super::policy::ip_filter;
use super::{Globals, access_log, seconds};
use crate::names;

/// Contour's: longer than the two hours after which Linux sends its first keepalive.
const IDLE_SECONDS: i64 = 9001;

pub fn filters(
    proxy: &TcpProxy,
    rule: Option<&IpFilter>,
    listener: &Listener,
    globals: &Globals,
) -> Vec<Filter> {
    let clusters = match <[_; 1]>::try_from(shares(proxy, globals)) {
        Ok([(only, _)]) => ClusterSpecifier::Cluster(only),
        Err(several) => {
            let weigh = |(name, weight)| ClusterWeight { name, weight };
            let clusters = several.into_iter().map(weigh).collect();
            ClusterSpecifier::WeightedClusters(WeightedCluster { clusters })
        }
    };
    let config = wire::TcpProxy {
        stat_prefix: listener.name.to_string(),
        cluster_specifier: Some(clusters),
        idle_timeout: Some(seconds(IDLE_SECONDS)),
        access_log: access_log::to_file(&listener.access_log, &globals.settings.access_log),
    };
    let guard = rule.map(|rule| ("rbac", ip_filter::of_connections(rule, &listener.name)));
    let filter = |(name, config)| Filter {
        name: format!("envoy.filters.network.{name}"),
        config_type: Some(filter::ConfigType::TypedConfig(config)),
    };
    guard.into_iter().chain([("tcp_proxy", Any::pack(&config))]).map(filter).collect()
}

/// Clusters and their weights. Never empty.
pub fn shares(proxy: &TcpProxy, globals: &Globals) -> Vec<(String, u32)> {
    let share = |it: &Backend| (globals.cluster_name(&it.cluster).to_string(), it.weight);
    let refuses = proxy.refused > 0 || proxy.backends.is_empty();
    let refused = refuses.then(|| (names::NO_CLUSTER.to_owned(), proxy.refused.max(1)));
    proxy.backends.iter().map(share).chain(refused).collect()
}
