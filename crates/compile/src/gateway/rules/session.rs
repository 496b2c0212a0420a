//! Session persistence.

use std::time::Duration;

use isoline_api::gateway::{CookieLifetime, SessionType};
use isoline_base::{ObjectRef, Str};
use isoline_model::Session;

use super::{Place, timing};
use crate::gateway::backend::Fault;
use crate::policy::headers::check_name;
use crate::policy::host::lower_case;

pub(super) fn compile(place: &Place<'_>, origin: &ObjectRef) -> Result<Option<Session>, Fault> {
    let Some(written) = &place.rule.session_persistence else { return Ok(None) };
    let fault = |why: &str| Fault::unsupported(why).at("sessionPersistence");
    // Envoy draws the backend before it looks at the session.
    if place.rule.backend_refs.iter().filter(|backend| backend.weight > 0).count() > 1 {
        return Err(fault("it is supported only with one backend"));
    }
    if !written.idle_timeout.is_empty() {
        return Err(fault("idleTimeout is not supported"));
    }
    let is_header = written.r#type == SessionType::Header;
    let is_permanent =
        written.cookie_config.iter().any(|it| it.lifetime_type == CookieLifetime::Permanent);
    let lifetime = timing::span(&written.absolute_timeout)?.filter(|span| !span.is_zero());
    if lifetime.is_some() && (is_header || !is_permanent) {
        return Err(fault("absoluteTimeout is supported only for a cookie that is Permanent"));
    }
    let name = if written.session_name.is_empty() {
        usual_name(place, origin)
    } else {
        written.session_name.clone()
    };
    check_name(&name).map_err(|error| fault(&error.to_string()))?;
    let in_seconds = |span: Duration| Duration::from_secs(span.as_secs().max(1));
    Ok(Some(match is_header {
        true => Session::Header(lower_case(&name)),
        false => Session::Cookie(name, lifetime.map(in_seconds)),
    }))
}

/// Two rules must not share a session, and clients need not learn the route's name.
fn usual_name(place: &Place<'_>, origin: &ObjectRef) -> Str {
    // FNV-1a, which unlike the standard library's hash is the same in every version.
    let step = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let rule = match place.rule.name.as_str() {
        "" => format!("{origin}[{}]", place.index),
        name => format!("{origin}/{name}"),
    };
    format!("session-{:08x}", rule.bytes().fold(0x811c_9dc5, step)).into()
}
