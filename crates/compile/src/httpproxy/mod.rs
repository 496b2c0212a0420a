//! The HTTPProxy front end.
//!
//! A root makes a [`Scope`] for its host. Each include makes a narrower scope and a unit of its
//! own, so a change to one included object compiles that object alone.

mod conditions;
mod guard;
mod includes;
mod rewrite;
mod root;
mod route;
mod scope;
mod survey;
mod unsupported;

use isoline_base::Key;
use isoline_model::{Action, Diagnostic, HostTls, Reason, Route, Topic};

pub(crate) use self::includes::include_target;
pub(crate) use self::root::compile_root;
use self::scope::Placed;
pub(crate) use self::scope::{Mode, Scope};
use crate::policy::regex::RegexBudget;
use crate::store::{Context, Proxy};
use crate::unit::Outcome;

const BAD_GATEWAY: u16 = 502;
const UNAVAILABLE: u16 = 503;

pub(crate) fn compile_included(context: &mut Context<'_>, key: &Key, scope: &Scope) -> Outcome {
    // A root that waits for a Secret keeps its children, whatever has become of them.
    let Some(proxy) = context.own_proxy(key).filter(|proxy| proxy.spec.virtualhost.is_none())
    else {
        return Outcome::default();
    };
    if let Some(cycle) = scope.cycle_through(key) {
        let message = format_args!("the includes form a cycle: {cycle}");
        let fault = Diagnostic::new(Topic::IncludeError, Reason::IncludeCreatesCycle, message);
        return Outcome { diagnostics: vec![fault], ..Outcome::default() };
    }
    compile_body(context, key, &proxy, scope, None)
}

/// The verdict on an HTTPProxy that no root reaches.
pub(crate) fn orphan_diagnostics(context: &mut Context<'_>, key: &Key) -> Vec<Diagnostic> {
    let message = "this HTTPProxy is not part of a delegation chain from a root HTTPProxy";
    // A misspelt `virtualhost` makes an orphan, and then the spelling is the news.
    let proxy = context.own_proxy(key);
    let unreadable = proxy.iter().flat_map(unreadable_fields);
    unreadable.chain([Diagnostic::new(Topic::Orphaned, Reason::Orphaned, message)]).collect()
}

fn unreadable_fields(proxy: &Proxy<'_>) -> impl Iterator<Item = Diagnostic> {
    proxy.faults.iter().map(|fault| Diagnostic::new(Topic::SpecError, Reason::FieldNotValid, fault))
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
    tls: Option<HostTls>,
) -> Outcome {
    let mut diagnostics: Vec<_> =
        unreadable_fields(proxy).chain(unsupported::fields(&proxy.spec)).collect();
    let mut usable = diagnostics.is_empty();
    let mut declared = Vec::new();
    if usable && scope.mode() != Mode::Detached {
        let mut budget = RegexBudget::default();
        for (index, written) in proxy.spec.routes.iter().enumerate() {
            let mut notes = Vec::new();
            let compiled = route::compile(context, &key.namespace, written, scope, &mut notes);
            match compiled.and_then(|route| budget.charge_route(&route).map(|()| route)) {
                Ok(route) => declared.push(Placed { route, insecure: written.permit_insecure }),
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
    } else {
        declared = guard::closed_routes(proxy, scope);
    }
    Outcome {
        contributions: scope.contributions(context.settings(), key, tls, declared, implied),
        diagnostics,
        children: included.children,
    }
}

/// Says where in the specification a diagnostic arose.
fn at(list: &str, index: usize, found: Diagnostic) -> Diagnostic {
    let message = format_args!("spec.{list}[{index}]: {}", found.message);
    Diagnostic::new(found.topic, found.reason, message)
}
