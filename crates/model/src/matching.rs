//! Which requests a route takes, and the order in which routes are tried.

use std::cmp::{Ordering, Reverse};

use isoline_base::{Kind, Str};

use crate::Contribution;

/// Conditions that must all hold. The lesser of two matches is tried first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RouteMatch {
    /// The condition on the path.
    pub path: PathMatch,
    /// Sorted, without repeats.
    pub headers: Box<[HeaderMatch]>,
    /// Sorted, without repeats.
    pub query: Box<[QueryMatch]>,
}

impl RouteMatch {
    /// A match in canonical form, so that the order of conditions does not affect equality.
    pub fn new(path: PathMatch, headers: Vec<HeaderMatch>, query: Vec<QueryMatch>) -> Self {
        fn canonical<T: Ord>(mut conditions: Vec<T>) -> Box<[T]> {
            conditions.sort_unstable();
            conditions.dedup();
            conditions.into()
        }
        Self { path, headers: canonical(headers), query: canonical(query) }
    }

    fn cmp_specificity(&self, other: &Self) -> Ordering {
        (self.path.order().cmp(&other.path.order()))
            .then_with(|| self.specificity().cmp(&other.specificity()))
    }

    fn specificity(&self) -> Reverse<(bool, usize, usize)> {
        let method = self.headers.iter().any(|header| header.name == ":method");
        Reverse((method, self.headers.len(), self.query.len()))
    }
}

impl Ord for RouteMatch {
    fn cmp(&self, other: &Self) -> Ordering {
        self.cmp_specificity(other)
            .then_with(|| self.headers.cmp(&other.headers))
            .then_with(|| self.query.cmp(&other.query))
    }
}

impl PartialOrd for RouteMatch {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The order in which a host tries two routes, each given by its contribution and its index there.
///
/// Between matches that are as specific as each other, HTTPProxy and Ingress go by the text of the
/// conditions. Gateway API comes before them, as in Contour, and goes by the object and the place
/// within it.
pub fn route_order((a, i): (&Contribution, usize), (b, j): (&Contribution, usize)) -> Ordering {
    let by_age = |it: &Contribution| !matches!(it.origin.kind, Kind::HttpProxy | Kind::Ingress);
    let (first, second) = (&a.routes[i].matches, &b.routes[j].matches);
    let by_match = match (by_age(a), by_age(b)) {
        (false, false) => first.cmp(second),
        (left, right) => first.cmp_specificity(second).then(right.cmp(&left)),
    };
    by_match.then_with(|| b.precedence().cmp(&a.precedence())).then(j.cmp(&i))
}

/// A condition on the path, without its query.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PathMatch {
    /// The whole path.
    Exact(Str),
    /// An RE2 expression over the whole path.
    Regex(Str),
    /// Whole leading segments: `/foo` takes `/foo/bar` but not `/foobar`. No trailing slash.
    Segments(Str),
    /// Leading characters: `/foo` takes `/foobar`.
    Prefix(Str),
}

impl PathMatch {
    /// Exact, then regex, then prefix; within each, longer first.
    fn order(&self) -> (u8, Reverse<(usize, &Str)>, bool) {
        let (class, text) = match self {
            Self::Exact(text) => (0, text),
            Self::Regex(text) => (1, text),
            Self::Segments(text) | Self::Prefix(text) => (2, text),
        };
        (class, Reverse((text.len(), text)), matches!(self, Self::Prefix(_)))
    }
}

/// A condition on one request header.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HeaderMatch {
    /// In lower case. May be a pseudo-header such as `:authority`.
    pub name: Str,
    /// What its value must be.
    pub value: ValueMatch,
    /// Takes the requests that fail the test instead.
    pub invert: bool,
    /// Tests an absent header as an empty one. Otherwise only an inverted
    /// [`ValueMatch::Present`] takes a request that lacks it.
    pub missing_as_empty: bool,
}

/// A condition on one query parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct QueryMatch {
    /// The parameter's name, in which case matters.
    pub name: Str,
    /// What its value must be.
    pub value: ValueMatch,
}

/// A test of a header's or a parameter's value. Narrower tests sort first.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ValueMatch {
    /// The whole value.
    Exact(Text),
    /// Its beginning.
    Prefix(Text),
    /// Its end.
    Suffix(Text),
    /// An RE2 expression over the whole value.
    Regex(Str),
    /// Any part of it.
    Contains(Text),
    /// Any value.
    Present,
}

/// Text to compare with.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Text {
    /// Never empty.
    pub text: Str,
    /// Whether ASCII case is ignored.
    pub ignore_case: bool,
}
