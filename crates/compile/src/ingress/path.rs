//! One path of an Ingress.

use std::fmt::Display;

use isoline_api::record::{IngressBackend, IngressPath, PathType};
use isoline_base::{Key, Str};
use isoline_model::{
    Action, AuthorizationPolicy, Backend, Diagnostic, Forward, PathMatch, Reason, Route,
    RouteAccess, RouteMatch, Topic,
};

use super::annotations::Options;
use crate::policy::host::limit_wildcard;
use crate::policy::service::{self, Wanted};
use crate::policy::{headers, unless_default};
use crate::store::Context;

/// An ImplementationSpecific path with any of these is a regular expression.
const REGEX_MARKS: [char; 6] = ['^', '+', '*', '[', ']', '%'];

pub(super) fn compile(
    context: &mut Context<'_>,
    namespace: &Str,
    host: &str,
    written: &IngressPath,
    options: &Options<'_>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Route, Diagnostic> {
    let text = text_of(written);
    let matches = RouteMatch::new(matched(written)?, Vec::new(), Vec::new());
    let IngressBackend::Service(name, port) = &written.backend else {
        let message = format_args!("path {text:?}: backend.resource names no Service; use one");
        let reason = Reason::ServiceUnresolvedReference;
        return Err(Diagnostic::new(Topic::ServiceError, reason, message));
    };
    let globals = &context.settings().globals;
    let service = Key::new(namespace.clone(), name.clone());
    let wanted =
        Wanted { service, port, health_port: None, default_limits: &globals.circuit_breakers };
    let draft = service::resolve(context, wanted, warnings)?;
    let headers = headers::of_backend(
        [None, None],
        Some(globals).filter(|globals| globals.headers_apply_to_ingress),
        &draft.cluster.target.service,
        draft.cluster.port,
    )?;
    let cluster = draft.finish(context, None)?;
    let forward = Forward {
        backends: Box::new([Backend { cluster, weight: 1, headers: unless_default(headers) }]),
        policy: unless_default(options.policy_for(text)).map(Into::into),
    };
    let route = Route::new(limit_wildcard(host, matches), Action::Forward(forward));
    Ok(if globals.authorizes_by_default() { checked(route) } else { route })
}

/// Said on the route, or an HTTPProxy on the same host could turn the check off for it.
pub(super) fn checked(route: Route) -> Route {
    let authorization = Some(AuthorizationPolicy::Check(Box::default()));
    Route { access: Some(Box::new(RouteAccess { authorization, ..Default::default() })), ..route }
}

fn text_of(written: &IngressPath) -> &str {
    if written.path.is_empty() { "/" } else { &written.path }
}

pub(super) fn matched(written: &IngressPath) -> Result<PathMatch, Diagnostic> {
    let (text, path_type) = (text_of(written), written.path_type);
    let fault = |why: &dyn Display| {
        let message = format_args!("path {text:?}: {why}");
        Diagnostic::new(Topic::RouteError, Reason::PathMatchConditionsNotValid, message)
    };
    if path_type == PathType::ImplementationSpecific && text.contains(REGEX_MARKS) {
        isoline_vet::regex(text).map_err(|error| fault(&error))?;
        return Ok(PathMatch::Regex(text.into()));
    }
    if !text.starts_with('/') {
        return Err(fault(&"it must start with /"));
    }
    isoline_vet::path(text).map_err(|error| fault(&error))?;
    Ok(match (path_type, text.trim_end_matches('/')) {
        (PathType::Exact, _) => PathMatch::Exact(text.into()),
        (PathType::ImplementationSpecific, _) => PathMatch::Prefix(text.into()),
        (PathType::Prefix, "") => PathMatch::Prefix("/".into()),
        // Envoy refuses these in a segment prefix, and a path never holds them.
        (PathType::Prefix, _) if text.contains(['?', '#']) => {
            return Err(fault(&"a Prefix path cannot hold ? or #"));
        }
        (PathType::Prefix, segments) => PathMatch::Segments(segments.into()),
    })
}
