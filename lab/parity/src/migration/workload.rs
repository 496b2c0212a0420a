//! The objects that are served throughout, and the requests to them.

use std::collections::BTreeMap;

use anyhow::Result;
use isoline_lab::{Report, Request, Traffic, fixture, manifest};

use crate::rig::Rig;

/// The objects that have a status and never change.
pub const STEADY: [(&str, &str); 9] = [
    ("ExtensionService", "default/auth"),
    ("HTTPProxy", "default/plain"),
    ("HTTPProxy", "default/secure"),
    ("HTTPProxy", "default/guarded"),
    ("HTTPProxy", "team/child"),
    ("HTTPProxy", "default/through"),
    ("HTTPProxy", "default/invalid"),
    ("HTTPProxy", "default/orphan"),
    ("Ingress", "default/ingress"),
];

/// A change of a route and of a pod, which shows that an Envoy follows its replica.
pub struct Beacon {
    pub path: String,
    pub pod: String,
}

impl Beacon {
    pub const PROXY: &str = "default/beacon";

    pub async fn set(rig: &Rig<'_>, number: usize) -> Result<Self> {
        let (path, pod) = (format!("/beacon-{number}/"), format!("10.244.{}.1", 100 + number));
        let spec = format!(
            "virtualhost: {{fqdn: beacon.test}}\n\
             routes: [{{conditions: [{{prefix: {path}}}], services: [{{name: a, port: 80}}]}}]"
        );
        let service = manifest::service("moving", 9000, &[&pod]);
        rig.cluster.apply(&(service + &manifest::proxy(Self::PROXY, &spec))).await?;
        Ok(Self { path, pod })
    }
}

pub async fn apply(rig: &Rig<'_>) -> Result<()> {
    let namespaces = ["certs", "team"].map(manifest::namespace).concat();
    let (common, own) = (fixture::common(rig.peers.cast())?, include_str!("objects.yaml"));
    rig.cluster.apply(&format!("{namespaces}---\n{common}\n---\n{own}")).await?;
    Beacon::set(rig, 0).await.map(drop)
}

pub fn requests(rig: &Rig<'_>) -> Result<Vec<Request>> {
    let guarded = rig.lab.get("https://guarded.test/").header("x-auth", "allow");
    let others = [
        "http://plain.test/",
        "http://plain.test/checked",
        "http://plain.test/long",
        "https://secure.test/",
        "https://secure.test/verified",
        "https://through.test/",
    ];
    let mut requests = Vec::from(others.map(|url| rig.lab.get(url)));
    requests.push(guarded.identity(rig.peers.cast().certificate("client")?));
    requests.push(rig.lab.get("https://ingress.test/").http2());
    Ok(requests)
}

/// All the requests, sent over and over and never retried.
pub struct Load {
    running: Vec<(Request, Traffic)>,
    /// By request, what has been counted before `running` began.
    earlier: BTreeMap<String, Report>,
}

impl Load {
    pub fn start(rig: &Rig<'_>) -> Result<Self> {
        let start = |request: Request| (request.clone(), rig.lab.traffic(request));
        let running = requests(rig)?.into_iter().map(start).collect();
        Ok(Self { running, earlier: BTreeMap::new() })
    }

    /// Runs `act` while no connection is open, and then goes on.
    pub async fn between_requests(&mut self, rig: &Rig<'_>, act: impl FnOnce()) -> Result<()> {
        self.earlier = self.reports_when_stopped().await;
        act();
        self.running = Self::start(rig)?.running;
        Ok(())
    }

    /// Waits until each request has been answered `count` more times.
    pub async fn advance(&self, count: u64) -> Result<()> {
        let goals: Vec<_> = self.running.iter().map(|(_, it)| it.report().sent + count).collect();
        for ((_, traffic), goal) in self.running.iter().zip(goals) {
            traffic.advance(goal.saturating_sub(traffic.report().sent)).await?;
        }
        Ok(())
    }

    /// By request, what became of it.
    pub async fn stop(mut self) -> BTreeMap<String, Report> {
        self.reports_when_stopped().await
    }

    async fn reports_when_stopped(&mut self) -> BTreeMap<String, Report> {
        let mut reports = std::mem::take(&mut self.earlier);
        for (request, traffic) in self.running.drain(..) {
            let (total, more) = (reports.entry(request.to_string()).or_default(), traffic.stop());
            let more = more.await;
            total.sent += more.sent;
            total.failed += more.failed;
            total.failures.extend(more.failures);
        }
        reports
    }
}
