//! The ExternalAuth filter.

use std::collections::BTreeSet;

use isoline_api::gateway::{AuthProtocol, ExternalAuth, HttpAuth};
use isoline_base::Str;
use isoline_model::{
    AuthorizationBody, HeaderValue, HttpAuthorization, RouteAuthorization, ValuePart,
};

use crate::gateway::backend::{Fault, Resolver, Traffic};
use crate::policy::headers::is_word;
use crate::policy::host::lower_case;

/// What an HTTP server is sent in any case.
const ALWAYS_SENT: [&str; 3] = ["authorization", "content-length", "host"];

pub(super) fn compile(
    written: &ExternalAuth,
    resolver: &mut Resolver<'_, '_>,
) -> Result<RouteAuthorization, Fault> {
    let is_http = written.protocol == AuthProtocol::Http;
    let traffic = if is_http { Traffic::Http } else { Traffic::Grpc };
    let cluster = (resolver.cluster(&written.backend_ref, traffic))
        .ok_or_else(|| Fault::unsupported("its backendRef is invalid"))?;
    if written.grpc.iter().any(|grpc| !grpc.allowed_headers.is_empty()) {
        let why = "grpc.allowedHeaders is not supported; without it the server sees every header";
        return Err(Fault::unsupported(why));
    }
    let http = is_http.then(|| over_http(&written.http.clone().unwrap_or_default())).transpose()?;
    let max_bytes = written.forward_body.as_ref().map_or(0, |body| body.max_size).into();
    // A body that was cut short could hide from the server what the backend will act on.
    let body = AuthorizationBody { max_bytes, allow_partial: false, as_bytes: false };
    Ok(RouteAuthorization { cluster, http, body: (max_bytes > 0).then_some(body) })
}

fn over_http(written: &HttpAuth) -> Result<HttpAuthorization, Fault> {
    if !written.path.is_empty() && !written.path.starts_with('/') {
        return Err(Fault::unsupported("http.path must start with /"));
    }
    let copied = |name: Str| {
        let value = HeaderValue([ValuePart::Variable(format!("REQ({name})").into())].into());
        (name, value)
    };
    let sent = names(&written.allowed_headers)?.into_iter();
    Ok(HttpAuthorization {
        path_prefix: written.path.trim_end_matches('/').into(),
        request_headers: sent
            .filter(|it| !ALWAYS_SENT.contains(&it.as_str()))
            .map(copied)
            .collect(),
        response_headers: names(&written.allowed_response_headers)?.into_iter().collect(),
    })
}

/// Only such names are safe within a variable.
fn names(written: &[Str]) -> Result<BTreeSet<Str>, Fault> {
    match written.iter().find(|name| !is_word(name) || name.len() > 256) {
        Some(name) => Err(Fault::unsupported(format_args!(
            "the header {name:?} must be 1 to 256 letters, digits, hyphens and underscores"
        ))),
        None => Ok(written.iter().map(lower_case).collect()),
    }
}
