//! Running Helm, as the release `isoline` in the namespace `isoline`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use isoline_lab::{Cluster, Context, Lab, Result, User, Value, ensure, json, manifest, tools};

pub const NAMESPACE: &str = "isoline";

/// The kinds of other projects that the chart can render, as group, kind and plural.
const FOREIGN_KINDS: [[&str; 3]; 4] = [
    ["cert-manager.io", "Certificate", "certificates"],
    ["cert-manager.io", "Issuer", "issuers"],
    ["monitoring.coreos.com", "PrometheusRule", "prometheusrules"],
    ["monitoring.coreos.com", "ServiceMonitor", "servicemonitors"],
];

pub fn chart() -> PathBuf {
    tools::project_root().join("deploy/chart")
}

/// Sees nothing of the user's own Helm or Kubernetes settings.
fn helm(home: &Path, verb: &str) -> Result<Command> {
    let mut command = Command::new(tools::find_helm()?);
    command.env_clear().env("HOME", home).args(verb.split(' '));
    command.args(["isoline", "--namespace", NAMESPACE]);
    Ok(command)
}

/// What `helm template` prints for `chart`. Its complaint is the error.
pub fn template(chart: &Path, values: &Value) -> Result<String> {
    let home = tempfile::tempdir()?;
    let file = home.path().join("values.json");
    fs::write(&file, values.to_string())?;
    let output = helm(home.path(), "template")?.arg(chart).arg("--values").arg(file).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// The chart's objects.
pub fn render(values: &Value) -> Result<Vec<Value>> {
    Cluster::objects(&template(&chart(), values)?)
}

/// Installs or upgrades the release, and returns what Helm says.
pub async fn install(lab: &Lab, cluster: &Cluster, values: &Value) -> Result<String> {
    let file = lab.write("values.json", values.to_string())?;
    let mut command = helm(lab.dir(), "upgrade")?;
    run(lab, cluster, command.arg(chart()).args(["--install", "--values"]).arg(file)).await
}

/// Runs a command that needs no more than the release's name, and returns what Helm says.
pub async fn on_release(lab: &Lab, cluster: &Cluster, verb: &str) -> Result<String> {
    run(lab, cluster, &mut helm(lab.dir(), verb)?).await
}

async fn run(lab: &Lab, cluster: &Cluster, command: &mut Command) -> Result<String> {
    command.arg("--kubeconfig").arg(cluster.kubeconfig(User::Admin));
    let finished = lab.spawn("helm", command)?.wait().await?;
    ensure!(finished.status.success(), "helm failed: {}", finished.log);
    Ok(finished.log)
}

/// Makes the release's namespace, which admits only `restricted` pods and warns of a workload that
/// would make others, and CRDs without schemas for the kinds of other projects.
pub async fn prepare(cluster: &Cluster) -> Result<()> {
    cluster.apply(&manifest::namespace(NAMESPACE)).await?;
    let labels = json!({
        "pod-security.kubernetes.io/enforce": "restricted",
        "pod-security.kubernetes.io/warn": "restricted",
    });
    cluster.patch("Namespace", NAMESPACE, &json!({"metadata": {"labels": labels}})).await?;
    for [group, kind, plural] in FOREIGN_KINDS {
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let schema = json!({"openAPIV3Schema": anything});
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "names": {"kind": kind, "plural": plural},
                "scope": "Namespaced",
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        });
        cluster.apply(&crd.to_string()).await?;
    }
    Ok(())
}

/// The first of the objects that is of this kind.
pub fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Result<&'a Value> {
    objects.iter().find(|it| it["kind"] == kind).with_context(|| format!("there is no {kind}"))
}

/// The items at `value`, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// The text at `value`, or none.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
