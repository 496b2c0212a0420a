//! The CORS filter.

use std::time::Duration;

use isoline_api::gateway as wire;
use isoline_base::Str;
use isoline_model::{Cors, Origin, Timeout};

use super::matches::regex;
use crate::gateway::backend::Fault;

pub(super) fn compile(written: &wire::Cors) -> Result<Cors, Fault> {
    // With credentials, a browser takes the wildcard for a header's name.
    let exposed = (written.expose_headers.iter())
        .filter(|name| !(written.allow_credentials && **name == "*"));
    Ok(Cors {
        origins: written.allow_origins.iter().map(|it| origin(it)).collect::<Result<_, _>>()?,
        methods: or_wildcard(&written.allow_methods),
        allowed_headers: or_wildcard(&written.allow_headers),
        exposed_headers: exposed.cloned().collect(),
        max_age: Timeout::After(Duration::from_secs(written.max_age.into())),
        allow_credentials: written.allow_credentials,
        allow_private_network: false,
        answers_every_preflight: true,
    })
}

/// Envoy answers with what the request asked for only if the wildcard stands alone.
fn or_wildcard(names: &[Str]) -> Box<[Str]> {
    names.iter().find(|name| **name == "*").map_or_else(|| names.into(), |all| [all.clone()].into())
}

fn origin(written: &str) -> Result<Origin, Fault> {
    // A browser leaves out its scheme's usual port.
    let usual = if written.starts_with("https:") { ":443" } else { ":80" };
    let origin = written.strip_suffix(usual).unwrap_or(written);
    let Some((scheme, rest)) = origin.split_once("://*") else {
        return Ok(Origin::Exact(origin.into()));
    };
    let [scheme, rest] = [scheme, rest].map(isoline_vet::escape);
    regex(&format!("(?i){scheme}://[^/:]+{rest}")).map(Origin::Regex)
}
