//! The flags of `isoline serve`, and the settings that they make for each crate.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use isoline_base::{Key, Str, duration};
use isoline_kube::{Access, Election};
use isoline_model::ListenerProtocol;

const DEFAULT_NAMESPACE: &str = "projectcontour";

#[derive(clap::Args)]
pub struct Args {
    /// Log more.
    #[arg(short, long)]
    pub debug: bool,
    /// Keep traffic in an Envoy's zone or on its node, where a Service's hints ask for that.
    #[arg(long, value_name = "BOOL", action = clap::ArgAction::Set, default_value_t = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub topology_aware_routing: bool,
    /// `standard` for Contour's listeners and route tables, or `sharded`, in which one host's change
    /// costs Envoy little however many there are.
    #[arg(long, value_name = "LAYOUT", default_value_t)]
    pub envoy_layout: isoline_envoy::Layout,
    #[command(flatten, next_help_heading = "Objects")]
    pub objects: Objects,
    #[command(flatten, next_help_heading = "xDS")]
    pub xds: Xds,
    #[command(flatten, next_help_heading = "Balancing Envoys among replicas")]
    pub balance: super::balance::Flags,
    #[command(flatten, next_help_heading = "Isoline's own ports")]
    pub ports: Ports,
    #[command(flatten, next_help_heading = "Envoy's ports")]
    envoy: Envoy,
    #[command(flatten, next_help_heading = "Protecting Envoy")]
    protection: super::protection::Protection,
    #[command(flatten, next_help_heading = "Status")]
    status: Status,
}

#[derive(clap::Args)]
pub struct Objects {
    /// Read this file or folder of manifests, and not a cluster. May be repeated.
    #[arg(long, value_name = "PATH", conflicts_with_all = ["kubeconfig", "incluster"])]
    pub from: Vec<PathBuf>,
    /// The cluster to read. [default: ~/.kube/config]
    #[arg(long, value_name = "PATH")]
    kubeconfig: Option<PathBuf>,
    /// Read the cluster that this pod runs in.
    #[arg(long)]
    incluster: bool,
    /// Serve only these ingress classes. [default: `contour`, and objects with no class]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    ingress_class_name: Vec<String>,
    /// Allow root HTTPProxies and Secrets only in these namespaces.
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    root_namespaces: Vec<String>,
    /// Read only these namespaces.
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    watch_namespaces: Vec<String>,
}

#[derive(clap::Args)]
pub struct Xds {
    /// The address that Envoys connect to.
    #[arg(long, value_name = "IP", default_value = "127.0.0.1", value_parser = ip)]
    pub xds_address: IpAddr,
    /// Its port, which opens once the configuration is complete.
    #[arg(long, value_name = "PORT", default_value_t = 8001)]
    pub xds_port: u16,
    /// Serve without TLS: whoever can connect can read every private key.
    #[arg(long)]
    pub insecure: bool,
    /// The CA that signed the Envoys' certificates.
    #[arg(long, value_name = "PATH", env = "CONTOUR_CAFILE", default_value = "/certs/ca.crt")]
    pub contour_cafile: PathBuf,
    /// The certificate to show to Envoys.
    #[arg(long, value_name = "PATH", env = "CONTOUR_CERT_FILE", default_value = "/certs/tls.crt")]
    pub contour_cert_file: PathBuf,
    /// The key of that certificate.
    #[arg(long, value_name = "PATH", env = "CONTOUR_KEY_FILE", default_value = "/certs/tls.key")]
    pub contour_key_file: PathBuf,
}

#[derive(clap::Args)]
pub struct Ports {
    /// The address for /metrics.
    #[arg(long, value_name = "IP", default_value = "0.0.0.0", value_parser = ip)]
    pub http_address: IpAddr,
    /// Its port.
    #[arg(long, value_name = "PORT", default_value_t = 8000)]
    pub http_port: u16,
    /// The address for /healthz and /readyz.
    #[arg(long, value_name = "IP", default_value = "0.0.0.0", value_parser = ip)]
    pub health_address: IpAddr,
    /// Its port.
    #[arg(long, value_name = "PORT", default_value_t = 8000)]
    pub health_port: u16,
    /// The address for /debug.
    #[arg(long, value_name = "IP", default_value = "127.0.0.1", value_parser = ip)]
    pub debug_http_address: IpAddr,
    /// Its port.
    #[arg(long, value_name = "PORT", default_value_t = 6060)]
    pub debug_http_port: u16,
}

#[derive(clap::Args)]
struct Envoy {
    /// The address on which Envoy serves HTTP.
    #[arg(long, value_name = "IP", default_value = "0.0.0.0", value_parser = ip)]
    envoy_service_http_address: IpAddr,
    /// Its port.
    #[arg(long, value_name = "PORT", default_value_t = 8080)]
    envoy_service_http_port: u16,
    /// The file to which Envoy logs those requests.
    #[arg(long, value_name = "PATH", default_value = "/dev/stdout", value_parser = not_empty)]
    envoy_http_access_log: String,
    /// The address on which Envoy serves HTTPS.
    #[arg(long, value_name = "IP", default_value = "0.0.0.0", value_parser = ip)]
    envoy_service_https_address: IpAddr,
    /// Its port.
    #[arg(long, value_name = "PORT", default_value_t = 8443)]
    envoy_service_https_port: u16,
    /// The file to which Envoy logs those requests.
    #[arg(long, value_name = "PATH", default_value = "/dev/stdout", value_parser = not_empty)]
    envoy_https_access_log: String,
    /// The address on which Envoy answers /ready and /stats.
    #[arg(long, value_name = "IP", default_value = "0.0.0.0", value_parser = ip)]
    stats_address: IpAddr,
    /// Its port.
    #[arg(long, value_name = "PORT", default_value_t = 8002)]
    stats_port: u16,
}

#[derive(clap::Args)]
struct Status {
    /// The Service whose load-balancer addresses go into status.
    #[arg(long, value_name = "NAME", default_value = "envoy")]
    envoy_service_name: String,
    /// Its namespace.
    #[arg(long, value_name = "NAME", env = "CONTOUR_NAMESPACE", default_value = DEFAULT_NAMESPACE)]
    envoy_service_namespace: String,
    /// IP addresses or host names to put into status instead.
    #[arg(long, value_name = "ADDRESSES", value_delimiter = ',')]
    ingress_status_address: Vec<String>,
    /// Status writes a second; negative for no limit. [default: 250]
    #[arg(long, value_name = "RATE", allow_negative_numbers = true)]
    kubernetes_client_qps: Option<f64>,
    /// Status writes at once after a rest. [default: two seconds' worth]
    #[arg(long, value_name = "COUNT")]
    kubernetes_client_burst: Option<u32>,
    /// Write status without holding the Lease. For a single replica.
    #[arg(long)]
    disable_leader_election: bool,
    /// The name of the Lease that the writing replica holds.
    #[arg(long, value_name = "NAME", default_value = "leader-elect")]
    leader_election_resource_name: String,
    /// Its namespace.
    #[arg(long, value_name = "NAME", env = "CONTOUR_NAMESPACE", default_value = DEFAULT_NAMESPACE)]
    leader_election_resource_namespace: String,
    /// How long other replicas wait for a silent leader.
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration::parse)]
    leader_election_lease_duration: Duration,
    /// How long the leader goes on writing without renewing the Lease.
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration::parse)]
    leader_election_renew_deadline: Duration,
    /// The time between attempts to take or renew the Lease.
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = duration::parse)]
    leader_election_retry_period: Duration,
}

/// Flags that make no sense together.
#[derive(Debug, thiserror::Error)]
pub enum Conflict {
    #[error("root namespace {0} would never be read; add it to --watch-namespaces")]
    UnwatchedRoot(String),
    #[error("--{0} and --{1} are both {2}; give Envoy a port for each")]
    EnvoyPort(&'static str, &'static str, u16),
    #[error("--{0} is {1}, which Envoy's admin listener has; choose another port")]
    AdminPort(&'static str, u16),
}

impl Args {
    pub fn check(&self) -> Result<(), Conflict> {
        let watched = names(&self.objects.watch_namespaces);
        let unwatched = |root: &String| !watched.is_empty() && !watched.contains(root);
        if let Some(root) = names(&self.objects.root_namespaces).into_iter().find(unwatched) {
            return Err(Conflict::UnwatchedRoot(root));
        }
        let envoy = &self.envoy;
        let http = (
            "envoy-service-http-port",
            envoy.envoy_service_http_address,
            envoy.envoy_service_http_port,
        );
        let https = (
            "envoy-service-https-port",
            envoy.envoy_service_https_address,
            envoy.envoy_service_https_port,
        );
        let stats = ("stats-port", envoy.stats_address, envoy.stats_port);
        let enforced = (self.protection.enforced_health_address())
            .map(|address| ("om-enforced-health-port", address.ip(), address.port()));
        let ports: Vec<_> = [http, https, stats].into_iter().chain(enforced).collect();
        let admin_port = self.envoy_settings().admin_port;
        for (index, &(one, ip, port)) in ports.iter().enumerate() {
            let clashes = |other_ip: IpAddr, other_port| {
                port == other_port
                    && (ip == other_ip || ip.is_unspecified() || other_ip.is_unspecified())
            };
            if let Some(other) = ports[index + 1..].iter().find(|other| clashes(other.1, other.2)) {
                return Err(Conflict::EnvoyPort(one, other.0, port));
            }
            if admin_port != 0 && clashes(std::net::Ipv4Addr::LOCALHOST.into(), admin_port) {
                return Err(Conflict::AdminPort(one, port));
            }
        }
        Ok(())
    }

    pub fn compile_settings(&self) -> isoline_compile::Settings {
        let (objects, envoy) = (&self.objects, &self.envoy);
        let interned = |list| names(list).into_iter().map(Str::from).collect();
        isoline_compile::Settings {
            classes: interned(&objects.ingress_class_name),
            namespaces: interned(&objects.watch_namespaces),
            root_namespaces: interned(&objects.root_namespaces),
            topology: self.topology_aware_routing,
            http: isoline_compile::Settings::listener(
                ListenerProtocol::Http,
                (envoy.envoy_service_http_address, envoy.envoy_service_http_port).into(),
                &envoy.envoy_http_access_log,
            ),
            https: isoline_compile::Settings::listener(
                ListenerProtocol::Https,
                (envoy.envoy_service_https_address, envoy.envoy_service_https_port).into(),
                &envoy.envoy_https_access_log,
            ),
        }
    }

    pub fn envoy_settings(&self) -> isoline_envoy::Settings {
        let stats_address = (self.envoy.stats_address, self.envoy.stats_port).into();
        isoline_envoy::Settings {
            stats_address,
            enforced_health_address: self.protection.enforced_health_address(),
            turnover: self.protection.turnover(),
            layout: self.envoy_layout,
            ..Default::default()
        }
    }

    pub fn cluster_options(&self) -> isoline_kube::Options {
        let (objects, status) = (&self.objects, &self.status);
        let in_home = || env::home_dir().unwrap_or_default().join(".kube/config");
        isoline_kube::Options {
            access: if objects.incluster {
                Access::InCluster
            } else {
                Access::Kubeconfig(objects.kubeconfig.clone().unwrap_or_else(in_home))
            },
            watch_namespaces: names(&objects.watch_namespaces),
            qps: status.kubernetes_client_qps,
            burst: status.kubernetes_client_burst,
            election: (!status.disable_leader_election).then(|| Election {
                lease: Key::new(
                    status.leader_election_resource_namespace.as_str(),
                    status.leader_election_resource_name.as_str(),
                ),
                lease_duration: status.leader_election_lease_duration,
                renew_deadline: status.leader_election_renew_deadline,
                retry_period: status.leader_election_retry_period,
                identity: identity(),
            }),
            envoy_service: Key::new(
                status.envoy_service_namespace.as_str(),
                status.envoy_service_name.as_str(),
            ),
            status_addresses: names(&status.ingress_status_address),
        }
    }
}

/// The entries of a comma list, without the blanks that templates leave.
fn names(list: &[String]) -> Vec<String> {
    list.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
}

/// The pod's name, for people, and a random part that tells its restarts apart.
fn identity() -> String {
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "isoline".into());
    format!("{}_{:016x}", host.trim(), fastrand::u64(..))
}

pub fn ip(text: &str) -> Result<IpAddr, &'static str> {
    match text.trim_start_matches('[').trim_end_matches(']') {
        "localhost" => Ok(std::net::Ipv4Addr::LOCALHOST.into()),
        bare => bare.parse().map_err(|_| "expected an IP address, such as 0.0.0.0 or ::"),
    }
}

fn not_empty(text: &str) -> Result<String, &'static str> {
    if text.is_empty() { Err("expected a path; /dev/null logs nothing") } else { Ok(text.into()) }
}
