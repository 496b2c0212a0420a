//! A route of any kind: what it gives each listener that takes it, and its status.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use isoline_api::gateway::DefaultScope;
use isoline_api::record::{self, FieldFault};
use isoline_base::{Key, Kind, ObjectRef, Str};
use isoline_model::ConditionKind::{Accepted, ResolvedRefs};
use isoline_model::{
    Cause, Condition, Conditions, Contribution, GatewayId, ParentRef, ParentStatus, Route,
    SectionRef, TcpProxy,
};

use super::attachment::{self, Attachment, specificity};
use super::layout::Site;
use super::rules::{self, ClientCertificate, Findings, Parent, summary};
use super::slot::Door;
use super::{Claim, Fault, Place, Remarks, Status, Tally, View, unless};
use crate::policy::ignored;
use crate::store::Context;
use crate::unit::{Outcome, Tier};

/// What a route's rules come to under one [`Parent`].
struct Compiled {
    parent: Parent,
    served: Served,
    findings: Findings,
    /// The BackendTLSPolicies that target its backends.
    policies: Vec<Key>,
}

#[derive(Clone, PartialEq)]
enum Served {
    Requests(Box<[Arc<Route>]>),
    Connections(TcpProxy),
}

struct Compilation<'a, 'store> {
    context: &'a mut Context<'store>,
    origin: &'a ObjectRef,
    route: &'a record::Route,
    compiled: Vec<Compiled>,
    /// By gateway, listener and host; with the specificity of the section and of the hostname.
    contributions: BTreeMap<(GatewayId, Str, Str), ([u32; 2], Contribution)>,
    tallies: BTreeSet<Tally>,
    outcome: Outcome,
}

/// `None` unless it has a parent of Isoline's.
pub(super) fn compile(context: &mut Context<'_>, origin: &ObjectRef) -> Option<Outcome> {
    let route = context.own_route(origin)?;
    let parents = parents(context, origin, route);
    let (compiled, contributions, tallies, outcome) = Default::default();
    let mut compilation =
        Compilation { context, origin, route, compiled, contributions, tallies, outcome };
    let statuses: Box<[_]> = parents
        .into_iter()
        .filter_map(|(parent, fault)| compilation.attach(parent, fault))
        .collect();
    let Compilation { compiled, contributions, tallies, mut outcome, .. } = compilation;
    outcome.diagnostics.extend(compiled.into_iter().flat_map(|it| it.findings.warnings));
    outcome.contributions = contributions.into_values().map(|(_, it)| it).collect();
    let status = (!statuses.is_empty()).then_some(Status::Whole(Conditions::Route(statuses)))?;
    outcome.remarks = Remarks { status: Some(status), tallies: tallies.into_iter().collect() };
    Some(outcome)
}

/// Each once, with any fault in how it is written.
fn parents<'r>(
    context: &mut Context<'_>,
    origin: &ObjectRef,
    route: &'r record::Route,
) -> Vec<(ParentRef, Option<&'r FieldFault>)> {
    let given = |text: &Str| (!text.is_empty()).then(|| text.clone());
    let mut parents: Vec<(ParentRef, _)> = Vec::new();
    for (index, written) in route.parent_refs.iter().enumerate() {
        let kinds = [Kind::Gateway, Kind::ListenerSet];
        let Some(kind) = kinds.into_iter().find(|&kind| written.is(kind)) else { continue };
        let (namespace, section) = (given(&written.namespace), given(&written.section_name));
        let parent =
            ParentRef { kind, namespace, name: written.name.clone(), section, port: written.port };
        if parents.iter().all(|(earlier, _)| *earlier != parent) {
            let fault =
                route.faults.iter().find(|it| it.index_in("spec.parentRefs") == Some(index));
            parents.push((parent, fault));
        }
    }
    if route.use_default_gateways == DefaultScope::All {
        for key in context.default_gateways() {
            let parent = ParentRef::whole(Kind::Gateway, key.clone());
            if parents.iter().all(|(named, _)| object(named, origin) != object(&parent, origin)) {
                parents.push((parent, None));
            }
        }
    }
    parents
}

fn object(parent: &ParentRef, route: &ObjectRef) -> ObjectRef {
    let namespace = parent.namespace.as_ref().unwrap_or(&route.key.namespace);
    ObjectRef::new(parent.kind, Key::new(namespace.clone(), parent.name.clone()))
}

/// Fails if the route's hosts are in doubt, since even its errors would then go to others' hosts.
fn check_hosts(route: &record::Route) -> Result<(), Fault> {
    let is_elsewhere = |fault: &FieldFault| {
        fault.path.starts_with("spec.rules") || fault.index_in("spec.parentRefs").is_some()
    };
    let raises_doubt = |fault: &&FieldFault| {
        fault.path.starts_with("spec.hostnames")
            || (route.hostnames.is_empty() && !is_elsewhere(fault))
    };
    if let Some(fault) = route.faults.iter().find(raises_doubt) {
        return Err(Fault::unsupported(fault));
    }
    route.hostnames.iter().try_for_each(|host| {
        isoline_vet::host(host)
            .map_err(|error| Fault::unsupported(format_args!("hostname {host:?}: {error}")))
    })
}

impl Compilation<'_, '_> {
    /// `None` if the parent is not Isoline's.
    fn attach(&mut self, parent: ParentRef, fault: Option<&FieldFault>) -> Option<ParentStatus> {
        let object = object(&parent, self.origin);
        let section = parent.section.clone().unwrap_or_default();
        let View { site, doors } = self.context.parent(&object, &section)?;
        let sound = fault.map_or_else(|| check_hosts(self.route), |it| Err(Fault::unsupported(it)));
        let found = sound
            .and_then(|()| attachment::find(self.context, self.origin, self.route, &parent, doors));
        let conditions = match found.and_then(|found| self.serve(&object, site, found)) {
            Ok(conditions) => conditions,
            Err(fault) => {
                let client_certificate = ClientCertificate::None;
                let nowhere =
                    Parent { port: 80, secure: false, operator: false, client_certificate };
                let index = self.compile_rules(nowhere);
                [unless(Accepted, Some(&fault)), self.resolved_refs(&[index])].into()
            }
        };
        Some(ParentStatus { parent, conditions })
    }

    /// Fails if others have all its hosts.
    fn serve(
        &mut self,
        parent: &ObjectRef,
        site: &Site,
        found: Vec<Attachment<'_>>,
    ) -> Result<Box<[Condition]>, Fault> {
        let (mut lost, mut used) = (Vec::new(), Vec::new());
        for Attachment { door, mut hosts } in found {
            hosts.retain(|(host, _)| {
                self.claim(site, door, host).map_err(|it| lost.push(it)).is_ok()
            });
            if hosts.is_empty() {
                continue;
            }
            let index = self.compile_rules(Parent {
                port: door.port,
                secure: door.secure,
                operator: site.is_bound,
                client_certificate: site.client_certificate.clone(),
            });
            used.push(index);
            let Compiled { findings, policies, .. } = &self.compiled[index];
            if findings.refused.is_none() {
                self.tallies.insert(Tally::Route(parent.clone(), door.name.clone()));
            }
            let ancestor = |policy: &Key| Tally::Ancestor {
                policy: policy.clone(),
                gateway: site.gateway.clone(),
            };
            self.tallies.extend(policies.iter().map(ancestor));
            if let Some(section) = &door.section {
                hosts.into_iter().for_each(|host| self.contribute(section, host, index));
            }
        }
        let accepted = match summary(&lost) {
            Some(fault) if used.is_empty() => return Err(fault),
            Some(Fault { message, .. }) => {
                self.outcome.diagnostics.push(ignored("some hostnames", &message));
                Condition::yes(Accepted, Cause::Accepted, format_args!("Accepted, but {message}"))
            }
            None => unless(Accepted, None),
        };
        let findings = || used.iter().map(|&index| &self.compiled[index].findings);
        let refused = findings().map(|it| it.refused.clone()).reduce(Option::and).flatten();
        let partial = findings().find_map(|it| it.partial.clone());
        let conditions = [refused.unwrap_or(accepted), self.resolved_refs(&used)];
        Ok(conditions.into_iter().chain(partial).collect())
    }

    fn resolved_refs(&self, used: &[usize]) -> Condition {
        let unresolved = used.iter().find_map(|&it| self.compiled[it].findings.unresolved.clone());
        unresolved.unwrap_or_else(|| unless(ResolvedRefs, None))
    }

    /// Fails if `host` is an HTTPProxy's, whose access rules a route must not get round, or an
    /// older route's of the other kind. Contour lets the two kinds share a host, and so does
    /// `gatewayRef`.
    fn claim(&mut self, site: &Site, door: &Door, host: &Str) -> Result<(), Fault> {
        let taken = |by: &str| {
            Err(Fault::new(Cause::HostnameConflict, format_args!("{host} belongs to {by}")))
        };
        if door.shared && !self.context.claimants(host).is_empty() {
            return taken("an HTTPProxy");
        }
        let ObjectRef { kind, key } = self.origin.clone();
        if site.is_bound || door.section.is_none() || !self.takes_requests() {
            return Ok(());
        }
        let (gateway, section) = (site.id.0.clone(), door.host.clone());
        let place = Place { gateway, port: door.port, section, host: host.clone() };
        let claim = Claim { place, created: self.route.created, route: key, kind };
        let holder = self.context.holder(&claim);
        self.tallies.insert(Tally::Claim(claim));
        if holder == kind { Ok(()) } else { taken(&format!("an older {holder}")) }
    }

    fn takes_requests(&self) -> bool {
        matches!(self.origin.kind, Kind::HttpRoute | Kind::GrpcRoute)
    }

    /// The index in `compiled` of the rules under `parent`.
    fn compile_rules(&mut self, parent: Parent) -> usize {
        if let Some(index) = self.compiled.iter().position(|it| it.parent == parent) {
            return index;
        }
        let (takes_requests, start) = (self.takes_requests(), self.context.reads_so_far());
        let Self { context, origin, route, .. } = self;
        let (served, findings) = if takes_requests {
            let (routes, findings) = rules::requests(context, origin, route, &parent);
            (Served::Requests(routes), findings)
        } else {
            let (proxy, findings) = rules::connections(context, origin, route, &parent);
            (Served::Connections(proxy), findings)
        };
        let policies = match origin.kind {
            Kind::UdpRoute => Vec::new(),
            Kind::TlsRoute if !parent.secure => Vec::new(),
            _ => context.policies_of_services_read(start),
        };
        // Most rules are the same on every port, and are then held once.
        let same = self.compiled.iter().find(|it| it.served == served);
        let served = same.map_or(served, |same| same.served.clone());
        self.compiled.push(Compiled { parent, served, findings, policies });
        self.compiled.len() - 1
    }

    /// Of the sections of one port that give the route a host, only the most specific serves it.
    fn contribute(&mut self, section: &SectionRef, (host, written): (Str, u32), rules: usize) {
        let listener = &section.listener;
        let place = (listener.gateway.clone(), listener.name.clone(), host.clone());
        let merit = [specificity(&section.host), written];
        if self.contributions.get(&place).is_some_and(|(best, _)| *best >= merit) {
            return;
        }
        let seniority = !u32::try_from(self.route.created).unwrap_or_default();
        let (origin, rank) = (self.origin.clone(), Tier::GatewayRoute.rank([written, seniority]));
        let contribution = match self.compiled[rules].served.clone() {
            Served::Requests(routes) => section.routes(origin, rank, host, routes),
            Served::Connections(proxy) => section.proxy(origin, rank, host, proxy),
        };
        self.contributions.insert(place, (merit, contribution));
    }
}
