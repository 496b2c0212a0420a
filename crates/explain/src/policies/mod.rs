//! The rules that apply to a request, in words.

mod access;
mod traffic;

use std::fmt::Display;

pub use self::access::Scopes;
use crate::Policy;

/// Gathers policies in the order in which they are noted.
#[derive(Default)]
pub struct Policies {
    pub all: Vec<Policy>,
    /// The names of those that may refuse the request.
    pub guards: Vec<&'static str>,
}

impl Policies {
    fn note(&mut self, scope: &str, name: &str, detail: impl Display) {
        self.all.push(Policy {
            name: name.into(),
            detail: detail.to_string(),
            scope: scope.into(),
        });
    }

    fn guard(&mut self, scope: &str, name: &'static str, detail: impl Display) {
        self.note(scope, name, detail);
        if !self.guards.contains(&name) {
            self.guards.push(name);
        }
    }
}

fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The parts that are there.
fn clauses<const N: usize>(parts: [Option<String>; N]) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
