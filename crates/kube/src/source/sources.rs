//! Starts the watches that feed the sink, and waits for their first lists.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::future::join_all;
use isoline_api::Sink;
use isoline_base::Kind;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::gateway::need_of;
use super::{Mirror, Scope, Watcher};
use crate::Error;
use crate::api::Api;
use crate::status::Board;

/// What every such watch needs.
#[derive(Clone)]
pub(crate) struct Sources {
    pub(crate) api: Api,
    pub(crate) scope: Scope,
    pub(crate) sink: Arc<dyn Sink>,
    pub(crate) board: Arc<Board>,
}

impl Sources {
    /// Starts the watches of `kinds`. Each receiver hears when one first list is complete.
    pub(crate) fn follow(
        &self,
        kinds: &[Kind],
        tasks: &mut JoinSet<Infallible>,
    ) -> Vec<oneshot::Receiver<()>> {
        let mut lists = Vec::new();
        for &kind in kinds {
            let whole = kind.is_cluster_scoped().then(|| Scope::new(&[]));
            for namespace in whole.as_ref().unwrap_or(&self.scope).parts() {
                let (mirror, list) = self.mirror(kind);
                tasks.spawn(Watcher::all(&self.api, kind, namespace, need_of(kind), mirror).run());
                lists.push(list);
            }
        }
        lists
    }

    pub(super) fn mirror(&self, kind: Kind) -> (Mirror, oneshot::Receiver<()>) {
        Mirror::new(kind, self.sink.clone(), self.board.clone(), self.api.metrics.clone())
    }
}

pub(crate) async fn complete(
    lists: Vec<oneshot::Receiver<()>>,
    tasks: &mut JoinSet<Infallible>,
) -> Result<(), Error> {
    tokio::select! {
        error = first_failure(tasks) => Err(error),
        // A list whose task died is not complete.
        true = async { join_all(lists).await.iter().all(Result::is_ok) } => Ok(()),
    }
}

pub(crate) async fn first_failure(tasks: &mut JoinSet<Infallible>) -> Error {
    match tasks.join_next().await {
        Some(Err(error)) => error.into(),
        None => std::future::pending().await,
    }
}
