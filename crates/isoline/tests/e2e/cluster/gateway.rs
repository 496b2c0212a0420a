//! Gateway API's CRDs as clusters have them, and the status that they accept.

use isoline_lab::manifest::object;
use isoline_lab::{
    Cluster, GatewayCrds, Isoline, Lab, Result, Tap, Value, ensure, eventually, isolated, json,
};

use super::{judged, prepare};
use crate::support::{self, ISOLINE, root};

const V1: &str = "gateway.networking.k8s.io/v1";
const OLD: &str = "gateway.networking.k8s.io/v1alpha2";
const CONTROLLER: &str = "isoline.internal/gateway-controller";
const CONTOUR: &str = "projectcontour.io/gateway-controller";
const GATEWAY: &str = "gatewayClassName: isoline
listeners:
- {name: web, port: 80, protocol: HTTP}
- {name: raw, port: 5000, protocol: TCP}";
const TO_A: &str = "rules: [{backendRefs: [{name: a, port: 80}]}]";

#[test]
fn crds_are_installed_and_upgraded_under_a_running_replica_and_every_status_is_kept_right() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        cluster.apply(&root("web", "web.test", "a")).await?;
        let tap = lab.tap(&cluster).await?;
        let isoline = serve(&lab, &tap, "{}").await?;
        judged(&cluster, "web", "valid").await?;
        let is_gateways = |request: &str| request.contains("gateway.networking.k8s.io/v1/");
        assert_eq!(tap.count(|it| is_gateways(it) && !it.contains("gatewayclasses")), 0);

        older_crds_come(&cluster).await?;
        another_controllers_entry_stays(&cluster).await?;
        the_crds_are_upgraded(&cluster, &tap).await?;
        let log = isoline.terminate().await?.log;
        assert_eq!(log.matches("doing without udproutes").count(), 1, "{log}");

        bound_to_contours_gateway(&lab, &cluster, &tap).await
    });
}

async fn serve(lab: &Lab, tap: &Tap, config: &str) -> Result<Isoline> {
    let flags = ["--insecure", "--disable-leader-election", "--ingress-status-address=lb.test"];
    let serve = lab.isoline(ISOLINE).args(flags).arg("--kubeconfig").arg(tap.kubeconfig());
    serve.arg("--config-path").arg(lab.write("config.yaml", config)?).start().await
}

fn class(name: &str, controller: &str) -> String {
    let metadata = json!({"name": name});
    let spec = json!({"controllerName": controller});
    format!(
        "---\n{}\n",
        json!({"apiVersion": V1, "kind": "GatewayClass", "metadata": metadata, "spec": spec})
    )
}

fn route(version: &str, kind: &str, name: &str, parent: &str) -> String {
    object(version, kind, name, &format!("parentRefs: [{parent}]\n{TO_A}"))
}

/// Waits until the status has `expected` at `pointer`, and gives the status.
async fn shows(cluster: &Cluster, object: &str, pointer: &str, expected: Value) -> Result<Value> {
    let (kind, id) = object.split_once(' ').unwrap_or_default();
    eventually(&format!("{object} has {expected} at {pointer}"), async || {
        let status = cluster.get(kind, id).await?["status"].take();
        ensure!(status.pointer(pointer) == Some(&expected), "its status is {status}");
        Ok(status)
    })
    .await
}

/// The same for a condition of the object or entry at `pointer`, which must be true and current.
async fn holds(cluster: &Cluster, object: &str, pointer: &str, condition: &str) -> Result<()> {
    let (kind, id) = object.split_once(' ').unwrap_or_default();
    eventually(&format!("{object} is {condition}"), async || {
        let found = cluster.get(kind, id).await?;
        let all =
            found["status"].pointer(&format!("{pointer}/conditions")).and_then(Value::as_array);
        let is_it = |one: &Value| {
            (one["type"] == condition && one["status"] == "True")
                && one["observedGeneration"] == found["metadata"]["generation"]
        };
        ensure!(all.is_some_and(|all| all.iter().any(is_it)), "its status is {}", found["status"]);
        Ok(())
    })
    .await
}

async fn older_crds_come(cluster: &Cluster) -> Result<()> {
    cluster.install_gateway_crds_where(GatewayCrds::OldStandard, |it| it != "grpcroutes").await?;
    cluster
        .install_gateway_crds_where(GatewayCrds::OldExperimental, |it| it == "tcproutes")
        .await?;
    let objects = [
        class("isoline", CONTROLLER),
        object(V1, "Gateway", "g", GATEWAY),
        route(V1, "HTTPRoute", "r", "{name: g}"),
        route(OLD, "TCPRoute", "t", "{name: g, sectionName: raw}"),
    ];
    cluster.apply(&objects.concat()).await?;
    holds(cluster, "GatewayClass isoline", "", "Accepted").await?;
    holds(cluster, "HTTPRoute r", "/parents/0", "Accepted").await?;
    holds(cluster, &format!("{OLD}/TCPRoute t"), "/parents/0", "Accepted").await?;
    shows(cluster, "Gateway g", "/listeners/1/attachedRoutes", json!(1)).await?;
    // Contour's roles allow no provisioning.
    shows(cluster, "Gateway g", "/conditions/1/reason", json!("NoResources")).await.map(drop)
}

async fn another_controllers_entry_stays(cluster: &Cluster) -> Result<()> {
    let ours = cluster.get("HTTPRoute", "r").await?["status"]["parents"][0].take();
    let mut theirs = ours.clone();
    theirs["controllerName"] = json!("example.com/other");
    cluster.patch_status("HTTPRoute", "r", &json!({"status": {"parents": [theirs]}})).await?;
    let status =
        shows(cluster, "HTTPRoute r", "/parents/1/controllerName", json!(CONTROLLER)).await?;
    assert_eq!(status["parents"][0], theirs);

    cluster.apply(&route(V1, "HTTPRoute", "r", "{name: elsewhere}")).await?;
    shows(cluster, "HTTPRoute r", "/parents", json!([theirs])).await?;
    shows(cluster, "Gateway g", "/listeners/0/attachedRoutes", json!(0)).await.map(drop)
}

async fn the_crds_are_upgraded(cluster: &Cluster, tap: &Tap) -> Result<()> {
    let pruned = cluster.get("GatewayClass", "isoline").await?;
    assert_eq!(pruned["status"].get("supportedFeatures"), None);
    let wanted = ["backendtlspolicies", "gatewayclasses", "gateways", "listenersets", "tcproutes"];
    cluster
        .install_gateway_crds_where(GatewayCrds::Experimental, |it| wanted.contains(&it))
        .await?;
    shows(cluster, "GatewayClass isoline", "/supportedFeatures/0/name", json!("BackendTLSPolicy"))
        .await?;
    eventually("TCPRoutes are watched in their new version", async || {
        ensure!(tap.count(|request| request.contains("/v1/tcproutes?watch")) > 0);
        Ok(())
    })
    .await
}

/// Also shows that the present CRDs take the status of ListenerSets and policies.
async fn bound_to_contours_gateway(lab: &Lab, cluster: &Cluster, tap: &Tap) -> Result<()> {
    let mut rules = cluster.get("ClusterRole", "contour").await?["rules"].take();
    rules.as_array_mut().into_iter().for_each(|rules| {
        rules.push(json!({
            "apiGroups": ["gateway.networking.k8s.io"], "verbs": ["get", "list", "watch", "update"],
            "resources": ["listenersets", "listenersets/status"],
        }));
    });
    cluster.patch("ClusterRole", "contour", &json!({"rules": rules})).await?;
    let gateway =
        GATEWAY.replace("isoline", "contour") + "\nallowedListeners: {namespaces: {from: Same}}";
    let set = "parentRef: {name: bound}
listeners: [{name: more, port: 80, protocol: HTTP, hostname: set.test}]";
    let policy = "targetRefs: [{group: '', kind: Service, name: b}]
validation: {hostname: b.test, wellKnownCACertificates: System}";
    let objects = [
        class("contour", CONTOUR),
        object(V1, "Gateway", "bound", &gateway),
        object(V1, "ListenerSet", "set", set),
        object(V1, "BackendTLSPolicy", "b", policy),
        route(V1, "HTTPRoute", "on-set", "{kind: ListenerSet, name: set}"),
        route(V1, "HTTPRoute", "secured", "{name: bound}").replace("name: a,", "name: b,"),
    ];
    cluster.apply(&objects.concat()).await?;

    let config = "gateway: {gatewayRef: {namespace: default, name: bound}}";
    let isoline = serve(lab, tap, config).await?;
    holds(cluster, "Gateway bound", "", "Programmed").await?;
    holds(cluster, "ListenerSet set", "/listeners/0", "Accepted").await?;
    let status = shows(cluster, "Gateway bound", "/attachedListenerSets", json!(1)).await?;
    assert_eq!(status["addresses"], json!([{"type": "Hostname", "value": "lb.test"}]));
    shows(cluster, "HTTPRoute on-set", "/parents/0/controllerName", json!(CONTOUR)).await?;
    shows(cluster, "BackendTLSPolicy b", "/ancestors/0/ancestorRef/name", json!("bound")).await?;
    holds(cluster, "HTTPRoute secured", "/parents/0", "Accepted").await?;
    let _envoy = support::envoy(lab).await?;
    support::follows(lab, &[("http://set.test/", "a"), ("http://web.test/", "a")]).await?;

    // A repair is two changes that the watch shows, and neither is compiled.
    let compiled = isoline.metric("isoline_objects_compiled_total").await?;
    cluster.patch_status("HTTPRoute", "on-set", &json!({"status": {"parents": []}})).await?;
    holds(cluster, "HTTPRoute on-set", "/parents/0", "Accepted").await?;
    assert_eq!(isoline.metric("isoline_objects_compiled_total").await?, compiled);
    // The Gateway that is not bound keeps what was said of its routes.
    holds(cluster, "TCPRoute t", "/parents/0", "Accepted").await
}
