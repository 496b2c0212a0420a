//! A pod's status.

use std::net::Ipv4Addr;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::items;
use super::network::NODE_ADDRESS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Init,
    /// An init container that keeps running.
    Sidecar,
    Main,
}

#[derive(PartialEq, Eq)]
pub(super) enum State {
    Waiting,
    /// Since then.
    Running(String),
    /// For good, with that code.
    Exited(i32),
}

/// How far a container has come.
pub(super) struct Progress {
    pub role: Role,
    pub state: State,
    pub ready: bool,
    pub restarts: u32,
}

impl Progress {
    pub fn new(role: Role) -> Self {
        Self { role, state: State::Waiting, ready: false, restarts: 0 }
    }

    pub fn is_settled(&self) -> bool {
        self.ready || matches!(self.state, State::Exited(_))
    }

    pub fn holds_back_the_next(&self) -> bool {
        match self.role {
            Role::Init => self.state != State::Exited(0),
            Role::Sidecar => !self.has_started(),
            Role::Main => false,
        }
    }

    fn has_started(&self) -> bool {
        self.state != State::Waiting || self.restarts > 0
    }

    fn describe(&self, spec: &Value) -> Value {
        let state = match &self.state {
            State::Waiting if self.restarts > 0 => {
                json!({"waiting": {"reason": "CrashLoopBackOff"}})
            }
            State::Waiting => json!({"waiting": {"reason": "ContainerCreating"}}),
            State::Running(since) => json!({"running": {"startedAt": since}}),
            State::Exited(code) => json!({"terminated": {"exitCode": code}}),
        };
        json!({
            "name": spec["name"],
            "image": spec["image"],
            "imageID": "",
            "ready": self.ready,
            "restartCount": self.restarts,
            "state": state,
        })
    }
}

pub(super) fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

/// Without times, so that it compares equal until something happens.
pub(super) fn of_pod(members: &[(&Value, &Progress)], address: Ipv4Addr) -> Value {
    let all = || members.iter().map(|(_, progress)| *progress);
    let main = || all().filter(|it| it.role == Role::Main);
    let failed = |it: &Progress| matches!(it.state, State::Exited(code) if code != 0);
    let over = main().all(|it| matches!(it.state, State::Exited(_)));
    let phase = if all().any(|it| failed(it) && (over || it.role == Role::Init)) {
        "Failed"
    } else if over {
        "Succeeded"
    } else if main().all(Progress::has_started) {
        "Running"
    } else {
        "Pending"
    };
    let ready = all().all(|it| it.ready || it.role == Role::Init);
    let conditions = [
        ("PodScheduled", true),
        ("Initialized", !all().any(Progress::holds_back_the_next)),
        ("ContainersReady", ready),
        ("Ready", ready),
    ]
    .map(|(kind, holds)| json!({"type": kind, "status": if holds { "True" } else { "False" }}));
    let describe = |main: bool| -> Vec<Value> {
        let chosen = members.iter().filter(|(_, it)| (it.role == Role::Main) == main);
        chosen.map(|(spec, progress)| progress.describe(spec)).collect()
    };
    json!({
        "phase": phase,
        "hostIP": NODE_ADDRESS,
        "hostIPs": [{"ip": NODE_ADDRESS}],
        "podIP": address,
        "podIPs": [{"ip": address}],
        "conditions": conditions,
        "initContainerStatuses": describe(false),
        "containerStatuses": describe(true),
    })
}

/// Adds the times, keeping those of the `stored` status that still hold.
pub(super) fn with_times(mut status: Value, stored: &Value) -> Value {
    let kept = |time: Option<&Value>| time.cloned().unwrap_or_else(|| now().into());
    status["startTime"] = kept(stored.get("startTime"));
    for condition in status["conditions"].as_array_mut().into_iter().flatten() {
        let same = |it: &&Value| ["type", "status"].iter().all(|key| it[key] == condition[key]);
        let before = items(&stored["conditions"]).iter().find(same);
        condition["lastTransitionTime"] = kept(before.and_then(|it| it.get("lastTransitionTime")));
    }
    status
}
