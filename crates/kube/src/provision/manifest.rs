//! The objects of a fleet, as they are created.

use std::time::SystemTime;

use isoline_base::{Key, Str};
use isoline_model::{
    Exposure, Fleet, FleetParameters, FleetPlan, Launch, LaunchOrder, Tags, Toleration,
};
use isoline_pki::gateway::{self, Authority, Identity};
use serde_json::{Map, Value, json};

use super::mark::{self, Mark};
use super::{data, entry};
use crate::ProvisionOptions;
use crate::api::Resource;

/// No listener or backend can use a Secret of this type. Otherwise a grant of a namespace's Secrets
/// would hand out its Gateways' identities, and with them the keys that third parties have granted.
const IDENTITY_TYPE: &str = "isoline.internal/gateway-identity";
/// The longest that a drain may take.
const GRACE_SECONDS: u32 = 300;
/// Any but root will do: the image's files are readable by all.
const USER: u32 = 65532;
/// Keys that a Gateway's author cannot set: they are Isoline's or Kubernetes' own, or would lift
/// the pod's confinement.
const RESERVED: [&str; 5] = [
    "isoline.internal/",
    "pod-template-hash",
    "deployment.kubernetes.io/",
    "container.apparmor.security.beta.kubernetes.io/",
    "container.seccomp.security.alpha.kubernetes.io/",
];

/// One of a fleet's objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Part {
    ServiceAccount,
    Secret,
    Service,
    Deployment,
}

impl Part {
    /// In the order of creation, so that no pod starts before the rest is known to be ours.
    pub const ALL: [Self; 4] =
        [Self::ServiceAccount, Self::Secret, Self::Service, Self::Deployment];

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::ServiceAccount => ("v1", "serviceaccounts"),
            Self::Secret => ("v1", "secrets"),
            Self::Service => ("v1", "services"),
            Self::Deployment => ("apps/v1", "deployments"),
        }
    }

    pub fn resource(self, namespace: Option<Str>) -> Resource {
        let (version, plural) = self.names();
        Resource::new(version, plural, namespace)
    }
}

/// A Service must have a port.
pub(super) fn plan(fleet: &Fleet) -> Option<&FleetPlan> {
    fleet.plan.as_ref().filter(|plan| !plan.ports.is_empty())
}

/// The entries of the Secret that make an identity. The one in `secret` stays if it is sound.
pub(super) fn credentials(
    authority: &Authority,
    uid: &str,
    secret: Option<&Value>,
    now: SystemTime,
) -> Result<Value, gateway::Error> {
    let held = secret.and_then(|secret| {
        Some(Identity { certificate: entry(secret, "tls.crt")?, key: entry(secret, "tls.key")? })
    });
    let held = held.filter(|identity| authority.would_keep(identity, uid, now));
    let Identity { certificate, key } = held.map_or_else(|| authority.issue(uid, now), Ok)?;
    Ok(data([("tls.crt", certificate), ("tls.key", key), ("ca.crt", authority.bundle())]))
}

/// Makes the objects of one fleet.
pub(super) struct Blueprint<'a> {
    fleet: &'a Fleet,
    plan: &'a FleetPlan,
    /// The `apiVersion` in which the cluster serves Gateways.
    version: &'a str,
    controller: &'a str,
    image: &'a str,
    name: Key,
    launch: Launch,
}

impl<'a> Blueprint<'a> {
    pub fn new(
        fleet: &'a Fleet,
        plan: &'a FleetPlan,
        version: &'a str,
        controller: &'a str,
        options: &'a ProvisionOptions,
    ) -> Result<Self, String> {
        let launch = (options.launch)(&LaunchOrder {
            gateway: &fleet.gateway,
            parameters: &plan.parameters,
            xds_host: &options.xds_host,
            xds_port: options.xds_port,
            server_name: gateway::SERVER_NAME,
        })?;
        let name = mark::name_for(&fleet.gateway);
        Ok(Self { fleet, plan, version, controller, image: &options.envoy_image, name, launch })
    }

    /// The Secret lacks its [`credentials`].
    pub fn object(&self, part: Part) -> Value {
        let parameters = &self.plan.parameters;
        let mut annotations = self.annotations(match part {
            Part::Service => Some(&parameters.service.annotations),
            _ => None,
        });
        let mut mark = Mark {
            controller: self.controller.into(),
            namespace: self.name.namespace.clone(),
            gateway: self.fleet.gateway.name.clone(),
            uid: self.fleet.uid.clone(),
            labels: keys(&self.labels()),
            annotations: keys(&annotations),
            ..Mark::default()
        };
        let mut object = match part {
            Part::ServiceAccount => json!({"automountServiceAccountToken": false}),
            Part::Secret => {
                let files = self.launch.files.iter().map(|(name, text)| (&**name, text.clone()));
                json!({"type": IDENTITY_TYPE, "data": data(files)})
            }
            Part::Service => {
                let spec = self.service();
                mark.fields = keys(&spec);
                json!({"spec": spec})
            }
            Part::Deployment => {
                let annotations = self.annotations(Some(&parameters.pod_annotations));
                mark.pod_annotations = keys(&annotations);
                json!({"spec": self.deployment(annotations)})
            }
        };
        annotations[mark::ANNOTATION] = json!(mark).to_string().into();
        object["apiVersion"] = part.names().0.into();
        object["kind"] = format!("{part:?}").into();
        object["metadata"] = json!({
            "namespace": self.name.namespace,
            "name": self.name.name,
            "labels": self.labels(),
            "annotations": annotations,
            // Blocking the owner's deletion would need a right to its finalizers.
            "ownerReferences": [{
                "apiVersion": self.version,
                "kind": "Gateway",
                "name": self.fleet.gateway.name,
                "uid": self.fleet.uid,
                "controller": true,
            }],
        });
        object
    }

    fn labels(&self) -> Value {
        let Fleet { gateway, uid, class, .. } = self.fleet;
        let mut labels = permitted(&self.plan.labels);
        for (key, value) in [
            ("gateway.networking.k8s.io/gateway-name", mark::label_value(&gateway.name)),
            ("gateway.networking.k8s.io/gateway-class-name", mark::label_value(class)),
            ("app.kubernetes.io/managed-by", "isoline".into()),
            (mark::UID_LABEL, uid.to_string()),
            (mark::CONTROLLER_LABEL, mark::controller_value(self.controller)),
        ] {
            labels[key] = value.into();
        }
        labels
    }

    /// The Gateway's own win over those of parameters, which may be its class's.
    fn annotations(&self, of_parameters: Option<&Tags>) -> Value {
        permitted(of_parameters.into_iter().flatten().chain(&self.plan.annotations))
    }

    fn service(&self) -> Value {
        let service = &self.plan.parameters.service;
        let ports = self.plan.ports.iter().map(|port| {
            let protocol = if port.udp { "UDP" } else { "TCP" };
            json!({
                "name": format!("{}-{}", protocol.to_lowercase(), port.port),
                "protocol": protocol,
                "port": port.port,
                "targetPort": port.container_port,
            })
        });
        let mut spec = json!({
            "type": service.exposure.to_string(),
            "selector": {mark::UID_LABEL: self.fleet.uid},
            "ports": ports.collect::<Value>(),
            "ipFamilyPolicy": service.ip_family_policy,
        });
        if service.exposure != Exposure::ClusterIp {
            let policy = if service.crosses_nodes { "Cluster" } else { "Local" };
            spec["externalTrafficPolicy"] = policy.into();
        }
        if service.exposure == Exposure::LoadBalancer {
            spec["loadBalancerClass"] = json!(service.load_balancer_class);
            spec["loadBalancerSourceRanges"] = json!(service.source_ranges);
            // Never `externalIPs`, with which a Gateway could take any address's traffic.
            if let [only] = *self.plan.addresses {
                spec["loadBalancerIP"] = only.to_string().into();
            }
        }
        without_blanks(spec)
    }

    fn deployment(&self, annotations: Value) -> Value {
        let metadata = without_blanks(json!({"labels": self.labels(), "annotations": annotations}));
        without_blanks(json!({
            "replicas": self.plan.parameters.replicas,
            "selector": {"matchLabels": {mark::UID_LABEL: self.fleet.uid}},
            "strategy": {
                "type": "RollingUpdate",
                "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": 0},
            },
            "template": {"metadata": metadata, "spec": self.pod()},
        }))
    }

    /// Spells out the API server's defaults, so that any difference is an edit.
    fn pod(&self) -> Value {
        let (name, parameters) = (&self.name.name, &self.plan.parameters);
        without_blanks(json!({
            "containers": [self.container()],
            "volumes": [
                {"name": "identity", "secret": {"secretName": name, "defaultMode": 0o444}},
                {"name": "scratch", "emptyDir": {}},
            ],
            "serviceAccountName": name,
            "serviceAccount": name,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "nodeSelector": parameters.node_selector,
            "tolerations": parameters.tolerations.iter().map(toleration).collect::<Value>(),
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "restartPolicy": "Always",
            "dnsPolicy": "ClusterFirst",
            "schedulerName": "default-scheduler",
        }))
    }

    /// It declares no listener's port, since a new one would then restart every pod.
    fn container(&self) -> Value {
        let variable = |name, path| {
            let source = json!({"fieldRef": {"apiVersion": "v1", "fieldPath": path}});
            json!({"name": name, "valueFrom": source})
        };
        let probe = |period: u32, failures: u32| {
            json!({
                "httpGet": {"path": "/ready", "port": Fleet::HEALTH_PORT, "scheme": "HTTP"},
                "periodSeconds": period,
                "timeoutSeconds": period.max(2),
                "successThreshold": 1,
                "failureThreshold": failures,
            })
        };
        json!({
            "name": "envoy",
            "image": self.image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["envoy"],
            "args": self.launch.args,
            "env": [variable("POD_NAME", "metadata.name"), variable("NODE_NAME", "spec.nodeName")],
            "ports": [{"name": "metrics", "containerPort": Fleet::HEALTH_PORT, "protocol": "TCP"}],
            "resources": resources(&self.plan.parameters),
            "volumeMounts": [
                {"name": "identity", "mountPath": Launch::IDENTITY_FOLDER, "readOnly": true},
                {"name": "scratch", "mountPath": Launch::SCRATCH_FOLDER},
            ],
            // Envoy opens no port until it has its configuration, which a restart does not hasten.
            "startupProbe": probe(1, 3600),
            "readinessProbe": probe(2, 3),
            "livenessProbe": probe(10, 6),
            "lifecycle": {"preStop": {"exec": {"command": self.launch.drain}}},
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
            "terminationMessagePath": "/dev/termination-log",
            "terminationMessagePolicy": "FallbackToLogsOnError",
        })
    }
}

fn permitted<'a>(tags: impl IntoIterator<Item = (&'a Str, &'a Str)>) -> Value {
    let free = tags.into_iter().filter(|(key, _)| !RESERVED.iter().any(|it| key.starts_with(it)));
    free.map(|(key, value)| (key.to_string(), json!(value))).collect::<Map<_, _>>().into()
}

fn keys(object: &Value) -> Vec<String> {
    let mut keys: Vec<_> = object.as_object().into_iter().flat_map(Map::keys).cloned().collect();
    keys.sort();
    keys
}

/// Leaves out the fields that the API server would not store.
fn without_blanks(mut object: Value) -> Value {
    let blanks = [Value::Null, json!(""), json!([]), json!({})];
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !blanks.contains(value));
    }
    object
}

fn toleration(toleration: &Toleration) -> Value {
    without_blanks(json!({
        "key": toleration.key,
        "operator": if toleration.value.is_some() { "Equal" } else { "Exists" },
        "value": toleration.value,
        "effect": toleration.effect,
        "tolerationSeconds": toleration.seconds,
    }))
}

/// Quantities are in the form to which the API server would change them.
fn resources(parameters: &FleetParameters) -> Value {
    let scaled = |mut count: u64, step: u64, units: &[&str]| {
        let mut unit = 0;
        while count > 0 && count.is_multiple_of(step) && unit + 1 < units.len() {
            (count, unit) = (count / step, unit + 1);
        }
        if count == 0 { "0".into() } else { format!("{count}{}", units[unit]) }
    };
    let cpu = |thousandths| scaled(thousandths, 1000, &["m", "", "k"]);
    let memory = |bytes: u64| match bytes.is_multiple_of(1 << 20) {
        true => scaled(bytes, 1024, &["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]),
        false => scaled(bytes, 1000, &["", "k", "M", "G", "T", "P", "E"]),
    };
    let FleetParameters { cpu_request, cpu_limit, memory_request, memory_limit, .. } = *parameters;
    json!({
        "requests": {"cpu": cpu(cpu_request), "memory": memory(memory_request)},
        "limits": without_blanks(json!({"cpu": cpu_limit.map(cpu), "memory": memory(memory_limit)})),
    })
}
