//! The names of resources. They are Contour's wherever that is safe, so that a running Envoy keeps
//! its connections when it changes control plane.

mod cluster;
mod short;

use isoline_base::{Key, Str};
use isoline_model::{Cluster, Listener, ServicePort};

pub use self::cluster::{cluster, key_server};
pub use self::short::{Clashes, shortened};
use crate::shard::Shard;

/// The listener on which HTTPProxy and Ingress serve TLS.
pub const HTTPS_LISTENER: &str = "ingress_https";
/// Where they mostly do under `gatewayRef`.
pub const GATEWAY_HTTPS_LISTENER: &str = "https-443";
/// The bootstrap's cluster for the control plane.
pub const XDS_CLUSTER: &str = "contour";
/// The bootstrap's cluster for Envoy's own admin socket.
pub const ADMIN_CLUSTER: &str = "envoy-admin";
/// No cluster has this name, so a share of traffic that is sent to it is refused.
pub const NO_CLUSTER: &str = "invalid-backend";
/// The runtime layer that comes from the control plane.
pub const RUNTIME_LAYER: &str = "dynamic";

/// What a cluster's statistics are filed under.
pub fn cluster_stats(cluster: &Cluster) -> String {
    let Key { namespace, name } = &cluster.target.service;
    format!("{namespace}_{name}_{}", cluster.port)
}

pub fn assignment(target: &ServicePort) -> String {
    let ServicePort { service, port_name, health_port_name } = target;
    match health_port_name {
        Some(health) => format!("{service}/{port_name}/{health}"),
        None if port_name.is_empty() => service.to_string(),
        // Or the Service could pass its pods off as those of an extension.
        None if service.namespace == "extension" => format!("{service}/{port_name}/"),
        None => format!("{service}/{port_name}"),
    }
}

/// An extension's cluster, and its assignment.
pub fn extension(key: &Key) -> Str {
    format!("extension/{key}").into()
}

/// The inverse of [`extension`].
pub fn source_of_extension(cluster: &str) -> Option<Key> {
    let (namespace, name) = cluster.strip_prefix("extension/")?.split_once('/')?;
    (!name.contains('/')).then(|| Key::new(namespace, name))
}

/// The object that an assignment, a cluster or a secret is named after.
pub fn source_of(name: &str) -> Option<Key> {
    let mut parts = name.split('/');
    Some(Key::new(parts.next()?, parts.next()?))
}

/// Leaves out the certificate's hash, so that rotation changes no listener. The slash keeps it out
/// of reach of the shared chain, whose secrets go by their hosts.
pub fn secret(secret: &Key) -> Str {
    secret.to_string().into()
}

/// The table of one host of a TLS listener.
pub fn host_table(listener: &Listener, host: &str) -> Str {
    format!("{}/{host}", table_prefix(listener)).into()
}

/// The inverse of [`host_table`].
pub fn host_of_table<'a>(listener: &Listener, table: &'a str) -> Option<&'a str> {
    table.strip_prefix(table_prefix(listener))?.strip_prefix('/')
}

/// The table for clients that name no known host.
pub fn fallback_table(listener: &Listener) -> Str {
    if listener.name == HTTPS_LISTENER {
        "ingress_fallbackcert".into()
    } else {
        format!("{}:fallbackcert", listener.name).into()
    }
}

/// One shard's table, its scope, and the key of that scope.
pub fn shard_table(listener: &Listener, shard: Shard) -> Str {
    format!("{}{shard}", shard_prefix(listener)).into()
}

/// The inverse of [`shard_table`].
pub fn shard_of_table(listener: &Listener, table: &str) -> Option<Shard> {
    u8::from_str_radix(table.strip_prefix(&shard_prefix(listener))?, 2).ok().map(Shard)
}

pub fn shard_prefix(listener: &Listener) -> String {
    format!("{}/shard/", listener.name)
}

/// The listener that holds one shard's certificates.
pub fn holder(listener: &Listener, shard: Shard) -> Str {
    if listener.name == HTTPS_LISTENER {
        format!("certificates/{shard}").into()
    } else {
        format!("certificates/{}/{shard}", listener.name).into()
    }
}

fn table_prefix(listener: &Listener) -> &str {
    if listener.name == HTTPS_LISTENER { "https" } else { &listener.name }
}
