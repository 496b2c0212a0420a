//! How an Envoy protects itself and its clients: overload, draining and closing old connections.

mod client;
mod drain;
mod fleet;
mod overload;
mod turnover;

use std::path::PathBuf;

use isoline_lab::{Backend, Envoy, Isoline, Lab, Result, ensure, eventually};

use crate::support::{self, ISOLINE, POD_PORT};

const READY: &str = "http://127.0.0.1:8002/ready";

/// Isoline on the lab's folder `site`, and an Envoy that serves `web.test` from the Service `a`.
struct Site {
    envoy: Envoy,
    admin_socket: PathBuf,
    _isoline: Isoline,
    _pods: Backend,
}

impl Site {
    async fn start(lab: &Lab, serve_flags: &[&str], bootstrap_flags: &[&str]) -> Result<Self> {
        let _pods = lab.backend(POD_PORT).await?;
        lab.write("site/services.yaml", support::services("default"))?;
        lab.write("site/routes.yaml", support::root("web", "web.test", "a"))?;
        let serve = lab.isoline(ISOLINE).args(["--insecure", "--envoy-http-access-log=/dev/null"]);
        let _isoline = serve.from(lab.dir().join("site")).args(serve_flags).start().await?;
        let bootstrap = lab.bootstrap(ISOLINE, bootstrap_flags).await?;
        let envoy = lab.envoy(&bootstrap).await?;
        Ok(Self { envoy, admin_socket: bootstrap.with_extension("sock"), _isoline, _pods })
    }

    /// Waits until one of Envoy's statistics has this value.
    async fn reaches(&self, stat: &str, expected: u64) -> Result<()> {
        eventually(&format!("{stat} is {expected}"), async || {
            let actual = self.envoy.stat(stat).await?;
            ensure!(actual == expected, "it is {actual}");
            Ok(())
        })
        .await
    }
}

#[test]
fn the_zone_and_node_join_the_names_from_envoys_command_line() {
    isoline_lab::isolated(async |lab| {
        let site = Site::start(&lab, &[], &["--zone=west-1a", "--node-name=worker-7"]).await?;
        let node = &site.envoy.admin("/server_info").expect(200).await?.json()?["node"];
        assert_eq!(node["locality"]["zone"], "west-1a");
        assert_eq!(node["metadata"]["isoline.node-name"], "worker-7");
        assert_eq!(node["cluster"], "projectcontour");
        assert!(node["id"].as_str().is_some_and(|id| id.ends_with("envoy")), "{}", node["id"]);
        Ok(())
    });
}
