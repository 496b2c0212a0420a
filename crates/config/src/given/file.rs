//! The configuration file: its keys, and the setting that each stands for.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::node::Node;
use super::yaml::{self, Origin};
use crate::Error;
use crate::spec::SCHEMA;

/// The most that a ConfigMap holds.
const LARGEST: u64 = 1 << 20;

/// Below a key, the file has the same keys as the setting. `process` is in no ContourConfiguration.
#[rustfmt::skip]
const KEYS: &[(&str, &str)] = &[
    ("debug", "process.debug"),
    ("incluster", "process.incluster"),
    ("kubeconfig", "process.kubeconfig"),
    ("kubernetesClientQPS", "process.qps"),
    ("kubernetesClientBurst", "process.burst"),
    ("ingress-status-address", "ingress.statusAddress"),
    ("envoy-service-name", "envoy.service.name"),
    ("envoy-service-namespace", "envoy.service.namespace"),
    ("accesslog-format", "envoy.logging.accessLogFormat"),
    ("accesslog-format-string", "envoy.logging.accessLogFormatString"),
    ("json-fields", "envoy.logging.accessLogJSONFields"),
    ("accesslog-level", "envoy.logging.accessLogLevel"),
    ("tls.minimum-protocol-version", "envoy.listener.tls.minimumProtocolVersion"),
    ("tls.maximum-protocol-version", "envoy.listener.tls.maximumProtocolVersion"),
    ("tls.cipher-suites", "envoy.listener.tls.cipherSuites"),
    ("tls.fallback-certificate", "httpproxy.fallbackCertificate"),
    ("tls.envoy-client-certificate", "envoy.clientCertificate"),
    ("disablePermitInsecure", "httpproxy.disablePermitInsecure"),
    ("disableAllowChunkedLength", "envoy.listener.disableAllowChunkedLength"),
    ("disableMergeSlashes", "envoy.listener.disableMergeSlashes"),
    ("serverHeaderTransformation", "envoy.listener.serverHeaderTransformation"),
    ("compression", "envoy.listener.compression"),
    ("default-http-versions", "envoy.defaultHTTPVersions"),
    ("omEnforcedHealthListener", "envoy.omEnforcedHealth"),
    ("listener.connection-balancer", "envoy.listener.connectionBalancer"),
    ("listener.max-requests-per-connection", "envoy.listener.maxRequestsPerConnection"),
    ("listener.per-connection-buffer-limit-bytes", "envoy.listener.per-connection-buffer-limit-bytes"),
    ("listener.socket-options.tos", "envoy.listener.socketOptions.tos"),
    ("listener.socket-options.traffic-class", "envoy.listener.socketOptions.trafficClass"),
    ("listener.max-requests-per-io-cycle", "envoy.listener.maxRequestsPerIOCycle"),
    ("listener.http2-max-concurrent-streams", "envoy.listener.httpMaxConcurrentStreams"),
    ("listener.max-connections-per-listener", "envoy.listener.maxConnectionsPerListener"),
    ("timeouts.request-timeout", "envoy.timeouts.requestTimeout"),
    ("timeouts.connection-idle-timeout", "envoy.timeouts.connectionIdleTimeout"),
    ("timeouts.stream-idle-timeout", "envoy.timeouts.streamIdleTimeout"),
    ("timeouts.max-connection-duration", "envoy.timeouts.maxConnectionDuration"),
    ("timeouts.delayed-close-timeout", "envoy.timeouts.delayedCloseTimeout"),
    ("timeouts.connection-shutdown-grace-period", "envoy.timeouts.connectionShutdownGracePeriod"),
    ("timeouts.connect-timeout", "envoy.timeouts.connectTimeout"),
    ("cluster.dns-lookup-family", "envoy.cluster.dnsLookupFamily"),
    ("cluster.max-requests-per-connection", "envoy.cluster.maxRequestsPerConnection"),
    ("cluster.per-connection-buffer-limit-bytes", "envoy.cluster.per-connection-buffer-limit-bytes"),
    ("cluster.circuit-breakers.max-connections", "envoy.cluster.circuitBreakers.maxConnections"),
    ("cluster.circuit-breakers.max-pending-requests", "envoy.cluster.circuitBreakers.maxPendingRequests"),
    ("cluster.circuit-breakers.max-requests", "envoy.cluster.circuitBreakers.maxRequests"),
    ("cluster.circuit-breakers.max-retries", "envoy.cluster.circuitBreakers.maxRetries"),
    ("cluster.circuit-breakers.per-host-max-connections", "envoy.cluster.circuitBreakers.perHostMaxConnections"),
    ("cluster.upstream-tls.minimum-protocol-version", "envoy.cluster.upstreamTLS.minimumProtocolVersion"),
    ("cluster.upstream-tls.maximum-protocol-version", "envoy.cluster.upstreamTLS.maximumProtocolVersion"),
    ("cluster.upstream-tls.cipher-suites", "envoy.cluster.upstreamTLS.cipherSuites"),
    ("network.num-trusted-hops", "envoy.network.numTrustedHops"),
    ("network.admin-port", "envoy.network.adminPort"),
    ("network.strip-trailing-host-dot", "envoy.network.stripTrailingHostDot"),
    ("metrics.contour.address", "metrics.address"),
    ("metrics.contour.port", "metrics.port"),
    ("metrics.contour.server-certificate-path", "metrics.tls.certFile"),
    ("metrics.contour.server-key-path", "metrics.tls.keyFile"),
    ("metrics.contour.ca-certificate-path", "metrics.tls.caFile"),
    ("metrics.envoy.address", "envoy.metrics.address"),
    ("metrics.envoy.port", "envoy.metrics.port"),
    ("metrics.envoy.server-certificate-path", "envoy.metrics.tls.certFile"),
    ("metrics.envoy.server-key-path", "envoy.metrics.tls.keyFile"),
    ("metrics.envoy.ca-certificate-path", "envoy.metrics.tls.caFile"),
    ("policy.request-headers", "policy.requestHeaders"),
    ("policy.response-headers", "policy.responseHeaders"),
    ("policy.applyToIngress", "policy.applyToIngress"),
    ("enableExternalNameService", "enableExternalNameService"),
    ("rateLimitService", "rateLimitService"),
    ("globalExtAuth", "globalExtAuth"),
    ("tracing", "tracing"),
    ("gateway", "gateway"),
    ("featureFlags", "featureFlags"),
    ("isoline", "isoline"),
];

const HEADER_MATCH: &str =
    "rateLimitService.defaultGlobalRateLimitPolicy.descriptors.entries.requestHeaderValueMatch";

/// The keys of the configuration file, as a JSON schema of their shapes.
pub static FILE_SCHEMA: LazyLock<Value> = LazyLock::new(file_schema);

fn file_schema() -> Value {
    let server = json!({"type": "object", "description": "Must be empty."});
    let mut schema = json!({"type": "object", "properties": {"server": server}});
    let mut settings = SCHEMA.clone();
    for (key, setting) in KEYS {
        *at(&mut schema, key) = at(&mut settings, setting).take();
    }
    // The file names an ExtensionService as `namespace/name`.
    let mut service =
        json!({"type": "string", "description": "The ExtensionService, as `namespace/name`."});
    for section in ["rateLimitService", "tracing"] {
        *at(&mut schema, &format!("{section}.extensionService")) = service.clone();
    }
    if let Some(keys) = at(&mut schema, "globalExtAuth")["properties"].as_object_mut() {
        keys.remove("extensionRef");
        service["aliasOf"] = "extensionRef".into();
        keys.insert("extensionService".into(), service);
    }
    // Contour's file has these two only in lower case, and this flag off unless it is set.
    for key in ["ignoreCase", "treatMissingAsEmpty"] {
        let path = format!("{HEADER_MATCH}.headers.{}", key.to_lowercase());
        *at(&mut schema, &path) = json!({"type": "boolean", "aliasOf": key, "description": format!("The same as `{key}`.")});
    }
    at(&mut schema, HEADER_MATCH)["properties"]["expectMatch"]["whenAbsent"] = "false".into();
    schema
}

/// The schema at `path`, which is made if need be. Lists are passed through.
fn at<'a>(schema: &'a mut Value, path: &str) -> &'a mut Value {
    path.split('.').fold(schema, |schema, key| {
        let object = if schema["type"] == "array" { &mut schema["items"] } else { schema };
        object["type"] = "object".into();
        &mut object["properties"][key]
    })
}

/// The path of the setting that `key` stands for.
pub fn setting_of(key: &str) -> &str {
    KEYS.iter().find(|(known, _)| *known == key).map_or(key, |(_, setting)| setting)
}

/// Adds the file's values to `settings`.
pub fn read(path: &Path, settings: &mut Node) -> Result<(), Error> {
    let bytes = load(path).map_err(|error| Error::Read(path.into(), error))?;
    let mut file = yaml::read(&bytes, &FILE_SCHEMA, Origin::File(&path.to_string_lossy()))?;
    for (key, setting) in KEYS {
        if let Some(value) = file.remove(key) {
            settings.insert(setting, value);
        }
    }
    Ok(())
}

fn load(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match File::open(path)?.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 {
        0..=LARGEST => Ok(bytes),
        _ => Err(io::Error::other("it is larger than 1 MiB")),
    }
}
