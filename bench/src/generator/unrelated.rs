//! Objects that no route of the subject's reaches.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Host, Kind, Style};

/// This many Secrets hold 200 MB.
pub const SECRETS: usize = 4_000;
/// This many applications of another class are 9,000 objects.
pub const APPLICATIONS: usize = 3_000;
/// Past the number of any host that is served.
const FIRST_APPLICATION: usize = 900_000;

/// Each hundredth Secret is nearly as large as Kubernetes allows.
pub fn secret_size(number: usize) -> usize {
    if number.is_multiple_of(100) { 1_000_000 } else { 40_405 }
}

/// A Helm release record, in `host`'s namespace.
pub fn secret(number: usize, host: &Host) -> Value {
    let mut release = vec![0; secret_size(number)];
    fastrand::Rng::with_seed(number as u64).fill(&mut release);
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "name": format!("sh.helm.release.v1.{}.v{number}", host.app()),
            "namespace": host.namespace(),
            "labels": {"name": host.app(), "owner": "helm", "status": "superseded"},
        },
        "type": "helm.sh/release.v1",
        "data": {"release": BASE64_STANDARD.encode(release)},
    })
}

/// An application that another controller serves, by an HTTPProxy or an Ingress in turn.
pub fn application(number: usize) -> Result<Vec<(Kind, Value)>> {
    let host = Host::new(Style::Proxy, FIRST_APPLICATION + number);
    let kind = if number.is_multiple_of(2) { Kind::Proxy } else { Kind::Ingress };
    let mut route = host.object(kind)?;
    route["spec"]["ingressClassName"] = "other".into();
    Ok(vec![(Kind::Service, host.service()), (Kind::Slice, host.slice()), (kind, route)])
}
