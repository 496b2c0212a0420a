//! The settings of Envoy.

use super::root::{HealthServer, MetricsServer, Reference};
use super::sections;

sections! {
    /// What every Envoy does.
    struct Envoy {
        /// For every listener that serves routes.
        listener: Listener,
        /// The Service whose addresses go into status; projectcontour/envoy by default.
        service: Reference,
        /// Where HTTP is served; 0.0.0.0:8080 by default.
        http: Port,
        /// Where HTTPS is served; 0.0.0.0:8443 by default.
        https: Port,
        /// Where /ready is served; 0.0.0.0:8002 by default.
        health: HealthServer,
        /// Where /ready is served only while Envoy is not overloaded; nowhere by default.
        om_enforced_health: HealthServer,
        /// Where /stats is served; 0.0.0.0:8002 by default.
        metrics: MetricsServer,
        /// The Secret that Envoy presents to backends that speak TLS.
        client_certificate: Reference,
        /// What goes into the access logs.
        logging: Logging,
        /// `HTTP/1.1`, `HTTP/2` or, by default, both.
        #[schemars(rename = "defaultHTTPVersions")]
        default_http_versions: Vec<String>,
        /// Each is a duration such as `1m30s`, or `infinity`.
        timeouts: Timeouts,
        /// For connections to backends.
        cluster: Cluster,
        /// What stands around Envoy.
        network: Network,
    }

    /// A listener that serves routes.
    struct Port {
        /// Its IP address.
        #[schemars(length(min = 1))]
        address: String,
        /// Its port.
        port: i64,
        /// The file that its requests are logged to; /dev/stdout by default.
        access_log: String,
    }

    /// How clients are treated.
    struct Listener {
        /// Expects a PROXY protocol header on every connection.
        use_proxy_protocol: bool,
        /// How responses are compressed.
        compression: Compression,
        /// Refuses a request that has both a length and chunks.
        disable_allow_chunked_length: bool,
        /// Keeps repeated slashes in a path.
        disable_merge_slashes: bool,
        /// `overwrite` (the default), `append_if_absent` or `pass_through`.
        server_header_transformation: String,
        /// `exact` spreads connections evenly over Envoy's workers.
        connection_balancer: String,
        /// The requests after which a connection is closed.
        #[schemars(range(min = 1), extend("format" = "int32"))]
        max_requests_per_connection: i64,
        /// How much is buffered for one connection.
        #[schemars(rename = "per-connection-buffer-limit-bytes")]
        #[schemars(range(min = 1), extend("format" = "int32"))]
        buffer_limit: i64,
        /// The requests of one connection that are handled before others get a turn.
        #[schemars(rename = "maxRequestsPerIOCycle", range(min = 1), extend("format" = "int32"))]
        max_requests_per_io_cycle: i64,
        /// The most streams on one HTTP/2 connection.
        #[schemars(range(min = 1), extend("format" = "int32"))]
        http_max_concurrent_streams: i64,
        /// The most connections to one listener.
        #[schemars(range(min = 1), extend("format" = "int32"))]
        max_connections_per_listener: i64,
        /// TLS toward clients.
        tls: Tls,
        /// Marks on outgoing packets.
        socket_options: SocketOptions,
    }

    /// How responses are compressed.
    struct Compression {
        /// `gzip` by default.
        #[schemars(extend("enum" = ["gzip", "brotli", "zstd", "disabled"]))]
        algorithm: String,
    }

    /// Versions and ciphers.
    struct Tls {
        /// `1.2` (the default) or `1.3`.
        minimum_protocol_version: String,
        /// `1.2` or `1.3` (the default).
        maximum_protocol_version: String,
        /// For TLS 1.2, in order of preference. `[A|B]` leaves the choice to the peer.
        cipher_suites: Vec<String>,
    }

    /// Marks on outgoing packets.
    struct SocketOptions {
        /// The type of service, for IPv4.
        #[schemars(range(min = 0, max = 255), extend("format" = "int32"))]
        tos: i64,
        /// The traffic class, for IPv6.
        #[schemars(range(min = 0, max = 255), extend("format" = "int32"))]
        traffic_class: i64,
    }

    /// What goes into the access logs.
    struct Logging {
        /// `envoy` (the default) or `json`.
        access_log_format: String,
        /// For `envoy`: a format string that ends with a newline.
        access_log_format_string: String,
        /// For `json`: the names of fields, or `name=format string`.
        #[schemars(rename = "accessLogJSONFields")]
        access_log_json_fields: Vec<String>,
        /// `info` (the default), `error`, `critical` or `disabled`.
        access_log_level: String,
    }

    /// Time limits.
    struct Timeouts {
        /// For receiving a whole request.
        request_timeout: String,
        /// For a client's connection with no requests.
        connection_idle_timeout: String,
        /// For a request on which nothing moves.
        stream_idle_timeout: String,
        /// The age at which a client is asked to reconnect.
        max_connection_duration: String,
        /// How long a closing connection waits for the client to close too.
        delayed_close_timeout: String,
        /// Between the two GOAWAY frames of a graceful close.
        connection_shutdown_grace_period: String,
        /// For connecting to a backend; 2s by default, and never `infinity`.
        connect_timeout: String,
    }

    /// How backends are treated.
    struct Cluster {
        /// Which addresses of a name are used: `auto` (the default), `v4`, `v6` or `all`.
        dns_lookup_family: String,
        /// The requests after which a connection is closed.
        #[schemars(range(min = 1), extend("format" = "int32"))]
        max_requests_per_connection: i64,
        /// How much is buffered for one connection.
        #[schemars(rename = "per-connection-buffer-limit-bytes")]
        #[schemars(range(min = 1), extend("format" = "int32"))]
        buffer_limit: i64,
        /// For Services that set none of their own.
        circuit_breakers: CircuitBreakers,
        /// TLS toward backends.
        #[schemars(rename = "upstreamTLS")]
        upstream_tls: Tls,
    }

    /// The most that one Envoy may have under way to one Service.
    struct CircuitBreakers {
        /// Open connections.
        #[schemars(extend("format" = "int32"))]
        max_connections: i64,
        /// Requests waiting for a connection.
        #[schemars(extend("format" = "int32"))]
        max_pending_requests: i64,
        /// Requests in flight.
        #[schemars(extend("format" = "int32"))]
        max_requests: i64,
        /// Retries in flight.
        #[schemars(extend("format" = "int32"))]
        max_retries: i64,
        /// Open connections to any one pod.
        #[schemars(extend("format" = "int32"))]
        per_host_max_connections: i64,
    }

    /// What stands around Envoy.
    struct Network {
        /// How many entries of `x-forwarded-for` are believed.
        #[schemars(extend("format" = "int32"))]
        num_trusted_hops: i64,
        /// The loopback port for the read-only admin pages; 9001 by default, and 0 for none.
        admin_port: i64,
        /// Drops a dot at the end of `Host`.
        strip_trailing_host_dot: bool,
    }
}
