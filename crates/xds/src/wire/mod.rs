//! gRPC framing and the four xDS messages, without I/O.

mod frame;
mod proto;
mod request;
mod response;

use isoline_resource::ResourceType;

pub use frame::Deframer;
pub(crate) use request::RequestReader;
pub(crate) use response::Outbox;

use crate::protocol::Shape;

/// Why the bytes of a stream are not xDS requests.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    /// A message is larger than the limit.
    #[error("a request of {size} bytes is over the limit of {limit}")]
    TooLarge {
        /// The size that the message declares.
        size: usize,
        /// The limit.
        limit: usize,
    },
    /// A message is compressed.
    #[error("compressed requests are not supported")]
    Compressed,
    /// A message is not valid protobuf.
    #[error("a request is not a valid discovery request")]
    Malformed,
    /// A message lists too many names.
    #[error("a request lists more than {0} names")]
    TooManyNames(usize),
    /// A request on ADS names no type, or one on a separate stream names another type.
    #[error("the type URL of a request does not suit its stream")]
    WrongType,
}

/// Parses `chunks` as the body of an ADS stream, and counts its requests. For fuzzing.
pub fn check_requests(delta: bool, chunks: &[&[u8]]) -> Result<usize, WireError> {
    let mut reader = RequestReader::new(Shape { delta, only: None }, 1 << 20, 1 << 16);
    let mut count = 0;
    for mut chunk in chunks.iter().copied() {
        while reader.next(&mut chunk)?.is_some() {
            count += 1;
        }
    }
    Ok(count)
}

/// The stream that a gRPC path opens.
pub(crate) fn shape_of(path: &str) -> Option<Shape> {
    let (service, method) = path.strip_prefix("/envoy.service.")?.split_once('/')?;
    let (only, noun) = match service {
        "discovery.v3.AggregatedDiscoveryService" => (None, "AggregatedResources"),
        "cluster.v3.ClusterDiscoveryService" => (Some(ResourceType::Cluster), "Clusters"),
        "endpoint.v3.EndpointDiscoveryService" => (Some(ResourceType::Endpoints), "Endpoints"),
        "listener.v3.ListenerDiscoveryService" => (Some(ResourceType::Listener), "Listeners"),
        "route.v3.RouteDiscoveryService" => (Some(ResourceType::Routes), "Routes"),
        "route.v3.ScopedRoutesDiscoveryService" => (Some(ResourceType::Scopes), "ScopedRoutes"),
        "secret.v3.SecretDiscoveryService" => (Some(ResourceType::Secret), "Secrets"),
        "runtime.v3.RuntimeDiscoveryService" => (Some(ResourceType::Runtime), "Runtime"),
        _ => return None,
    };
    match method.strip_suffix(noun)? {
        "Stream" => Some(Shape { delta: false, only }),
        "Delta" => Some(Shape { delta: true, only }),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
