//! The settings of the control plane, and of routing.

use std::collections::BTreeMap;

use isoline_api::httpproxy::{Authorization, GlobalRateLimit};

use super::envoy::Envoy;
use super::sections;

sections! {
    /// The settings. Each has a default.
    struct Spec {
        /// Where Envoys connect; 0.0.0.0:8001 by default.
        xds_server: XdsServer,
        /// Which objects are served, and the address in their status.
        ingress: Ingress,
        /// Where /debug is served; 127.0.0.1:6060 by default.
        debug: DebugServer,
        /// Where /healthz and /readyz are served; 0.0.0.0:8000 by default.
        health: HealthServer,
        /// Where /metrics is served; 0.0.0.0:8000 by default.
        metrics: MetricsServer,
        /// What every Envoy does.
        envoy: Envoy,
        /// Binds one Gateway to the Envoys that serve HTTPProxy and Ingress. No other is served.
        gateway: Gateway,
        /// What HTTPProxies may do.
        httpproxy: HttpProxy,
        /// Lets routes use Services of type ExternalName, and so reach whatever Envoy can.
        enable_external_name_service: bool,
        /// The server that allows or refuses requests for hosts that name none.
        global_ext_auth: Authorization,
        /// The server that keeps global rate limits.
        rate_limit_service: RateLimitService,
        /// Header changes for every route.
        policy: Policy,
        /// Sends traces to an OpenTelemetry collector.
        tracing: Tracing,
        /// There are none; each entry is logged and has no effect.
        feature_flags: Vec<String>,
        /// What Contour does not have.
        isoline: Isoline,
    }

    /// Isoline's own settings.
    struct Isoline {
        /// `standard` for Contour's listeners and route tables, or `sharded`.
        #[schemars(extend("enum" = ["standard", "sharded"]))]
        envoy_layout: String,
        /// Keeps traffic in an Envoy's zone or on its node, where hints ask for it. On by default.
        topology_aware_routing: bool,
        /// Moves Envoys away from a replica that has more than its share. On by default.
        xds_rebalance: bool,
        /// The chance that an xDS connection is sent away in any one second.
        #[schemars(range(min = 0, max = 0.02))]
        goaway_chance: f64,
        /// The share of requests after which Envoy asks the client to reconnect.
        #[schemars(range(min = 0, max = 0.02))]
        envoy_goaway_chance: f64,
        /// Lengthens `envoy.timeouts.maxConnectionDuration` at random, by up to this percentage.
        #[schemars(range(min = 0, max = 100))]
        envoy_max_connection_duration_jitter: f64,
        /// Exports the `contour_*` series that name a host. On by default.
        per_host_metrics: bool,
        /// The `controllerName` of the GatewayClasses whose Gateways get Envoys of their own.
        gateway_controller_name: String,
        /// The image of those Envoys.
        gateway_envoy_image: String,
        /// Where they reach Isoline, as `HOST` or `HOST:PORT`.
        gateway_xds_address: String,
        /// The Secret in Isoline's namespace in which it keeps the CA of their certificates.
        gateway_ca_secret: String,
    }

    /// Names an object.
    #[schemars(extend("required" = ["name", "namespace"]))]
    struct Reference {
        /// Its name.
        name: String,
        /// Its namespace.
        namespace: String,
    }

    /// The xDS server.
    struct XdsServer {
        /// Its IP address.
        #[schemars(length(min = 1))]
        address: String,
        /// Its port.
        port: i64,
        /// Its mutual TLS.
        tls: XdsTls,
    }

    /// The xDS server's PEM files.
    struct XdsTls {
        /// The CA that signed the Envoys' certificates; /certs/ca.crt by default.
        ca_file: String,
        /// The certificate to show them; /certs/tls.crt by default.
        cert_file: String,
        /// Its key; /certs/tls.key by default.
        key_file: String,
        /// Serves without TLS: whoever can connect can read every private key.
        insecure: bool,
    }

    /// A server of debugging pages.
    struct DebugServer {
        /// Its IP address.
        address: String,
        /// Its port.
        port: i64,
    }

    /// A server of health checks.
    struct HealthServer {
        /// Its IP address.
        #[schemars(length(min = 1))]
        address: String,
        /// Its port.
        port: i64,
    }

    /// A server of metrics.
    struct MetricsServer {
        /// Its IP address.
        #[schemars(length(min = 1, max = 253))]
        address: String,
        /// Its port.
        port: i64,
        /// Serves over TLS, which needs another port than that of the health checks.
        tls: MetricsTls,
    }

    /// A metrics server's PEM files.
    struct MetricsTls {
        /// If set, clients need a certificate that this CA has signed.
        ca_file: String,
        /// The server's certificate.
        cert_file: String,
        /// Its key.
        key_file: String,
    }

    /// Classes and status.
    struct Ingress {
        /// The classes to serve; by default `contour`, and objects with no class.
        class_names: Vec<String>,
        /// IP addresses or host names, with commas between, in place of the Envoy Service's.
        status_address: String,
    }

    /// Gateway API.
    #[schemars(extend("required" = ["gatewayRef"]))]
    struct Gateway {
        /// The Gateway.
        gateway_ref: Reference,
    }

    /// What HTTPProxies may do.
    struct HttpProxy {
        /// Redirects to HTTPS even where a route says `permitInsecure`.
        disable_permit_insecure: bool,
        /// The only namespaces that may hold roots and Secrets; by default, all.
        root_namespaces: Vec<String>,
        /// The Secret for clients that name no server, on hosts that opt in.
        fallback_certificate: Reference,
    }

    /// A server that counts requests for all Envoys.
    #[schemars(extend("required" = ["extensionService"]))]
    struct RateLimitService {
        /// The ExtensionService.
        extension_service: Reference,
        /// Keeps these counts apart from its other clients'.
        domain: String,
        /// Allows requests when the server fails.
        fail_open: bool,
        /// Puts the `X-RateLimit` headers on responses.
        #[schemars(rename = "enableXRateLimitHeaders")]
        enable_x_rate_limit_headers: bool,
        /// Refuses gRPC calls with `RESOURCE_EXHAUSTED` instead of `UNAVAILABLE`.
        enable_resource_exhausted_code: bool,
        /// For hosts that have no global limit of their own.
        default_global_rate_limit_policy: GlobalRateLimit,
    }

    /// Header changes for every route of an HTTPProxy.
    struct Policy {
        /// For requests.
        request_headers: Headers,
        /// For responses.
        response_headers: Headers,
        /// Applies them to Ingresses too.
        apply_to_ingress: bool,
    }

    /// Changes to headers.
    struct Headers {
        /// Headers to add or overwrite.
        set: BTreeMap<String, String>,
        /// The names of headers to drop.
        remove: Vec<String>,
    }

    /// What is traced.
    #[schemars(extend("required" = ["extensionService"]))]
    struct Tracing {
        /// The collector's ExtensionService.
        extension_service: Reference,
        /// What Envoy is called in a trace; `contour` by default.
        service_name: String,
        /// Tags each span with the name and namespace of Envoy's pod. On by default.
        include_pod_detail: bool,
        /// The percentage of requests to trace; 100 by default.
        overall_sampling: String,
        /// Where the path in a span is cut; 256 by default.
        #[schemars(extend("format" = "int32"))]
        max_path_tag_length: i64,
        /// More tags for each span.
        custom_tags: Vec<Tag>,
    }

    /// A tag. Set `literal` or `requestHeaderName`.
    #[schemars(extend("required" = ["tagName"]))]
    struct Tag {
        /// Its name.
        tag_name: String,
        /// Its value.
        literal: String,
        /// The request header that has its value.
        request_header_name: String,
    }
}
