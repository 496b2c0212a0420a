//! Host names and wildcards.

use isoline_base::Str;
use isoline_model::{HeaderMatch, RouteMatch, ValueMatch};

pub fn lower_case(name: &Str) -> Str {
    if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        name.to_ascii_lowercase().into()
    } else {
        name.clone()
    }
}

/// Narrows `matches` so that a wildcard `host` covers one label, as HTTPProxy and Ingress define
/// it. In the model it covers any number.
pub fn limit_wildcard(host: &str, matches: RouteMatch) -> RouteMatch {
    let Some(domain) = host.strip_prefix("*.") else { return matches };
    let pattern = format!(r"(?i)[^.]+\.{}(:[0-9]*)?", isoline_vet::escape(domain));
    let mut headers = matches.headers.into_vec();
    headers.push(HeaderMatch {
        name: ":authority".into(),
        value: ValueMatch::Regex(pattern.into()),
        invert: false,
        missing_as_empty: false,
    });
    RouteMatch::new(matches.path, headers, matches.query.into())
}
