//! What every Envoy does.

use std::path::PathBuf;
use std::time::Duration;

use isoline_base::duration;
use isoline_envoy::settings::{
    Clusters, Compression, Http, HttpVersions, ServerHeader, Sockets, StatsTls,
};
use isoline_envoy::{Layout, Settings, Turnover};
use isoline_model::{DnsFamily, Timeout};

use super::ports::Ports;
use super::{access_log, tls};
use crate::Error;
use crate::given::{Setting, choose};

/// As in kube-apiserver. Beyond it, clients spend their time connecting.
const MOST_GOAWAY_CHANCE: f64 = 0.02;
/// Envoy counts whole milliseconds, and would take less as no time, or as no limit.
const SHORTEST_DURATION: Duration = Duration::from_millis(1);

pub fn settings(root: Setting<'_>, ports: &Ports) -> Result<Settings, Error> {
    let envoy = root.at("envoy");
    let layouts = [("standard", Layout::Standard), ("sharded", Layout::Sharded)];
    let text = |path: PathBuf| path.to_string_lossy().into_owned();
    Ok(Settings {
        stats_address: ports.envoy_metrics,
        stats_tls: tls::metrics_files(envoy.at("metrics.tls"))?.map(|files| StatsTls {
            certificate: text(files.certificate),
            key: text(files.key),
            authority: files.authority.map(text),
        }),
        health_address: Some(ports.envoy_health).filter(|health| *health != ports.envoy_metrics),
        enforced_health_address: ports.envoy_enforced_health,
        admin_port: ports.envoy_admin,
        turnover: turnover(root)?,
        layout: root.at("isoline.envoyLayout").choice(&layouts)?.unwrap_or_default(),
        sockets: sockets(envoy.at("listener"), ports)?,
        http: http(envoy)?,
        tls: tls::parameters(envoy.at("listener.tls"))?,
        access_log: access_log::settings(envoy.at("logging"))?,
        clusters: clusters(envoy)?,
        serves_gateway_ref: root.at("gateway.gatewayRef").key()?.is_some(),
    })
}

fn turnover(root: Setting<'_>) -> Result<Turnover, Error> {
    let jitter = root.at("isoline.envoyMaxConnectionDurationJitter");
    let chance = root.at("isoline.envoyGoawayChance").fraction(MOST_GOAWAY_CHANCE)?;
    let turnover = Turnover {
        goaway_chance: chance.unwrap_or_default(),
        max_duration: match timeout(root.at("envoy.timeouts.maxConnectionDuration"))? {
            Timeout::After(age) => age,
            Timeout::Default | Timeout::Disabled => Duration::ZERO,
        },
        jitter_percent: jitter.fraction(100.0)?.unwrap_or_default(),
    };
    if turnover.jitter_percent > 0.0 && turnover.max_duration.is_zero() {
        return Err(jitter.fault("needs a maximum connection duration to lengthen"));
    }
    Ok(turnover)
}

fn sockets(listener: Setting<'_>, ports: &Ports) -> Result<Sockets, Error> {
    let class = listener.at("socketOptions.trafficClass");
    let traffic_class = class.integer(0..=u8::MAX)?.unwrap_or_default();
    // Envoy would drop an IPv4 listener over it, and still turn ready.
    if traffic_class != 0 && (ports.envoy_http.is_ipv4() || ports.envoy_https.is_ipv4()) {
        return Err(class.fault("needs IPv6 addresses, such as ::, for Envoy's HTTP and HTTPS"));
    }
    Ok(Sockets {
        proxy_protocol: listener.at("useProxyProtocol").flag()?,
        exact_balance: listener.at("connectionBalancer").choice(&[("exact", ())])?.is_some(),
        buffer_limit: limit(listener.at("per-connection-buffer-limit-bytes"))?,
        tos: listener.at("socketOptions.tos").integer(0..=u8::MAX)?.unwrap_or_default(),
        traffic_class,
        max_connections: limit(listener.at("maxConnectionsPerListener"))?,
    })
}

fn http(envoy: Setting<'_>) -> Result<Http, Error> {
    let (listener, network, usual) = (envoy.at("listener"), envoy.at("network"), Http::default());
    let timeout = |name| timeout(envoy.at("timeouts").at(name));
    let compression = listener.at("compression.algorithm").choice(&[
        ("gzip", Some(Compression::Gzip)),
        ("brotli", Some(Compression::Brotli)),
        ("zstd", Some(Compression::Zstd)),
        ("disabled", None),
    ])?;
    let server_header = listener.at("serverHeaderTransformation").choice(&[
        ("overwrite", ServerHeader::Overwrite),
        ("append_if_absent", ServerHeader::AppendIfAbsent),
        ("pass_through", ServerHeader::PassThrough),
    ])?;
    let streams = listener.at("httpMaxConcurrentStreams");
    Ok(Http {
        versions: versions(envoy.at("defaultHTTPVersions"))?,
        compression: compression.unwrap_or(usual.compression),
        server_header: server_header.unwrap_or(usual.server_header),
        allow_chunked_length: !listener.at("disableAllowChunkedLength").flag()?,
        merge_slashes: !listener.at("disableMergeSlashes").flag()?,
        strip_trailing_host_dot: network.at("stripTrailingHostDot").flag()?,
        trusted_hops: network.at("numTrustedHops").integer(0..=u32::MAX)?.unwrap_or_default(),
        max_requests_per_connection: limit(listener.at("maxRequestsPerConnection"))?,
        max_requests_per_io_cycle: limit(listener.at("maxRequestsPerIOCycle"))?,
        max_concurrent_streams: streams.integer(1..=i32::MAX.unsigned_abs())?,
        request_timeout: timeout("requestTimeout")?,
        connection_idle_timeout: timeout("connectionIdleTimeout")?,
        stream_idle_timeout: timeout("streamIdleTimeout")?,
        delayed_close_timeout: timeout("delayedCloseTimeout")?,
        shutdown_grace_period: timeout("connectionShutdownGracePeriod")?,
    })
}

fn versions(list: Setting<'_>) -> Result<HttpVersions, Error> {
    let names = [("HTTP/1.1", HttpVersions::Http1), ("HTTP/2", HttpVersions::Http2)];
    let mut chosen = None;
    for item in list.items() {
        if let Some(version) = item.parse(|text| choose(&text.to_uppercase(), &names))? {
            let is_another = chosen.is_some_and(|earlier| earlier != version);
            chosen = Some(if is_another { HttpVersions::Both } else { version });
        }
    }
    Ok(chosen.unwrap_or(HttpVersions::Both))
}

fn clusters(envoy: Setting<'_>) -> Result<Clusters, Error> {
    let (cluster, connect) = (envoy.at("cluster"), envoy.at("timeouts.connectTimeout"));
    let dns_family = cluster.at("dnsLookupFamily").choice(&[
        ("auto", DnsFamily::Auto),
        ("v4", DnsFamily::V4),
        ("v6", DnsFamily::V6),
        ("all", DnsFamily::All),
    ])?;
    Ok(Clusters {
        connect_timeout: match timeout(connect)? {
            Timeout::After(limit) => limit,
            Timeout::Default => Clusters::default().connect_timeout,
            Timeout::Disabled => return Err(connect.fault("Envoy needs a limit, such as 2s")),
        },
        dns_family: dns_family.unwrap_or_default(),
        max_requests_per_connection: limit(cluster.at("maxRequestsPerConnection"))?,
        buffer_limit: limit(cluster.at("per-connection-buffer-limit-bytes"))?,
        tls: tls::parameters(cluster.at("upstreamTLS"))?,
    })
}

fn limit(setting: Setting<'_>) -> Result<Option<u32>, Error> {
    setting.integer(1..=u32::MAX)
}

fn timeout(setting: Setting<'_>) -> Result<Timeout, Error> {
    let timeout = setting.parse(|text| match (text, duration::parse(text)) {
        ("infinity" | "infinite", _) => Ok(Timeout::Disabled),
        (_, Ok(Duration::ZERO)) => Ok(Timeout::Default),
        (_, Ok(limit)) if limit >= SHORTEST_DURATION => Ok(Timeout::After(limit)),
        (_, Ok(_)) => Err(format!("expected 0s, or at least {SHORTEST_DURATION:?}")),
        (_, Err(error)) => Err(error.to_string()),
    });
    Ok(timeout?.unwrap_or_default())
}
