//! The proxies that a Gateway has to itself.

use std::collections::BTreeMap;
use std::net::IpAddr;

use isoline_base::{Key, Str};

/// Labels or annotations.
pub type Tags = BTreeMap<Str, Str>;

/// A Gateway that is served by proxies of its own. It exists while the Gateway is of our class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fleet {
    /// The Gateway.
    pub gateway: Key,
    /// Its UID, to which the proxies' identity is bound.
    pub uid: Str,
    /// The name of its class.
    pub class: Str,
    /// `None` while the Gateway or its class is invalid: what runs is then left as it is.
    pub plan: Option<FleetPlan>,
}

impl Fleet {
    /// Where each proxy answers probes and shows its statistics.
    pub const HEALTH_PORT: u16 = 8002;
    /// Where each proxy is told to drain, on loopback.
    pub const DRAIN_PORT: u16 = 8090;
}

/// What a [`Fleet`] should look like.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FleetPlan {
    /// In order, each once. With none, the plan counts as absent.
    pub ports: Box<[FleetPort]>,
    /// For every object of the fleet.
    pub labels: Tags,
    /// Likewise.
    pub annotations: Tags,
    /// The addresses asked for. With none, any will do.
    pub addresses: Box<[IpAddr]>,
    /// The class's parameters, overlaid with the Gateway's.
    pub parameters: FleetParameters,
}

/// A port on which a fleet takes traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FleetPort {
    /// The port that clients use.
    pub port: u16,
    /// UDP, or else TCP.
    pub udp: bool,
    /// The port that the proxy binds: at least 1024, and none of the proxy's own.
    pub container_port: u16,
}

/// How a fleet is sized, placed and published.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FleetParameters {
    /// `None` starts one proxy, and leaves the number to others.
    pub replicas: Option<u32>,
    /// In thousandths of a core.
    pub cpu_request: u64,
    /// Likewise, and not below the request.
    pub cpu_limit: Option<u64>,
    /// In bytes.
    pub memory_request: u64,
    /// Likewise, and not below the request. The proxy sheds load before it reaches this.
    pub memory_limit: u64,
    /// The most client connections to one proxy, or 0 for no limit.
    pub max_connections: u32,
    /// One of the proxy's levels.
    pub log_level: Str,
    /// For the pods alone.
    pub pod_annotations: Tags,
    /// The labels of the nodes to run on.
    pub node_selector: Tags,
    /// The taints that do not keep the pods away.
    pub tolerations: Box<[Toleration]>,
    /// How clients reach the proxies.
    pub service: FleetService,
}

impl Default for FleetParameters {
    fn default() -> Self {
        Self {
            replicas: None,
            cpu_request: 100,
            cpu_limit: None,
            memory_request: 128 << 20,
            memory_limit: 1 << 30,
            max_connections: 0,
            log_level: "info".into(),
            pod_annotations: Tags::new(),
            node_selector: Tags::new(),
            tolerations: Box::default(),
            service: FleetService::default(),
        }
    }
}

/// A taint that does not keep a pod away. An empty text matches any.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Toleration {
    /// The taint's key.
    pub key: Str,
    /// Its value, or `None` for any.
    pub value: Option<Str>,
    /// Its effect.
    pub effect: Str,
    /// How long a running pod stays.
    pub seconds: Option<i64>,
}

/// How clients reach a fleet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FleetService {
    /// From where.
    pub exposure: Exposure,
    /// Whether a node may pass outside traffic on to another, which hides the client's address.
    pub crosses_nodes: bool,
    /// Which implementation provides the load balancer.
    pub load_balancer_class: Option<Str>,
    /// The networks that the load balancer admits, or none for all.
    pub source_ranges: Box<[Str]>,
    /// Whether it has an address of each IP family.
    pub ip_family_policy: Option<Str>,
    /// For the Service alone.
    pub annotations: Tags,
}

/// From where a fleet can be reached. Parses from and displays as a Service's type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum Exposure {
    /// Through a load balancer.
    #[default]
    LoadBalancer,
    /// On a port of every node.
    NodePort,
    /// Only inside the cluster.
    #[strum(serialize = "ClusterIP")]
    ClusterIp,
}

/// What a proxy's command line depends on. The ports are not among it, so that a new listener
/// restarts nothing.
#[derive(Clone, Copy, Debug)]
pub struct LaunchOrder<'a> {
    /// The Gateway.
    pub gateway: &'a Key,
    /// Its parameters.
    pub parameters: &'a FleetParameters,
    /// The control plane's name or IP address.
    pub xds_host: &'a str,
    /// Its port.
    pub xds_port: u16,
    /// The name to ask it for, and to expect in its certificate.
    pub server_name: &'a str,
}

/// How a proxy's container starts and stops.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The program's arguments, in which `$(POD_NAME)` and `$(NODE_NAME)` are to be filled in.
    pub args: Vec<String>,
    /// A command that returns once the proxy's clients have left.
    pub drain: Vec<String>,
    /// Names and contents of files that belong in the identity's folder.
    pub files: Vec<(String, String)>,
}

impl Launch {
    /// Holds `tls.crt`, `tls.key` and `ca.crt`, which may change at any time.
    pub const IDENTITY_FOLDER: &str = "/run/isoline/identity";
    /// The one folder that the proxy can write to.
    pub const SCRATCH_FOLDER: &str = "/run/isoline/scratch";
}
