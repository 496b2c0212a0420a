//! How to reach a cluster, what to read from it and what to write.

use std::path::PathBuf;
use std::time::Duration;

use isoline_base::{Key, Kind};
use isoline_model::{Launch, LaunchOrder};

use crate::Error;

/// Settings for [`Cluster::connect`](crate::Cluster::connect).
#[derive(Clone, Debug)]
pub struct Options {
    /// Where the API server's address and the credentials come from.
    pub access: Access,
    /// The namespaces to read; empty for all.
    pub watch_namespaces: Vec<String>,
    /// Status writes a second. `None` or 0 is 250; a negative number lifts the limit.
    pub qps: Option<f64>,
    /// Status writes allowed at once after a rest. `None` or 0 is two seconds' worth.
    pub burst: Option<u32>,
    /// `None` makes this replica write without asking.
    pub election: Option<Election>,
    /// The Service whose load-balancer addresses go into status.
    pub envoy_service: Key,
    /// IP addresses or host names that go into status in place of the Service's.
    pub status_addresses: Vec<String>,
    /// `None` turns Gateway API off.
    pub gateway: Option<GatewayOptions>,
}

/// Settings for Gateway API.
#[derive(Clone, Debug)]
pub struct GatewayOptions {
    /// The `controllerName` of Isoline's GatewayClasses, and of its entries in a status.
    pub controller_name: String,
    /// The one Gateway to serve, from the Envoys behind [`Options::envoy_service`].
    pub gateway_ref: Option<Key>,
    /// Kinds that are never asked for.
    pub disabled: Vec<Kind>,
    /// `None` gives no Gateway Envoys of its own.
    pub provision: Option<ProvisionOptions>,
}

/// Settings for the Envoys that Gateways have to themselves.
#[derive(Clone, Debug)]
pub struct ProvisionOptions {
    /// Envoy's image, which must have bash.
    pub envoy_image: String,
    /// The name or IP address at which pods of any namespace reach the control plane.
    pub xds_host: String,
    /// The port there.
    pub xds_port: u16,
    /// The Secret for the CA that signs their identities.
    pub ca_secret: Key,
    /// Says how to start an Envoy, or why that cannot be done.
    pub launch: fn(&LaunchOrder<'_>) -> Result<Launch, String>,
}

impl Default for GatewayOptions {
    fn default() -> Self {
        let controller_name = "isoline.internal/gateway-controller".into();
        Self { controller_name, gateway_ref: None, disabled: Vec::new(), provision: None }
    }
}

/// A source of the API server's address and the credentials for it.
#[derive(Clone, Debug)]
pub enum Access {
    /// The current context of this file.
    Kubeconfig(PathBuf),
    /// The context with this name in this file.
    Context(PathBuf, String),
    /// The pod's service account.
    InCluster,
}

/// How replicas choose the one that writes.
#[derive(Clone, Debug)]
pub struct Election {
    /// The Lease's namespace and name.
    pub lease: Key,
    /// How long the others wait after the last renewal that they saw.
    pub lease_duration: Duration,
    /// How long the leader goes on writing without a renewal.
    pub renew_deadline: Duration,
    /// The time between attempts to take or renew the Lease.
    pub retry_period: Duration,
    /// This replica's name in the Lease.
    pub identity: String,
}

impl Options {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        for namespace in &self.watch_namespaces {
            check_namespace("--watch-namespaces", namespace)?;
        }
        require(
            self.qps.is_none_or(|qps| qps <= 0.0 || qps >= 0.001),
            "--kubernetes-client-qps",
            "must be at least 0.001, or negative for no limit",
        )?;
        check_namespace("--envoy-service-namespace", &self.envoy_service.namespace)?;
        require(!self.envoy_service.name.is_empty(), "--envoy-service-name", "must not be empty")?;
        self.election.as_ref().map_or(Ok(()), Election::validate)
    }
}

impl Election {
    fn validate(&self) -> Result<(), Error> {
        const DAY: Duration = Duration::from_secs(24 * 60 * 60);
        let Self { lease, lease_duration, renew_deadline, retry_period, identity } = self;
        check_namespace("--leader-election-resource-namespace", &lease.namespace)?;
        require(!lease.name.is_empty(), "--leader-election-resource-name", "must not be empty")?;
        require(!identity.is_empty(), "the identity for leader election", "must not be empty")?;
        require(!retry_period.is_zero(), "--leader-election-retry-period", "must be above zero")?;
        require(
            *renew_deadline > retry_period.saturating_add(*retry_period / 5),
            "--leader-election-renew-deadline",
            "must be more than 1.2 times --leader-election-retry-period",
        )?;
        require(
            lease_duration > renew_deadline && *lease_duration <= DAY,
            "--leader-election-lease-duration",
            "must be more than --leader-election-renew-deadline, and at most 24h",
        )
    }
}

fn check_namespace(flag: &'static str, name: &str) -> Result<(), Error> {
    let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    let valid = (1..=63).contains(&name.len()) && name.bytes().all(allowed);
    let rule = format!("has {name:?}, but a namespace is 1 to 63 of a-z, 0-9 and '-'");
    require(valid, flag, &rule)
}

fn require(holds: bool, flag: &'static str, rule: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Option { flag, rule: rule.into() }) }
}
