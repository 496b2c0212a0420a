//! What a Pod object says of the replica in it.

use isoline_base::Key;
use serde_json::Value;

const DEFAULT_PORT: u16 = 6060;
const PORT_FLAG: &str = "--debug-http-port";

/// How a replica's pod is doing, in Kubernetes' view.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    pub is_terminating: bool,
    /// Why its container does not run, such as `CrashLoopBackOff`.
    pub obstacle: Option<String>,
}

pub fn key(pod: &Value) -> Key {
    Key::new(text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]))
}

/// Jobs and Envoys may carry the same labels, and an evicted pod stays listed.
pub fn is_replica(pod: &Value) -> bool {
    server(pod).is_some() && !matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

/// From the flag, or else from a container port called `debug`.
pub fn debug_port(pod: &Value) -> u16 {
    let Some(container) = server(pod) else { return DEFAULT_PORT };
    let words: Vec<_> = words(container).collect();
    let of_flag = words.iter().enumerate().rev().find_map(|(at, word)| {
        let rest = word.strip_prefix(PORT_FLAG)?;
        rest.strip_prefix('=').or(words.get(at + 1).copied())?.parse().ok()
    });
    let declared = items(&container["ports"]).find(|port| port["name"] == "debug");
    let declared = declared.and_then(|port| port["containerPort"].as_u64()?.try_into().ok());
    of_flag.or(declared).unwrap_or(DEFAULT_PORT)
}

pub fn state(pod: &Value) -> State {
    let status = &pod["status"];
    let name = server(pod).map(|container| &container["name"]);
    let own = items(&status["containerStatuses"]).find(|it| Some(&it["name"]) == name);
    let waiting = own.and_then(|it| it["state"]["waiting"]["reason"].as_str());
    let phase = status["phase"].as_str().filter(|phase| *phase != "Running");
    State {
        is_terminating: !pod["metadata"]["deletionTimestamp"].is_null(),
        obstacle: waiting.or(phase).map(Into::into),
    }
}

/// The container that runs `isoline serve`, under whichever name.
fn server(pod: &Value) -> Option<&Value> {
    items(&pod["spec"]["containers"]).find(|container| words(container).any(|word| word == "serve"))
}

/// Split further, since a shell may get the whole command as one argument.
fn words(container: &Value) -> impl Iterator<Item = &str> {
    let arguments = items(&container["command"]).chain(items(&container["args"]));
    arguments.flat_map(|argument| text(argument).split_whitespace())
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(container: Value) -> Value {
        json!({"spec": {"containers": [{"name": "sidecar"}, container]}})
    }

    #[test]
    fn the_debug_port_is_read_from_the_arguments_in_each_of_their_forms() {
        let declared = json!([{"name": "debug", "containerPort": 9}]);
        for (container, port) in [
            (json!({"args": ["serve"]}), 6060),
            (json!({"args": ["serve", "--debug-http-port=7"], "ports": declared}), 7),
            (json!({"command": ["contour", "serve"], "args": ["--debug-http-port", "8"]}), 8),
            (json!({"args": ["-c", "exec contour serve --debug-http-port 8"]}), 8),
            (json!({"args": ["serve", "--debug-http-port=$(PORT)"], "ports": declared}), 9),
        ] {
            let pod = pod(container);
            assert_eq!((is_replica(&pod), debug_port(&pod)), (true, port), "{pod}");
        }
    }

    #[test]
    fn a_job_and_an_evicted_pod_are_no_replicas_and_a_crashing_one_says_so() {
        assert!(!is_replica(&pod(json!({"command": ["contour", "certgen"]}))));
        let mut pod = pod(json!({"name": "contour", "args": ["serve"]}));
        let waiting = json!({"waiting": {"reason": "CrashLoopBackOff"}});
        let statuses = json!([{"name": "contour", "state": waiting}]);
        pod["status"] = json!({"phase": "Running", "containerStatuses": statuses});
        assert_eq!(state(&pod).obstacle.as_deref(), Some("CrashLoopBackOff"));
        pod["status"]["phase"] = "Failed".into();
        assert!(!is_replica(&pod));
    }
}
