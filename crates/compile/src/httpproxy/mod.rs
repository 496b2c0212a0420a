//! The HTTPProxy front end.
//!
//! A root makes a [`Scope`] for its host. Each include makes a narrower scope and a unit of its
//! own, so a change to one included object compiles that object alone.

mod access;
mod backend;
mod conditions;
mod guard;
mod host;
mod includes;
mod rewrite;
mod root;
mod route;
mod scope;
mod survey;
mod tcp;
pub(crate) mod unreached;

use isoline_base::Key;
use isoline_model::{Action, Contribution, Diagnostic, Reason, Route, Topic};

use self::host::Host;
pub(crate) use self::includes::include_target;
pub(crate) use self::root::compile_root;
use self::scope::Placed;
pub(crate) use self::scope::{Mode, Scope};
pub(crate) use self::tcp::compile_tcp_included;
use crate::Compiler;
use crate::policy::regex::RegexBudget;
use crate::policy::{self, UNAVAILABLE, unreadable_fields};
use crate::store::{Context, Proxy};
use crate::unit::{Outcome, Tier};

const BAD_GATEWAY: u16 = 502;

impl Compiler {
    /// Whether the routes of `contribution` are an HTTPProxy's `spec.routes`, in their order, and
    /// not those that it only implies.
    pub fn has_declared_routes(contribution: &Contribution) -> bool {
        Tier::Proxy.holds(&contribution.rank)
    }
}

pub(crate) fn compile_included(context: &mut Context<'_>, key: &Key, scope: &Scope) -> Outcome {
    let Some(proxy) = includable(context, key) else { return Outcome::default() };
    if let Some(cycle) = scope.cycle_through(key) {
        let message = format_args!("the includes form a cycle: {cycle}");
        let fault = Diagnostic::new(Topic::IncludeError, Reason::IncludeCreatesCycle, message);
        return Outcome { diagnostics: vec![fault], ..Outcome::default() };
    }
    let mut outcome = compile_body(context, key, &proxy, scope, Host::default());
    outcome.diagnostics.extend(unreached::tcp_proxy(&proxy.spec));
    outcome
}

/// An includer that waits for a Secret keeps its children, whatever has become of them.
fn includable<'a>(context: &mut Context<'a>, key: &Key) -> Option<Proxy<'a>> {
    context.own_proxy(key).filter(|proxy| proxy.spec.virtualhost.is_none())
}

/// The verdict on an HTTPProxy that no root reaches.
pub(crate) fn orphan_diagnostics(context: &mut Context<'_>, key: &Key) -> Vec<Diagnostic> {
    let message = "this HTTPProxy is not part of a delegation chain from a root HTTPProxy";
    // A misspelt `virtualhost` makes an orphan, and then the spelling is the news.
    let proxy = context.own_proxy(key);
    let unreadable = proxy.iter().flat_map(|proxy| unreadable_fields(proxy.faults));
    unreadable.chain([Diagnostic::new(Topic::Orphaned, Reason::Orphaned, message)]).collect()
}

/// Compiles the routes and includes of a root or of an included proxy.
///
/// One bad route costs the proxy all its routes and those below it, as in Contour. A missing
/// Service or a bad include makes it invalid too, but costs only that part.
fn compile_body(
    context: &mut Context<'_>,
    key: &Key,
    proxy: &Proxy<'_>,
    scope: &Scope,
    host: Host,
) -> Outcome {
    let mut diagnostics: Vec<_> = unreadable_fields(proxy.faults).collect();
    let mut usable = diagnostics.is_empty();
    let mut declared = Vec::new();
    if usable && scope.mode() != Mode::Detached {
        let mut budget = RegexBudget::default();
        for (index, written) in proxy.spec.routes.iter().enumerate() {
            let mut notes = Vec::new();
            let compiled = route::compile(context, &key.namespace, written, scope, &mut notes);
            match compiled.and_then(|placed| budget.charge_route(&placed.route).map(|()| placed)) {
                Ok(placed) => declared.push(placed),
                Err(fault) => {
                    notes.push(fault);
                    usable = false;
                }
            }
            diagnostics.extend(notes.into_iter().map(|note| at("routes", index, note)));
        }
    }

    let mode = if usable { scope.mode() } else { scope.mode().max(Mode::Judged) };
    let included = includes::compile(context, key, &proxy.spec, scope, mode, &mut diagnostics);
    let mut implied = Vec::new();
    if mode == Mode::Served {
        implied = rewrite::normalise(&mut declared);
        implied.extend(included.dangling.into_iter().map(|matches| Placed {
            route: Route::new(matches, Action::Respond(BAD_GATEWAY)),
            insecure: true,
        }));
    } else if mode == Mode::Detached && scope.depth() > 0 {
        // A refused include may repeat a sound one, whose routes must win.
        implied = guard::closed_routes(proxy, scope, &context.settings().globals);
    } else {
        declared = guard::closed_routes(proxy, scope, &context.settings().globals);
    }
    Outcome {
        contributions: scope.contributions(context.settings(), key, host, declared, implied),
        diagnostics,
        children: included.children,
        ..Outcome::default()
    }
}

/// Says where in the specification a diagnostic arose.
fn at(list: &str, index: usize, found: Diagnostic) -> Diagnostic {
    policy::at(format_args!("spec.{list}[{index}]"), found)
}
