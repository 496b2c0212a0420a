//! Reading a Lease, and writing it back on condition that nobody else has.

use http::Method;
use isoline_base::Key;
use serde_json::{Value, json};

use crate::api::{Api, Fault, Resource};

/// A fault, and the verb that met it.
pub(crate) type Failure = (&'static str, Fault);

pub(crate) fn blank(key: &Key) -> Value {
    json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"namespace": key.namespace, "name": key.name},
    })
}

pub(crate) async fn read(api: &Api, key: &Key) -> Result<Option<Value>, Failure> {
    let json = match api.get(&Resource::leases(key.namespace.clone()).object(&key.name)).await {
        Ok(json) => json,
        Err(Fault::NoObject) => return Ok(None),
        Err(fault) => return Err(("get", fault)),
    };
    // Without a resourceVersion, an update would be unconditional.
    let usable = |lease: &Value| {
        lease["metadata"]["resourceVersion"].is_string()
            && matches!(lease["spec"], Value::Object(_) | Value::Null)
    };
    let lease = serde_json::from_slice(&json).ok().filter(usable);
    lease.map(Some).ok_or(("get", Fault::Garbled("an unreadable Lease")))
}

pub(crate) async fn write(
    api: &Api,
    key: &Key,
    lease: &Value,
    exists: bool,
) -> Result<(), Failure> {
    let leases = Resource::leases(key.namespace.clone());
    let (verb, method, path) = if exists {
        ("update", Method::PUT, leases.object(&key.name))
    } else {
        ("create", Method::POST, leases.collection())
    };
    match api.exchange(method, &path, lease.to_string().into_bytes()).await {
        Ok(_) => Ok(()),
        Err(Fault::NoObject) if !exists => {
            let message = "no such namespace; create it, or name another with \
                           --leader-election-resource-namespace";
            Err((verb, Fault::Refused { code: 404, message: message.into() }))
        }
        Err(fault) => Err((verb, fault)),
    }
}
