//! Which of a host's routes takes a request, and what it does.

use std::sync::Arc;

use isoline_model::{Action, ChainPolicy, Contribution, Forward, ForwardPolicy, HostPolicy};

use super::Trace;
use crate::conditions::{self, Trial};
use crate::nearest::{self, Failure};
use crate::policies::Scopes;
use crate::{Outcome, Route, response};

impl Trace<'_> {
    pub(super) fn route(
        &mut self,
        routes: &[(Arc<Contribution>, usize)],
        chain: Option<&ChainPolicy>,
        host: Option<&HostPolicy>,
    ) {
        let (mut failures, mut matched) = (Vec::new(), None);
        for (owner, index) in routes {
            let route = &*owner.routes[*index];
            let mut trial = Trial::new(&route.matches, &self.request);
            self.answer.notes.append(&mut trial.doubts);
            if trial.passes() {
                matched = Some((owner, route));
                break;
            }
            failures.push(Failure { owner, matches: &route.matches, trial });
        }
        self.answer.notes.sort();
        self.answer.notes.dedup();
        self.answer.passed_over_count = failures.len();
        self.answer.passed_over = nearest::misses(failures, &self.request, matched.is_some());
        let Some((owner, route)) = matched else {
            let cause =
                format!("No route of {} matches", self.answer.host.as_deref().unwrap_or("*"));
            return self.conclude(Outcome::NoRoute, Some(404), cause);
        };
        let scopes = Scopes { gateway: self.gateway.renderer.policy(), chain, host, route };
        self.policies.of_access(&scopes);
        let mut told =
            Route { conditions: conditions::in_words(&route.matches), ..self.credit(owner) };
        self.act(&scopes, &mut told);
        self.answer.route = Some(told);
        self.intercept(&scopes);
    }

    fn act(&mut self, scopes: &Scopes<'_>, told: &mut Route) {
        let (request, path) = (&self.request, &scopes.route.matches.path);
        let (status, location) = match &scopes.route.action {
            Action::Forward(forward) => return self.forward(forward, path, told),
            Action::RedirectToHttps => (301, response::secure_location(request)),
            Action::Redirect(redirect) => {
                self.policies.of_response(&redirect.headers);
                (redirect.status, response::location(request, path, redirect))
            }
            Action::Direct(direct) => {
                self.policies.of_response(&direct.headers);
                told.action = format!("answers {} with {} bytes", direct.status, direct.body.len());
                let cause = format!("Envoy answers by itself, as {} asks", told.object);
                return self.conclude(Outcome::Answered, Some(direct.status), cause);
            }
            Action::Respond(status) => {
                told.action = format!("answers {status}");
                return self.conclude(
                    Outcome::Closed,
                    Some(*status),
                    "The route cannot be served as it is written",
                );
            }
        };
        told.action = format!("redirects with {status}");
        self.conclude(Outcome::Redirected, Some(status), format!("Redirected to {location}"));
        told.location = Some(location);
    }

    fn forward(&mut self, forward: &Forward, path: &isoline_model::PathMatch, told: &mut Route) {
        let usual = ForwardPolicy::default();
        let policy = forward.policy.as_deref().unwrap_or(&usual);
        let path = response::upstream_path(&self.request, path, policy.prefix_rewrite.as_ref());
        told.action = format!("forwards as {path}");
        told.upstream_path = Some(path);
        self.policies.of_forwarding(policy);
        let refused = policy.refusal.map_or(0, |refusal| refusal.weight);
        let (outcome, cause) = self.share_out(&forward.backends, refused, "request");
        // The share that is refused may get another status than the one that finds no pod.
        let is_uniform = policy.refusal.is_none_or(|refusal| refusal.status == 503);
        self.conclude(
            outcome,
            (outcome == Outcome::NoEndpoints && is_uniform).then_some(503),
            cause,
        );
    }

    /// What Envoy answers before the route has its turn.
    fn intercept(&mut self, scopes: &Scopes<'_>) {
        let takes_websockets = matches!(
            &scopes.route.action,
            Action::Forward(Forward { policy: Some(policy), .. }) if policy.websockets
        );
        let upgrade = self.request.upgrade();
        if let Some(protocol) = upgrade.filter(|it| it != "websocket" || !takes_websockets) {
            let cause = format!("The route does not allow an upgrade to {protocol}");
            self.conclude(Outcome::UpgradeRefused, Some(403), cause);
            self.answer.route.iter_mut().for_each(|route| route.location = None);
        } else if scopes
            .cors()
            .is_some_and(|(_, it)| response::answers_preflight(&self.request, it))
        {
            self.policies.guards.retain(|guard| *guard == "client certificate");
            self.conclude(Outcome::Answered, Some(200), "Envoy answers the CORS preflight");
        }
    }
}
