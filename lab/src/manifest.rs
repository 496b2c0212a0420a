//! YAML for the objects that most tests need. Each begins with `---`, so they can be joined.
//!
//! Objects are named as `namespace/name`, or as `name` in the namespace `default`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::Certificate;

/// A Namespace.
pub fn namespace(name: &str) -> String {
    format!("---\napiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}\n")
}

/// A headless Service whose port 80, named `http`, leads to `pod_port`, and its [`endpoints`].
pub fn service(id: &str, pod_port: u16, pods: &[&str]) -> String {
    let (namespace, name) = split_id(id);
    format!(
        "---
apiVersion: v1
kind: Service
metadata: {{name: {name}, namespace: {namespace}}}
spec:
  clusterIP: None
  ports: [{{name: http, port: 80, targetPort: {pod_port}}}]
{}",
        endpoints(id, pod_port, pods)
    )
}

/// The EndpointSlice of a [`service`], under the same name, with these pods ready.
pub fn endpoints(id: &str, pod_port: u16, pods: &[&str]) -> String {
    let (namespace, name) = split_id(id);
    let family = if pods.iter().any(|pod| pod.contains(':')) { "IPv6" } else { "IPv4" };
    let ready = |pod| format!("{{addresses: ['{pod}'], conditions: {{ready: true}}}}");
    let endpoints = pods.iter().map(ready).collect::<Vec<_>>().join(", ");
    format!(
        "---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: {name}
  namespace: {namespace}
  labels: {{kubernetes.io/service-name: {name}}}
addressType: {family}
ports: [{{name: http, port: {pod_port}}}]
endpoints: [{endpoints}]
"
    )
}

/// A Secret of type `kubernetes.io/tls`.
pub fn tls_secret(id: &str, certificate: &Certificate) -> String {
    let (namespace, name) = split_id(id);
    format!(
        "---
apiVersion: v1
kind: Secret
metadata: {{name: {name}, namespace: {namespace}}}
type: kubernetes.io/tls
data:
  tls.crt: {}
  tls.key: {}
",
        BASE64_STANDARD.encode(&certificate.cert_pem),
        BASE64_STANDARD.encode(&certificate.key_pem)
    )
}

/// An HTTPProxy with this `spec`, which is YAML at any indentation.
pub fn proxy(id: &str, spec: &str) -> String {
    object("projectcontour.io/v1", "HTTPProxy", id, spec)
}

/// An Ingress with this `spec`, which is YAML at any indentation.
pub fn ingress(id: &str, spec: &str) -> String {
    object("networking.k8s.io/v1", "Ingress", id, spec)
}

/// An object of any kind with this `spec`, which is YAML at any indentation.
pub fn object(api_version: &str, kind: &str, id: &str, spec: &str) -> String {
    let (namespace, name) = split_id(id);
    let spec: String = spec.trim_end().lines().flat_map(|line| ["  ", line, "\n"]).collect();
    format!(
        "---
apiVersion: {api_version}
kind: {kind}
metadata:
  name: {name}
  namespace: {namespace}
spec:
{spec}"
    )
}

/// Adds one line, such as `labels: {team: a}`, to the metadata of an [`object`].
pub fn with_metadata(object: &str, line: &str) -> String {
    object.replacen("\nmetadata:\n", &format!("\nmetadata:\n  {line}\n"), 1)
}

pub(crate) fn split_id(id: &str) -> (&str, &str) {
    id.split_once('/').unwrap_or(("default", id))
}
