//! The flags of `isoline bootstrap`, and what can be wrong with them.

use std::net::IpAddr;
use std::path::PathBuf;

use super::overload::SMALLEST_LIMIT;
use super::{Size, Stats};

/// The longest path of a Unix socket on Linux.
const LONGEST_SOCKET_PATH: usize = 107;

/// One field for each flag, under the flag's name. The defaults are Contour's, and as in Contour an
/// empty text or path, or a port of 0, stands for the default.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// How Envoy fetches its resources.
    pub protocol: Protocol,
    /// Which statistics Envoy keeps.
    pub stats: Stats,
    /// The path of Envoy's admin socket.
    pub admin_address: String,
    /// Deprecated: it only names the admin cluster's statistics.
    pub admin_port: u16,
    /// The control plane's name or IP address.
    pub xds_address: String,
    /// The control plane's port.
    pub xds_port: u16,
    /// Must be `v3`.
    pub xds_resource_version: String,
    /// Starts the names of the bootstrap clusters' statistics.
    pub namespace: String,
    /// The zone that Envoy runs in, or empty.
    pub zone: String,
    /// The Kubernetes Node that Envoy runs on, or empty.
    pub node_name: String,
    /// Where the files go that let Envoy reload its xDS certificates. Unused without TLS.
    pub resources_dir: Option<PathBuf>,
    /// Which addresses of `xds_address` to use.
    pub dns_lookup_family: DnsLookupFamily,
    /// The heap size near which Envoy turns requests away, or 0 to derive it from the next field.
    pub overload_max_heap: Size,
    /// The memory limit of Envoy's container, or 0 for none.
    pub overload_memory_limit: Size,
    /// The most connections that Envoy accepts from clients, or 0 for no limit.
    pub overload_downstream_max_conn: i64,
    /// The CA that signed the control plane's certificate.
    pub envoy_cafile: Option<PathBuf>,
    /// The certificate that Envoy shows the control plane.
    pub envoy_cert_file: Option<PathBuf>,
    /// The key of that certificate.
    pub envoy_key_file: Option<PathBuf>,
}

/// How Envoy fetches its resources. Parses from and displays as `delta` or `sotw`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Protocol {
    /// One aggregated stream that carries only changes.
    #[default]
    Delta,
    /// Separate state-of-the-world streams, as with Contour.
    Sotw,
}

/// Which addresses of a name to use. Parses from and displays as its name in lower case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum DnsLookupFamily {
    /// IPv6 if the name has any, or else IPv4.
    #[default]
    Auto,
    /// IPv4 only.
    V4,
    /// IPv6 only.
    V6,
    /// Both.
    All,
}

/// A flag that cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe them")]
pub enum Error {
    #[error("--xds-protocol must be delta or sotw, not {0:?}")]
    Protocol(String),
    #[error("--stats must be full or lean, not {0:?}")]
    Stats(String),
    #[error("--dns-lookup-family must be auto, v4, v6 or all, not {0:?}")]
    DnsLookupFamily(String),
    #[error("--xds-resource-version must be v3, not {0:?}")]
    ResourceVersion(String),
    #[error("--xds-address must be a host name or an IP address without a port, not {0:?}")]
    XdsAddress(String),
    #[error("--admin-address must be the path of a Unix socket, not the network address {0:?}")]
    AdminOnNetwork(String),
    #[error("--admin-address must be at most {LONGEST_SOCKET_PATH} bytes long, not {0}")]
    AdminPathTooLong(usize),
    #[error("--overload-downstream-max-conn must be 0 or more, not {0}")]
    ConnectionLimit(i64),
    #[error(
        "--overload-max-heap ({heap}) is above --overload-memory-limit ({limit}), so Envoy would \
         be killed first; lower it, or leave it out to have it derived"
    )]
    HeapAboveLimit { heap: Size, limit: Size },
    #[error(
        "--overload-memory-limit must be at least {SMALLEST_LIMIT} to leave Envoy a useful heap, \
         not {0}; a number without a unit counts bytes"
    )]
    LimitTooSmall(Size),
    #[error(
        "--envoy-cafile, --envoy-cert-file and --envoy-key-file go together, but {0} is missing"
    )]
    PartialTls(&'static str),
    #[error("the path {0:?} is not UTF-8, so a bootstrap cannot name it")]
    PathNotUtf8(PathBuf),
}

impl Default for Options {
    fn default() -> Self {
        Self {
            protocol: Protocol::default(),
            stats: Stats::default(),
            admin_address: "/admin/admin.sock".into(),
            admin_port: 9001,
            xds_address: "127.0.0.1".into(),
            xds_port: 8001,
            xds_resource_version: "v3".into(),
            namespace: "projectcontour".into(),
            zone: String::new(),
            node_name: String::new(),
            resources_dir: None,
            dns_lookup_family: DnsLookupFamily::default(),
            overload_max_heap: Size(0),
            overload_memory_limit: Size(0),
            overload_downstream_max_conn: 0,
            envoy_cafile: None,
            envoy_cert_file: None,
            envoy_key_file: None,
        }
    }
}

impl Options {
    /// A copy with the defaults filled in, if Envoy can use it.
    pub(super) fn checked(&self) -> Result<Self, Error> {
        let options = self.with_defaults();
        let Self { admin_address: admin, xds_address: xds, .. } = &options;
        let is_ip = |text: &str| text.parse::<IpAddr>().is_ok();
        if options.xds_resource_version != "v3" {
            Err(Error::ResourceVersion(options.xds_resource_version))
        } else if !is_ip(xds)
            && !xds.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        {
            Err(Error::XdsAddress(options.xds_address))
        } else if admin == "localhost" || is_ip(admin) {
            Err(Error::AdminOnNetwork(options.admin_address))
        } else if admin.len() > LONGEST_SOCKET_PATH {
            Err(Error::AdminPathTooLong(admin.len()))
        } else if options.overload_downstream_max_conn < 0 {
            Err(Error::ConnectionLimit(options.overload_downstream_max_conn))
        } else {
            Ok(options)
        }
    }

    fn with_defaults(&self) -> Self {
        fn or<T: Clone + Default + PartialEq>(given: &T, default: T) -> T {
            if *given == T::default() { default } else { given.clone() }
        }
        let path = |path: &Option<PathBuf>| path.clone().filter(|it| !it.as_os_str().is_empty());
        let default = Self::default();
        Self {
            admin_address: or(&self.admin_address, default.admin_address),
            admin_port: or(&self.admin_port, default.admin_port),
            xds_address: or(&self.xds_address, default.xds_address),
            xds_port: or(&self.xds_port, default.xds_port),
            xds_resource_version: or(&self.xds_resource_version, default.xds_resource_version),
            namespace: or(&self.namespace, default.namespace),
            zone: self.zone.clone(),
            node_name: self.node_name.clone(),
            resources_dir: path(&self.resources_dir),
            envoy_cafile: path(&self.envoy_cafile),
            envoy_cert_file: path(&self.envoy_cert_file),
            envoy_key_file: path(&self.envoy_key_file),
            ..*self
        }
    }
}

impl std::str::FromStr for Protocol {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "delta" => Ok(Self::Delta),
            "sotw" => Ok(Self::Sotw),
            _ => Err(Error::Protocol(text.into())),
        }
    }
}

impl std::str::FromStr for DnsLookupFamily {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "auto" | "" => Ok(Self::Auto),
            "v4" => Ok(Self::V4),
            "v6" => Ok(Self::V6),
            "all" => Ok(Self::All),
            _ => Err(Error::DnsLookupFamily(text.into())),
        }
    }
}
