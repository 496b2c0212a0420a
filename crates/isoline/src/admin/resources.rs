//! `/debug/resources` and `/debug/gateways`: what this replica serves.

use http::{Response, StatusCode};
use isoline_xds::{Cache, Gateways};

use super::{Body, PLAIN, plain, respond};

/// With no `path`, a line for each provisioned gateway. Below `/UID/resources`, its [`page`]s.
pub(super) fn gateway_page(gateways: &Gateways, path: &str) -> Option<Response<Body>> {
    if matches!(path, "" | "/") {
        let line = |cache: &Cache| Some(format!("{} {}\n", cache.uid()?, cache.name()?));
        let lines = gateways.provisioned().iter().filter_map(line).collect();
        return Some(respond(StatusCode::OK, PLAIN, lines));
    }
    let (uid, rest) = path.strip_prefix('/')?.split_once("/resources")?;
    page(&gateways.cache(&uid.into())?, rest)
}

/// With no `path`, a line for each resource with its version. With `/TYPE/NAME`, that resource as
/// JSON, private keys redacted.
pub(super) fn page(cache: &Cache, path: &str) -> Option<Response<Body>> {
    let resources = cache.snapshot();
    if matches!(path, "" | "/") {
        let line = |(id, version, _): &(isoline_resource::ResourceId, _, _)| {
            format!("{}/{} {version}\n", id.kind, id.name)
        };
        return Some(respond(StatusCode::OK, PLAIN, resources.iter().map(line).collect()));
    }
    let (kind, name) = path.strip_prefix('/')?.split_once('/')?;
    let (id, _, body) =
        resources.iter().find(|(id, ..)| id.name == name && <&str>::from(id.kind) == kind)?;
    Some(match isoline_proto::to_json(id.kind.type_url(), &body.to_vec()) {
        Ok(json) => respond(StatusCode::OK, "application/json", format!("{json:#}\n")),
        Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, error),
    })
}
