//! The lab's name server. It knows `a.pods.test`, `b.pods.test` and `c.pods.test`, over IPv4.

use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use tokio::net::UdpSocket;
use tokio::task::JoinSet;

use super::PODS;
use crate::{Lab, dns};

const RESOLVER_FILE: &str = "/etc/resolv.conf";

pub(super) async fn start(lab: &Lab) -> Result<JoinSet<Result<()>>> {
    // The mount is private to the lab. Without the file, resolvers ask this address anyway.
    if Path::new(RESOLVER_FILE).exists() {
        let ours = lab.write("resolv.conf", "nameserver 127.0.0.1\n")?;
        let mut mount = Command::new("mount");
        let mounted = lab.spawn("mount", mount.arg("--bind").arg(ours).arg(RESOLVER_FILE))?;
        let mounted = mounted.wait().await?;
        ensure!(mounted.status.success(), "cannot mount {RESOLVER_FILE}: {}", mounted.log);
    }
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 53)).await?;
    let mut task = JoinSet::new();
    task.spawn(dns::serve(socket, |name| {
        let pod = PODS.iter().find(|(pod, _)| name == format!("{pod}.pods.test."));
        pod.map(|(_, address)| vec![*address])
    }));
    Ok(task)
}
