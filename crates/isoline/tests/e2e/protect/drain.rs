use std::path::{Path, PathBuf};
use std::process::Command;

use isoline_lab::{Lab, Process, Response, Result, ensure, isolated};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixListener};
use tokio::task::JoinHandle;

use super::client::{Client, Protocol};
use super::{READY, Site};
use crate::support::{ISOLINE, failed_saying, follows};

fn ready_file(lab: &Lab) -> PathBuf {
    lab.dir().join("ok")
}

/// Contour's pod specification runs the binary as `contour`.
fn command(lab: &Lab, subcommand: &str) -> Result<Command> {
    let link = lab.dir().join("contour");
    if !link.exists() {
        std::os::unix::fs::symlink(ISOLINE, &link)?;
    }
    let mut command = Command::new(link);
    command.args(["envoy", subcommand, "--ready-file"]).arg(ready_file(lab));
    Ok(command)
}

fn shutdown(lab: &Lab, admin_socket: &Path, flags: &[&str]) -> Result<Process> {
    let mut command = command(lab, "shutdown")?;
    command.args(["--check-interval=50ms", "--admin-address"]).arg(admin_socket).args(flags);
    lab.spawn("shutdown", &mut command)
}

/// A shutdown manager, and Envoy's hook waiting on it.
async fn manager(lab: &Lab) -> Result<(Process, JoinHandle<Result<Response>>)> {
    let manager = lab.spawn("manager", &mut command(lab, "shutdown-manager")?)?;
    let get = |path| lab.get(&format!("http://10.244.5.5:8090{path}"));
    manager.until("is healthy", async || get("/healthz").expect(200).await).await?;
    let hook = get("/shutdown");
    let hook = tokio::spawn(async move { hook.send().await });
    manager.logged("waiting for the ready file").await?;
    Ok((manager, hook))
}

#[test]
fn a_request_in_flight_completes_before_envoy_may_stop() {
    isolated(async |lab| {
        let site = Site::start(&lab, &[], &[]).await?;
        lab.write("ok", "from an earlier container")?;
        let (manager, hook) = manager(&lab).await?;
        let mut upload = TcpStream::connect("127.0.0.1:8080").await?;
        upload
            .write_all(b"PUT / HTTP/1.1\r\nhost: web.test\r\ncontent-length: 4\r\n\r\nab")
            .await?;
        site.reaches("cluster.default_a_80.upstream_rq_active", 1).await?;
        let _scraper = TcpStream::connect("127.0.0.1:8002").await?;
        site.reaches("http.stats.downstream_cx_active", 1).await?;

        let shutdown = shutdown(&lab, &site.admin_socket, &[])?;
        follows(&lab, &[(READY, "503")]).await?;
        let counted = async || {
            ensure!(shutdown.log().matches("open=1").count() >= 10);
            Ok(())
        };
        shutdown.until("has counted the upload ten times", counted).await?;
        assert!(!hook.is_finished() && !ready_file(&lab).exists());

        upload.write_all(b"cd").await?;
        let mut response = String::new();
        upload.read_to_string(&mut response).await?;
        assert!(response.starts_with("HTTP/1.1 200"), "{response}");
        assert!(response.contains("connection: close"), "{response}");
        drop(upload);

        assert!(shutdown.wait().await?.status.success());
        // The kubelet ends the sidecar as soon as its hook returns.
        assert!(manager.terminate().await?.status.success());
        assert_eq!(hook.await??.status, 200);
        Ok(())
    });
}

#[test]
fn a_drain_ends_at_the_allowed_connections_on_sigterm_or_with_envoy() {
    isolated(async |lab| {
        let site = Site::start(&lab, &[], &[]).await?;
        let mut idle = Client::connect(Protocol::Http1).await?;
        assert!(idle.get().await?);

        let lenient = shutdown(&lab, &site.admin_socket, &["--min-open-connections=1"])?;
        assert!(lenient.wait().await?.status.success() && ready_file(&lab).exists());

        let interrupted = shutdown(&lab, &site.admin_socket, &[])?;
        interrupted.logged("open=1").await?;
        assert!(interrupted.terminate().await?.status.success() && !ready_file(&lab).exists());

        let abandoned = shutdown(&lab, &site.admin_socket, &[])?;
        abandoned.logged("open=1").await?;
        site.envoy.kill().await?;
        assert!(abandoned.wait().await?.status.success() && ready_file(&lab).exists());
        Ok(())
    });
}

#[test]
fn an_envoy_that_is_not_there_does_not_hold_up_the_pod() {
    isolated(async |lab| {
        let left_behind = lab.dir().join("dead.sock");
        drop(UnixListener::bind(&left_behind)?);
        for socket in [lab.dir().join("absent.sock"), left_behind] {
            let (_manager, hook) = manager(&lab).await?;
            let finished = shutdown(&lab, &socket, &[])?.wait().await?;
            assert!(finished.status.success() && finished.log.contains("no Envoy to drain"));
            assert_eq!(hook.await??.status, 200);
        }
        Ok(())
    });
}

#[test]
fn an_admin_socket_that_fails_is_not_taken_for_a_drained_envoy() {
    isolated(async |lab| {
        let socket = lab.dir().join("rude.sock");
        let listener = UnixListener::bind(&socket)?;
        tokio::spawn(async move { while listener.accept().await.is_ok() {} });
        let shutdown = shutdown(&lab, &socket, &[])?;
        shutdown.logged("cannot count Envoy's connections").await?;
        assert!(shutdown.is_running() && !ready_file(&lab).exists());
        Ok(())
    });
}

#[test]
fn a_manager_that_is_stopped_early_does_not_claim_a_drain() {
    isolated(async |lab| {
        let (manager, hook) = manager(&lab).await?;
        let second = lab.spawn("second", &mut command(&lab, "shutdown-manager")?)?;
        failed_saying(&second.wait().await?, &["8090", "--serve-port"])?;
        assert!(manager.terminate().await?.status.success());
        assert_eq!(hook.await??.status, 503);
        Ok(())
    });
}
