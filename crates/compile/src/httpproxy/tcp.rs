//! `tcpproxy`, and its chain of includes.

use std::fmt::Display;
use std::sync::Arc;

use isoline_api::httpproxy::{self as wire, TcpInclude};
use isoline_base::Key;
use isoline_model::{Diagnostic, HostPolicy, Limits, Reason, TcpProxy, Timeout, Topic};

use super::backend::{self, Shared};
use super::survey::MOST_DEPTH;
use super::{Scope, includable, includes, unreached};
use crate::policy::{at, balancing, health_check, ignored, ignored_fields, unreadable_fields};
use crate::store::Context;
use crate::unit::{Outcome, Tier, Unit};

pub(crate) fn compile_tcp_included(context: &mut Context<'_>, key: &Key, scope: &Scope) -> Outcome {
    let Some(proxy) = includable(context, key) else { return Outcome::default() };
    let mut diagnostics: Vec<_> = unreadable_fields(proxy.faults).collect();
    let mut outcome = Outcome::default();
    match proxy.spec.tcpproxy.as_deref() {
        _ if !diagnostics.is_empty() => {}
        Some(written) => match compile(context, key, written, scope) {
            Ok(compiled) => outcome = compiled,
            Err(fault) => diagnostics.push(fault),
        },
        None => {
            let why = "this HTTPProxy has no tcpproxy";
            diagnostics.push(ignored("the TCP include that leads here", why));
        }
    }
    outcome.diagnostics.extend(diagnostics);
    outcome
        .diagnostics
        .extend(proxy.spec.tcpproxy.iter().flat_map(|_| unreached::routes(&proxy.spec)));
    outcome
}

/// The host's TCP proxy, or the unit that will give it.
pub(super) fn compile(
    context: &mut Context<'_>,
    key: &Key,
    written: &wire::TcpProxy,
    scope: &Scope,
) -> Result<Outcome, Diagnostic> {
    let fault = |reason, why| Err(Diagnostic::new(Topic::TCPProxyError, reason, why));
    let include = written.include.as_deref().or(written.includes.as_deref());
    let outcome = match (include, written.services.is_empty()) {
        (None, true) => fault(Reason::NothingDefined, "give services or an include"),
        (Some(_), false) => {
            fault(Reason::NoServicesAndInclude, "give services or an include, not both")
        }
        (None, false) => serve(context, key, written, scope),
        (Some(include), true) => follow(context, key, include, scope).map(|child| {
            let spellings = [("includes", written.include.is_some() && written.includes.is_some())];
            let policies = [
                ("loadBalancerPolicy", written.load_balancer_policy.is_some()),
                ("healthCheckPolicy", written.health_check_policy.is_some()),
            ];
            let diagnostics = ignored_fields(spellings, "include takes its place").chain(
                ignored_fields(policies, "move it to the HTTPProxy that lists the services"),
            );
            Outcome {
                children: vec![child],
                diagnostics: diagnostics.collect(),
                ..Outcome::default()
            }
        }),
    };
    let here = |found| at("spec.tcpproxy", found);
    let mut outcome = outcome.map_err(here)?;
    outcome.diagnostics = outcome.diagnostics.into_iter().map(here).collect();
    Ok(outcome)
}

fn serve(
    context: &mut Context<'_>,
    key: &Key,
    written: &wire::TcpProxy,
    scope: &Scope,
) -> Result<Outcome, Diagnostic> {
    let mut notes = Vec::new();
    let strategy = written.load_balancer_policy.as_deref();
    let shared = Shared {
        namespace: &key.namespace,
        balancing: balancing::without_hash(strategy, Topic::TCPProxyError, &mut notes),
        health_check: written.health_check_policy.as_deref().map(health_check::tcp).transpose()?,
        idle_timeout: Timeout::Default,
        // Contour's global limits do not cap these long-lived connections either.
        default_limits: &Limits::default(),
    };
    let backends = backend::of_tcp_proxy(context, &written.services, &shared, &mut notes)?;
    let passthrough = scope.rules().is_some_and(|rules| rules.passthrough);
    let policy = HostPolicy {
        tcp_proxy: Some(TcpProxy { passthrough, backends, refused: 0 }),
        ip_filter: scope.rules().and_then(|rules| rules.connection_filter.clone()),
        ..HostPolicy::default()
    };
    let mut contribution = scope.contribution(key, Tier::TcpProxy, &context.settings().https);
    contribution.policy = Some(Arc::new(policy));
    Ok(Outcome { contributions: vec![contribution], diagnostics: notes, ..Outcome::default() })
}

fn follow(
    context: &mut Context<'_>,
    key: &Key,
    include: &TcpInclude,
    scope: &Scope,
) -> Result<Unit, Diagnostic> {
    let fault =
        |reason, why: &dyn Display| Diagnostic::new(Topic::TCPProxyIncludeError, reason, why);
    let namespace = if include.namespace.is_empty() { &key.namespace } else { &include.namespace };
    let target = Key::new(namespace.clone(), include.name.clone());
    includes::check_target(context, &target, None)
        .map_err(|found| fault(found.reason, &found.message))?;
    // No list of includes is long enough to use this index.
    let below = scope.below(key, usize::MAX, scope.conditions().clone(), scope.mode());
    if let Some(cycle) = below.cycle_through(&target) {
        let why = format_args!("the includes form a cycle: {cycle}");
        return Err(fault(Reason::IncludeCreatesCycle, &why));
    }
    if below.depth() > MOST_DEPTH {
        let why = format_args!("the includes are over {MOST_DEPTH} deep; flatten them");
        return Err(fault(Reason::IncludeLimitExceeded, &why));
    }
    Ok(Unit::TcpIncluded(target, Arc::new(below)))
}
