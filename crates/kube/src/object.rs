//! Reads one object, once, before anything is watched.

use std::sync::Arc;

use prometheus_client::registry::Registry;

use crate::Access;
use crate::api::{Api, KubeTransport};
use crate::metrics::Metrics;

/// Why an object was not read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// There are no usable credentials.
    #[error(transparent)]
    Access(#[from] crate::Error),
    /// The request failed.
    #[error("{0}")]
    Request(String),
}

/// The JSON at the API server's `path`.
pub async fn read_object(access: Access, path: &str) -> Result<Vec<u8>, ReadError> {
    let transport = Arc::new(KubeTransport::new(access).await?);
    let api = Api::new(transport, Metrics::register(&mut Registry::default()));
    api.get(path).await.map_err(|fault| ReadError::Request(fault.to_string()))
}
