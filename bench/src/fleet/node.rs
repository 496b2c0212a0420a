//! How a simulated Envoy introduces itself.

use bytes::Bytes;

use super::Protocol;
use super::wire::put;

/// A real Envoy lists the extensions that it was built with, which makes its node about 58 kB.
const EXTENSIONS: usize = 452;

/// The `node` field of a request.
pub fn field(number: usize, protocol: Protocol) -> Bytes {
    let mut node = Vec::new();
    put(&mut node, 1, format!("simulated-{number}"));
    put(&mut node, 2, "projectcontour");
    put(&mut node, 6, "envoy");
    for number in 0..EXTENSIONS {
        let mut extension = Vec::new();
        put(&mut extension, 1, format!("envoy.filters.http.simulated_extension_{number:03}"));
        put(&mut extension, 2, "envoy.filters.http");
        let config =
            format!("envoy.extensions.filters.http.simulated_{number:03}.v3.Configuration");
        put(&mut extension, 6, config);
        put(&mut node, 9, extension);
    }
    let mut field = Vec::new();
    put(&mut field, if protocol == Protocol::Delta { 1 } else { 2 }, node);
    field.into()
}
