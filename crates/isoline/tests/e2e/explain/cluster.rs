//! A cluster that is compiled for the occasion, and a replica that serves it, give one answer.

use isoline_explain::{Explanation, Outcome};
use isoline_lab::{GatewayCrds, Lab, Result, User, ensure, eventually, isolated, manifest};

use super::{explain, explanation};
use crate::cluster::prepare;
use crate::support::{ISOLINE, POD_PORT, failed_saying, root};

const COMPILED: &str = "--cluster --kubeconfig";
const LIVE: &str = "--replica 127.0.0.1:6060";

const CLASS: &str = "---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: isoline}
spec: {controllerName: isoline.internal/gateway-controller}
";
const GATEWAY: &str = "
gatewayClassName: isoline
listeners:
- {name: http, port: 80, protocol: HTTP}
- {name: tls, port: 443, protocol: TLS, tls: {mode: Passthrough}}
- {name: db, port: 5432, protocol: TCP}
- {name: idle, port: 5433, protocol: TCP}
- {name: dns, port: 53, protocol: UDP}";

const CASES: [(&str, Outcome); 12] = [
    ("web.test", Outcome::Forwarded),
    ("web.test --gateway default/edge", Outcome::NoEndpoints),
    ("idle.test", Outcome::NoEndpoints),
    ("own.test", Outcome::Forwarded),
    ("own.test --gateway default", Outcome::NoHost),
    ("wbe.test", Outcome::NoHost),
    ("https://through.test", Outcome::Forwarded),
    ("tcp://db.test:5432", Outcome::Forwarded),
    ("tcp://db.test:5433", Outcome::NoRoute),
    ("tcp://db.test:53", Outcome::NoListener),
    ("udp://dns.test:53", Outcome::Forwarded),
    ("udp://dns.test:5432", Outcome::NoListener),
];

fn objects() -> String {
    let of_kind =
        |kind, name, spec: &str| manifest::object("gateway.networking.k8s.io/v1", kind, name, spec);
    let route = |kind, name, listener, hosts, service| {
        let parent = format!("parentRefs: [{{name: edge, sectionName: {listener}}}]");
        let rules = format!("rules: [{{backendRefs: [{{name: {service}, port: 80}}]}}]");
        of_kind(kind, name, &format!("{parent}\n{hosts}\n{rules}"))
    };
    let datagrams = manifest::service("dns", POD_PORT, &["10.244.0.53"]);
    [
        manifest::service("idle", POD_PORT, &[]),
        datagrams.replace("{name: http,", "{name: dns, protocol: UDP,"),
        root("web", "web.test", "a"),
        root("idle", "idle.test", "idle"),
        CLASS.into(),
        of_kind("Gateway", "edge", GATEWAY),
        route("HTTPRoute", "own", "http", "hostnames: [own.test]", "b"),
        route("HTTPRoute", "rival", "http", "hostnames: [web.test]", "idle"),
        route("TLSRoute", "through", "tls", "hostnames: [through.test]", "b"),
        route("TCPRoute", "db", "db", "", "c"),
        route("UDPRoute", "dns", "dns", "", "dns"),
    ]
    .concat()
}

#[test]
fn a_cluster_and_its_replica_agree_on_every_gateway_and_protocol() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        cluster.install_gateway_crds(GatewayCrds::Standard).await?;
        cluster.apply(&objects()).await?;
        let [admin, guest] = [User::Admin, User::Guest].map(|user| cluster.kubeconfig(user));
        let serve = lab.isoline(ISOLINE).args(["--insecure", "--kubeconfig"]);
        let _isoline = serve.arg(&admin).start().await?;

        let mut transcript = String::new();
        for (arguments, outcome) in CASES {
            let compiled = format!("{arguments} {COMPILED} {}", admin.display());
            let answer = explanation(&lab, &compiled).await?;
            assert_eq!(answer.outcome, outcome, "{arguments}: {answer:?}");
            replica_agrees(&lab, arguments, &answer).await?;
            let finished = explain(&lab, &format!("{arguments} {LIVE}")).await?;
            assert_eq!(finished.status.success(), outcome == Outcome::Forwarded);
            transcript += &format!("$ isoline explain {arguments}\n{}\n", finished.log);
        }
        insta::assert_snapshot!("gateways", transcript);

        let refused = explain(&lab, &format!("web.test {COMPILED} {}", guest.display())).await?;
        failed_saying(&refused, &["httpproxies"])
    });
}

async fn replica_agrees(lab: &Lab, arguments: &str, compiled: &Explanation) -> Result<()> {
    let essence = |answer: &Explanation| Explanation {
        notes: Vec::new(),
        replicas: Vec::new(),
        ..answer.clone()
    };
    eventually("the replica agrees", async || {
        let live = explanation(lab, &format!("{arguments} {LIVE}")).await?;
        ensure!(essence(&live) == essence(compiled), "{live:?}\nis not\n{compiled:?}");
        Ok(())
    })
    .await
}
