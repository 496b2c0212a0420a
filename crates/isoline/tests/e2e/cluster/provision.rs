//! A Gateway's own Envoys, as pods on the lab's node.

use std::fs;

use isoline_lab::{
    Cluster, Context, GatewayCrds, Image, Isoline, Lab, Result, User, Value, ensure, eventually,
    isolated, json, manifest, tools,
};

use super::serve;
use crate::support::{self, POD_PORT};

const FLAGS: [&str; 2] = ["--xds-address=0.0.0.0", "--gateway-xds-address=10.246.0.1"];
const FLEET: &str = "isoline-web";
const PARTS: [&str; 4] = ["ServiceAccount", "Secret", "Service", "Deployment"];
const CA: &str = "projectcontour/isoline-gateway-ca";

const OBJECTS: &str = "
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: other}
spec: {controllerName: example.test/other}
---
apiVersion: isoline.internal/v1alpha1
kind: GatewayParameters
metadata: {name: small}
spec: {replicas: 1, resources: {limits: {cpu: 1, memory: 0.25Gi}}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: web}
spec:
  gatewayClassName: isoline
  infrastructure:
    labels: {team: a}
    parametersRef: {group: isoline.internal, kind: GatewayParameters, name: small}
  listeners: [{name: http, port: 80, protocol: HTTP}]
";

#[test]
fn a_fleet_is_made_repaired_rekeyed_and_removed_and_nothing_foreign_is_touched() {
    isolated(async |lab| {
        let cluster = lab.cluster_for_pods().await?;
        cluster.install_gateway_crds(GatewayCrds::Standard).await?;
        cluster.install_crds().await?;
        let envoy = Image::new("envoyproxy/envoy", "envoy", tools::find_envoy()?);
        let _node = lab.node(&cluster, &[envoy]).await?;
        let _pods = lab.backend(POD_PORT).await?;
        cluster
            .apply(&(support::services("default") + "---\n" + &shipped("gatewayclass.yaml")?))
            .await?;
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        cluster.patch("Namespace", "default", &json!({"metadata": {"labels": labels}})).await?;

        let isoline = overcome_obstacles(&lab, &cluster).await?;
        let gateway = programmed(&cluster, "Programmed", "").await?;
        let address = gateway["status"]["addresses"][0]["value"].as_str().context("no address")?;
        let request = lab.get(&format!("http://{address}:80/"));
        eventually("Envoy answers", async || request.expect(404).await).await?;
        let pod = only_pod(&cluster).await?;
        assert_eq!(pod["metadata"]["labels"]["team"], "a");

        add_a_listener(&cluster).await?;
        undo_edits(&cluster).await?;
        rotate(&cluster).await?;

        // Only an Envoy that has reloaded both its certificate and the CA can connect again.
        let before = versions(&cluster).await?;
        isoline.terminate().await?;
        let isoline = serve(&lab, &cluster, &FLAGS).await?;
        let route = "parentRefs: [{name: web}]\nrules: [{backendRefs: [{name: a, port: 80}]}]";
        let route = manifest::object("gateway.networking.k8s.io/v1", "HTTPRoute", "web", route);
        cluster.apply(&route).await?;
        eventually("the route is served", async || request.expect(200).await).await?;
        let same = only_pod(&cluster).await?;
        assert_eq!(same["metadata"]["uid"], pod["metadata"]["uid"]);
        assert_eq!(same["status"]["containerStatuses"][0]["restartCount"], 0);

        cluster.delete("GatewayParameters", "small").await?;
        programmed(&cluster, "Invalid", "").await?;
        assert_eq!(versions(&cluster).await?, before);
        let log = isoline.terminate().await?.log;
        assert!(!log.contains("updated the") && !log.contains("PRIVATE KEY"), "{log}");

        // No collector helps here, and no event tells the next leader.
        cluster.patch("Gateway", "web", &json!({"spec": {"gatewayClassName": "other"}})).await?;
        let _isoline = serve(&lab, &cluster, &FLAGS).await?;
        for part in PARTS {
            let (path, mut api) = (Cluster::path(part, FLEET)?, cluster.api(User::Admin));
            eventually(&format!("the {part} is gone"), async || {
                ensure!(api.request("GET", &path, "").await?.status == 404);
                Ok(())
            })
            .await?;
        }
        let ip = pod["status"]["podIP"].as_str().context("the pod has no address")?;
        let ready = lab.get(&format!("http://{ip}:8002/ready"));
        eventually("Envoy drains", async || ready.expect(503).await).await.map(drop)
    });
}

fn shipped(name: &str) -> Result<String> {
    Ok(fs::read_to_string(tools::project_root().join("deploy/gateway-api").join(name))?)
}

/// Starts Isoline without the role for fleets, and with somebody's Service in the way.
async fn overcome_obstacles(lab: &Lab, cluster: &Cluster) -> Result<Isoline> {
    let account = "{kind: ServiceAccount, name: contour, namespace: projectcontour}";
    let roles = shipped("rbac.yaml")?.replace(account, "{kind: User, name: contour}");
    let (reading, _) = roles.split_once("---\n# Only for").context("the roles have changed")?;
    cluster.apply(reading).await?;
    cluster.apply(&manifest::object("v1", "Service", FLEET, "ports: [{port: 1}]")).await?;
    let foreign = cluster.get("Service", FLEET).await?;
    cluster.apply(OBJECTS).await?;

    let isoline = serve(lab, cluster, &FLAGS).await?;
    programmed(cluster, "NoResources", "not permitted to list").await?;
    cluster.apply(&roles).await?;
    programmed(cluster, "NoResources", "Service default/isoline-web exists").await?;
    assert_eq!(cluster.get("Service", FLEET).await?, foreign);
    assert!(cluster.get("Deployment", FLEET).await.is_err());
    cluster.delete("Service", FLEET).await?;
    assert!(isoline.log().matches("list deployments").count() <= 1, "{}", isoline.log());
    Ok(isoline)
}

async fn add_a_listener(cluster: &Cluster) -> Result<()> {
    let before = cluster.get("Service", FLEET).await?["spec"].take();
    let http = json!({"name": "http", "port": 80, "protocol": "HTTP"});
    let listeners = json!([http, {"name": "dns", "port": 5353, "protocol": "UDP"}]);
    cluster.patch("Gateway", "web", &json!({"spec": {"listeners": listeners}})).await?;
    let after = becomes(cluster, "Service", FLEET, "/spec/ports/1/name", "udp-5353").await?;
    assert_eq!(after["spec"]["ports"][0], before["ports"][0]);
    assert_eq!(after["spec"]["clusterIP"], before["clusterIP"]);
    assert_eq!(cluster.get("Deployment", FLEET).await?["metadata"]["generation"], 1);
    Ok(())
}

async fn undo_edits(cluster: &Cluster) -> Result<()> {
    // Without its labels, the object leaves the watch.
    let edit = json!({"metadata": {"labels": null}, "spec": {"selector": {"app": "other"}}});
    cluster.patch("Service", FLEET, &edit).await?;
    let service = becomes(cluster, "Service", FLEET, "/metadata/labels/team", "a").await?;
    assert!(service["spec"]["selector"].get("app").is_none());

    let edit = json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}});
    cluster.patch("Deployment", FLEET, &edit).await?;
    becomes(cluster, "Deployment", FLEET, "/spec/strategy/type", "RollingUpdate").await?;

    cluster.delete("ServiceAccount", FLEET).await?;
    becomes(cluster, "ServiceAccount", FLEET, "/metadata/ownerReferences/0/name", "web").await?;

    let bundle = cluster.get("Secret", FLEET).await?["data"]["ca.crt"].take();
    cluster.patch("Secret", FLEET, &json!({"data": {"ca.crt": null}, "immutable": true})).await?;
    becomes(cluster, "Secret", FLEET, "/data/ca.crt", bundle).await.map(drop)
}

/// Backdates each phase of the CA, until the first one is trusted no more.
async fn rotate(cluster: &Cluster) -> Result<()> {
    let first = cluster.get("Secret", CA).await?["data"]["current.crt"].take();
    for entries in [5, 4, 3] {
        cluster.patch("Secret", CA, &json!({"stringData": {"since": "0"}})).await?;
        eventually("the CA takes a step", async || {
            let data = cluster.get("Secret", CA).await?["data"].take();
            ensure!(data.as_object().is_some_and(|data| data.len() == entries), "it has not");
            Ok(())
        })
        .await?;
    }
    let second = cluster.get("Secret", CA).await?["data"]["current.crt"].take();
    assert_ne!(first, second);
    becomes(cluster, "Secret", FLEET, "/data/ca.crt", second).await.map(drop)
}

/// The Gateway, once its `Programmed` has this reason and says `text`.
async fn programmed(cluster: &Cluster, reason: &str, text: &str) -> Result<Value> {
    eventually(&format!("the Gateway is {reason}: {text}"), async || {
        let gateway = cluster.get("Gateway", "web").await?;
        let mut conditions = gateway["status"]["conditions"].as_array().into_iter().flatten();
        let found = conditions.find(|it| it["type"] == "Programmed").context("it has no status")?;
        let says = found["message"].as_str().is_some_and(|message| message.contains(text));
        ensure!(found["reason"] == reason && says, "it is {found}");
        Ok(gateway)
    })
    .await
}

async fn becomes(
    cluster: &Cluster,
    kind: &str,
    id: &str,
    pointer: &str,
    value: impl Into<Value>,
) -> Result<Value> {
    let value = value.into();
    eventually(&format!("the {kind} has its {pointer}"), async || {
        let object = cluster.get(kind, id).await?;
        ensure!(object.pointer(pointer) == Some(&value), "it is {:?}", object.pointer(pointer));
        Ok(object)
    })
    .await
}

async fn only_pod(cluster: &Cluster) -> Result<Value> {
    let path = "/api/v1/namespaces/default/pods";
    let mut pods = cluster.api(User::Admin).request("GET", path, "").await?.ok()?.json()?;
    ensure!(pods["items"].get(1).is_none(), "there are several pods");
    Ok(pods["items"][0].take())
}

/// What changes with any write to a fleet's object, but for a Deployment's status.
async fn versions(cluster: &Cluster) -> Result<Vec<Value>> {
    let mut versions = Vec::new();
    for part in PARTS {
        let field = if part == "Deployment" { "generation" } else { "resourceVersion" };
        versions.push(cluster.get(part, FLEET).await?["metadata"][field].take());
    }
    Ok(versions)
}
