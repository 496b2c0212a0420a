//! `/debug/explain`: where this replica's Envoys send a request.

use http::{Response, StatusCode};
use isoline_explain::Explanation;

use super::{Body, plain, respond};
use crate::pipeline::{Busy, Inquirer};

/// Why there is no explanation.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Busy(#[from] Busy),
}

/// `query` has `url`, and may have `method`, `header` (repeated, or one on each line) and `gateway`.
pub(super) async fn answer(inquirer: &Inquirer, _query: &str) -> Result<Explanation, Error> {
    Ok(inquirer.ask(|_| Explanation::default()).await?)
}

pub(super) async fn page(inquirer: &Inquirer, query: &str) -> Response<Body> {
    match answer(inquirer, query).await {
        Ok(it) => {
            respond(StatusCode::OK, "application/json", format!("{}\n", serde_json::json!(it)))
        }
        Err(error) => plain(StatusCode::SERVICE_UNAVAILABLE, error),
    }
}
