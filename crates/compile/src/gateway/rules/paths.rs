//! New paths, and redirects.

use isoline_api::gateway as wire;
use isoline_base::Str;
use isoline_model::{Action, HeaderEdits, PathMatch, PrefixRewrite, Redirect, RedirectPath};

use super::Parent;
use super::matches::regex;
use crate::gateway::backend::Fault;

/// What becomes of a path that `matched`, or `None` if nothing does.
pub(super) fn rewrite(
    written: &wire::PathModifier,
    matched: &PathMatch,
) -> Result<Option<PrefixRewrite>, Fault> {
    if let Some(whole) = &written.replace_full_path {
        return Ok(Some(PrefixRewrite::Whole(whole_path(whole, &['?', '#'])?)));
    }
    let new = written.replace_prefix_match.as_deref().unwrap_or_default();
    check(new, &['?', '#'])?;
    Ok(match (matched, new.trim_end_matches('/')) {
        (PathMatch::Segments(old), "") => {
            Some(PrefixRewrite::Strip(regex(&format!("^{}/?", isoline_vet::escape(old)))?))
        }
        (PathMatch::Segments(_), new) => Some(PrefixRewrite::Replace(new.into())),
        // The only such match is `/`, and that slash must stay.
        (PathMatch::Prefix(_), "") => None,
        (PathMatch::Prefix(_), new) => Some(PrefixRewrite::Replace(format!("{new}/").into())),
        _ => return Err(Fault::unsupported("ReplacePrefixMatch needs a match of type PathPrefix")),
    })
}

pub(super) fn redirect(
    written: &wire::Redirect,
    matched: &PathMatch,
    parent: &Parent,
    headers: &HeaderEdits,
) -> Result<Action, Fault> {
    let path = match &written.path {
        // A query here takes the place of the request's.
        Some(wire::PathModifier { replace_full_path: Some(whole), .. }) => {
            Some(RedirectPath::Whole(whole_path(whole, &[])?))
        }
        Some(path) => rewrite(path, matched)?.map(|rewrite| match rewrite {
            PrefixRewrite::Whole(path) => RedirectPath::Whole(path),
            PrefixRewrite::Replace(prefix) => RedirectPath::Prefix(prefix),
            PrefixRewrite::Strip(pattern) => RedirectPath::Strip(pattern),
        }),
        None => None,
    };
    let given = |text: &Str| (!text.is_empty()).then(|| text.clone());
    let (scheme, host) = (given(&written.scheme), given(&written.hostname));
    let is_secure = scheme.as_ref().map_or(parent.secure, |scheme| *scheme == "https");
    let usual = if is_secure { 443 } else { 80 };
    let port = written.port.unwrap_or(if scheme.is_some() { usual } else { parent.port });
    Ok(Action::Redirect(Box::new(Redirect {
        port: (port != usual).then_some(port),
        port_if_named: (port == usual && host.is_none()).then_some(port),
        scheme,
        host,
        path,
        status: written.status_code,
        headers: headers.clone(),
    })))
}

fn whole_path(path: &Str, forbidden: &[char]) -> Result<Str, Fault> {
    check(path, forbidden)?;
    Ok(if path.is_empty() { "/".into() } else { path.clone() })
}

fn check(path: &str, forbidden: &[char]) -> Result<(), Fault> {
    let fault = |why| Err(Fault::unsupported(format_args!("the new path {path:?} {why}")));
    match path.chars().find(|c| !c.is_ascii_graphic() || forbidden.contains(c)) {
        Some(other) => fault(format!("cannot hold {other:?}; percent-encode it")),
        None if !path.is_empty() && !path.starts_with('/') => fault("must start with /".into()),
        None => Ok(()),
    }
}
