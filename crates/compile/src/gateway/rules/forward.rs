//! A rule that sends requests on.

use std::mem::take;
use std::sync::{Arc, LazyLock};

use isoline_base::ObjectRef;
use isoline_model::{
    Action, Backend, Forward, ForwardPolicy, HeaderPolicies, Refusal, RouteMatch, Timeout,
};

use super::filters::Filters;
use super::{Place, headers, paths, session, timing};
use crate::gateway::backend::{Fault, Resolver, Traffic};
use crate::policy::unless_default;

/// The policies of plain HTTP and gRPC rules, which most are, held once.
static PLAIN: LazyLock<[Arc<ForwardPolicy>; 2]> =
    LazyLock::new(|| [Traffic::Http, Traffic::Grpc].map(|traffic| Arc::new(plain(traffic))));

/// How a rule's requests are divided.
pub(super) struct Shares {
    backends: Vec<Backend>,
    /// The weight of the invalid backends.
    refused: u32,
}

pub(super) fn shares(place: &Place<'_>, resolver: &mut Resolver<'_, '_>) -> Result<Shares, Fault> {
    let mut shares = Shares { backends: Vec::new(), refused: 0 };
    let mut outcome = Ok(());
    for written in &place.rule.backend_refs {
        let (cluster, weight) = (resolver.backend(written, place.traffic), written.weight);
        let filters = Filters::read(&written.filters, place.traffic, resolver);
        match (filters.and_then(Filters::of_backend), cluster) {
            (Err(fault), _) => {
                outcome = outcome.and(Err(fault.at(format_args!("backend {}", written.name))));
            }
            (Ok(headers), Some(cluster)) if weight > 0 => {
                shares.backends.push(Backend { cluster, weight, headers: unless_default(headers) });
            }
            _ => shares.refused = shares.refused.saturating_add(weight),
        }
    }
    outcome.map(|()| shares)
}

/// One for each of `matches`.
pub(super) fn actions(
    place: &Place<'_>,
    origin: &ObjectRef,
    matches: &[RouteMatch],
    filters: Filters<'_>,
    Shares { mut backends, refused }: Shares,
) -> Result<Vec<Action>, Fault> {
    let status = place.traffic.error_status();
    let (limit, retry) = timing::compile(place.rule)?;
    let usual = plain(place.traffic);
    let mut policy = ForwardPolicy {
        response_timeout: if limit == Timeout::Default { usual.response_timeout } else { limit },
        retry,
        headers: filters.headers,
        mirrors: filters.mirrors.into(),
        cors: filters.cors,
        refusal: (refused > 0).then_some(Refusal { weight: refused, status }),
        session: session::compile(place, origin)?.map(Box::new),
        ..usual
    };
    if backends.iter().any(|backend| backend.headers.is_some()) {
        hand_down(take(&mut policy.headers), &mut backends);
    }
    let policy = PLAIN.iter().find(|it| ***it == policy).cloned().unwrap_or_else(|| policy.into());
    let action = |matched: &RouteMatch| {
        let rewrite = filters.path.map(|path| paths::rewrite(path, &matched.path)).transpose()?;
        let policy = match rewrite.flatten() {
            None => policy.clone(),
            prefix_rewrite => Arc::new(ForwardPolicy { prefix_rewrite, ..(*policy).clone() }),
        };
        Ok(match backends.as_slice() {
            [] => Action::Respond(status),
            backends => {
                Action::Forward(Forward { backends: backends.into(), policy: Some(policy) })
            }
        })
    };
    matches.iter().map(action).collect()
}

fn plain(traffic: Traffic) -> ForwardPolicy {
    match traffic {
        // A stream may last for ever, and a GRPCRoute has no field to say so.
        Traffic::Grpc => {
            ForwardPolicy { response_timeout: Timeout::Disabled, ..Default::default() }
        }
        _ => ForwardPolicy { websockets: true, ..Default::default() },
    }
}

/// Envoy would apply the rule's changes after a backend's, and so undo them.
fn hand_down(of_rule: HeaderPolicies, backends: &mut [Backend]) {
    for backend in backends {
        let own = backend.headers.take().unwrap_or_default();
        backend.headers = unless_default(HeaderPolicies {
            request: headers::in_turn(&of_rule.request, &own.request),
            response: headers::in_turn(&of_rule.response, &own.response),
            host_rewrite: own.host_rewrite.or_else(|| of_rule.host_rewrite.clone()),
            cookies: Box::default(),
        });
    }
}
