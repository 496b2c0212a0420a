//! Copies of the cluster's collections, kept current by watches.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::{Journal, id_of, items, text};
use crate::{Api, User};

/// By `namespace/name`.
type Objects = BTreeMap<String, Arc<Value>>;

#[derive(Clone)]
pub(super) struct Mirror(watch::Receiver<Objects>);

impl Mirror {
    pub fn start(path: &'static str, journal: &Journal, tasks: &mut JoinSet<()>) -> Self {
        let (sender, receiver) = watch::channel(Objects::new());
        let journal = journal.clone();
        tasks.spawn(async move {
            loop {
                if let Err(error) = follow(path, &sender).await {
                    journal.note(format_args!("cannot watch {path}: {error:#}"));
                    tokio::time::sleep(Duration::from_millis(500)).await;
                }
            }
        });
        Self(receiver)
    }

    pub fn get(&self, id: &str) -> Option<Arc<Value>> {
        self.0.borrow().get(id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Value>> {
        self.0.borrow().values().cloned().collect()
    }

    /// Waits for a change since this last returned.
    pub async fn changed(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

async fn follow(path: &str, objects: &watch::Sender<Objects>) -> Result<()> {
    let api = Api::new(User::Admin);
    let list = api.get(path).expect(200).await?.json()?;
    let listed = items(&list["items"]).iter().map(|item| (id_of(item), Arc::new(item.clone())));
    objects.send_replace(listed.collect());
    let version = text(&list["metadata"]["resourceVersion"]);
    let response = api.get(&format!("{path}?watch=true&resourceVersion={version}")).start().await?;
    ensure!(response.status() == 200, "status {}", response.status());
    let (mut body, mut unread) = (response.into_body(), Vec::new());
    while let Some(frame) = body.frame().await {
        unread.extend_from_slice(&frame?.into_data().unwrap_or_default());
        while let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
            let mut event: Value = serde_json::from_slice(&unread[..end]).context("not JSON")?;
            unread.drain(..=end);
            let object = event["object"].take();
            let id = id_of(&object);
            match text(&event["type"]) {
                "ADDED" | "MODIFIED" => objects.send_modify(|all| {
                    all.insert(id, object.into());
                }),
                "DELETED" => objects.send_modify(|all| drop(all.remove(&id))),
                _ => bail!("{object}"),
            }
        }
    }
    Ok(())
}
