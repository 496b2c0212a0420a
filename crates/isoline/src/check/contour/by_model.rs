//! Differences that show only where objects meet: on a host, or at a Service.

use hashbrown::{HashMap, HashSet};
use isoline_api::Record;
use isoline_base::{Key, Kind, ObjectRef, Str};
use isoline_compile::Compiler;
use isoline_model::{
    Action, AuthorizationPolicy, Cluster, Contribution, ListenerProtocol, PathMatch, Reason, Trust,
    UpstreamProtocol,
};

use super::{Case, Survey};
use crate::check::lack::split_path;
use crate::check::{shadows, usage};

impl Survey<'_> {
    pub(super) fn look_at_model(&mut self) {
        let all = || self.world.contributions.iter().map(|it| &**it);
        let is_root = |it: &&Contribution| it.origin.kind == Kind::HttpProxy && it.tls.is_some();
        let secure_roots: HashMap<_, _> = all().filter(is_root).map(|it| (&it.host, it)).collect();
        for contribution in all() {
            match contribution.origin.kind {
                Kind::HttpProxy => self.of_proxy(contribution),
                Kind::Ingress => self.of_ingress(contribution, &secure_roots),
                _ => {}
            }
        }
        for shadow in shadows::shadows(self.world, self.inventory) {
            let (loser, winner) = (shadow.loser.0, shadow.winner.0);
            let both = |is: fn(Kind) -> bool| loser != winner && is(loser.kind) && is(winner.kind);
            let cases = [
                (Case::EqualIngressPaths, both(|kind| kind == Kind::Ingress)),
                (Case::EqualMatches, both(|it| matches!(it, Kind::HttpRoute | Kind::GrpcRoute))),
            ];
            self.note_each(loser, "", cases);
        }
        self.look_at_services();
    }

    fn of_proxy(&mut self, contribution: &Contribution) {
        let object = &contribution.origin;
        let faults = self.world.verdicts.get(object).map_or(&[][..], |it| &it.diagnostics);
        // A route whose Services are missing answers 503 in Contour too.
        let is_unresolved = |index: usize| {
            let path = format!("spec.routes[{index}]");
            let mut errors = faults.iter().filter(|it| !it.is_warning());
            errors.clone().all(|it| {
                matches!(it.reason, Reason::ServiceUnresolvedReference | Reason::IncludeNotFound)
            }) && errors.any(|it| split_path(&it.message).0 == path)
        };
        let is_secure = contribution.listener.protocol == ListenerProtocol::Https;
        for (index, route) in contribution.routes.iter().enumerate() {
            match &route.action {
                Action::Respond(503) if !is_unresolved(index) => {
                    self.note(Case::FailsClosed, object, "")
                }
                Action::Respond(502) => self.guarded_includes(object),
                Action::Forward(forward) if is_secure => {
                    let redirects = forward.policy.iter().any(|it| it.internal_redirect.is_some());
                    self.note_each(object, "", [(Case::InternalRedirectHeader, redirects)]);
                }
                _ => {}
            }
        }
        let has_group = |it: &PathMatch| matches!(it, PathMatch::Regex(it) if it.contains("(?:"));
        if Compiler::has_declared_routes(contribution)
            && contribution.routes.iter().any(|it| has_group(&it.matches.path))
        {
            self.grouped_regexes(contribution);
        }
    }

    /// Contour too answers 502 for a missing include that has conditions.
    fn guarded_includes(&mut self, object: &ObjectRef) {
        let Some(spec) = self.inventory.get(object).and_then(|entry| entry.proxy()) else { return };
        let faults = self.world.verdicts.get(object).into_iter().flat_map(|it| &it.diagnostics);
        for fault in faults.filter(|it| !it.is_warning()) {
            let path = split_path(&fault.message).0;
            let index = isoline_api::record::FieldFault::new(path, "").index_in("spec.includes");
            let Some(include) = index.and_then(|index| spec.includes.get(index)) else { continue };
            let differs = match fault.reason {
                Reason::IncludeNotFound | Reason::RootIncludesRoot => include.conditions.is_empty(),
                Reason::DuplicateMatchConditions | Reason::IncludeLimitExceeded => false,
                _ => true,
            };
            self.note_each(object, path, [(Case::GuardedInclude, differs)]);
        }
    }

    fn grouped_regexes(&mut self, Contribution { origin, routes, .. }: &Contribution) {
        let Some(spec) = self.inventory.get(origin).and_then(|entry| entry.proxy()) else { return };
        for (index, (route, written)) in routes.iter().zip(&spec.routes).enumerate() {
            let PathMatch::Regex(whole) = &route.matches.path else { continue };
            let is_grouped = |own: &Str| !own.is_empty() && whole.ends_with(&format!("(?:{own})"));
            let cases = [(
                Case::RegexBelowPrefix,
                written.conditions.iter().any(|it| is_grouped(&it.regex)),
            )];
            self.note_each(origin, &format!("spec.routes[{index}]"), cases);
        }
    }

    fn of_ingress(&mut self, ingress: &Contribution, secure_roots: &HashMap<&Str, &Contribution>) {
        if ingress.routes.is_empty() {
            return;
        }
        let is_secure = ingress.listener.protocol == ListenerProtocol::Https;
        let root = secure_roots.get(&ingress.host).filter(|_| is_secure);
        let chain = root.and_then(|it| it.tls.as_ref()?.policy.as_ref());
        let has_own_server = chain.is_some_and(|it| it.authorization.is_some());
        let host_policy = root.and_then(|it| it.policy.as_ref()?.authorization.as_ref());
        let is_checked =
            ingress.routes.iter().flat_map(|it| &it.access).any(|it| it.authorization.is_some());
        let global = self.world.config.compile.globals.authorization.as_ref();
        let has_context =
            global.and_then(|it| it.auth_policy.as_ref()).is_some_and(|it| !it.context.is_empty());
        let is_skipped = has_own_server && host_policy == Some(&AuthorizationPolicy::Skip);
        let names_server = |it: &Cluster| {
            matches!(it.protocol, UpstreamProtocol::Tls | UpstreamProtocol::H2)
                && it.sni.is_some()
                && it.policy.iter().any(|it| it.external.is_some())
        };
        let cases = [
            (Case::FailsClosed, ingress.routes.iter().any(|it| it.action == Action::Respond(503))),
            (
                Case::IngressUnderJwt,
                chain.iter().flat_map(|it| &it.jwt_providers).any(|it| it.is_default),
            ),
            (Case::IngressUnderGlobalAuth, is_secure && is_checked && !has_own_server),
            (Case::IngressAuthContext, is_checked && has_context),
            (Case::IngressUnderDisabledAuth, is_skipped && !is_checked),
            (Case::ExternalServerName, usage::clusters(ingress).any(names_server)),
        ];
        self.note_each(&ingress.origin, "", cases);
    }

    fn look_at_services(&mut self) {
        let mut by_port = HashMap::<(&Key, u16), HashSet<&Cluster>>::new();
        for cluster in self.world.contributions.iter().flat_map(|it| usage::clusters(it)) {
            by_port.entry((&cluster.target.service, cluster.port)).or_default().insert(cluster);
        }
        let mut pods = HashMap::<Key, Pods>::new();
        for (object, entry) in self.inventory.admitted() {
            let Record::EndpointSlice(slice) = &entry.record else { continue };
            let Some(service) = slice.service.clone() else { continue };
            let pods = pods.entry(Key::new(object.key.namespace.clone(), service)).or_default();
            pods.have_hints |= !slice.hints.is_empty() && self.world.config.compile.topology;
            pods.any_ready |= slice.endpoints.iter().any(|it| it.ready);
            pods.any_serve |= !slice.endpoints.is_empty();
        }
        for ((service, _), clusters) in by_port {
            let pods = pods.get(service).copied().unwrap_or_default();
            let has_health_port = |it: &&Cluster| it.target.health_port_name.is_some();
            let merge = |blur: fn(&mut Cluster)| {
                let blurred = clusters.iter().map(|&it| {
                    let mut it = it.clone();
                    blur(&mut it);
                    it
                });
                clusters.len() > 1 && blurred.collect::<HashSet<_>>().len() < clusters.len()
            };
            let cases = [
                (Case::TerminatingPods, pods.any_serve && !pods.any_ready),
                (Case::TopologyHints, pods.have_hints),
                (Case::TrafficDistribution, clusters.iter().any(|it| it.prefers_near)),
                (
                    Case::MixedHealthPort,
                    clusters.iter().any(has_health_port) && !clusters.iter().all(has_health_port),
                ),
                (Case::SharedValidation, merge(blur_validation)),
                (Case::SharedHealthCheck, merge(blur_health_check)),
            ];
            self.note_each(&ObjectRef::new(Kind::Service, service.clone()), "", cases);
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Pods {
    have_hints: bool,
    any_ready: bool,
    any_serve: bool,
}

/// Drops what Contour's name for the cluster leaves out of its validation.
fn blur_validation(cluster: &mut Cluster) {
    let Some(validation) = cluster.policy.as_mut().and_then(|it| it.validation.as_mut()) else {
        return;
    };
    let authority = match std::mem::replace(&mut validation.authority, Trust::System) {
        Trust::Secret(bundle) => bundle.secret.name.clone(),
        Trust::Policy(key, _) => key.to_string().into(),
        Trust::System => Str::default(),
    };
    validation.names = validation.names.iter().take(1).cloned().chain([authority]).collect();
}

/// And what it leaves out of its health check.
fn blur_health_check(cluster: &mut Cluster) {
    cluster.target.health_port_name = None;
    let check = cluster.policy.as_mut().and_then(|it| it.health_check.as_mut());
    if let Some(probe) = check.and_then(|it| it.http.as_mut()) {
        (probe.host, probe.expected) = (None, Box::default());
    }
}
