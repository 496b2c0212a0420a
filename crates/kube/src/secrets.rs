//! Stores a set of Secrets with no permission but `create` and `update`.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::Method;
use k8s_openapi::ByteString;
use prometheus_client::registry::Registry;
use serde_json::json;

use crate::Access;
use crate::api::{Api, Fault, KubeTransport, escape};
use crate::metrics::Metrics;

/// A Secret to store. It has no `Debug`, since it holds keys.
pub struct NewSecret<'a> {
    /// Its namespace.
    pub namespace: &'a str,
    /// Its name.
    pub name: &'a str,
    /// Its `type`.
    pub kind: &'a str,
    /// Its labels.
    pub labels: &'a [(&'a str, &'a str)],
    /// Its keys and their values.
    pub data: &'a [(&'a str, &'a str)],
}

/// What became of one Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    /// It did not exist.
    Created,
    /// It existed, and was overwritten.
    Replaced,
    /// It existed, and was left alone.
    Kept,
}

/// Why Secrets were not stored.
#[derive(Debug, thiserror::Error)]
pub enum SecretsError {
    /// There are no usable credentials.
    #[error(transparent)]
    Access(#[from] crate::Error),
    /// Only some of the set exist.
    #[error(
        "secret/{existing} exists but secret/{missing} does not, and Secrets of two runs do not \
         work together: pass --overwrite to replace them all"
    )]
    Partial {
        /// One that exists.
        existing: String,
        /// One that does not.
        missing: String,
    },
    /// A request failed.
    #[error("cannot store secret/{name}: {cause}")]
    Request {
        /// The Secret.
        name: String,
        /// The failure.
        cause: String,
    },
}

/// Stores Secrets that only work as a set, and says what became of each.
///
/// Without `overwrite` it creates all or keeps all. Every write is first tried as a dry run, which
/// shows what exists without `get`, and finds a refusal before half the set has changed.
pub async fn store_secrets(
    access: Access,
    secrets: &[NewSecret<'_>],
    overwrite: bool,
) -> Result<Vec<Stored>, SecretsError> {
    let transport = Arc::new(KubeTransport::new(access).await?);
    let api = Api::new(transport, Metrics::register(&mut Registry::default()));
    store(&api, secrets, overwrite).await
}

async fn store(
    api: &Api,
    secrets: &[NewSecret<'_>],
    overwrite: bool,
) -> Result<Vec<Stored>, SecretsError> {
    let mut plan = Vec::new();
    for secret in secrets {
        plan.push(secret.write(api, overwrite, "?dryRun=All").await?);
    }
    let first = |wanted| Some(secrets[plan.iter().position(|&step| step == wanted)?].name.into());
    match (first(Stored::Kept), first(Stored::Created)) {
        (Some(existing), Some(missing)) => return Err(SecretsError::Partial { existing, missing }),
        (Some(_), None) => return Ok(plan),
        (None, _) => {}
    }
    let mut done = Vec::new();
    for secret in secrets {
        match secret.write(api, overwrite, "").await? {
            // Another run got in between.
            Stored::Kept => return Err(secret.failure(&Fault::Conflict)),
            stored => done.push(stored),
        }
    }
    Ok(done)
}

impl NewSecret<'_> {
    async fn write(&self, api: &Api, overwrite: bool, query: &str) -> Result<Stored, SecretsError> {
        let all = format!("/api/v1/namespaces/{}/secrets", escape(self.namespace));
        let outcome = match api.exchange(Method::POST, &format!("{all}{query}"), self.body()).await
        {
            Err(Fault::Conflict) if overwrite => {
                let one = format!("{all}/{}{query}", escape(self.name));
                api.exchange(Method::PUT, &one, self.body()).await.map(|_| Stored::Replaced)
            }
            Err(Fault::Conflict) => Ok(Stored::Kept),
            created => created.map(|_| Stored::Created),
        };
        outcome.map_err(|fault| self.failure(&fault))
    }

    fn body(&self) -> Vec<u8> {
        let labels: BTreeMap<_, _> = self.labels.iter().copied().collect();
        let data: BTreeMap<_, _> =
            self.data.iter().map(|&(key, value)| (key, ByteString(value.into()))).collect();
        let metadata = json!({"namespace": self.namespace, "name": self.name, "labels": labels});
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": self.kind, "data": data
        });
        secret.to_string().into_bytes()
    }

    fn failure(&self, fault: &Fault) -> SecretsError {
        let cause = match fault {
            Fault::NoObject => format!("the namespace {} does not exist", self.namespace),
            other => other.to_string(),
        };
        SecretsError::Request { name: self.name.into(), cause }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::BoxFuture;
    use futures_util::stream::{self, StreamExt};
    use http::{Request, Response};
    use parking_lot::Mutex;
    use serde_json::Value;

    use super::*;
    use crate::api::{Chunks, Transport};

    /// Holds one value for each Secret, and refuses to update `frozen`.
    struct Server(Mutex<BTreeMap<String, Value>>);

    impl Transport for Server {
        fn server(&self) -> String {
            "test".into()
        }

        fn send(
            &self,
            request: Request<Vec<u8>>,
        ) -> BoxFuture<'_, Result<Response<Chunks>, Fault>> {
            let secret: Value = serde_json::from_slice(request.body()).unwrap();
            let name = secret["metadata"]["name"].as_str().unwrap();
            let mut stored = self.0.lock();
            let status = match (request.method().as_str(), stored.contains_key(name)) {
                ("POST", true) => 409,
                ("POST", false) => 201,
                ("PUT", true) if name != "frozen" => 200,
                _ => 422,
            };
            if status < 300 && request.uri().query() != Some("dryRun=All") {
                stored.insert(name.into(), secret["data"]["key"].clone());
            }
            let response = Response::builder().status(status).body(stream::empty().boxed());
            Box::pin(async { Ok(response.unwrap()) })
        }

        fn renew(&self) {}
    }

    /// Stores `a` and `frozen`, and returns the outcome and what the server then holds.
    async fn run(existing: &[&str], overwrite: bool) -> (Result<Vec<Stored>, SecretsError>, Value) {
        let old = existing.iter().map(|&name| (name.into(), "old".into()));
        let server = Arc::new(Server(Mutex::new(old.collect())));
        let api = Api::new(server.clone(), Metrics::register(&mut Registry::default()));
        let secrets = ["a", "frozen"].map(|name| NewSecret {
            namespace: "edge",
            name,
            kind: "Opaque",
            labels: &[],
            data: &[("key", "new")],
        });
        let outcome = store(&api, &secrets, overwrite).await;
        (outcome, json!(*server.0.lock()))
    }

    #[tokio::test]
    async fn without_overwriting_a_set_is_created_whole_or_left_alone() {
        let (outcome, stored) = run(&[], false).await;
        assert_eq!(outcome.unwrap(), [Stored::Created; 2]);
        assert_eq!(stored, json!({"a": "bmV3", "frozen": "bmV3"}));

        let (outcome, stored) = run(&["a", "frozen"], false).await;
        assert_eq!(outcome.unwrap(), [Stored::Kept; 2]);
        assert_eq!(stored, json!({"a": "old", "frozen": "old"}));

        let (outcome, stored) = run(&["frozen"], false).await;
        assert!(matches!(outcome, Err(SecretsError::Partial { missing, .. }) if missing == "a"));
        assert_eq!(stored, json!({"frozen": "old"}));
    }

    #[tokio::test]
    async fn overwriting_changes_all_or_nothing() {
        let (outcome, stored) = run(&["a"], true).await;
        assert_eq!(outcome.unwrap(), [Stored::Replaced, Stored::Created]);
        assert_eq!(stored, json!({"a": "bmV3", "frozen": "bmV3"}));

        let (outcome, stored) = run(&["a", "frozen"], true).await;
        assert!(matches!(outcome, Err(SecretsError::Request { name, .. }) if name == "frozen"));
        assert_eq!(stored, json!({"a": "old", "frozen": "old"}));
    }
}
