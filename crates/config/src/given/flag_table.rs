//! The flags of `isoline serve`, and the setting that each stands for.

use isoline_compile::GatewaySettings;

/// The value of a flag that needs none.
pub const SWITCH: &str = "BOOL";
/// As a default, this stands for the namespace that the process runs in.
pub const NAMESPACE: &str = "projectcontour";

#[derive(Debug)]
pub struct Flag {
    pub name: &'static str,
    /// What its value is called. `NAMES` is a list with commas between, and may be repeated.
    pub value: &'static str,
    /// Their paths. Those under `process` are in no ContourConfiguration.
    pub settings: &'static [&'static str],
    /// The default of those settings, whichever way the others are given.
    pub default: &'static str,
    pub env: Option<&'static str>,
    pub help: &'static str,
}

impl Flag {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        FLAGS.iter().flat_map(|(_, flags)| *flags)
    }

    /// Whether a ContourConfiguration takes its place, as it does in Contour. Isoline's own flags
    /// keep their effect, since Contour's CRD has no room for most of them.
    pub fn yields_to_object(&self) -> bool {
        let own = self.name.starts_with("om-") || self.name.starts_with("envoy-max-connection");
        let apart = |path: &&str| path.starts_with("process.") || path.starts_with("isoline.");
        !own && !self.settings.iter().any(apart)
    }
}

macro_rules! flags {
    ($($heading:literal: [$(
        $name:literal $value:ident $(= $default:expr)? $(, env $env:literal)? => $($setting:literal)&+,
        $help:literal;
    )*])*) => {
        &[$(($heading, &[$(Flag {
            name: $name,
            value: stringify!($value),
            settings: &[$($setting),+],
            default: [$($default,)? ""][0],
            env: [$(Some($env),)? None][0],
            help: $help,
        }),*])),*]
    };
}

/// By their heading in the help.
pub static FLAGS: &[(&str, &[Flag])] = flags! {
    "Logs": [
        "debug" BOOL => "process.debug",
            "Log more";
        "kubernetes-debug" LEVEL => "process.kubernetesDebug",
            "Above 0, log each request to the API server";
    ]
    "Objects": [
        "kubeconfig" PATH => "process.kubeconfig",
            "The cluster to read [default: ~/.kube/config]";
        "incluster" BOOL => "process.incluster",
            "Read the cluster that this pod runs in";
        "ingress-class-name" NAMES => "ingress.classNames",
            "Serve only these ingress classes [default: `contour`, and objects with no class]";
        "root-namespaces" NAMES => "httpproxy.rootNamespaces",
            "Allow root HTTPProxies and Secrets only in these namespaces";
        "watch-namespaces" NAMES => "process.watchNamespaces",
            "Read only these namespaces";
        "disable-feature" NAMES => "process.disabledFeatures",
            "Do not read extensionservices, grpcroutes, tlsroutes, tcproutes, udproutes, \
             backendtlspolicies or listenersets; `gateways` turns all of Gateway API off";
        "topology-aware-routing" BOOL = "true" => "isoline.topologyAwareRouting",
            "Keep traffic in an Envoy's zone or on its node, where a Service's hints ask for that";
    ]
    "Gateway API": [
        "gateway-controller-name" NAME = GatewaySettings::DEFAULT_CONTROLLER
            => "isoline.gatewayControllerName",
            "The controllerName of the GatewayClasses whose Gateways get Envoys of their own";
        "gateway-envoy-image" IMAGE = "docker.io/envoyproxy/envoy:v1.39.3"
            => "isoline.gatewayEnvoyImage",
            "The image of those Envoys";
        "gateway-xds-address" ADDRESS => "isoline.gatewayXdsAddress",
            "Where they reach Isoline, as HOST or HOST:PORT [default: the Service `contour` in \
             Isoline's namespace, and --xds-port]";
        "gateway-ca-secret" NAME = "isoline-gateway-ca" => "isoline.gatewayCaSecret",
            "The Secret in Isoline's namespace in which it keeps the CA of their certificates";
    ]
    "xDS": [
        "xds-address" IP = "127.0.0.1" => "xdsServer.address",
            "The address that Envoys connect to";
        "xds-port" PORT = "8001" => "xdsServer.port",
            "Its port, which opens once the configuration is complete";
        "insecure" BOOL => "xdsServer.tls.insecure",
            "Serve without TLS: whoever can connect can read every private key";
        "contour-cafile" PATH = "/certs/ca.crt", env "CONTOUR_CAFILE" => "xdsServer.tls.caFile",
            "The CA that signed the Envoys' certificates";
        "contour-cert-file" PATH = "/certs/tls.crt", env "CONTOUR_CERT_FILE"
            => "xdsServer.tls.certFile",
            "The certificate to show to Envoys";
        "contour-key-file" PATH = "/certs/tls.key", env "CONTOUR_KEY_FILE"
            => "xdsServer.tls.keyFile",
            "The key of that certificate";
    ]
    "Balancing Envoys among replicas": [
        "xds-rebalance" BOOL = "true" => "isoline.xdsRebalance",
            "Move Envoys away from a replica that has more than its share";
        "goaway-chance" P = "0" => "isoline.goawayChance",
            "The chance, from 0 to 0.02, that an xDS connection is sent away in any one second";
        "zone" ZONE => "process.zone",
            "The zone that this replica runs in [default: that of --node-name]";
        "node-name" NAME, env "NODE_NAME" => "process.nodeName",
            "The Node that this replica runs on";
    ]
    "Isoline's own ports": [
        "http-address" IP = "0.0.0.0" => "metrics.address",
            "The address for /metrics";
        "http-port" PORT = "8000" => "metrics.port",
            "Its port";
        "per-host-metrics" BOOL = "true" => "isoline.perHostMetrics",
            "Export the contour_* series that name a host";
        "health-address" IP = "0.0.0.0" => "health.address",
            "The address for /healthz and /readyz";
        "health-port" PORT = "8000" => "health.port",
            "Its port";
        "debug-http-address" IP = "127.0.0.1" => "debug.address",
            "The address for /debug";
        "debug-http-port" PORT = "6060" => "debug.port",
            "Its port";
    ]
    "Envoy": [
        "envoy-layout" LAYOUT = "standard" => "isoline.envoyLayout",
            "`standard` for Contour's listeners and route tables, or `sharded`, in which one \
             host's change costs Envoy little however many there are";
        "envoy-service-http-address" IP = "0.0.0.0" => "envoy.http.address",
            "The address on which Envoy serves HTTP";
        "envoy-service-http-port" PORT = "8080" => "envoy.http.port",
            "Its port";
        "envoy-http-access-log" PATH = "/dev/stdout" => "envoy.http.accessLog",
            "The file to which Envoy logs those requests";
        "envoy-service-https-address" IP = "0.0.0.0" => "envoy.https.address",
            "The address on which Envoy serves HTTPS";
        "envoy-service-https-port" PORT = "8443" => "envoy.https.port",
            "Its port";
        "envoy-https-access-log" PATH = "/dev/stdout" => "envoy.https.accessLog",
            "The file to which Envoy logs those requests";
        "accesslog-format" FORMAT = "envoy" => "envoy.logging.accessLogFormat",
            "How it writes them: envoy or json";
        "use-proxy-protocol" BOOL => "envoy.listener.useProxyProtocol",
            "Expect a PROXY protocol header on every connection to those two ports";
        "stats-address" IP = "0.0.0.0" => "envoy.health.address" & "envoy.metrics.address",
            "The address on which Envoy answers /ready and /stats";
        "stats-port" PORT = "8002" => "envoy.health.port" & "envoy.metrics.port",
            "Its port";
    ]
    "Protecting Envoy": [
        "envoy-goaway-chance" P = "0" => "isoline.envoyGoawayChance",
            "The share of requests, from 0 to 0.02, after which Envoy asks the client to reconnect";
        "envoy-max-connection-duration" DURATION = "0s" => "envoy.timeouts.maxConnectionDuration",
            "The age at which Envoy asks a client to reconnect; 0s for never";
        "envoy-max-connection-duration-jitter" PERCENT = "0"
            => "isoline.envoyMaxConnectionDurationJitter",
            "Lengthen that at random by up to this percentage. Envoy 1.38 ignores it";
        "om-enforced-health-address" IP = "0.0.0.0" => "envoy.omEnforcedHealth.address",
            "The address on which Envoy answers /ready only while it is not overloaded";
        "om-enforced-health-port" PORT = "0" => "envoy.omEnforcedHealth.port",
            "Its port; 0 for no such listener";
    ]
    "Status": [
        "envoy-service-name" NAME = "envoy" => "envoy.service.name",
            "The Service whose load-balancer addresses go into status";
        "envoy-service-namespace" NAME = NAMESPACE => "envoy.service.namespace",
            "Its namespace";
        "ingress-status-address" NAMES => "ingress.statusAddress",
            "IP addresses or host names to put into status instead";
        "kubernetes-client-qps" RATE => "process.qps",
            "Status writes a second; negative for no limit [default: 250]";
        "kubernetes-client-burst" COUNT => "process.burst",
            "Status writes at once after a rest [default: two seconds' worth]";
        "disable-leader-election" BOOL => "process.election.disabled",
            "Write status without holding the Lease. For a single replica";
        "leader-election-resource-name" NAME = "leader-elect" => "process.election.name",
            "The name of the Lease that the writing replica holds";
        "leader-election-resource-namespace" NAME = NAMESPACE => "process.election.namespace",
            "Its namespace";
        "leader-election-lease-duration" DURATION = "15s" => "process.election.leaseDuration",
            "How long other replicas wait for a silent leader";
        "leader-election-renew-deadline" DURATION = "10s" => "process.election.renewDeadline",
            "How long the leader goes on writing without renewing the Lease";
        "leader-election-retry-period" DURATION = "2s" => "process.election.retryPeriod",
            "The time between attempts to take or renew the Lease";
    ]
};
