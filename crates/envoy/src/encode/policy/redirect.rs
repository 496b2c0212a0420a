//! Redirects that Envoy gives, and those that it follows.

use isoline_model::{
    Action, CrossScheme, HeaderMatch, InternalRedirect, Redirect, RedirectPath, Route, Text,
    ValueMatch,
};
use isoline_proto::envoy::config::route::v3::redirect_action::{
    PathRewriteSpecifier, RedirectResponseCode, SchemeRewriteSpecifier,
};
use isoline_proto::envoy::config::route::v3::{
    self as wire, InternalRedirectPolicy, RedirectAction,
};
use isoline_proto::envoy::extensions::internal_redirect::previous_routes::v3::PreviousRoutesConfig;
use isoline_proto::envoy::extensions::internal_redirect::safe_cross_scheme::v3::SafeCrossSchemeConfig;

use crate::encode::{extension, matching};

pub fn to_https() -> RedirectAction {
    let scheme_rewrite_specifier = Some(SchemeRewriteSpecifier::HttpsRedirect(true));
    RedirectAction { scheme_rewrite_specifier, ..Default::default() }
}

pub fn action(redirect: &Redirect) -> RedirectAction {
    let code = match redirect.status {
        301 => RedirectResponseCode::MovedPermanently,
        303 => RedirectResponseCode::SeeOther,
        307 => RedirectResponseCode::TemporaryRedirect,
        308 => RedirectResponseCode::PermanentRedirect,
        _ => RedirectResponseCode::Found,
    };
    RedirectAction {
        scheme_rewrite_specifier: (redirect.scheme.as_ref())
            .map(|scheme| SchemeRewriteSpecifier::SchemeRedirect(scheme.to_string())),
        host_redirect: redirect.host.as_deref().unwrap_or_default().into(),
        port_redirect: redirect.port.unwrap_or_default().into(),
        path_rewrite_specifier: redirect.path.as_ref().map(|path| match path {
            RedirectPath::Whole(path) => PathRewriteSpecifier::PathRedirect(path.to_string()),
            RedirectPath::Prefix(path) => PathRewriteSpecifier::PrefixRewrite(path.to_string()),
            RedirectPath::Strip(prefix) => {
                PathRewriteSpecifier::RegexRewrite(matching::substitution(prefix, "/"))
            }
        }),
        response_code: code.into(),
    }
}

/// The route to try before `encoded`, which is `route`, for requests whose `Host` names a port.
/// Envoy can replace that port, but not drop it.
pub fn for_named_port(route: &Route, encoded: &wire::Route) -> Option<wire::Route> {
    let Action::Redirect(redirect) = &route.action else { return None };
    let replacing =
        RedirectAction { port_redirect: redirect.port_if_named?.into(), ..action(redirect) };
    let mut copy = encoded.clone();
    copy.action = Some(wire::route::Action::Redirect(replacing));
    copy.r#match.get_or_insert_default().headers.push(matching::header(&HeaderMatch {
        name: ":authority".into(),
        value: ValueMatch::Contains(Text { text: ":".into(), ignore_case: false }),
        invert: false,
        missing_as_empty: false,
    }));
    Some(copy)
}

pub fn are_followed(route: &Route) -> bool {
    let Action::Forward(forward) = &route.action else { return false };
    forward.policy.as_ref().is_some_and(|policy| policy.internal_redirect.is_some())
}

pub fn following(policy: &InternalRedirect) -> InternalRedirectPolicy {
    const PREDICATES: &str = "envoy.internal_redirect_predicates";
    let safe = (policy.cross_scheme == CrossScheme::SafeOnly)
        .then(|| extension(&format!("{PREDICATES}.safe_cross_scheme"), &SafeCrossSchemeConfig {}));
    let once = (policy.no_repeats)
        .then(|| extension(&format!("{PREDICATES}.previous_routes"), &PreviousRoutesConfig {}));
    InternalRedirectPolicy {
        max_internal_redirects: policy.limit,
        redirect_response_codes: policy.statuses.to_vec(),
        predicates: safe.into_iter().chain(once).collect(),
        allow_cross_scheme_redirect: policy.cross_scheme != CrossScheme::Never,
    }
}
