//! A node that runs pods as processes, and what else a cluster needs to run workloads.
//!
//! kube-controller-manager and kube-scheduler are real. The kubelet, the pod network, the Service
//! proxy, the load balancer and the name server are stand-ins, which run as tasks of the lab.

mod container;
mod environment;
mod forward;
mod handler;
mod kubelet;
mod logs;
mod mirror;
mod network;
mod pod;
mod proxy;
mod services;
mod status;
mod volumes;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use self::forward::Forwarder;
use self::logs::Logs;
use self::mirror::Mirror;
use self::network::{NODE_ADDRESS, Network};
use crate::{Cluster, Lab, Process, User};

const NAME: &str = "lab";
const CONTROLLERS: &str = "daemonset-controller,deployment-controller,endpointslice-controller,\
    garbage-collector-controller,job-controller,namespace-controller,replicaset-controller,\
    root-ca-certificate-publisher-controller,serviceaccount-controller";

/// A program of this machine that stands for a container image.
#[derive(Clone, Debug)]
pub struct Image {
    name: String,
    command: String,
    program: PathBuf,
}

impl Image {
    /// Stands for every image whose repository is or ends in `name`, whatever its tag. `program`
    /// is the entry point, and is what a container's `command` means by `command`, in any folder.
    pub fn new(name: &str, command: &str, program: impl Into<PathBuf>) -> Self {
        Self { name: name.into(), command: command.into(), program: program.into() }
    }

    fn stands_for(&self, reference: &str) -> bool {
        let reference = reference.split('@').next().unwrap_or_default();
        let tagged = reference.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let repository = tagged.map_or(reference, |(repository, _)| repository);
        repository.strip_suffix(&self.name).is_some_and(|it| it.is_empty() || it.ends_with('/'))
    }
}

/// A running node. Its pods end when it is dropped.
pub struct Node {
    _tasks: JoinSet<()>,
    _controllers: [Process; 2],
}

/// What the stand-ins share.
struct Shared {
    lab: Lab,
    images: Vec<Image>,
    network: Network,
    secrets: Mirror,
    config_maps: Mirror,
    logs: Logs,
    forwarder: Forwarder,
    journal: Journal,
}

/// The stand-ins' own log.
#[derive(Clone)]
struct Journal(Arc<File>);

impl Journal {
    fn note(&self, text: impl Display) {
        let _ = (&*self.0).write_all(format!("{:.3} {text}\n", Timestamp::now()).as_bytes());
    }
}

impl Node {
    /// The first of the load balancer's addresses that it gives only on request. It has all of
    /// 10.245.0.0/16, and leaves a Service that asks for any other address without one.
    pub const STATIC_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 245, 128, 1);
}

impl Lab {
    /// Joins a node to a cluster from [`cluster_for_pods`](Self::cluster_for_pods). Install CRDs
    /// first: the garbage collector looks for new kinds only every 30 s.
    pub async fn node(&self, cluster: &Cluster, images: &[Image]) -> Result<Node> {
        ensure!(cluster.runs_pods(), "a node needs a cluster from `cluster_for_pods`");
        let controllers = self.start_controllers(cluster)?;
        let journal = Journal(Arc::new(File::create(self.fresh_path("node.log"))?));
        let mut tasks = JoinSet::new();
        let mut mirror = |path| Mirror::start(path, &journal, &mut tasks);
        let (pods, services) = (mirror("/api/v1/pods"), mirror("/api/v1/services"));
        let slices = mirror("/apis/discovery.k8s.io/v1/endpointslices");
        let shared = Arc::new(Shared {
            lab: self.clone(),
            images: images.into(),
            network: Network::create()?,
            secrets: mirror("/api/v1/secrets"),
            config_maps: mirror("/api/v1/configmaps"),
            logs: Logs::default(),
            forwarder: Forwarder::default(),
            journal: journal.clone(),
        });
        tasks.spawn(kubelet::serve(shared.logs.clone(), shared.forwarder.clone()).await?);
        tasks.spawn(services::serve_names(services.clone(), slices.clone()).await?);
        tasks.spawn(services::run(services, slices, journal));
        tasks.spawn(pod::run_all(shared, pods));
        register(cluster).await?;
        let works = async || cluster.get("ServiceAccount", "default/default").await;
        controllers[0].until("makes ServiceAccounts", works).await?;
        Ok(Node { _tasks: tasks, _controllers: controllers })
    }

    fn start_controllers(&self, cluster: &Cluster) -> Result<[Process; 2]> {
        let kubernetes = isoline_tools::find_kubernetes()?;
        let start = |name: &str, flags: &[String]| {
            let mut command = Command::new(kubernetes.program(name)?);
            command.arg("--kubeconfig").arg(cluster.kubeconfig(User::Admin));
            command.args(["--leader-elect=false", "--secure-port=0"]);
            command.args(["--kube-api-qps=500", "--kube-api-burst=1000"]);
            self.spawn(name, command.args(flags))
        };
        let manager = [
            format!("--controllers={CONTROLLERS}"),
            format!("--root-ca-file={}", cluster.ca_file().display()),
        ];
        Ok([start("kube-controller-manager", &manager)?, start("kube-scheduler", &[])?])
    }
}

async fn register(cluster: &Cluster) -> Result<()> {
    let room = json!({"cpu": "1000", "memory": "1Ti", "ephemeral-storage": "1Ti", "pods": "1000"});
    let labels = BTreeMap::from([("kubernetes.io/hostname", NAME), ("kubernetes.io/os", "linux")]);
    let node = json!({
        "metadata": {"name": NAME, "labels": labels},
        "status": {
            "capacity": room,
            "allocatable": room,
            "addresses": [{"type": "InternalIP", "address": NODE_ADDRESS}],
            "conditions": [{"type": "Ready", "status": "True"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet::PORT}},
        },
    });
    let created = cluster.api(User::Admin).request("POST", "/api/v1/nodes", node.to_string()).await;
    created?.ok().context("cannot register the Node")?;
    // Admission taints a new Node, for a controller that does not run here to clear.
    cluster.patch("Node", NAME, &json!({"spec": {"taints": null}})).await.map(drop)
}

/// The text at `value`, or none.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items at `value`, or none.
fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// `namespace/name`.
fn id_of(object: &Value) -> String {
    format!("{}/{}", text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_stands_for_whole_names_of_any_registry_and_tag() {
        let image = Image::new("envoy", "envoy", "/envoy");
        for name in ["envoy", "envoy:v1", "a.test:5000/b/envoy", "b/envoy:v1@sha256:00"] {
            assert!(image.stands_for(name), "{name}");
        }
        for name in ["notenvoy", "envoy/other", "other:envoy"] {
            assert!(!image.stands_for(name), "{name}");
        }
    }
}
