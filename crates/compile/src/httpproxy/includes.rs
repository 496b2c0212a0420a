//! Includes, and the limits that keep a tree of them small.

use std::sync::Arc;

use hashbrown::HashSet;
use isoline_api::httpproxy::{Include, Spec};
use isoline_base::Key;
use isoline_model::{Diagnostic, Reason, RouteMatch, Topic};

use super::scope::everything;
use super::{Scope, at, conditions};
use crate::store::{Context, Shape};
use crate::unit::Unit;

/// The longest chain of includes.
const MOST_DEPTH: usize = 32;
/// The most units below one include of a root. An object counts once for each chain to it.
const MOST_BELOW_INCLUDE: usize = 50_000;
/// The most below all the includes of a root together, refused ones included.
const MOST_BELOW_ROOT: usize = 250_000;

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
    serving: bool,
    diagnostics: &mut Vec<Diagnostic>,
) -> Included {
    let mut included = Included::default();
    let mut seen = HashSet::new();
    // The root measures the whole tree, so that those below it need not.
    let mut survey = (scope.depth() == 0).then_some(Survey { allowance: MOST_BELOW_ROOT });
    for (index, include) in spec.includes.iter().enumerate() {
        let mut notes = Vec::new();
        match narrowed(scope, include, &mut seen, &mut notes) {
            Err(fault) => notes.push(fault),
            Ok(matches) => {
                let target = include_target(key, include);
                match check_target(context, &target, survey.as_mut()) {
                    Ok(()) => {
                        let below = scope.below(key, index, matches, serving);
                        included.children.push(Unit::Included(target, Arc::new(below)));
                    }
                    Err(fault) => {
                        notes.push(fault);
                        included
                            .dangling
                            .extend((!include.conditions.is_empty()).then_some(matches));
                    }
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

fn check_target(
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
        Shape::Child(below)
            if survey.is_some_and(|survey| !survey.fits(context, target, &below)) =>
        {
            let message = format_args!(
                "the includes below {target} pass a limit: {MOST_DEPTH} levels, \
                 {MOST_BELOW_INCLUDE} for one include or {MOST_BELOW_ROOT} for the host"
            );
            Err(fault(Reason::IncludeLimitExceeded, message))
        }
        Shape::Child(_) => Ok(()),
    }
}

/// Counts the units that includes would make, without making them.
struct Survey {
    allowance: usize,
}

impl Survey {
    fn fits(&mut self, context: &mut Context<'_>, target: &Key, below: &[Key]) -> bool {
        let granted = self.allowance.min(MOST_BELOW_INCLUDE);
        let mut left = granted;
        let fits = walk(context, &mut vec![target.clone()], below, &mut left);
        self.allowance -= granted - left;
        fits
    }
}

fn walk(
    context: &mut Context<'_>,
    chain: &mut Vec<Key>,
    targets: &[Key],
    left: &mut usize,
) -> bool {
    targets.iter().all(|target| {
        if *left == 0 || chain.len() == MOST_DEPTH {
            return false;
        }
        *left -= 1;
        if chain.contains(target) {
            return true;
        }
        let Shape::Child(below) = context.shape(target) else { return true };
        chain.push(target.clone());
        let fits = walk(context, chain, &below, left);
        chain.pop();
        fits
    })
}
