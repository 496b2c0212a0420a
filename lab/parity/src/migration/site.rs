//! An installation: two replicas with an Envoy each, over mutual TLS from Contour's `certgen`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use isoline_lab::fixture::Subject;
use isoline_lab::{Envoy, Isoline, Relay, Tap, User, eventually};

use super::workload::{Beacon, Load};
use crate::rig::{Rig, finish, ready};

/// Only failures go to Envoy's log, where their flags give the cause.
const CONFIG: &str = "accesslog-level: error\ningress-status-address: 203.0.113.1\n";
/// Two replicas, and the one that is starting.
const PLACES: u16 = 3;

pub struct Site<'a> {
    rig: &'a Rig<'a>,
    certificates: PathBuf,
    pairs: Vec<Pair>,
    /// What each replica so far has asked of the API server.
    pub taps: Vec<Tap>,
}

struct Pair {
    replica: Replica,
    /// Stands in for the Service between Envoy and the replicas.
    relay: Relay,
    envoy: Envoy,
}

struct Replica {
    process: Isoline,
    subject: Subject,
    place: u16,
    tap: usize,
}

/// The holder of the Lease.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Leader {
    pub subject: Subject,
    /// Its index in [`Site::taps`].
    pub tap: usize,
}

impl<'a> Site<'a> {
    /// Starts it as Contour alone would have.
    pub async fn start(rig: &'a Rig<'a>) -> Result<Self> {
        let certificates = rig.lab.dir().join("certificates");
        let mut certgen = Command::new(rig.binary(Subject::Contour));
        // It wants a cluster even to write files.
        certgen.args(["certgen", "--kubeconfig"]).arg(rig.cluster.kubeconfig(User::Guest));
        finish(rig.lab, certgen.arg("--pem").arg(&certificates)).await?;
        let mut site = Self { rig, certificates, pairs: Vec::new(), taps: Vec::new() };
        for _ in 0..2 {
            let replica = site.start_replica(Subject::Contour, &[]).await?;
            let relay = rig.lab.relay(replica.process.xds_address()).await?;
            let envoy = site.start_envoy(&relay, Subject::Contour, &[]).await?;
            site.pairs.push(Pair { replica, relay, envoy });
        }
        Ok(site)
    }

    /// Replaces the leader or the follower, as a rolling update does: the new one is ready first.
    pub async fn replace_replica(
        &mut self,
        leading: bool,
        subject: Subject,
        flags: &[&str],
    ) -> Result<()> {
        let leader = self.leader().await?;
        let new = self.start_replica(subject, flags).await?;
        let pair = self.pairs.iter_mut().find(|it| (it.replica.tap == leader.tap) == leading);
        let pair = pair.context("there is no such replica")?;
        pair.relay.aim(new.process.xds_address());
        let old = std::mem::replace(&mut pair.replica, new);
        old.process.terminate().await.map(drop)
    }

    /// Replaces each Envoy by one that `subject` has bootstrapped.
    pub async fn replace_envoys(
        &mut self,
        load: &mut Load,
        subject: Subject,
        flags: &[&str],
    ) -> Result<()> {
        for index in 0..self.pairs.len() {
            let new = self.start_envoy(&self.pairs[index].relay, subject, flags).await?;
            load.advance(20).await?;
            let old = std::mem::replace(&mut self.pairs[index].envoy, new);
            // Envoys share their ports here, with no load balancer that could take one out first.
            load.between_requests(self.rig, || drop(old)).await?;
        }
        Ok(())
    }

    /// Waits until a running replica holds the Lease.
    pub async fn leader(&self) -> Result<Leader> {
        let is_renewal = |line: &str| {
            let path = line.split('?').next().unwrap_or_default();
            path.starts_with("PUT ") && path.ends_with("/leases/leader-elect")
        };
        let writes = |tap: usize| self.taps[tap].count(is_renewal);
        let replicas = || self.pairs.iter().map(|pair| &pair.replica);
        // Names in the Lease are random. A loser of the election writes once; the winner goes on.
        let before: Vec<_> = replicas().map(|replica| writes(replica.tap)).collect();
        eventually("a replica renews the Lease", async || {
            let mut both = replicas().zip(&before);
            let found = both.find(|(it, before)| writes(it.tap) > (**before).max(1));
            let (replica, _) = found.context("none has")?;
            Ok(Leader { subject: replica.subject, tap: replica.tap })
        })
        .await
    }

    /// Waits until each Envoy has the beacon, and nothing that is warming or that it has refused.
    pub async fn follows(&self, beacon: &Beacon) -> Result<()> {
        for Pair { envoy, replica, .. } in &self.pairs {
            let follows = async || {
                let clusters = envoy.admin("/clusters").expect(200).await?;
                ensure!(clusters.text().contains(&beacon.pod), "it lacks the new pod");
                let dump = envoy.admin("/config_dump").expect(200).await?;
                let dump = dump.text();
                ensure!(dump.contains(&beacon.path), "it lacks the new route");
                for sign in ["warming_state", "dynamic_warming_clusters", "error_state"] {
                    ensure!(!dump.contains(sign), "its /config_dump has {sign}");
                }
                Ok(())
            };
            envoy.until(&format!("follows {:?}", replica.subject), follows).await?;
        }
        Ok(())
    }

    async fn start_replica(&mut self, subject: Subject, flags: &[&str]) -> Result<Replica> {
        let is_free = |place: &u16| self.pairs.iter().all(|pair| pair.replica.place != *place);
        let place = (0..PLACES).find(is_free).context("there are too many replicas")?;
        let tap = self.rig.lab.tap(&self.rig.cluster).await?;
        let serve = (self.rig.serve(subject).replica(place).args(flags))
            .args(self.tls_flags("contour"))
            .arg("--config-path")
            .arg(self.rig.lab.write("contour.yaml", CONFIG)?)
            .arg("--kubeconfig")
            .arg(tap.kubeconfig());
        let process = ready(serve).await.with_context(|| format!("cannot start {subject:?}"))?;
        self.taps.push(tap);
        Ok(Replica { process, subject, place, tap: self.taps.len() - 1 })
    }

    async fn start_envoy(&self, relay: &Relay, subject: Subject, flags: &[&str]) -> Result<Envoy> {
        let mut own = Vec::from(self.tls_flags("envoy"));
        own.push(format!("--xds-port={}", relay.address().port()));
        let flags: Vec<_> = own.iter().map(String::as_str).chain(flags.iter().copied()).collect();
        self.rig.lab.envoy(&self.rig.lab.bootstrap(self.rig.binary(subject), &flags).await?).await
    }

    fn tls_flags(&self, side: &str) -> [String; 3] {
        let folder = self.certificates.display();
        [
            format!("--{side}-cafile={folder}/cacert.pem"),
            format!("--{side}-cert-file={folder}/{side}cert.pem"),
            format!("--{side}-key-file={folder}/{side}key.pem"),
        ]
    }
}
