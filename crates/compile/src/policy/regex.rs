//! Regular expressions.

use isoline_base::Str;
use isoline_model::{
    Cors, DescriptorEntry, Diagnostic, HostPolicy, Origin, PathMatch, RateLimits, Reason, Route,
    RouteMatch, Topic, ValueMatch,
};

/// About 6 MB and 0.1 s of each Envoy, which pays that again whenever the table changes.
const MOST_INSTRUCTIONS: u64 = 500_000;

/// Limits the expressions of one object together, so that it cannot slow every host's updates.
#[derive(Default)]
pub struct RegexBudget {
    spent: u64,
}

impl RegexBudget {
    pub fn charge_route(&mut self, route: &Route) -> Result<(), Diagnostic> {
        let of_limits = route.access.iter().flat_map(|access| patterns_in(&access.rate_limits));
        self.charge(patterns_of_matches(&route.matches).chain(of_limits))
    }

    pub fn charge_matches(&mut self, matches: &RouteMatch) -> Result<(), Diagnostic> {
        self.charge(patterns_of_matches(matches))
    }

    pub fn charge_cors(&mut self, cors: &Cors) -> Result<(), Diagnostic> {
        self.charge(patterns_of_origins(cors))
    }

    pub fn charge_host(&mut self, policy: &HostPolicy) -> Result<(), Diagnostic> {
        let of_origins = policy.cors.iter().flat_map(patterns_of_origins);
        self.charge(of_origins.chain(patterns_in(&policy.rate_limits)))
    }

    fn charge<'a>(&mut self, patterns: impl Iterator<Item = &'a Str>) -> Result<(), Diagnostic> {
        let total = self.spent + patterns.map(|each| isoline_vet::regex_size(each)).sum::<u64>();
        if total > MOST_INSTRUCTIONS {
            let message = "this object's regular expressions are too large together; shorten \
                           them, or use fewer and lower repetitions";
            return Err(Diagnostic::new(Topic::RouteError, Reason::FieldNotValid, message));
        }
        self.spent = total;
        Ok(())
    }
}

fn patterns_of_matches(
    RouteMatch { path, headers, query }: &RouteMatch,
) -> impl Iterator<Item = &Str> {
    let values = (headers.iter().map(|header| &header.value))
        .chain(query.iter().map(|parameter| &parameter.value));
    let of_path = match path {
        PathMatch::Regex(pattern) => Some(pattern),
        _ => None,
    };
    values.filter_map(pattern).chain(of_path)
}

fn patterns_of_origins(cors: &Cors) -> impl Iterator<Item = &Str> {
    cors.origins.iter().filter_map(|origin| match origin {
        Origin::Regex(pattern) => Some(pattern),
        Origin::Exact(_) => None,
    })
}

fn pattern(value: &ValueMatch) -> Option<&Str> {
    match value {
        ValueMatch::Regex(pattern) => Some(pattern),
        _ => None,
    }
}

fn patterns_in(limits: &RateLimits) -> impl Iterator<Item = &Str> {
    let entries = limits.global.iter().flatten().flat_map(|descriptor| &descriptor.0);
    let tests = entries.flat_map(|entry| match entry {
        DescriptorEntry::HeaderMatch { headers, .. } => &**headers,
        _ => &[],
    });
    tests.filter_map(|test| pattern(&test.value))
}

/// A pattern for the paths that are `prefix` followed by a match of `pattern`.
///
/// Routes are ordered by the length of their text, so the two are simply joined, as in Contour,
/// wherever that cannot match outside the prefix. A dot in it therefore stands for any character.
pub fn behind_prefix(prefix: &str, pattern: &str) -> String {
    let prefix = prefix.split('.').map(isoline_vet::escape).collect::<Vec<_>>().join(".");
    if prefix.is_empty() || !may_alternate_at_top(pattern) {
        format!("{prefix}{pattern}")
    } else {
        format!("{prefix}(?:{pattern})")
    }
}

/// Errs towards true where a parenthesis might be quoted or stand in a class.
fn may_alternate_at_top(pattern: &str) -> bool {
    if ["\\Q", "[]", "[^]", "[:"].iter().any(|tricky| pattern.contains(tricky)) {
        return pattern.contains('|');
    }
    let (mut depth, mut in_class) = (0, false);
    let mut bytes = pattern.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, in_class) {
            (b'\\', _) => _ = bytes.next(),
            (b'[', false) | (b']', true) => in_class = !in_class,
            (b'(', false) => depth += 1,
            (b')', false) => depth -= 1,
            (b'|', false) if depth == 0 => return true,
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::behind_prefix;

    #[test]
    fn only_a_pattern_that_could_escape_its_prefix_is_grouped() {
        for contained in ["/.*", "/(a|b)", "/[|]", r"/\|"] {
            assert_eq!(behind_prefix("/v1.0", contained), format!("/v1.0{contained}"));
        }
        for escaping in ["/a|/b", "/(a)|/b", "/[(]|/b", r"/\(|/b", r"/\Q(\E|/b", "/[](]|/b"] {
            assert_eq!(behind_prefix("/p", escaping), format!("/p(?:{escaping})"));
        }
        assert_eq!(behind_prefix("/a|", "/b"), r"/a\|/b");
    }
}
