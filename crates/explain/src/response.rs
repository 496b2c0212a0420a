//! The paths and redirects that Envoy makes of a request.

use isoline_model::{Cors, Origin, PathMatch, PrefixRewrite, Redirect, RedirectPath};
use isoline_vet::Regex;

use crate::Request;

/// The path and query that the backend gets.
pub fn upstream_path(
    request: &Request,
    matched: &PathMatch,
    rewrite: Option<&PrefixRewrite>,
) -> String {
    let path = match rewrite {
        None => request.path.clone(),
        Some(PrefixRewrite::Replace(text)) => replaced(&request.path, matched, text),
        Some(PrefixRewrite::Strip(pattern)) => stripped(&request.path, pattern),
        Some(PrefixRewrite::Whole(path)) => path.to_string(),
    };
    path + &request.query
}

fn replaced(path: &str, matched: &PathMatch, text: &str) -> String {
    let length = match matched {
        PathMatch::Exact(_) | PathMatch::Regex(_) => path.len(),
        PathMatch::Segments(prefix) | PathMatch::Prefix(prefix) => prefix.len().max(1),
    };
    format!("{text}{}", path.get(length..).unwrap_or_default())
}

fn stripped(path: &str, pattern: &str) -> String {
    let rest = Regex::new(pattern).and_then(|regex| regex.strip(path));
    rest.map_or_else(|| path.into(), |rest| format!("/{rest}"))
}

/// Where a route that insists on HTTPS sends `request`.
pub fn secure_location(request: &Request) -> String {
    format!("{}{}{}", origin(request, Some("https"), None, None), request.path, request.query)
}

/// Where `redirect` sends `request`.
pub fn location(request: &Request, matched: &PathMatch, redirect: &Redirect) -> String {
    let Redirect { scheme, host, port, port_if_named, path, .. } = redirect;
    let port = port_if_named.filter(|_| request.authority.contains(':')).or(*port);
    let path = match path {
        None => request.path.clone(),
        Some(RedirectPath::Whole(path)) => path.to_string(),
        Some(RedirectPath::Prefix(text)) => replaced(&request.path, matched, text),
        Some(RedirectPath::Strip(pattern)) => stripped(&request.path, pattern),
    };
    let has_query = matches!(&redirect.path, Some(RedirectPath::Whole(it)) if it.contains('?'));
    let query = if has_query { "" } else { &request.query };
    let slash = if path.starts_with('/') { "" } else { "/" };
    format!("{}{slash}{path}{query}", origin(request, scheme.as_deref(), host.as_deref(), port))
}

fn origin(
    request: &Request,
    scheme: Option<&str>,
    host: Option<&str>,
    port: Option<u16>,
) -> String {
    let own_scheme = request.header(":scheme").unwrap_or_default();
    let (own_host, own_port) = request.host_and_port();
    let scheme = scheme.unwrap_or(&own_scheme);
    let is_usual = matches!((own_scheme.as_str(), own_port), ("http", ":80") | ("https", ":443"));
    let port = match port {
        Some(port) => format!(":{port}"),
        None if host.is_some() || (is_usual && scheme != own_scheme) => String::new(),
        None => own_port.into(),
    };
    format!("{scheme}://{}{port}", host.unwrap_or(own_host))
}

/// Whether `request` is a preflight that Envoy answers without asking a backend.
pub fn answers_preflight(request: &Request, cors: &Cors) -> bool {
    let given = |name| request.header(name).filter(|value| !value.is_empty());
    let Some(origin) = given("origin") else { return false };
    let allows = |allowed: &Origin| match allowed {
        Origin::Exact(text) => *text == "*" || text.eq_ignore_ascii_case(&origin),
        // Envoy takes a pattern that matches `*` for one that allows all.
        Origin::Regex(pattern) => Regex::new(pattern)
            .is_some_and(|regex| [&origin, "*"].iter().any(|it| regex.matches(it) == Some(true))),
    };
    request.method == "OPTIONS"
        && given("access-control-request-method").is_some()
        && (cors.answers_every_preflight || cors.origins.iter().any(allows))
}
