//! The life of a pod, from its binding to the node until its object is deleted.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::container::{Container, Site};
use super::environment::Sources;
use super::logs::Log;
use super::mirror::Mirror;
use super::network::Sandbox;
use super::status::{self, Progress, Role, State};
use super::volumes::Volumes;
use super::{NAME, Shared, handler, id_of, items, text};
use crate::{Api, Cluster, User};

/// How often a pod is looked at while it starts, and once it is ready.
const STARTING: Duration = Duration::from_millis(50);
const SETTLED: Duration = Duration::from_millis(250);

pub(super) async fn run_all(node: Arc<Shared>, mut pods: Mirror) {
    let (mut started, mut tasks) = (HashSet::new(), JoinSet::new());
    loop {
        for object in pods.all() {
            if object["spec"]["nodeName"] == NAME
                && started.insert(text(&object["metadata"]["uid"]).to_owned())
            {
                let (node, pods, id) = (node.clone(), pods.clone(), id_of(&object));
                tasks.spawn(async move {
                    if let Err(error) = run(&node, object, &pods).await {
                        node.journal.note(format_args!("pod {id}: {error:#}"));
                    }
                });
            }
        }
        while tasks.try_join_next().is_some() {}
        pods.changed().await;
    }
}

async fn run(node: &Shared, object: Arc<Value>, pods: &Mirror) -> Result<()> {
    let mut pod = Pod::new(node, object).await?;
    let mut complaint = String::new();
    while pod.follow(pods) {
        let outcome = pod.advance().await.and(pod.report().await);
        let latest = outcome.err().map(|error| format!("{error:#}")).unwrap_or_default();
        if latest != complaint && !latest.is_empty() {
            node.journal.note(format_args!("pod {}: {latest}", pod.id));
        }
        complaint = latest;
        let settled = pod.members.iter().all(|member| member.progress.is_settled());
        sleep(if settled { SETTLED } else { STARTING }).await;
    }
    pod.end().await
}

struct Pod<'a> {
    node: &'a Shared,
    id: String,
    object: Arc<Value>,
    folder: PathBuf,
    sandbox: Sandbox,
    volumes: Volumes,
    /// Init containers first.
    members: Vec<Member>,
    api: Api,
    reported: Value,
}

/// A container of the pod, through all its runs.
struct Member {
    spec: Value,
    progress: Progress,
    running: Option<Container>,
    log: Arc<Log>,
    /// Of the next start, or of the next probe while it runs.
    due: Instant,
    failed_probes: u64,
}

impl<'a> Pod<'a> {
    async fn new(node: &'a Shared, object: Arc<Value>) -> Result<Self> {
        let (id, folder) = (id_of(&object), node.lab.fresh_path("pod"));
        let member = |spec: &Value, role| {
            let name = format!("{id}/{}", text(&spec["name"]));
            let file = node.lab.fresh_path(&format!("{}.log", name.replace('/', "_")));
            Member {
                spec: spec.clone(),
                progress: Progress::new(role),
                running: None,
                log: node.logs.add(name, file),
                due: Instant::now(),
                failed_probes: 0,
            }
        };
        let first = items(&object["spec"]["initContainers"]).iter().map(|spec| {
            member(spec, if spec["restartPolicy"] == "Always" { Role::Sidecar } else { Role::Init })
        });
        let main = items(&object["spec"]["containers"]).iter().map(|spec| member(spec, Role::Main));
        let members = first.chain(main).collect();
        let sandbox = node.network.sandbox().await?;
        node.forwarder.add(id.clone(), sandbox.pid);
        node.journal.note(format_args!("pod {id} has {}", sandbox.address));
        let (volumes, api) = (Volumes::new(folder.join("volumes")), Api::new(User::Admin));
        Ok(Self { node, id, object, folder, sandbox, volumes, members, api, reported: Value::Null })
    }

    /// Takes the latest object, and says whether the pod is still wanted.
    fn follow(&mut self, pods: &Mirror) -> bool {
        let same = |it: &Arc<Value>| it["metadata"]["uid"] == self.object["metadata"]["uid"];
        let Some(latest) = pods.get(&self.id).filter(same) else { return false };
        self.object = latest;
        self.object["metadata"]["deletionTimestamp"].is_null()
    }

    async fn advance(&mut self) -> Result<()> {
        let sources = Sources { node: self.node, pod: &self.object, address: self.sandbox.address };
        // A volume whose source is gone keeps its files, and only holds back what has to start.
        let mut outcome = self.volumes.refresh(sources).await;
        let mounted = outcome.is_ok();
        for member in &mut self.members {
            let name = text(&member.spec["name"]).to_owned();
            member.log.mark();
            if let Some(code) = member.reap(text(&self.object["spec"]["restartPolicy"])) {
                self.node.journal.note(format_args!("pod {}: {name} exited with {code}", self.id));
            }
            if mounted && member.progress.state == State::Waiting && member.due <= Instant::now() {
                let (root, log) = (self.folder.join("roots").join(&name), member.log.path());
                let site =
                    Site { sandbox: &self.sandbox, volumes: self.volumes.folder(), root, log };
                let container = Container::start(sources, &member.spec, &site).context(name)?;
                member.running = Some(container);
                member.progress.state = State::Running(status::now());
            }
            outcome = outcome.and(member.probe(&self.sandbox).await);
            if member.progress.holds_back_the_next() {
                break;
            }
        }
        outcome
    }

    async fn report(&mut self) -> Result<()> {
        let members: Vec<_> = self.members.iter().map(|it| (&it.spec, &it.progress)).collect();
        let status = status::of_pod(&members, self.sandbox.address);
        if status != self.reported {
            let stamped = status::with_times(status.clone(), &self.object["status"]);
            let patch =
                json!({"metadata": {"uid": self.object["metadata"]["uid"]}, "status": stamped});
            let path = Cluster::path("Pod", &self.id)? + "/status";
            self.api.request("PATCH", &path, patch.to_string()).await?.ok()?;
            self.reported = status;
        }
        Ok(())
    }

    async fn end(mut self) -> Result<()> {
        let grace = self.object["metadata"]["deletionGracePeriodSeconds"].as_u64().unwrap_or(0);
        let (grace, address) = (Duration::from_secs(grace), self.sandbox.address);
        let mut stopping = JoinSet::new();
        for Member { spec, running, .. } in self.members {
            let Some(mut container) = running else { continue };
            stopping.spawn(timeout(grace, async move {
                if let Some(hook) = spec["lifecycle"].get("preStop") {
                    let _ = handler::run(hook, &container, &spec, address).await;
                }
                container.terminate().await;
            }));
        }
        stopping.join_all().await;
        let uid = &self.object["metadata"]["uid"];
        let now = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
        self.api.request("DELETE", &Cluster::path("Pod", &self.id)?, now.to_string()).await?;
        self.node.journal.note(format_args!("pod {} has ended", self.id));
        Ok(())
    }
}

impl Member {
    /// Notices an exit, and returns its code.
    fn reap(&mut self, policy: &str) -> Option<i32> {
        let status = self.running.as_mut()?.exit_status()?;
        let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
        let again = match (self.progress.role, policy) {
            (Role::Sidecar, _) | (Role::Main, "Always") => true,
            (_, "Never") => false,
            _ => code != 0,
        };
        self.running = None;
        self.due = Instant::now() + Duration::from_millis(500 << self.progress.restarts.min(5));
        self.progress.ready = false;
        self.progress.restarts += u32::from(again);
        self.progress.state = if again { State::Waiting } else { State::Exited(code) };
        Some(code)
    }

    /// To save time, a container that is not ready is probed at every turn, without delay.
    async fn probe(&mut self, sandbox: &Sandbox) -> Result<()> {
        let Some(container) = &self.running else { return Ok(()) };
        let Some(probe) = self.spec.get("readinessProbe") else {
            self.progress.ready = self.progress.role != Role::Init;
            return Ok(());
        };
        if self.progress.ready && Instant::now() < self.due {
            return Ok(());
        }
        let setting = |name: &str| probe[name].as_u64().unwrap_or(1);
        let action = handler::run(probe, container, &self.spec, sandbox.address);
        let outcome = timeout(Duration::from_secs(setting("timeoutSeconds")), action).await;
        let outcome = outcome.context("no answer").flatten();
        self.due = Instant::now() + Duration::from_secs(setting("periodSeconds"));
        self.failed_probes = if outcome.is_ok() { 0 } else { self.failed_probes + 1 };
        let tolerated = self.progress.ready && self.failed_probes < setting("failureThreshold");
        self.progress.ready = outcome.is_ok() || tolerated;
        outcome.with_context(|| format!("{} is not ready", text(&self.spec["name"])))
    }
}
