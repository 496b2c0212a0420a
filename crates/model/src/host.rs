//! Gateways, their listeners, and what each object adds to a host.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use isoline_base::{Key, ObjectRef, Str};

use crate::{ChainPolicy, GatewayPolicy, HostPolicy, Role, Route};

/// A fleet of Envoys that share one configuration and see no other.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GatewayId(pub Str);

/// The gateway that HTTPProxy and Ingress attach to.
impl Default for GatewayId {
    fn default() -> Self {
        Self(Str::new("default"))
    }
}

/// A port of a gateway. It is open while it serves at least one host, or has a section.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Listener {
    /// The gateway that it belongs to.
    pub gateway: GatewayId,
    /// Unique within the gateway.
    pub name: Str,
    /// Where it binds.
    pub address: SocketAddr,
    /// What it speaks.
    pub protocol: ListenerProtocol,
    /// The file that requests are logged to.
    pub access_log: Str,
}

impl Listener {
    /// A Gateway's `port`, under the name that Contour gives it. It binds `address`, whose port
    /// may be another.
    pub fn of_gateway(
        gateway: GatewayId,
        protocol: ListenerProtocol,
        port: u16,
        address: SocketAddr,
        access_log: Str,
    ) -> Self {
        let scheme = match protocol {
            ListenerProtocol::Http => "http",
            ListenerProtocol::Https => "https",
            ListenerProtocol::Tcp => "tcp",
            ListenerProtocol::Udp => "udp",
        };
        Self { gateway, name: format!("{scheme}-{port}").into(), address, protocol, access_log }
    }

    /// The port that clients use, if it is a Gateway's. Only a Service knows that of the others.
    pub fn gateway_port(&self) -> Option<u16> {
        self.name.split_once('-')?.1.parse().ok()
    }
}

/// What a listener speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ListenerProtocol {
    /// Plain HTTP. A host is served when it has a route.
    Http,
    /// TLS, mostly with HTTP in it. A host is served when it has a route and a [`HostTls`], or a
    /// TCP proxy, or either under a section.
    Https,
    /// Connections, all for the proxy of the host `*`.
    Tcp,
    /// Datagrams, likewise.
    Udp,
}

/// What one object adds to one host of one listener: the unit in which the model changes.
#[derive(Debug, PartialEq, Eq)]
pub struct Contribution {
    /// The object that it came from.
    pub origin: ObjectRef,
    /// Settles conflicts with the host's other contributions.
    pub rank: Rank,
    /// The listener that serves the host.
    pub listener: Arc<Listener>,
    /// In lower case: a name, `*.suffix`, or `*` for every host.
    pub host: Str,
    /// Set if it comes from Gateway API. It then has no `tls`.
    pub role: Option<Box<Role>>,
    /// The host's TLS settings, if this object gives them.
    pub tls: Option<HostTls>,
    /// The host's policy, if this object gives one.
    pub policy: Option<Arc<HostPolicy>>,
    /// Of two routes with equal matches, the later wins.
    pub routes: Box<[Arc<Route>]>,
}

impl Contribution {
    /// Where two contributions to a host give equal matches, TLS settings or policies, the one
    /// with the greater precedence wins. No two contributions to a host have the same.
    pub fn precedence(&self) -> impl Ord + '_ {
        (&self.rank, std::cmp::Reverse(&self.origin))
    }
}

/// How closely `host` matches the `name` in a request, if it does: the closest one takes it.
pub fn host_fit(host: &str, name: &str) -> Option<usize> {
    match host.strip_prefix('*') {
        Some(suffix) => {
            (name.len() > suffix.len() && name.ends_with(suffix)).then_some(suffix.len())
        }
        None => (host == name).then_some(usize::MAX),
    }
}

/// Compared element by element; the greater wins.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Rank(pub Box<[u32]>);

/// A change to the set of contributions.
#[derive(Debug, Default)]
pub struct Delta {
    /// The very values, by address, that earlier deltas added.
    pub removed: Vec<Arc<Contribution>>,
    /// New contributions.
    pub added: Vec<Arc<Contribution>>,
    /// The gateway's policy, if that may have changed. It starts as the default.
    pub gateway: Option<Arc<GatewayPolicy>>,
}

/// How TLS is terminated for a host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostTls {
    /// What the host presents.
    pub certificate: Arc<Certificate>,
    /// The oldest version accepted.
    pub min_version: TlsVersion,
    /// The newest version accepted.
    pub max_version: TlsVersion,
    /// `None` stands for the default policy, which most hosts have.
    pub policy: Option<Arc<ChainPolicy>>,
}

/// A version of TLS that hosts may offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlsVersion {
    /// TLS 1.2.
    V1_2,
    /// TLS 1.3.
    V1_3,
}

/// A certificate chain and the private key of its leaf.
#[derive(PartialEq, Eq, Hash)]
pub struct Certificate {
    /// The Secret that holds them. Rotation keeps this name.
    pub secret: Key,
    /// PEM, leaf first.
    pub chain: Bytes,
    /// PEM.
    pub private_key: Bytes,
}

/// Omits the key.
impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Certificate({})", self.secret)
    }
}
