//! Writes to the API server, one at a time or over several connections.

use std::cell::RefCell;
use std::collections::HashSet;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use isoline_lab::{Api, Cluster, User};
use serde_json::{Value, json};

use crate::generator::{Host, Kind};

const CONNECTIONS: usize = 8;

/// One connection, as the administrator.
pub struct Writer {
    api: Api,
    namespaces: HashSet<String>,
}

impl Writer {
    pub fn new(cluster: &Cluster) -> Self {
        Self { api: cluster.api(User::Admin), namespaces: HashSet::new() }
    }

    /// Creates an object, and its namespace if the API server misses that.
    pub async fn create(&mut self, kind: Kind, object: &Value) -> Result<()> {
        let namespace = object["metadata"]["namespace"].as_str().context("no namespace")?;
        let collection = kind.collection(Some(namespace));
        let path = format!("{collection}?fieldManager={}", kind.field_manager());
        let mut response = self.api.request("POST", &path, object.to_string()).await?;
        if response.status == 404 && self.namespaces.insert(namespace.into()) {
            let metadata = json!({"name": namespace});
            self.api
                .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
                .await?;
            response = self.api.request("POST", &path, object.to_string()).await?;
        }
        response.ok().with_context(|| format!("POST {path}")).map(drop)
    }

    pub async fn create_host(&mut self, host: &Host) -> Result<()> {
        for &kind in host.style.kinds() {
            self.create(kind, &host.object(kind)?).await?;
        }
        Ok(())
    }

    pub async fn delete_host(&mut self, host: &Host) -> Result<()> {
        for &kind in host.style.kinds().iter().rev() {
            self.delete(host, kind).await?;
        }
        Ok(())
    }

    pub async fn delete(&mut self, host: &Host, kind: Kind) -> Result<()> {
        self.send("DELETE", &path_of(host, kind), String::new()).await
    }

    /// Makes a slice's pods, or a route object's spec, what `host` now says.
    pub async fn update(&mut self, host: &Host, kind: Kind) -> Result<()> {
        let field = if kind == Kind::Slice { "endpoints" } else { "spec" };
        let patch = json!({field: host.object(kind)?[field]}).to_string();
        let path = format!("{}?fieldManager={}", path_of(host, kind), kind.field_manager());
        self.send("PATCH", &path, patch).await
    }

    async fn send(&mut self, method: &str, path: &str, body: String) -> Result<()> {
        let response = self.api.request(method, path, body).await?;
        response.ok().with_context(|| format!("{method} {path}")).map(drop)
    }
}

/// Does `work` for each item, in order, on whichever of several connections is free.
pub async fn write_each<T>(
    cluster: &Cluster,
    items: impl IntoIterator<Item = T>,
    work: impl AsyncFn(&mut Writer, T) -> Result<()>,
) -> Result<()> {
    let items = RefCell::new(items.into_iter());
    let next = || items.borrow_mut().next();
    let connection = async |_| {
        let mut writer = Writer::new(cluster);
        while let Some(item) = next() {
            work(&mut writer, item).await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..CONNECTIONS).map(connection)).await.map(drop)
}

fn path_of(host: &Host, kind: Kind) -> String {
    format!("{}/{}", kind.collection(Some(&host.namespace())), host.name(kind))
}
