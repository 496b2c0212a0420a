//! How Envoy treats connections and requests. The defaults are Contour's; `None` is Envoy's.

use std::time::Duration;

use isoline_model::{DnsFamily, Timeout, TlsVersion};

/// For the sockets of the listeners that serve routes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sockets {
    /// Whether every connection starts with a PROXY protocol header.
    pub proxy_protocol: bool,
    /// Whether connections are spread evenly over the workers, at the price of a lock.
    pub exact_balance: bool,
    /// How much is buffered for one connection.
    pub buffer_limit: Option<u32>,
    /// The type of service in IPv4 packets, or 0.
    pub tos: u8,
    /// The traffic class in IPv6 packets, or 0.
    pub traffic_class: u8,
    /// For each listener.
    pub max_connections: Option<u32>,
}

/// For HTTP from clients.
#[derive(Clone, Debug, PartialEq)]
pub struct Http {
    /// The versions that are accepted.
    pub versions: HttpVersions,
    /// How responses are compressed, if at all.
    pub compression: Option<Compression>,
    /// What becomes of a response's `server`.
    pub server_header: ServerHeader,
    /// Whether a request may have both a length and chunks.
    pub allow_chunked_length: bool,
    /// Whether repeated slashes in a path become one.
    pub merge_slashes: bool,
    /// Whether a dot at the end of `Host` is dropped.
    pub strip_trailing_host_dot: bool,
    /// How many entries of `x-forwarded-for` are believed.
    pub trusted_hops: u32,
    /// After which a connection is closed.
    pub max_requests_per_connection: Option<u32>,
    /// How many requests of one connection are handled before others get a turn.
    pub max_requests_per_io_cycle: Option<u32>,
    /// For an HTTP/2 connection. From 1 to `i32::MAX`.
    pub max_concurrent_streams: Option<u32>,
    /// For receiving a whole request.
    pub request_timeout: Timeout,
    /// For a connection with no requests.
    pub connection_idle_timeout: Timeout,
    /// For a request on which nothing moves.
    pub stream_idle_timeout: Timeout,
    /// How long a closing connection waits for the client to close too.
    pub delayed_close_timeout: Timeout,
    /// Between the two GOAWAY frames of a graceful close.
    pub shutdown_grace_period: Timeout,
}

/// Which versions of HTTP clients may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum HttpVersions {
    Both,
    Http1,
    Http2,
}

/// How responses are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Compression {
    Gzip,
    Brotli,
    Zstd,
}

/// What becomes of a response's `server`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerHeader {
    /// It is set to `envoy`.
    Overwrite,
    /// The same, unless the backend has set it.
    AppendIfAbsent,
    /// It is left as it is.
    PassThrough,
}

/// For one side's TLS.
#[derive(Clone, Debug, PartialEq)]
pub struct Tls {
    /// The oldest version. Toward clients, this is what a host gets that sets none.
    pub min_version: TlsVersion,
    /// The newest version, likewise.
    pub max_version: TlsVersion,
    /// For TLS 1.2, in order of preference; or none for Isoline's list.
    pub ciphers: Vec<String>,
}

/// For connections to backends.
#[derive(Clone, Debug, PartialEq)]
pub struct Clusters {
    /// At least a millisecond.
    pub connect_timeout: Duration,
    /// For backends that go by a DNS name.
    pub dns_family: DnsFamily,
    /// After which a connection is closed.
    pub max_requests_per_connection: Option<u32>,
    /// How much is buffered for one connection.
    pub buffer_limit: Option<u32>,
    /// For backends that speak TLS.
    pub tls: Tls,
}

/// What goes into the access logs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccessLog {
    /// How a request is written.
    pub format: LogFormat,
    /// Which requests are.
    pub level: LogLevel,
}

/// How a request is logged. Every format string is one that Envoy accepts.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum LogFormat {
    /// Envoy's own line.
    #[default]
    Default,
    /// This format string, which ends with a newline.
    Text(String),
    /// An object with these keys and format strings, less those that come out empty.
    Json(Vec<(String, String)>),
}

impl LogFormat {
    pub(crate) fn reads_route_metadata(&self) -> bool {
        let reads = |format: &String| format.contains("METADATA(ROUTE");
        match self {
            Self::Default => false,
            Self::Text(line) => reads(line),
            Self::Json(keys) => keys.iter().any(|(_, format)| reads(format)),
        }
    }
}

/// Which requests are logged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LogLevel {
    /// All.
    #[default]
    Info,
    /// Those with a status from 300, or with any response flag.
    Error,
    /// Those with a status from 500, or with any response flag.
    Critical,
    /// None.
    Disabled,
}

impl Default for Http {
    fn default() -> Self {
        Self {
            versions: HttpVersions::Both,
            compression: Some(Compression::Gzip),
            server_header: ServerHeader::Overwrite,
            allow_chunked_length: true,
            merge_slashes: true,
            strip_trailing_host_dot: false,
            trusted_hops: 0,
            max_requests_per_connection: None,
            max_requests_per_io_cycle: None,
            max_concurrent_streams: None,
            request_timeout: Timeout::Default,
            connection_idle_timeout: Timeout::After(Duration::from_secs(60)),
            stream_idle_timeout: Timeout::Default,
            delayed_close_timeout: Timeout::Default,
            shutdown_grace_period: Timeout::Default,
        }
    }
}

impl Default for Tls {
    fn default() -> Self {
        Self { min_version: TlsVersion::V1_2, max_version: TlsVersion::V1_3, ciphers: Vec::new() }
    }
}

impl Default for Clusters {
    fn default() -> Self {
        Self {
            connect_timeout: Duration::from_secs(2),
            dns_family: DnsFamily::Auto,
            max_requests_per_connection: None,
            buffer_limit: None,
            tls: Tls::default(),
        }
    }
}
