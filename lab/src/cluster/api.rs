//! Requests to the API server.

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use serde_json::Value;

use super::{ADDRESS, User};
use crate::connection::Connection;
use crate::manifest::split_id;
use crate::{Request, Response};

/// One kept-alive connection to the API server, opened on first use and again after a restart.
/// For bulk loading, give one to each task.
pub struct Api {
    user: User,
    connection: Option<Connection>,
}

impl Api {
    pub(crate) fn new(user: User) -> Self {
        Self { user, connection: None }
    }

    /// Sends a JSON body, which may be empty; a PATCH is a merge patch. Any status is a success.
    pub async fn request(
        &mut self,
        method: &str,
        path: &str,
        body: impl Into<Bytes>,
    ) -> Result<Response> {
        let format = if method == "PATCH" { "merge-patch+json" } else { "json" };
        self.send(method, path, format, body.into()).await
    }

    /// Creates or updates one object by server-side apply, and returns it as stored.
    pub async fn apply(&mut self, object: &Value) -> Result<Value> {
        self.apply_text(&path_for(object)?, object.to_string()).await
    }

    /// Tries [`apply`](Self::apply) without storing anything, and returns the server's warnings.
    pub async fn dry_run(&mut self, object: &Value) -> Result<Vec<String>> {
        let path = path_for(object)?;
        let target =
            format!("{path}?fieldManager=lab&force=true&dryRun=All&fieldValidation=Strict");
        let response = self.send("PATCH", &target, "apply-patch+yaml", object.to_string().into());
        let response = response.await?.ok().with_context(|| format!("cannot apply {path}"))?;
        let warnings = response.headers.get_all("warning").iter();
        Ok(warnings.map(|it| String::from_utf8_lossy(it.as_bytes()).into()).collect())
    }

    pub(super) async fn apply_text(&mut self, path: &str, yaml: String) -> Result<Value> {
        let target = format!("{path}?fieldManager=lab&force=true");
        let response = self.send("PATCH", &target, "apply-patch+yaml", yaml.into()).await?;
        response.ok().with_context(|| format!("cannot apply {path}"))?.json()
    }

    pub(crate) fn get(&self, path: &str) -> Request {
        Request::new(&format!("https://{ADDRESS}{path}"))
            .header("authorization", &format!("Bearer {}", self.user.name()))
    }

    async fn send(
        &mut self,
        method: &str,
        path: &str,
        format: &str,
        body: Bytes,
    ) -> Result<Response> {
        self.get(path)
            .method(method)
            .header("content-type", &format!("application/{format}"))
            .body(body)
            .send_on(&mut self.connection)
            .await
    }
}

fn path_for(object: &Value) -> Result<String> {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let api_version = text("/apiVersion").context("an object has no apiVersion")?;
    let kind = text("/kind").context("an object has no kind")?;
    let name = text("/metadata/name").context("an object has no name")?;
    Ok(object_path(api_version, kind, text("/metadata/namespace").unwrap_or("default"), name))
}

pub(super) fn path_of(kind: &str, id: &str) -> Result<String> {
    let (given_version, kind) = kind.rsplit_once('/').unwrap_or(("", kind));
    let api_version = match kind {
        _ if !given_version.is_empty() => given_version,
        "ConfigMap" | "Event" | "Namespace" | "Node" | "Pod" | "Secret" | "Service" => "v1",
        "ServiceAccount" => "v1",
        "CronJob" | "Job" => "batch/v1",
        "DaemonSet" | "Deployment" => "apps/v1",
        "BackendTLSPolicy" | "GRPCRoute" | "Gateway" | "GatewayClass" | "HTTPRoute"
        | "ListenerSet" | "TCPRoute" | "TLSRoute" | "UDPRoute" => "gateway.networking.k8s.io/v1",
        "ReferenceGrant" => "gateway.networking.k8s.io/v1beta1",
        "GatewayParameters" => "isoline.internal/v1alpha1",
        "ClusterRole" | "ClusterRoleBinding" | "Role" | "RoleBinding" => {
            "rbac.authorization.k8s.io/v1"
        }
        "CustomResourceDefinition" => "apiextensions.k8s.io/v1",
        "EndpointSlice" => "discovery.k8s.io/v1",
        "ContourConfiguration" | "ExtensionService" => "projectcontour.io/v1alpha1",
        "HTTPProxy" | "TLSCertificateDelegation" => "projectcontour.io/v1",
        "Ingress" | "IngressClass" => "networking.k8s.io/v1",
        "Lease" => "coordination.k8s.io/v1",
        _ => bail!("the lab does not know the API group of {kind}; write GROUP/VERSION/{kind}"),
    };
    let (namespace, name) = split_id(id);
    Ok(object_path(api_version, kind, namespace, name))
}

fn object_path(api_version: &str, kind: &str, namespace: &str, name: &str) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let cluster_scoped = kind.starts_with("ClusterRole")
        || kind.ends_with("Class")
        || matches!(
            kind,
            "CustomResourceDefinition"
                | "FlowSchema"
                | "Namespace"
                | "Node"
                | "PriorityLevelConfiguration"
        );
    let scope = if cluster_scoped { String::new() } else { format!("/namespaces/{namespace}") };
    format!("/{root}/{api_version}{scope}/{}/{name}", plural(kind))
}

fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with('a') => format!("{stem}ies"),
        _ if kind.ends_with("parameters") => kind,
        _ if kind.ends_with('s') => format!("{kind}es"),
        _ => format!("{kind}s"),
    }
}
