use std::collections::BTreeMap;

use isoline_lab::Lab;
use isoline_lab::manifest::{object, proxy, service, with_metadata};

use super::serving;
use crate::support::{POD_PORT, check_urls, outcome, root};

/// How many of `count` requests had each outcome.
async fn spread(lab: &Lab, url: &str, count: usize) -> BTreeMap<String, usize> {
    let mut outcomes = BTreeMap::new();
    for _ in 0..count {
        *outcomes.entry(outcome(&lab.get(url)).await).or_default() += 1;
    }
    outcomes
}

fn slice(name: &str, service: &str, body: &str) -> String {
    format!(
        "---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {{name: {name}, labels: {{kubernetes.io/service-name: {service}}}}}
addressType: IPv4
{body}
"
    )
}

#[test]
fn weights_divide_the_traffic() {
    let spec = "
        virtualhost: {fqdn: web.test}
        routes:
          - conditions: [{prefix: /weighted}]
            services:
              - {name: a, port: 80, weight: 80}
              - {name: b, port: 80, weight: 20}
              - {name: c, port: 80}
          - conditions: [{prefix: /equal}]
            services: [{name: a, port: 80}, {name: b, port: 80}]";
    serving(&[proxy("web", spec)], async |lab| {
        // Envoy draws at random. Chance alone fails these less than once in a billion runs.
        let weighted = spread(lab, "http://web.test/weighted", 400).await;
        assert_eq!(weighted.keys().collect::<Vec<_>>(), ["a", "b"]);
        assert!((25..=140).contains(&weighted["b"]), "{weighted:?}");
        let equal = spread(lab, "http://web.test/equal", 50).await;
        assert_eq!(equal.keys().collect::<Vec<_>>(), ["a", "b"]);
        Ok(())
    });
}

#[test]
fn a_missing_service_leaves_the_others_or_else_503() {
    let spec = "
        virtualhost: {fqdn: web.test}
        routes:
          - conditions: [{prefix: /half}]
            services: [{name: a, port: 80, weight: 50}, {name: absent, port: 80, weight: 50}]
          - {conditions: [{prefix: /service}], services: [{name: absent, port: 80}]}
          - {conditions: [{prefix: /port}], services: [{name: a, port: 81}]}
          - {conditions: [{prefix: /pods}], services: [{name: idle, port: 80}]}";
    serving(&[proxy("web", spec), service("idle", POD_PORT, &[])], async |lab| {
        assert_eq!(spread(lab, "http://web.test/half", 20).await, [("a".into(), 20)].into());
        let cases = [
            ("http://web.test/service", "503"),
            ("http://web.test/port", "503"),
            ("http://web.test/pods", "503"),
        ];
        check_urls(lab, &cases).await
    });
}

#[test]
fn ready_pods_of_every_slice_take_turns_on_the_named_port() {
    let ports = "ports: [{name: other, port: 1}, {name: web, port: 9000}]";
    let first = "endpoints:
      - {addresses: [10.244.1.1], conditions: {ready: true}}
      - {addresses: [10.244.1.2, 10.244.9.1]}
      - {addresses: [10.244.9.2], conditions: {ready: false}}";
    let second = "endpoints: [{addresses: [10.244.1.1]}, {addresses: [10.244.1.3]}]";
    let manifests = [
        root("web", "web.test", "many"),
        object("v1", "Service", "many", "ports: [{name: other, port: 81}, {name: web, port: 80}]"),
        slice("first", "many", &format!("{ports}\n{first}")),
        slice("second", "many", &format!("{ports}\n{second}")),
    ];
    serving(&manifests, async |lab| {
        let expected = ["10.244.1.1", "10.244.1.2", "10.244.1.3"].map(|pod| (pod.into(), 4));
        assert_eq!(spread(lab, "http://web.test/", 12).await, expected.into());
        Ok(())
    });
}

#[test]
fn the_upstream_protocol_comes_from_the_route_then_app_protocol_then_the_annotation() {
    let spec = "
        virtualhost: {fqdn: web.test}
        routes:
          - {conditions: [{exact: /plain}], services: [{name: a, port: 80}]}
          - {conditions: [{exact: /h2c}], services: [{name: a, port: 80, protocol: h2c}]}
          - {conditions: [{exact: /h2}], services: [{name: a, port: 80, protocol: h2}]}
          - {conditions: [{exact: /tls}], services: [{name: a, port: 80, protocol: tls}]}
          - {conditions: [{exact: /annotated}], services: [{name: marked, port: 80}]}
          - {conditions: [{exact: /app}], services: [{name: marked, port: 81}]}
          - {conditions: [{exact: /route}], services: [{name: marked, port: 81, protocol: tls}]}
          - conditions: [{exact: /sni}]
            services: [{name: a, port: 80, protocol: tls}]
            requestHeadersPolicy: {set: [{name: Host, value: inner.test}]}";
    let ports = "ports: [{name: p, port: 80}, {name: q, port: 81, appProtocol: kubernetes.io/h2c}]";
    let marked = with_metadata(
        &object("v1", "Service", "marked", ports),
        "annotations: {projectcontour.io/upstream-protocol.h2: 'p,81'}",
    );
    let pods = "ports: [{name: p, port: 9000}, {name: q, port: 9000}]
endpoints: [{addresses: [10.244.1.1]}]";
    serving(&[proxy("web", spec), marked, slice("marked", "marked", pods)], async |lab| {
        for (path, protocol, tls) in [
            ("plain", "HTTP/1.1", false),
            ("h2c", "HTTP/2.0", false),
            ("h2", "HTTP/2.0", true),
            ("tls", "HTTP/1.1", true),
            ("annotated", "HTTP/2.0", true),
            ("app", "HTTP/2.0", false),
            ("route", "HTTP/1.1", true),
        ] {
            let echo = lab.get(&format!("http://web.test/{path}")).echo().await?;
            assert_eq!((path, echo.protocol.as_str(), echo.tls), (path, protocol, tls));
        }
        let rewritten = lab.get("http://web.test/sni").echo().await?;
        assert_eq!(rewritten.sni.as_deref(), Some("inner.test"));
        Ok(())
    });
}
