//! Includes.

use std::sync::Arc;

use hashbrown::HashSet;
use isoline_api::httpproxy::{Include, Spec};
use isoline_base::Key;
use isoline_model::{Diagnostic, Reason, RouteMatch, Topic};

use super::scope::everything;
use super::survey::Survey;
use super::{Mode, Scope, at, conditions};
use crate::store::{Context, Shape};
use crate::unit::Unit;

#[derive(Default)]
pub(super) struct Included {
    pub children: Vec<Unit>,
    /// The conditions of the includes that lead nowhere.
    pub dangling: Vec<RouteMatch>,
}

pub(crate) fn include_target(includer: &Key, include: &Include) -> Key {
    let namespace =
        if include.namespace.is_empty() { &includer.namespace } else { &include.namespace };
    Key::new(namespace.clone(), include.name.clone())
}

pub(super) fn compile(
    context: &mut Context<'_>,
    key: &Key,
    spec: &Spec,
    scope: &Scope,
    mode: Mode,
    diagnostics: &mut Vec<Diagnostic>,
) -> Included {
    let mut included = Included::default();
    let mut seen = HashSet::new();
    let is_guarded = scope.is_guarded() || context.settings().globals.authorizes_by_default();
    // The root measures the whole tree, so that those below it need not.
    let mut survey = (scope.depth() == 0).then(Survey::new);
    for (index, include) in spec.includes.iter().enumerate() {
        let mut notes = Vec::new();
        let target = include_target(key, include);
        let reachable = check_target(context, &target, survey.as_mut());
        let mut follow = |matches, mode| {
            let below = scope.below(key, index, matches, mode);
            included.children.push(Unit::Included(target.clone(), Arc::new(below)));
        };
        match (narrowed(scope, include, &mut seen, &mut notes), reachable) {
            (Ok(matches), Ok(())) => follow(matches, mode),
            (Ok(matches), Err(fault)) => {
                // A host left with no route would fall to a wildcard, which lacks its rule.
                let is_unread = fault.reason == Reason::IncludeLimitExceeded;
                let answers = !include.conditions.is_empty() || scope.is_guarded() || is_unread;
                notes.push(fault);
                included.dangling.extend(answers.then_some(matches));
            }
            (Err(fault), reachable) => {
                let path = conditions::prefix_meant(scope.conditions(), &include.conditions);
                let widest = conditions::widest(scope.conditions(), &include.conditions);
                let meant = RouteMatch { path, ..widest };
                // A broader route may have turned the host's rule off.
                let answers = is_guarded && fault.reason != Reason::DuplicateMatchConditions;
                included.dangling.extend(answers.then(|| meant.clone()));
                notes.push(fault);
                if reachable.is_ok() {
                    follow(meant, Mode::Detached);
                }
            }
        }
        diagnostics.extend(notes.into_iter().map(|note| at("includes", index, note)));
    }
    included
}

fn fault(reason: Reason, message: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(Topic::IncludeError, reason, message)
}

/// The conditions that `include` passes down.
fn narrowed(
    scope: &Scope,
    include: &Include,
    seen: &mut HashSet<RouteMatch>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<RouteMatch, Diagnostic> {
    if include.conditions.iter().any(|each| !each.exact.is_empty() || !each.regex.is_empty()) {
        let message = "an include takes a prefix, not an exact path or a regex";
        return Err(fault(Reason::PathMatchConditionsNotValid, message));
    }
    let as_include_fault = |found: Diagnostic| match found.reason {
        Reason::PathMatchConditionsNotValid => Diagnostic { topic: Topic::IncludeError, ..found },
        _ => found,
    };
    let own = conditions::narrow(&everything(), &include.conditions, &mut Vec::new())
        .map_err(as_include_fault)?;
    // Any number of includes may pass everything down.
    if own != everything() && !seen.insert(own) {
        let message = "an earlier include has the same conditions";
        return Err(fault(Reason::DuplicateMatchConditions, message));
    }
    conditions::narrow(scope.conditions(), &include.conditions, warnings).map_err(as_include_fault)
}

pub(super) fn check_target(
    context: &mut Context<'_>,
    target: &Key,
    survey: Option<&mut Survey>,
) -> Result<(), Diagnostic> {
    match context.shape(target) {
        Shape::Missing => {
            let message = format_args!("HTTPProxy {target} does not exist, or has another class");
            Err(fault(Reason::IncludeNotFound, message))
        }
        Shape::Root => {
            let message = format_args!("HTTPProxy {target} has a virtual host of its own");
            Err(fault(Reason::RootIncludesRoot, message))
        }
        Shape::Child(_) => survey.map_or(Ok(()), |survey| survey.admit(context, target)),
    }
}
