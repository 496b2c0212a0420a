//! A pod's volumes: folders that follow their Secrets and ConfigMaps.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::environment::Sources;
use super::{items, text};
use crate::volume::Files;
use crate::{Api, User};

pub(super) struct Volumes {
    folder: PathBuf,
    written: HashMap<String, Files>,
    /// By audience. A token is never renewed, so it is asked for a day.
    tokens: HashMap<String, String>,
}

impl Volumes {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, written: HashMap::new(), tokens: HashMap::new() }
    }

    /// Holds a folder for each volume, by its name.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Creates every volume, or brings it up to date.
    pub async fn refresh(&mut self, sources: Sources<'_>) -> Result<()> {
        for volume in items(&sources.pod["spec"]["volumes"]) {
            let name = text(&volume["name"]);
            if volume.get("emptyDir").is_some() {
                fs::create_dir_all(self.folder.join(name))?;
                continue;
            }
            let parts = volume.get("projected").map(|projected| items(&projected["sources"]));
            let mut files = Files::new();
            for part in parts.unwrap_or(std::slice::from_ref(volume)) {
                let found = self.files(sources, part).await;
                files.extend(found.with_context(|| format!("volume {name}"))?);
            }
            if self.written.get(name) != Some(&files) {
                sources.node.lab.swap_files(&self.folder.join(name), &files)?;
                self.written.insert(name.into(), files);
            }
        }
        Ok(())
    }

    async fn files(&mut self, sources: Sources<'_>, part: &Value) -> Result<Files> {
        if let Some(secret) = part.get("secret") {
            select(sources.secret(secret)?, secret)
        } else if let Some(config_map) = part.get("configMap") {
            select(sources.config_map(config_map)?, config_map)
        } else if let Some(downward) = part.get("downwardAPI") {
            let file = |item: &Value| {
                let value = sources.value(item, &Value::Null)?.unwrap_or_default();
                Ok((text(&item["path"]).into(), value.into()))
            };
            items(&downward["items"]).iter().map(file).collect()
        } else if let Some(projection) = part.get("serviceAccountToken") {
            let token = self.token(sources.pod, text(&projection["audience"])).await?;
            Ok([(text(&projection["path"]).into(), token.into())].into())
        } else {
            bail!("the lab does not have this kind of volume: {part}")
        }
    }

    async fn token(&mut self, pod: &Value, audience: &str) -> Result<String> {
        if let Some(token) = self.tokens.get(audience) {
            return Ok(token.clone());
        }
        let (metadata, account) = (&pod["metadata"], text(&pod["spec"]["serviceAccountName"]));
        let namespace = text(&metadata["namespace"]);
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let request = json!({"spec": {
            "audiences": (!audience.is_empty()).then_some([audience]),
            "expirationSeconds": 86_400,
            "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": metadata["name"]},
        }});
        let answer = Api::new(User::Admin).request("POST", &path, request.to_string()).await?;
        let token = text(&answer.ok()?.json()?["status"]["token"]).to_owned();
        self.tokens.insert(audience.into(), token.clone());
        Ok(token)
    }
}

/// The keys that `source.items` names, at their paths; all of them if it names none.
fn select(data: Files, source: &Value) -> Result<Files> {
    if items(&source["items"]).is_empty() {
        return Ok(data);
    }
    let mut files = Files::new();
    for item in items(&source["items"]) {
        match data.get(text(&item["key"])) {
            Some(bytes) => drop(files.insert(text(&item["path"]).into(), bytes.clone())),
            None if source["optional"] == true => {}
            None => bail!("there is no key {}", item["key"]),
        }
    }
    Ok(files)
}
