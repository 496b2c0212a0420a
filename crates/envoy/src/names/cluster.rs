//! The full names of clusters, which cover their settings.

use std::time::Duration;

use isoline_base::Str;
use isoline_model::{
    Balancing, Cluster, ClusterPolicy, HealthCheck, KeyServer, Timeout, Trust, UpstreamProtocol,
    UpstreamValidation,
};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};

/// Covers whatever can differ between two routes to a port. The rest comes from the Service.
pub fn cluster(cluster: &Cluster) -> Str {
    let protocol = match cluster.protocol {
        UpstreamProtocol::Http1 => "",
        UpstreamProtocol::Tls => "tls",
        UpstreamProtocol::H2 => "h2",
        UpstreamProtocol::H2c => "h2c",
        UpstreamProtocol::Udp => "udp",
    };
    let sni = cluster.sni.as_deref().unwrap_or_default();
    let idle = match cluster.idle_timeout {
        Timeout::Default => String::new(),
        Timeout::Disabled => "0s".into(),
        Timeout::After(limit) => go_duration(limit),
    };
    let mut settings = vec![protocol.to_owned(), sni.to_owned(), idle];
    let mut is_contours = cluster.protocol != UpstreamProtocol::Udp
        && (sni.is_empty() || is_self_delimiting(cluster.protocol, sni));
    if let Some(policy) = &cluster.policy {
        let Parts { before, after, more } = Parts::of(policy, cluster);
        is_contours &= more.is_empty();
        settings = [before, settings, after, more].concat();
    }
    let hash = short_hash(&settings.join(if is_contours { "" } else { "\0" }));
    format!("{}/{}/{hash}", cluster.target.service, cluster.port).into()
}

/// What a policy adds to a cluster's hash.
#[derive(Default)]
struct Parts {
    /// What Contour hashes before the protocol, and after the idle timeout.
    before: Vec<String>,
    after: Vec<String>,
    /// What Contour leaves out or cannot tell apart, so that its routes get each other's settings.
    more: Vec<String>,
}

impl Parts {
    fn of(policy: &ClusterPolicy, cluster: &Cluster) -> Self {
        let mut parts = Self::default();
        parts.before.push(String::from(match policy.balancing {
            Balancing::RoundRobin => "",
            Balancing::LeastRequest => "WeightedLeastRequest",
            Balancing::Random => "Random",
            Balancing::Cookie => "Cookie",
            Balancing::RequestHash => "RequestHash",
        }));
        if let Some(check) = &policy.health_check {
            parts.add_health_check(check);
        }
        parts.more.extend(policy.uncapped.then(|| "uncapped".into()));
        let external_port = policy.external.as_ref().and_then(|it| it.health_port);
        parts.more.extend(external_port.map(|port| format!("health port {port}")));
        parts.more.extend(cluster.target.health_port_name.iter().map(|it| format!("health {it}")));
        if let Some(validation) = &policy.validation {
            parts.add_validation(validation, cluster);
        }
        let chosen = policy.client_certificate.iter().filter(|_| policy.certificate_is_chosen);
        parts.more.extend(chosen.map(|own| format!("certificate {}", own.secret)));
        parts.after.extend(policy.slow_start.as_ref().map(|it| {
            let aggression = f64::from_bits(it.aggression_bits);
            format!("{}{aggression:.6}{}", go_duration(it.window), it.min_weight_percent)
        }));
        parts
    }

    fn add_validation(&mut self, validation: &UpstreamValidation, cluster: &Cluster) {
        let UpstreamValidation { authority, names, uris } = validation;
        let mut names = names.iter().map(ToString::to_string);
        let mut is_implied = false;
        if let Trust::Secret(bundle) = authority {
            self.before.extend([bundle.secret.name.to_string()].into_iter().chain(names.next()));
            is_implied = bundle.secret.namespace == cluster.target.service.namespace;
        }
        self.more.extend(names);
        self.more.extend((!is_implied).then(|| trust(authority)));
        self.more.extend(uris.iter().map(|uri| format!("uri {uri}")));
    }

    fn add_health_check(&mut self, check: &HealthCheck) {
        let HealthCheck { http, interval, timeout, unhealthy_after, healthy_after } = check;
        let counts = [unhealthy_after, healthy_after].into_iter().flatten();
        self.before.extend([timeout, interval].into_iter().flatten().map(|it| go_duration(*it)));
        self.before.extend(counts.clone().map(u32::to_string));
        self.before.extend(http.iter().map(|probe| probe.path.to_string()));
        let is_plain = http.as_ref().is_some_and(|it| it.host.is_none() && it.expected.is_empty());
        // Run together, one value could be either of a pair, and two digits one number.
        let is_clear = (timeout.is_none() || interval.is_some())
            && (healthy_after.is_none() || unhealthy_after.is_some())
            && counts.into_iter().all(|count| *count < 10);
        if !is_plain || !is_clear {
            let given = [timeout.is_some(), unhealthy_after.is_some()];
            self.more.push(format!("{}{}", given[0], given[1]));
            for probe in http.iter() {
                self.more.push(probe.host.as_deref().unwrap_or_default().into());
                self.more
                    .extend(probe.expected.iter().map(|it| format!("{}-{}", it.start, it.end)));
            }
        }
    }
}

/// Leaves out the certificates themselves, so that rotation keeps the name.
fn trust(authority: &Trust) -> String {
    match authority {
        Trust::Secret(bundle) => bundle.secret.to_string(),
        Trust::Policy(policy, _) => format!("policy {policy}"),
        Trust::System => "system roots".into(),
    }
}

fn short_hash(settings: &str) -> String {
    let sum = digest(&SHA1_FOR_LEGACY_USE_ONLY, settings.as_bytes());
    let hash = sum.as_ref().iter().take(5).fold(0, |hash, &byte| hash << 8 | u64::from(byte));
    format!("{hash:010x}")
}

/// Contour's name covers only the scheme and the host, so any other setting adds a hash.
pub fn key_server(server: &KeyServer) -> Str {
    let KeyServer { host, port, tls, validation, family } = server;
    let (scheme, usual_port) = if *tls { ("https", 443) } else { ("http", 80) };
    if *port == usual_port && validation.is_none() && family.is_none() {
        return format!("dnsname/{scheme}/{host}").into();
    }
    let mut settings = vec![port.to_string(), family.map_or(0, |it| it as u8 + 1).to_string()];
    if let Some(UpstreamValidation { authority, names, uris }) = validation {
        settings.push(trust(authority));
        settings.extend(names.iter().map(ToString::to_string));
        settings.extend(uris.iter().map(|uri| format!("uri {uri}")));
    }
    // Namespaces share these names, so none may be able to make its settings pass for another's.
    let sum = digest(&SHA256, settings.join("\0").as_bytes());
    let hash: String = sum.as_ref()[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("dnsname/{scheme}/{host}+{hash}").into()
}

/// Contour hashes the settings run together, so `db1` with `5s` looks like `db` with `15s`, and
/// `h2` to `c` like `h2c`. Only such names need a separator, and with it a hash of our own.
fn is_self_delimiting(protocol: UpstreamProtocol, sni: &str) -> bool {
    let last_label = sni.rsplit('.').next().unwrap_or_default();
    let starts_clearly = match protocol {
        UpstreamProtocol::Tls | UpstreamProtocol::H2 => sni != "c",
        UpstreamProtocol::Http1 => !sni.starts_with("tls") && !sni.starts_with("h2"),
        UpstreamProtocol::H2c | UpstreamProtocol::Udp => false,
    };
    starts_clearly && !last_label.is_empty() && !last_label.contains(|c: char| c.is_ascii_digit())
}

/// A duration of at least a millisecond as Go prints it, such as `1.5ms` or `1h0m30s`.
fn go_duration(duration: Duration) -> String {
    fn decimal(whole: u64, fraction: u32, digits: usize) -> String {
        let text = format!("{whole}.{fraction:0digits$}");
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    }
    let (total, nanos) = (duration.as_secs(), duration.subsec_nanos());
    let seconds = decimal(total % 60, nanos, 9);
    match total {
        0 => format!("{}ms", decimal(duration.subsec_millis().into(), nanos % 1_000_000, 6)),
        1..60 => format!("{seconds}s"),
        60..3600 => format!("{}m{seconds}s", total / 60),
        _ => format!("{}h{}m{seconds}s", total / 3600, total / 60 % 60),
    }
}
