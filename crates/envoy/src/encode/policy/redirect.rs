//! Redirects that Envoy gives, and those that it follows.

use isoline_model::{Action, CrossScheme, InternalRedirect, Redirect, RedirectPath, Route};
use isoline_proto::envoy::config::route::v3::redirect_action::{
    PathRewriteSpecifier, RedirectResponseCode, SchemeRewriteSpecifier,
};
use isoline_proto::envoy::config::route::v3::{InternalRedirectPolicy, RedirectAction};
use isoline_proto::envoy::extensions::internal_redirect::previous_routes::v3::PreviousRoutesConfig;
use isoline_proto::envoy::extensions::internal_redirect::safe_cross_scheme::v3::SafeCrossSchemeConfig;

use crate::encode::extension;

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
        }),
        response_code: code.into(),
    }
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
