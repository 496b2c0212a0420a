//! The names of resources. They are Contour's wherever that is safe, so that a running Envoy keeps
//! its connections when it changes control plane.
//!
//! No name is shortened: Contour's six-digit suffix lets two services end up with one cluster.

use std::time::Duration;

use isoline_base::{Key, Str};
use isoline_model::{Cluster, Listener, ServicePort, Timeout, UpstreamProtocol};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use crate::shard::Shard;

/// The listener on which HTTPProxy and Ingress serve TLS.
pub const HTTPS_LISTENER: &str = "ingress_https";
/// The bootstrap's cluster for the control plane.
pub const XDS_CLUSTER: &str = "contour";
/// The bootstrap's cluster for Envoy's own admin socket.
pub const ADMIN_CLUSTER: &str = "envoy-admin";
/// The runtime layer that comes from the control plane.
pub const RUNTIME_LAYER: &str = "dynamic";

/// Covers whatever can differ between two routes to a port. The rest comes from the Service.
pub fn cluster(cluster: &Cluster) -> Str {
    let protocol = match cluster.protocol {
        UpstreamProtocol::Http1 => "",
        UpstreamProtocol::Tls => "tls",
        UpstreamProtocol::H2 => "h2",
        UpstreamProtocol::H2c => "h2c",
    };
    let sni = cluster.sni.as_deref().unwrap_or_default();
    let idle = match cluster.idle_timeout {
        Timeout::Default => String::new(),
        Timeout::Disabled => "0s".into(),
        Timeout::After(limit) => go_duration(limit),
    };
    let gap = if sni.is_empty() || is_self_delimiting(cluster.protocol, sni) { "" } else { "\0" };
    let settings = [protocol, sni, &idle].join(gap);
    let sum = digest(&SHA1_FOR_LEGACY_USE_ONLY, settings.as_bytes());
    let hash = sum.as_ref().iter().take(5).fold(0, |hash, &byte| hash << 8 | u64::from(byte));
    format!("{}/{}/{hash:010x}", cluster.target.service, cluster.port).into()
}

/// Contour hashes the settings run together, so `db1` with `5s` looks like `db` with `15s`, and
/// `h2` to `c` like `h2c`. Only such names need a separator, and with it a hash of our own.
fn is_self_delimiting(protocol: UpstreamProtocol, sni: &str) -> bool {
    let last_label = sni.rsplit('.').next().unwrap_or_default();
    matches!(protocol, UpstreamProtocol::Tls | UpstreamProtocol::H2)
        && sni != "c"
        && !last_label.is_empty()
        && !last_label.contains(|c: char| c.is_ascii_digit())
}

/// A duration of at least a millisecond as Go prints it, such as `1.5ms` or `1h0m30s`.
fn go_duration(duration: Duration) -> String {
    fn decimal(whole: u64, fraction: u32, digits: usize) -> String {
        let text = format!("{whole}.{fraction:0digits$}");
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    }
    let (total, nanos) = (duration.as_secs(), duration.subsec_nanos());
    let seconds = decimal(total % 60, nanos, 9);
    match total {
        0 => format!("{}ms", decimal(duration.subsec_millis().into(), nanos % 1_000_000, 6)),
        1..60 => format!("{seconds}s"),
        60..3600 => format!("{}m{seconds}s", total / 60),
        _ => format!("{}h{}m{seconds}s", total / 3600, total / 60 % 60),
    }
}

/// What a cluster's statistics are filed under.
pub fn cluster_stats(cluster: &Cluster) -> String {
    let Key { namespace, name } = &cluster.target.service;
    format!("{namespace}_{name}_{}", cluster.port)
}

pub fn assignment(target: &ServicePort) -> String {
    if target.port_name.is_empty() {
        target.service.to_string()
    } else {
        format!("{}/{}", target.service, target.port_name)
    }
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
pub fn holder(shard: Shard) -> Str {
    format!("certificates/{shard}").into()
}

fn table_prefix(listener: &Listener) -> &str {
    if listener.name == HTTPS_LISTENER { "https" } else { &listener.name }
}
