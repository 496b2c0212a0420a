//! The rules of a route of any kind.
//!
//! A rule that cannot be served as written is closed: the requests that it matches get an error,
//! and do not fall through to a broader rule.

mod cors;
mod external_auth;
mod filters;
mod forward;
mod headers;
mod matches;
mod paths;
mod session;
mod timing;

use std::collections::HashSet;
use std::sync::Arc;

use isoline_api::gateway::Rule;
use isoline_api::record::{self, FieldFault};
use isoline_base::{Key, Kind, ObjectRef};
use isoline_model::{
    Action, AuthorizationPolicy, Backend, Cause, Condition, ConditionKind, Diagnostic, Route,
    RouteAccess, RouteMatch, TcpProxy,
};

use self::filters::Filters;
use super::backend::{Fault, Resolver, Traffic};
use crate::policy::regex::RegexBudget;
use crate::policy::{UNAVAILABLE, unless_default};
use crate::store::Context;

const RULES: &str = "spec.rules";
/// The most faults that one condition spells out.
const MOST_TOLD: usize = 4;

/// What rules need to know of the listener that they are served on.
#[derive(Clone, PartialEq)]
pub(crate) struct Parent {
    /// As its Gateway declares it.
    pub port: u16,
    /// Whether it terminates TLS.
    pub secure: bool,
    /// Whether it is on the default fleet, where the operator's client certificate and
    /// authorization server apply.
    pub operator: bool,
    pub client_certificate: ClientCertificate,
}

/// What a Gateway presents to backends.
#[derive(Clone, PartialEq)]
pub(crate) enum ClientCertificate {
    None,
    /// One that it may refer to.
    Secret(Key),
    Invalid,
}

/// What a route's status must say of its rules.
#[derive(Default)]
pub(crate) struct Findings {
    /// `Accepted`, if no rule is valid. The closed rules are to be served all the same.
    pub refused: Option<Condition>,
    /// `ResolvedRefs`, if that is false.
    pub unresolved: Option<Condition>,
    /// `PartiallyInvalid`, if that is true.
    pub partial: Option<Condition>,
    pub warnings: Vec<Diagnostic>,
}

/// The routes of an HTTPRoute or a GRPCRoute, in the order that a contribution takes.
pub(crate) fn requests(
    context: &mut Context<'_>,
    origin: &ObjectRef,
    route: &record::Route,
    parent: &Parent,
) -> (Box<[Arc<Route>]>, Findings) {
    let mut resolver = Resolver::new(context, origin, parent);
    let traffic = if route.kind == Kind::GrpcRoute { Traffic::Grpc } else { Traffic::Http };
    let mut budget = RegexBudget::default();
    let (mut routes, mut closed) = (Vec::new(), Vec::new());
    let rules = route.rules.unpack();
    for (index, rule) in rules.iter().enumerate() {
        let faults: Vec<_> = faults_of(route, index).collect();
        let place = Place { rule, index, traffic };
        let (matches, unmatched) = matches::of_rule(&place, &faults, &mut budget, &mut resolver);
        let served = serve(&place, &matches, &mut budget, &mut resolver);
        let fault = faults.first().map(|fault| of_field(fault)).or(unmatched);
        let (actions, access) = fault.map_or(served, Err).unwrap_or_else(|fault| {
            closed.push(fault.at(place.name()));
            (vec![Action::Respond(traffic.error_status()); matches.len()], RouteAccess::default())
        });
        let access = unless_default(RouteAccess { authorization: checked(&resolver), ..access });
        let route = |(matches, action)| Route { matches, action, access: access.clone() };
        routes.extend(matches.into_iter().zip(actions).map(route));
    }
    let mut seen = HashSet::new();
    routes.retain(|route| seen.insert(route.matches.clone()));
    // In a contribution the later route wins, and among rules the earlier.
    (
        routes.into_iter().rev().map(Arc::new).collect(),
        findings(resolver, route, closed, rules.len()),
    )
}

/// The backends of a TLSRoute, a TCPRoute or a UDPRoute. Its rules have no conditions, so those of
/// all of them share the traffic.
pub(crate) fn connections(
    context: &mut Context<'_>,
    origin: &ObjectRef,
    route: &record::Route,
    parent: &Parent,
) -> (TcpProxy, Findings) {
    let mut resolver = Resolver::new(context, origin, parent);
    let traffic = match route.kind {
        Kind::UdpRoute => Traffic::Datagrams,
        Kind::TlsRoute if !parent.secure => Traffic::Passthrough,
        _ => Traffic::Stream,
    };
    let (mut backends, mut refused, mut closed) = (Vec::new(), 0_u32, Vec::new());
    let rules = route.rules.unpack();
    for (index, rule) in rules.iter().enumerate() {
        let fault = faults_of(route, index).next();
        closed.extend(fault.map(|it| of_field(it).at(Place { rule, index, traffic }.name())));
        for written in &rule.backend_refs {
            let weight = written.weight;
            match resolver.backend(written, traffic).filter(|_| fault.is_none()) {
                Some(cluster) if weight > 0 => {
                    backends.push(Backend { cluster, weight, headers: None })
                }
                // Only a closed rule can list enough to overflow, and the rest sum to much less.
                _ => refused = (refused + weight).min(u32::MAX / 2),
            }
        }
    }
    let passthrough = traffic == Traffic::Passthrough;
    let proxy = TcpProxy { passthrough, backends: backends.into(), refused };
    (proxy, findings(resolver, route, closed, rules.len()))
}

/// One rule of a route.
struct Place<'a> {
    rule: &'a Rule,
    index: usize,
    traffic: Traffic,
}

impl Place<'_> {
    fn name(&self) -> String {
        match self.rule.name.as_str() {
            "" => format!("rule {}", self.index),
            name => format!("rule {} ({name})", self.index),
        }
    }
}

impl Traffic {
    /// What a request gets that has nowhere to go. Envoy gives a gRPC call `UNAVAILABLE` for a 503.
    fn error_status(self) -> u16 {
        if self == Self::Grpc { UNAVAILABLE } else { 500 }
    }
}

/// An action for each of `matches`. Resolves every reference, even in a rule that it closes.
fn serve(
    place: &Place<'_>,
    matches: &[RouteMatch],
    budget: &mut RegexBudget,
    resolver: &mut Resolver<'_, '_>,
) -> Result<(Vec<Action>, RouteAccess), Fault> {
    let filters = Filters::read(&place.rule.filters, place.traffic, resolver);
    let shares = forward::shares(place, resolver);
    let (mut filters, shares) = (filters?, shares?);
    let access = RouteAccess { server: filters.server.take(), ..RouteAccess::default() };
    if let Some(cors) = &filters.cors {
        (matches.iter().try_for_each(|_| budget.charge_cors(cors)))
            .map_err(|found| Fault::unsupported(found.message))?;
    }
    let actions = match filters.redirect {
        Some(redirect) => {
            filters.suit_a_redirect()?;
            let (parent, headers) = (resolver.parent, &filters.headers.response);
            let action = |it: &RouteMatch| paths::redirect(redirect, &it.path, parent, headers);
            matches.iter().map(action).collect::<Result<_, _>>()?
        }
        None => forward::actions(place, resolver.origin, matches, filters, shares)?,
    };
    Ok((actions, access))
}

/// Said on the route, as for an Ingress, so that no host's policy can turn the check off for it.
fn checked(resolver: &Resolver<'_, '_>) -> Option<AuthorizationPolicy> {
    (resolver.parent.operator && resolver.context.settings().globals.authorizes_by_default())
        .then(|| AuthorizationPolicy::Check(Box::default()))
}

/// The faults within one rule, and those that might have been meant for any.
fn faults_of(route: &record::Route, rule: usize) -> impl Iterator<Item = &FieldFault> {
    route.faults.iter().filter(move |fault| match fault.index_in(RULES) {
        Some(index) => index == rule,
        None => ["spec.parentRefs", "spec.hostnames"].iter().all(|it| !fault.path.starts_with(it)),
    })
}

fn of_field(fault: &FieldFault) -> Fault {
    // A filter is at fault as a whole only for the company that it keeps.
    let last_step = fault.path.rsplit('.').next().unwrap_or_default();
    let is_clash = last_step.starts_with("filters[");
    Fault::new(if is_clash { Cause::IncompatibleFilters } else { Cause::UnsupportedValue }, fault)
}

fn findings(
    resolver: Resolver<'_, '_>,
    route: &record::Route,
    mut closed: Vec<Fault>,
    rules: usize,
) -> Findings {
    if rules == 0 {
        // No rule has told of them, and one may be why there is none.
        closed.extend(faults_of(route, 0).map(of_field));
    }
    let no = |kind, fault: Fault| Condition::no(kind, fault.cause, fault.message);
    let mut findings = Findings {
        unresolved: summary(&resolver.unresolved).map(|it| no(ConditionKind::ResolvedRefs, it)),
        warnings: resolver.warnings,
        ..Findings::default()
    };
    match summary(&closed) {
        Some(fault) if closed.len() >= rules => {
            findings.refused = Some(no(ConditionKind::Accepted, fault));
        }
        Some(Fault { cause, message }) => {
            // The specification prescribes these first words.
            let message = format_args!("Dropped Rule(s), whose traffic is refused: {message}");
            findings.partial =
                Some(Condition::yes(ConditionKind::PartiallyInvalid, cause, message));
        }
        None => {}
    }
    findings
}

/// Several faults as one, which has the cause of the first.
pub(super) fn summary(faults: &[Fault]) -> Option<Fault> {
    let mut seen = HashSet::new();
    let mut messages = faults.iter().map(|it| it.message.as_str()).filter(|it| seen.insert(*it));
    let mut message = messages.by_ref().take(MOST_TOLD).collect::<Vec<_>>().join("; ");
    if let more @ 1.. = messages.count() {
        message += &format!("; and {more} more");
    }
    Some(Fault { cause: faults.first()?.cause, message })
}
