//! Follows a request from its port to its pods.

mod arrival;
mod faults;
mod route;

use std::collections::BTreeSet;
use std::sync::Arc;

use isoline_base::ObjectRef;
use isoline_envoy::{Arrival, Destination, Handshake};
use isoline_model::{Contribution, IpFilter, ListenerProtocol, Section, TcpProxy};
use isoline_resource::ResourceId;

use self::arrival::Landing;
use crate::backends::Shares;
use crate::policies::Policies;
use crate::{
    Error, Explanation, Gateway, Listener, Outcome, Rejection, Request, Route, Subject, nearest,
    tls,
};

/// What Envoy does with `request`, if it has all that `subject` gives it.
pub fn explain(subject: &Subject<'_>, request: &Request) -> Result<Explanation, Error> {
    let (Landing { gateway, request, arrival }, rivals) = arrival::choose(subject, request)?;
    let answer = Explanation {
        method: request.method.clone(),
        url: request.url(),
        gateway: gateway.name.clone(),
        ..Default::default()
    };
    let (policies, objects, resources, has_unusable_backend) = Default::default();
    let mut trace = Trace {
        subject,
        gateway,
        request,
        answer,
        policies,
        objects,
        resources,
        has_unusable_backend,
    };
    if !rivals.is_empty() {
        let rivals = rivals.join(", ");
        trace.answer.notes.push(format!("Other gateways serve this host too: {rivals}."));
    }
    match arrival {
        Some((listener, arrival)) => {
            let (name, address) = (listener.name.to_string(), listener.address.to_string());
            trace.answer.listener = Some(Listener { name, address });
            trace.follow(arrival, listener.protocol);
        }
        None => trace.conclude(
            Outcome::NoListener,
            None,
            arrival::absence(subject, gateway, &trace.request),
        ),
    }
    Ok(trace.finish())
}

/// An answer in the making.
struct Trace<'a> {
    subject: &'a Subject<'a>,
    gateway: &'a Gateway<'a>,
    request: Request,
    answer: Explanation,
    policies: Policies,
    /// Those behind the answer.
    objects: BTreeSet<ObjectRef>,
    /// Likewise.
    resources: Vec<ResourceId>,
    /// Whether a share of the route's traffic is refused.
    has_unusable_backend: bool,
}

impl Trace<'_> {
    fn follow(&mut self, arrival: Arrival, protocol: ListenerProtocol) {
        let Arrival { handshake, destination, resources } = arrival;
        self.resources = resources;
        handshake.iter().for_each(|handshake| self.shake_hands(handshake));
        let (host, name) = (self.request.host(), self.request.server_name.clone());
        match destination {
            Destination::NoChain if protocol != ListenerProtocol::Https => {
                self.conclude(Outcome::NoRoute, None, "No route is attached to this port");
            }
            Destination::NoChain => self.conclude(
                Outcome::NoTlsChain,
                None,
                match name {
                    Some(name) => format!("The handshake fails: {name} is not served over TLS"),
                    None => {
                        "The handshake fails: a client that dials an address names no server".into()
                    }
                },
            ),
            Destination::NoHost => {
                self.conclude(Outcome::NoHost, Some(404), format!("No host matches {host}"));
            }
            Destination::Misdirected => {
                let name = name.unwrap_or_default();
                let cause = format!("{host} is not served on a TLS connection made for {name}");
                // The 421 comes from a route, and that route allows no upgrade.
                let status = if self.request.upgrade().is_some() { 403 } else { 421 };
                self.conclude(Outcome::Misdirected, Some(status), cause);
            }
            Destination::Proxy { host, owner, proxy, ip_filter } => {
                self.answer.host = Some(host.to_string());
                self.pass_on(owner.as_ref(), &proxy, ip_filter.as_ref(), protocol);
            }
            Destination::Routes { host, policy_owner, routes } => {
                self.answer.host = Some(host.to_string());
                self.objects.extend(policy_owner.iter().map(|owner| owner.origin.clone()));
                let chain = handshake.as_ref().and_then(|handshake| handshake.policy.as_ref());
                let policy = policy_owner.as_ref().and_then(|owner| owner.policy.as_deref());
                self.route(&routes, chain, policy);
            }
        }
    }

    fn shake_hands(&mut self, handshake: &Handshake) {
        let server_name = self.request.server_name.as_deref();
        let described = tls::describe(handshake, server_name, self.subject.now);
        self.answer.notes.extend(tls::objection(&described, server_name));
        self.answer.tls = Some(described);
        self.objects.extend(handshake.owner.iter().map(|owner| owner.origin.clone()));
        if let Some(validation) =
            handshake.policy.as_ref().and_then(|it| it.client_validation.as_ref())
        {
            self.policies.of_client(validation);
        }
    }

    fn pass_on(
        &mut self,
        owner: Option<&Arc<Contribution>>,
        proxy: &TcpProxy,
        ip_filter: Option<&IpFilter>,
        protocol: ListenerProtocol,
    ) {
        let noun = if protocol == ListenerProtocol::Udp { "datagram" } else { "connection" };
        let action = match (protocol, &self.answer.tls) {
            (ListenerProtocol::Https, None) => format!("passes each {noun} on, TLS and all"),
            _ => format!("passes each {noun} on unread"),
        };
        let giver = owner.filter(|owner| owner.section().is_none());
        self.answer.route = giver.map(|owner| Route { action, ..self.credit(owner) });
        self.objects.extend(owner.map(|owner| owner.origin.clone()));
        ip_filter.into_iter().for_each(|filter| self.policies.of_addresses("host", filter));
        match owner.and_then(|owner| owner.section()) {
            _ if !proxy.backends.is_empty() => {
                let (outcome, cause) = self.share_out(&proxy.backends, proxy.refused, noun);
                self.conclude(outcome, None, cause);
            }
            None | Some(Section::Closed) => {
                self.conclude(Outcome::Closed, None, format!("Each {noun} is refused"));
            }
            Some(_) => self.conclude(Outcome::NoRoute, None, format!("No route takes the {noun}")),
        }
    }

    fn share_out(
        &mut self,
        backends: &[isoline_model::Backend],
        refused: u32,
        noun: &str,
    ) -> (Outcome, String) {
        let shares = Shares::new(backends, refused, self.gateway.renderer, self.subject);
        let verdict = shares.verdict(noun);
        backends.iter().for_each(|backend| self.policies.of_backend(backend));
        self.resources.extend(shares.resources);
        self.has_unusable_backend = refused > 0;
        self.answer.backends = shares.backends;
        verdict
    }

    /// A route of `owner`, as yet without conditions or an action.
    fn credit(&mut self, owner: &Arc<Contribution>) -> Route {
        let includers = self.subject.compiler.includers(owner);
        let included_by = includers.iter().map(ToString::to_string).collect();
        self.objects.extend(includers.into_iter().chain([owner.origin.clone()]));
        Route { object: owner.origin.to_string(), included_by, ..Default::default() }
    }

    fn conclude(&mut self, outcome: Outcome, status: Option<u16>, cause: impl Into<String>) {
        (self.answer.outcome, self.answer.status) = (outcome, status);
        self.answer.summary = cause.into();
    }

    fn finish(mut self) -> Explanation {
        let is_served = self.answer.is_served();
        let culprit = self.gather_faults();
        let Self { mut answer, policies, request, subject, gateway, resources, .. } = self;
        if is_served && !policies.guards.is_empty() {
            answer.summary += &format!(", if let in by: {}", policies.guards.join(", "));
        }
        answer.summary.push('.');
        answer.summary.extend(culprit);
        for (id, message) in gateway.rejections.iter().filter(|(id, _)| resources.contains(id)) {
            answer.note_rejection(Rejection { resource: id.to_string(), message: message.clone() });
        }
        let goes_by_host =
            matches!(request.protocol, ListenerProtocol::Http | ListenerProtocol::Https);
        if goes_by_host && answer.host.as_ref().is_none_or(|host| host == "*" && !is_served) {
            answer.near_hosts = nearest::hosts(&subject.gateways, &request.host());
        }
        Explanation { policies: policies.all, ..answer }
    }
}
