//! The cluster that the suite meets: a node, and Isoline in a pod, with the roles in `deploy`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use isoline_lab::{Cluster, GatewayCrds, Image, Lab, Node, User, Value, eventually, json, tools};

use crate::Options;

/// As in `deploy/gateway-api/gatewayclass.yaml`.
pub const CLASS: &str = "isoline";

pub struct Site {
    _node: Node,
    pub cluster: Cluster,
}

impl Site {
    pub async fn start(lab: &Lab, options: &Options, programs: &Path) -> Result<Self> {
        let cluster = lab.cluster_for_pods().await?;
        cluster.install_gateway_crds(GatewayCrds::Experimental).await?;
        cluster.install_crds().await?;
        let images = [
            Image::new("isoline", "isoline", &options.isoline),
            Image::new("envoyproxy/envoy", "envoy", tools::find_envoy()?),
            Image::new("gateway-api/echo-basic", "echo-basic", programs.join("echo-basic")),
            Image::new("coredns/coredns", "coredns", programs.join("dns")),
        ];
        let node = lab.node(&cluster, &images).await?;
        for name in ["rbac.yaml", "gatewayclass.yaml"] {
            let path = tools::project_root().join("deploy/gateway-api").join(name);
            let text = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
            cluster.apply(&text).await?;
        }
        let mut arguments = vec!["serve".to_owned(), "--incluster".into(), "--insecure".into()];
        arguments.push("--xds-address=0.0.0.0".into());
        arguments.extend(options.layout.iter().map(|layout| format!("--envoy-layout={layout}")));
        let arguments = json!(arguments).to_string();
        cluster.apply(&include_str!("isoline.yaml").replace("ARGUMENTS", &arguments)).await?;
        // The suite reads them once, as it starts.
        eventually("the GatewayClass declares its features", async || {
            let class = cluster.get("GatewayClass", CLASS).await?;
            ensure!(class["status"]["supportedFeatures"].is_array(), "it has {}", class["status"]);
            Ok(())
        })
        .await?;
        Ok(Self { _node: node, cluster })
    }

    /// The suite would not notice a crash, since the pod restarts and Envoys keep what they have.
    pub async fn check_isoline(&self) -> Result<()> {
        let path = "/api/v1/namespaces/projectcontour/pods";
        let pods = self.cluster.api(User::Admin).request("GET", path, "").await?.ok()?.json()?;
        let status: &Value = &pods["items"][0]["status"]["containerStatuses"][0];
        ensure!(status["restartCount"] == 0, "Isoline did not last the run: {status}");
        Ok(())
    }
}
