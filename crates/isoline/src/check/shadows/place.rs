//! Where a route of the model is written in its object.

use hashbrown::HashMap;
use isoline_api::Record;
use isoline_api::gateway::{Match, PathMatchType, Rule, ValueMatch};
use isoline_compile::Compiler;
use isoline_model::Contribution;

use crate::check::finding::Clue;
use crate::check::inventory::{Entry, Inventory};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    ProxyRoute(usize),
    IngressPath(usize),
    DefaultBackend,
    /// A rule of Gateway API, and one of its matches.
    Match(usize, usize),
    /// All the rules of a route for connections.
    Rules,
}

impl Place {
    pub fn clue(self) -> Clue {
        Clue::Path(match self {
            Self::IngressPath(index) => return Clue::IngressPath(index),
            Self::ProxyRoute(index) => format!("spec.routes[{index}].conditions[0]"),
            Self::DefaultBackend => "spec.defaultBackend".into(),
            Self::Match(rule, index) => format!("spec.rules[{rule}].matches[{index}]"),
            Self::Rules => "spec.rules".into(),
        })
    }
}

pub struct Places<'a> {
    inventory: &'a Inventory,
    by_contribution: HashMap<*const Contribution, Vec<Place>>,
}

impl<'a> Places<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        Self { inventory, by_contribution: HashMap::new() }
    }

    /// That of a route, or with no index, of the TCP proxy. `None` for a route that is only implied.
    pub fn of(&mut self, owner: &Contribution, index: Option<usize>) -> Option<Place> {
        let Some(index) = index else { return Some(Place::Rules) };
        let entry = self.inventory.get(&owner.origin)?;
        let all = self.by_contribution.entry(std::ptr::from_ref(owner));
        all.or_insert_with(|| places(&entry.record, owner)).get(index).copied()
    }
}

fn places(record: &Record, owner: &Contribution) -> Vec<Place> {
    let all: Vec<_> = match record {
        Record::HttpProxy(_) if Compiler::has_declared_routes(owner) => {
            (0..owner.routes.len()).map(Place::ProxyRoute).collect()
        }
        Record::Ingress(ingress) => match Compiler::paths_behind(ingress, owner) {
            Some(indexes) => indexes.into_iter().map(Place::IngressPath).collect(),
            None => vec![Place::DefaultBackend],
        },
        // The compiler drops repeats, and reverses the rest.
        Record::Route(route) => {
            let all = first_uses(&route.rules.unpack()).into_iter().rev();
            all.filter(|(own, first)| own == first).map(|(own, _)| own).collect()
        }
        _ => Vec::new(),
    };
    if all.len() == owner.routes.len() { all } else { Vec::new() }
}

/// The matches of a Gateway API route that an earlier rule has too, each with that rule's.
pub fn repeated_matches(entry: &Entry) -> Vec<(Place, Place)> {
    use isoline_base::Kind::{GrpcRoute, HttpRoute};
    let Record::Route(route) = &entry.record else { return Vec::new() };
    if !entry.faults.is_empty() || !matches!(route.kind, HttpRoute | GrpcRoute) {
        return Vec::new();
    }
    let mut all = first_uses(&route.rules.unpack());
    all.retain(
        |pair| matches!(pair, (Place::Match(own, _), Place::Match(first, _)) if own != first),
    );
    all
}

/// Each match, with the first that has the same conditions.
fn first_uses(rules: &[Rule]) -> Vec<(Place, Place)> {
    let mut firsts = HashMap::new();
    let mut all = Vec::new();
    for (rule, Rule { matches, .. }) in rules.iter().enumerate() {
        for (index, written) in matches.iter().enumerate() {
            let own = Place::Match(rule, index);
            all.push((own, *firsts.entry(conditions(written)).or_insert(own)));
        }
    }
    all
}

/// Equal only for matches that take the same requests.
fn conditions(written: &Match) -> String {
    let Match { path, headers, query_params, method, grpc_method } = written;
    let text = match path.r#type {
        PathMatchType::PathPrefix => path.value.trim_end_matches('/'),
        _ => &path.value,
    };
    let sorted = |all: &[ValueMatch], name: fn(&str) -> String| {
        let mut all: Vec<_> =
            all.iter().map(|it| (name(&it.name), it.r#type, it.value.clone())).collect();
        // Of two conditions on one name only the first counts.
        all.sort_by(|a, b| a.0.cmp(&b.0));
        all.dedup_by(|later, earlier| later.0 == earlier.0);
        all
    };
    let (headers, query) =
        (sorted(headers, str::to_lowercase), sorted(query_params, str::to_owned));
    format!("{:?}", (path.r#type, text, headers, query, method, grpc_method))
}
