//! The cluster, the pods and the two binaries, which both phases use.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use isoline_lab::fixture::Subject;
use isoline_lab::{Cluster, Isoline, Lab, Peers, Serve};
use tokio::net::TcpStream;

use crate::Options;

pub struct Rig<'a> {
    pub lab: &'a Lab,
    pub cluster: Cluster,
    pub peers: Peers,
    options: &'a Options,
}

impl<'a> Rig<'a> {
    pub async fn start(lab: &'a Lab, options: &'a Options) -> Result<Self> {
        if options.crds.is_none() {
            println!("Without --crds, Isoline's CRDs stand in for Contour's.");
        }
        let rig = Self { lab, peers: lab.peers().await?, cluster: lab.cluster().await?, options };
        rig.install_crds(Subject::Contour).await?;
        Ok(rig)
    }

    pub fn binary(&self, subject: Subject) -> &Path {
        match subject {
            Subject::Contour => &self.options.contour,
            Subject::Isoline => &self.options.isoline,
        }
    }

    pub async fn install_crds(&self, subject: Subject) -> Result<()> {
        match (subject, &self.options.crds) {
            (Subject::Contour, Some(path)) => {
                let applied = async { self.cluster.apply(&fs::read_to_string(path)?).await };
                applied.await.with_context(|| format!("cannot apply {}", path.display()))
            }
            _ => self.cluster.install_crds().await,
        }
    }

    /// Begins a `serve` command. Both take the same flags.
    pub fn serve(&self, subject: Subject) -> Serve {
        // At client-go's own limit, Contour writes five statuses a second.
        let limits = ["--kubernetes-client-qps=500", "--kubernetes-client-burst=500"];
        self.lab.isoline(self.binary(subject)).args(limits)
    }
}

/// Starts a replica, and waits as Contour's readiness probe does.
pub async fn ready(serve: Serve) -> Result<Isoline> {
    let replica = serve.spawn()?;
    let probe = async || Ok(TcpStream::connect(replica.xds_address()).await?);
    replica.until("opens its xDS port", probe).await?;
    Ok(replica)
}

/// Runs a command to its end.
pub async fn finish(lab: &Lab, command: &mut Command) -> Result<()> {
    let finished = lab.spawn("command", command)?.wait().await?;
    ensure!(finished.status.success(), "{command:?} failed: {}", finished.log);
    Ok(())
}
