//! The answer, as `-o json` and the debug port give it. Scripts depend on these keys.
//!
//! An object is named as `Kind namespace/name`. Any text may come from an object or a request.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What Envoy does with one request. A step that the request does not reach is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Explanation {
    /// The request's method.
    pub method: String,
    /// Its URL, with the path as routes see it.
    pub url: String,
    /// What becomes of it.
    pub outcome: Outcome,
    /// The status that Envoy answers by itself, if it does.
    pub status: Option<u16>,
    /// The outcome and its cause, in a sentence.
    pub summary: String,
    /// `default`, or a Gateway's `namespace/name`.
    pub gateway: String,
    /// The listener that takes the connection.
    pub listener: Option<Listener>,
    /// How TLS is terminated, if it is.
    pub tls: Option<Tls>,
    /// The host that matches: a name, `*.suffix` or `*`.
    pub host: Option<String>,
    /// The route that matches, or the host's TCP proxy.
    pub route: Option<Route>,
    /// What applies to the request: access rules first, in Envoy's order.
    pub policies: Vec<Policy>,
    /// Where it is sent.
    pub backends: Vec<Backend>,
    /// The routes that were tried and failed, closest first. At most 10, and where a route matches,
    /// only those that nearly did.
    pub passed_over: Vec<Miss>,
    /// How many there were in all.
    pub passed_over_count: usize,
    /// Hosts that the request may have been meant for.
    pub near_hosts: Vec<NearHost>,
    /// Those of the objects behind the answer, and of others that claim the host.
    pub faults: Vec<Fault>,
    /// What an Envoy has refused of the resources behind the answer. It serves older ones.
    pub rejections: Vec<Rejection>,
    /// Anything else that bears on the answer.
    pub notes: Vec<String>,
    /// The `path:line` of each object that is named, if they were read from files.
    pub sources: BTreeMap<String, String>,
    /// The running replicas that gave this answer, if any were asked.
    pub replicas: Vec<String>,
    /// Those that gave another.
    pub dissent: Vec<Dissent>,
}

impl Explanation {
    /// Whether the request is served as its objects ask.
    pub fn is_served(&self) -> bool {
        matches!(self.outcome, Outcome::Forwarded | Outcome::Redirected | Outcome::Answered)
            && self.rejections.is_empty()
            && self.dissent.is_empty()
    }

    /// Adds `rejection`, unless it is known.
    pub fn note_rejection(&mut self, rejection: Rejection) {
        if self.rejections.is_empty() {
            self.summary +=
                " But an Envoy has rejected part of this, and serves what it had before.";
        }
        if !self.rejections.contains(&rejection) {
            self.rejections.push(rejection);
        }
    }

    /// The objects that it names, some more than once.
    pub fn objects(&self) -> impl Iterator<Item = &String> {
        let of_route = self.route.iter().flat_map(|it| it.included_by.iter().chain([&it.object]));
        (self.tls.iter().map(|it| &it.object).chain(of_route))
            .chain(self.passed_over.iter().map(|it| &it.object))
            .chain(self.faults.iter().map(|it| &it.object))
    }
}

/// What becomes of a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// It goes to a backend.
    Forwarded,
    /// Some requests go to a backend, and the rest fail.
    PartlyForwarded,
    /// Envoy redirects it.
    Redirected,
    /// Envoy gives a response that an object asks for.
    Answered,
    /// Its route's backends have no pods.
    NoEndpoints,
    /// Its route answers with an error, since an object is at fault.
    Closed,
    /// Its route does not allow the upgrade that it asks for.
    UpgradeRefused,
    /// No route of its host matches.
    NoRoute,
    /// No host matches.
    NoHost,
    /// Its `Host` does not belong to its TLS connection.
    Misdirected,
    /// Nothing takes its TLS server name.
    NoTlsChain,
    /// Nothing listens on its port.
    #[default]
    NoListener,
}

/// A port of Envoy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listener {
    /// Its name in Envoy.
    pub name: String,
    /// Where it binds.
    pub address: String,
}

/// How a connection's TLS is terminated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    /// The host whose settings apply, or `fallback`.
    pub server_name: String,
    /// The object that gives them.
    pub object: String,
    /// Such as `1.2 to 1.3`.
    pub versions: String,
    /// Those that cover the server name first.
    pub certificates: Vec<Certificate>,
}

/// The public facts of a certificate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Certificate {
    /// The `namespace/name` of its Secret.
    pub secret: String,
    /// Its DNS names.
    pub names: Vec<String>,
    /// Its last moment, in RFC 3339.
    pub expires: String,
    /// Whether that has passed.
    pub expired: bool,
    /// Whether one of its names matches the URL's host.
    pub covers_host: bool,
}

/// The route that takes a request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    /// All that a request must meet, in words.
    pub conditions: Vec<String>,
    /// The object that gives it.
    pub object: String,
    /// The HTTPProxies that lead to that one, from the root down.
    pub included_by: Vec<String>,
    /// What it does, in words.
    pub action: String,
    /// Where a redirect leads.
    pub location: Option<String>,
    /// The path and query that the backend gets.
    pub upstream_path: Option<String>,
}

/// One rule that applies to a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// Such as `IP filter` or `timeout`.
    pub name: String,
    /// What it says, in words.
    pub detail: String,
    /// `gateway`, `host`, `route` or `backend`.
    pub scope: String,
}

/// One destination of a route.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Backend {
    /// The Service's `namespace/name`.
    pub service: String,
    /// The Service's port.
    pub port: u16,
    /// Its share of the requests.
    pub percent: f64,
    /// What its pods speak.
    pub protocol: String,
    /// Its cluster's name in Envoy.
    pub cluster: String,
    /// Its pods, each as `address:port`.
    pub addresses: Vec<String>,
    /// Set in their place if Envoy finds the addresses in DNS.
    pub external_name: Option<String>,
    /// Why it has no addresses.
    pub problem: Option<String>,
}

/// A route that does not take the request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Miss {
    /// All that a request must meet, in words.
    pub conditions: Vec<String>,
    /// The object that gives it.
    pub object: String,
    /// What the request lacks, in words.
    pub failed: String,
}

/// A host that a request may have been meant for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NearHost {
    /// Its name.
    pub host: String,
    /// Its gateway.
    pub gateway: String,
    /// Its listener.
    pub listener: String,
}

/// One fault of an object, as in its status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    /// The object.
    pub object: String,
    /// As in its status, such as `ServiceUnresolvedReference`.
    pub reason: String,
    /// What is wrong.
    pub message: String,
    /// Whether the object is valid in spite of it.
    pub warning: bool,
}

/// A resource that an Envoy has refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    /// Its type and name.
    pub resource: String,
    /// Envoy's words.
    pub message: String,
}

/// A replica whose Envoys treat the request otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dissent {
    /// Its pod's `namespace/name`, or its address.
    pub replica: String,
    /// What it says, in a sentence.
    pub difference: String,
}
