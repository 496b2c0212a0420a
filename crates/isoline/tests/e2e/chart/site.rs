//! A cluster whose node runs the chart's pods.

use std::net::{IpAddr, SocketAddr};

use isoline_lab::{
    Backend, Cluster, Context, Image, Lab, Metrics, Node, Request, Result, User, Value, ensure,
    eventually, json, tools,
};

use super::helm::{NAMESPACE, items, text};
use crate::support::{ISOLINE, POD_PORT, outcome};

pub const ZONE: &str = "east";

pub struct Site {
    _node: Node,
    _backend: Backend,
    pub cluster: Cluster,
    pub lab: Lab,
}

/// A running pod of the release.
pub struct Pod {
    pub name: String,
    pub address: IpAddr,
}

impl Site {
    pub async fn start(lab: &Lab, cluster: Cluster) -> Result<Self> {
        let images = [
            Image::new("isoline", "isoline", ISOLINE),
            Image::new("envoyproxy/envoy", "envoy", tools::find_envoy()?),
        ];
        let node = lab.node(&cluster, &images).await?;
        let labels = json!({"topology.kubernetes.io/zone": ZONE});
        cluster.patch("Node", "lab", &json!({"metadata": {"labels": labels}})).await?;
        Ok(Self { _node: node, _backend: lab.backend(POD_PORT).await?, cluster, lab: lab.clone() })
    }

    /// The items at a path of the API server.
    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        let list = self.cluster.api(User::Admin).request("GET", path, "").await?.ok()?.json()?;
        Ok(items(&list["items"]).into())
    }

    /// Waits until a component has `count` pods, all ready. None may have restarted.
    pub async fn ready(&self, component: &str, count: usize) -> Result<Vec<Pod>> {
        let selector = format!("app.kubernetes.io/component%3D{component}");
        let path = format!("/api/v1/namespaces/{NAMESPACE}/pods?labelSelector={selector}");
        let what = format!("{count} pods of {component} are ready");
        let pods = eventually(&what, async || {
            let pods = self.list(&path).await?;
            ensure!(pods.len() == count, "there are {}", pods.len());
            for pod in &pods {
                let is_ready = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
                ensure!(pod["metadata"]["deletionTimestamp"].is_null(), "one is stopping");
                ensure!(items(&pod["status"]["conditions"]).iter().any(is_ready), "one is not");
            }
            Ok(pods)
        });
        let describe = |pod: &Value| {
            let (name, status) = (text(&pod["metadata"]["name"]), &pod["status"]);
            let containers = ["initContainerStatuses", "containerStatuses"].map(|it| &status[it]);
            let lasted = containers.into_iter().flat_map(items).all(|it| it["restartCount"] == 0);
            ensure!(lasted, "a container of {name} has restarted");
            Ok(Pod { name: name.into(), address: text(&status["podIP"]).parse()? })
        };
        pods.await?.iter().map(describe).collect()
    }

    /// The address that the load balancer gives a Service.
    pub async fn address_of(&self, service: &str) -> Result<IpAddr> {
        eventually(&format!("{service} has an address"), async || {
            let service = self.cluster.get("Service", service).await?;
            Ok(text(&service["status"]["loadBalancer"]["ingress"][0]["ip"]).parse()?)
        })
        .await
    }

    /// A request to a port of a pod.
    pub fn get(&self, pod: &Pod, port: u16, path: &str) -> Request {
        self.lab.get(&format!("http://{}{path}", SocketAddr::new(pod.address, port)))
    }

    /// The sum of a metric over the replicas.
    pub async fn metric(&self, replicas: &[Pod], selector: &str) -> Result<f64> {
        let mut sum = 0.0;
        for replica in replicas {
            let page = self.get(replica, 8000, "/metrics").expect(200).await?;
            sum += Metrics(page.text().into()).sum(selector).unwrap_or(0.0);
        }
        Ok(sum)
    }

    /// Waits until a metric's sum over the replicas is `wanted`.
    pub async fn metric_is(&self, replicas: &[Pod], selector: &str, wanted: u32) -> Result<()> {
        eventually(&format!("{selector} is {wanted}"), async || {
            let sum = self.metric(replicas, selector).await?;
            ensure!(sum == f64::from(wanted), "it is {sum}");
            Ok(())
        })
        .await
    }

    /// Checks that the roles allowed all that the replicas have tried, their Leases included.
    pub async fn nothing_was_forbidden(&self, replicas: &[Pod]) -> Result<()> {
        let count = u32::try_from(replicas.len())?;
        self.metric_is(replicas, "isoline_leader", 1).await?;
        for replica in replicas.chunks(1) {
            self.metric_is(replica, "isoline_balance_replicas", count).await?;
        }
        let refused = self.metric(replicas, r#"isoline_kube_faults_total{cause="forbidden"}"#);
        ensure!(refused.await? == 0.0, "the roles lack a permission");
        Ok(())
    }

    /// Waits until an HTTPProxy is valid and has `address` in its status.
    pub async fn is_published(&self, proxy: &str, address: IpAddr) -> Result<()> {
        eventually("the HTTPProxy has its status", async || {
            let status = self.cluster.get("HTTPProxy", proxy).await?["status"].take();
            let given =
                status["loadBalancer"]["ingress"][0]["ip"].as_str().context("no address")?;
            ensure!(status["currentStatus"] == "valid" && given == address.to_string(), "{status}");
            Ok(())
        })
        .await
    }
}

/// Waits until a request has this [`outcome`].
pub async fn reaches(request: &Request, wanted: &str) -> Result<()> {
    eventually(&format!("{request} gives {wanted}"), async || {
        let actual = outcome(request).await;
        ensure!(actual == wanted, "it gives {actual}");
        Ok(())
    })
    .await
}
