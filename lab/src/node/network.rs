//! The pod network: a bridge in the lab's namespace, and a namespace for each pod.

use std::net::Ipv4Addr;
use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, bail, ensure};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use crate::isolation::{ip, ip_program};

/// The bridge's own address. Pods get the ones after it, apart from 10.244.0.0/16, all of which is
/// local to the lab.
pub(super) const NODE_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 246, 0, 1);

/// Runs in the pod's new namespace, with `ip`, a link's name, the pod's address and the node's.
/// Process 1 is the lab.
const JOIN: &str = r#"
printf '%s\n' "link set lo up" "link add name eth0 type veth peer name $1 netns 1" \
    "address add $2/16 dev eth0" "link set eth0 up" "route add default via $3" | "$0" -batch -
nsenter --target 1 --net "$0" link set "$1" master pods up
echo
exec sleep infinity"#;

pub(super) struct Network {
    /// No address is used twice, so no stale endpoint or neighbour entry can mean another pod.
    pods: AtomicU32,
}

/// A pod's network namespace, held open by an idle process.
pub(super) struct Sandbox {
    pub address: Ipv4Addr,
    pub pid: u32,
    _holder: Child,
}

impl Network {
    pub fn create() -> Result<Self> {
        // Without an address of its own, a bridge takes that of a port, which comes and goes.
        ip("link add name pods address 02:00:00:00:00:01 type bridge")
            .context("pods need a kernel with bridge and veth devices")?;
        ip(&format!("address add {NODE_ADDRESS}/16 dev pods"))?;
        ip("link set pods up")?;
        // The load balancer's addresses, and cluster IPs.
        ip("route add local 10.245.0.0/16 dev lo")?;
        ip("route add local 10.96.0.0/12 dev lo")?;
        Ok(Self { pods: AtomicU32::new(1) })
    }

    pub async fn sandbox(&self) -> Result<Sandbox> {
        let number = self.pods.fetch_add(1, Ordering::Relaxed);
        ensure!(number < 65_000, "the pod network is out of addresses");
        let address = Ipv4Addr::from_bits(NODE_ADDRESS.to_bits() + number);
        let mut command = Command::new("unshare");
        command.args(["--net", "sh", "-ec", JOIN]).arg(ip_program()?);
        command.args([format!("pod{number}"), address.to_string(), NODE_ADDRESS.to_string()]);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut holder = command.kill_on_drop(true).spawn().context("cannot run unshare")?;
        let pid = holder.id().context("unshare has no process id")?;
        if holder.stdout.take().context("no pipe")?.read_u8().await.is_err() {
            let output = holder.wait_with_output().await?;
            bail!("cannot join the pod network: {}", String::from_utf8_lossy(&output.stderr));
        }
        Ok(Sandbox { address, pid, _holder: holder })
    }
}
