//! Replacing the prefix of a path.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use isoline_api::httpproxy::PathRewritePolicy;
use isoline_base::Str;
use isoline_model::{Action, Diagnostic, PathMatch, PrefixRewrite, Reason, Route, Topic};

use super::scope::Placed;

/// The entry written for this very prefix, else the one written for any.
pub(super) fn choose(
    policy: Option<&PathRewritePolicy>,
    path: &PathMatch,
) -> Result<Option<PrefixRewrite>, Diagnostic> {
    let Some(entries) = policy.map(|policy| &policy.replace_prefix).filter(|all| !all.is_empty())
    else {
        return Ok(None);
    };
    let fault = |reason, why: String| {
        Diagnostic::new(Topic::PrefixReplaceError, reason, format_args!("replacePrefix: {why}"))
    };
    let PathMatch::Prefix(matched) = path else {
        return Err(fault(Reason::MustHavePrefix, "the route does not match a prefix".into()));
    };
    let mut seen = HashSet::new();
    for entry in entries {
        isoline_vet::path(&entry.replacement)
            .map_err(|error| fault(Reason::FieldNotValid, error.to_string()))?;
        if !seen.insert(&entry.prefix) {
            return Err(match entry.prefix.as_str() {
                "" => fault(Reason::AmbiguousReplacement, "two entries name no prefix".into()),
                prefix => fault(Reason::DuplicateReplacement, format!("two entries name {prefix}")),
            });
        }
    }
    let named = |prefix: &str| entries.iter().find(|entry| entry.prefix == prefix);
    let chosen = named(matched).or_else(|| named(""));
    Ok(chosen.map(|entry| PrefixRewrite::Replace(entry.replacement.clone())))
}

/// Makes a trailing slash on the prefix or on its replacement immaterial, and returns the routes
/// that this implies: a rewriting `/app/` also takes `/app`.
///
/// Where several routes share a prefix, with or without the slash, their author has chosen the
/// forms and they stay as written.
pub(super) fn normalise(declared: &mut [Placed]) -> Vec<Placed> {
    if declared.iter().all(|placed| replacement(&placed.route).is_none()) {
        return Vec::new();
    }
    let mut routes_by_stem = HashMap::<Str, usize>::new();
    for stem in declared.iter().filter_map(|placed| stem(&placed.route)) {
        *routes_by_stem.entry(stem).or_default() += 1;
    }
    let mut implied = Vec::new();
    for Placed { route, insecure } in declared {
        let (Some(stem), Some(replacement)) = (stem(route), replacement(route)) else { continue };
        if routes_by_stem.get(&stem) != Some(&1) {
            continue;
        }
        let replacement = replacement.trim_end_matches('/').to_owned();
        let for_stem = if replacement.is_empty() {
            PrefixRewrite::Strip(format!("^{}/?", isoline_vet::escape(&stem)).into())
        } else {
            PrefixRewrite::Replace(replacement.as_str().into())
        };
        let without_slash = PathMatch::Prefix(stem);
        if route.matches.path == without_slash {
            set_rewrite(route, for_stem);
        } else {
            set_rewrite(route, PrefixRewrite::Replace((replacement + "/").into()));
            let mut twin = route.clone();
            twin.matches.path = without_slash;
            set_rewrite(&mut twin, for_stem);
            implied.push(Placed { route: twin, insecure: *insecure });
        }
    }
    implied
}

/// A route's prefix without its trailing slash, unless that leaves nothing.
fn stem(route: &Route) -> Option<Str> {
    let PathMatch::Prefix(prefix) = &route.matches.path else { return None };
    Some(prefix.trim_end_matches('/')).filter(|stem| !stem.is_empty()).map(Str::new)
}

fn replacement(route: &Route) -> Option<&Str> {
    let Action::Forward(forward) = &route.action else { return None };
    match &forward.policy.as_ref()?.prefix_rewrite {
        Some(PrefixRewrite::Replace(text)) => Some(text),
        _ => None,
    }
}

fn set_rewrite(route: &mut Route, rewrite: PrefixRewrite) {
    if let Action::Forward(forward) = &mut route.action {
        Arc::make_mut(forward.policy.get_or_insert_default()).prefix_rewrite = Some(rewrite);
    }
}
