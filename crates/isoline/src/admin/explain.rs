//! `/debug/explain`: where this replica's Envoys send a request.

use http::{Response, StatusCode};
use isoline_explain::{Explanation, Question};

use super::{Body, plain, respond};
use crate::pipeline::{Busy, Inquirer};

/// Why there is no explanation.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Question(#[from] isoline_explain::Error),
    #[error(transparent)]
    Busy(#[from] Busy),
    #[error("this replica has not read every object yet")]
    Starting,
}

/// `query` has `url`, and may have `method`, `header` (repeated, or one on each line) and `gateway`.
pub(super) async fn answer(inquirer: &Inquirer, query: &str) -> Result<Explanation, Error> {
    let mut question = Question::default();
    for (key, value) in form_urlencoded::parse(query.as_bytes()) {
        let lines = value.lines().map(str::trim).filter(|line| !line.is_empty());
        match &*key {
            "url" => question.url = value.trim().into(),
            "method" => question.method = value.trim().into(),
            "header" => question.headers.extend(lines.map(Into::into)),
            "gateway" => question.gateway = value.trim().into(),
            _ => {}
        }
    }
    let request = question.parse()?;
    Ok(inquirer.ask(move |pipeline| pipeline.explain(&request)).await?.ok_or(Error::Starting)??)
}

pub(super) async fn page(inquirer: &Inquirer, query: &str) -> Response<Body> {
    match answer(inquirer, query).await {
        Ok(answer) => respond(
            StatusCode::OK,
            "application/json",
            format!("{:#}\n", serde_json::json!(answer)),
        ),
        Err(error @ Error::Question(_)) => plain(StatusCode::BAD_REQUEST, error),
        Err(error) => plain(StatusCode::SERVICE_UNAVAILABLE, error),
    }
}
