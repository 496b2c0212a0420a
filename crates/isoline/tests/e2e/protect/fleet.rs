//! The drain of a Gateway's own Envoy, which has only bash to do it.

use std::process::Command;

use isoline_base::Key;
use isoline_lab::{Context, Result, Value, ensure, eventually, isolated};
use isoline_model::{FleetParameters, Launch, LaunchOrder};
use tokio::net::TcpStream;

use super::READY;
use super::client::{Client, Protocol};
use crate::support::{self, ISOLINE, POD_PORT, follows};

fn launch() -> Result<Launch> {
    let order = LaunchOrder {
        gateway: &Key::new("default", "web"),
        parameters: &FleetParameters::default(),
        xds_host: "127.0.0.1",
        xds_port: 8001,
        server_name: "unused.test",
    };
    isoline_envoy::bootstrap::launch(&order).ok().context("there is no launch")
}

#[test]
fn the_hook_returns_only_when_the_last_client_has_left() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        lab.write(
            "site/all.yaml",
            support::services("default") + &support::root("web", "web.test", "a"),
        )?;
        let _isoline =
            lab.isoline(ISOLINE).arg("--insecure").from(lab.dir().join("site")).start().await?;
        let Launch { args, drain, .. } = launch()?;
        let own: Value = serde_json::from_str(args.last().context("no bootstrap")?)?;
        let path = lab.bootstrap(ISOLINE, &[]).await?;
        let mut bootstrap: Value = serde_json::from_slice(&std::fs::read(&path)?)?;
        bootstrap["static_resources"]["listeners"] = own["static_resources"]["listeners"].clone();
        std::fs::write(&path, bootstrap.to_string())?;
        // The waits are for load balancers, of which there are none.
        let hook = || {
            let script = format!("sleep() {{ :; }}\n{}", drain[2]);
            lab.spawn("hook", Command::new(&drain[0]).args([&drain[1], &script]))
        };
        assert!(hook()?.wait().await?.status.success(), "with no Envoy, there is no wait");

        let envoy = lab.envoy(&path).await?;
        let mut client = Client::connect(Protocol::Http1).await?;
        assert!(client.get().await?);
        let _scraper = TcpStream::connect("127.0.0.1:8002").await?;
        let hook = hook()?;
        follows(&lab, &[(READY, "503"), ("http://127.0.0.1:8090/stats", "404")]).await?;
        eventually("the hook has counted twice", async || {
            ensure!(envoy.stat("http.drain.downstream_rq_2xx").await? > 3, "{}", hook.log());
            Ok(())
        })
        .await?;
        assert!(hook.is_running());
        assert!(client.get().await? && !client.get().await?, "the client is asked to leave");
        assert!(hook.wait().await?.status.success());
        Ok(())
    });
}
