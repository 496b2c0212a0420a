//! Each kind of Gateway listener, on the fleet that `gatewayRef` names.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use isoline_lab::manifest::{ingress, object, proxy, service, tls_secret};
use isoline_lab::{Authority, Certificate, Lab, Request, Result, ensure, eventually};
use tokio::net::UdpSocket;

use super::Site;
use crate::support::{
    check, follows, nothing_rejected, on_both_layouts, outcome, presents, rules, secure_root,
};

const API: &str = "gateway.networking.k8s.io/v1";

/// `listeners` are YAML maps without their braces, and `more` is the rest of the `spec`.
fn gateway(listeners: &[&str], more: &str) -> String {
    let listeners = listeners.join("}, {");
    let spec = format!("gatewayClassName: isoline\nlisteners: [{{{listeners}}}]\n{more}");
    let class = "controllerName: isoline.internal/gateway-controller";
    object(API, "GatewayClass", "isoline", class).replace("  namespace: default\n", "")
        + &object(API, "Gateway", "edge", &spec)
}

/// Sends `hosts` of one listener to Services, which share alike.
fn route(kind: &str, id: &str, listener: &str, hosts: &[&str], services: &[&str]) -> String {
    let backends = services.join(", port: 80}, {name: ");
    let hosts = if hosts.is_empty() { String::new() } else { format!("hostnames: {hosts:?}") };
    let spec = format!(
        "parentRefs: [{{name: edge, sectionName: {listener}}}]\n\
         rules: [{{backendRefs: [{{name: {backends}, port: 80}}]}}]\n{hosts}"
    );
    object(API, kind, id, &spec)
}

/// An HTTPS listener, as [`gateway`] takes it.
fn https(rest: &str, secrets: &str) -> String {
    format!("protocol: HTTPS, {rest}, tls: {{certificateRefs: [{secrets}]}}")
}

fn over_tls(lab: &Lab, sni: &str, host: &str) -> Request {
    lab.get(&format!("https://{host}/")).sni(sni).http2()
}

async fn start(lab: &Lab, manifests: &[String]) -> Result<Site> {
    let config = "gateway: {gatewayRef: {namespace: default, name: edge}}";
    let config = lab.write("config.yaml", config)?.display().to_string();
    Site::start(lab, &manifests.concat(), &["--config-path", &config]).await
}

/// Where Envoy binds a listener's port.
fn bound(port: u16) -> (Ipv4Addr, u16) {
    (Ipv4Addr::LOCALHOST, port + 8000)
}

fn on(port: u16, request: Request) -> Request {
    request.via(bound(port))
}

#[test]
fn a_request_stays_with_its_listener_beside_httpproxy_and_ingress() {
    on_both_layouts(async |lab| {
        let any = Certificate::self_signed(&["any.test"])?;
        let own = Certificate::self_signed(&["own.test"])?;
        let listeners = [
            "name: plain, port: 80, protocol: HTTP",
            "name: empty, port: 80, protocol: HTTP, hostname: '*.empty.test'",
            &https("name: any, port: 443", "{name: any}, {name: own}"),
            &https("name: wild, port: 443, hostname: '*.wild.test'", "{name: any}"),
            &https("name: one, port: 443, hostname: one.wild.test", "{name: own}"),
            &https("name: broken, port: 443, hostname: broken.test", "{name: absent}"),
        ];
        let guarded = "
            virtualhost:
              fqdn: guarded.wild.test
              tls: {secretName: own, minimumProtocolVersion: '1.3'}
              ipDenyPolicy: [{source: Peer, cidr: 0.0.0.0/0}]
            routes: [{permitInsecure: true, services: [{name: c, port: 80}]}]";
        let secure = "tls: [{hosts: ['*.old.test'], secretName: own}]";
        lab.write("site/gateway.yaml", gateway(&listeners, ""))?;
        let manifests = [
            tls_secret("any", &any) + &tls_secret("own", &own),
            route("HTTPRoute", "plain", "plain", &[], &["a"]),
            route("HTTPRoute", "named", "plain", &["x.empty.test", "guarded.wild.test"], &["b"]),
            route("HTTPRoute", "any", "any", &["any.test", "own.test", "*.old.test"], &["a"]),
            route("HTTPRoute", "moved", "any", &["moved.old.test", "x.wild.test"], &["a"]),
            route("HTTPRoute", "wild", "wild", &[], &["b"]),
            route("HTTPRoute", "one", "one", &[], &["c"]),
            proxy("guarded", guarded),
            secure_root("shared", "shared.wild.test", "own", "c"),
            ingress("old", &format!("{secure}\n{}", rules("*.old.test", "c"))),
        ];
        let site = start(&lab, &manifests).await?;
        let via = |sni, host| over_tls(&lab, sni, host);
        check([
            (lab.get("http://anything.test:1234/"), "a"),
            (lab.get("http://x.empty.test/"), "404"),
            (lab.get("http://guarded.wild.test/"), "403"),
            (via("any.test", "any.test:8443"), "a"),
            (via("127.0.0.1", "any.test"), "a"),
            (via("any.test", "unknown.test"), "404"),
            (via("any.test", "x.wild.test"), "421"),
            (via("any.test", "one.wild.test"), "421"),
            (via("any.test", "broken.test"), "421"),
            (via("broken.test", "broken.test"), "refused"),
            (via("y.wild.test", "x.wild.test"), "b"),
            (via("a.b.wild.test", "a.b.wild.test"), "b"),
            (via("x.wild.test", "one.wild.test"), "421"),
            (via("x.wild.test", "any.test"), "421"),
            (via("x.wild.test", "unknown.test"), "421"),
            (via("x.wild.test", "any.test").header("x-isoline-server-name", "*"), "421"),
            (via("one.wild.test", "one.wild.test"), "c"),
            (via("one.wild.test", "x.wild.test"), "421"),
            (via("guarded.wild.test", "guarded.wild.test"), "403"),
            (via("x.wild.test", "guarded.wild.test"), "421"),
            (via("127.0.0.1", "guarded.wild.test"), "421"),
            (via("shared.wild.test", "shared.wild.test"), "c"),
            (via("shared.wild.test", "x.wild.test"), "421"),
            (via("x.wild.test", "shared.wild.test"), "421"),
            (via("moved.old.test", "moved.old.test"), "a"),
            (via("any.test", "moved.old.test"), "421"),
        ])
        .await?;
        presents(&lab, "https://any.test/", &any).await?;
        presents(&lab, "https://own.test/", &own).await?;
        let echo = lab.get("https://x.wild.test/").echo().await?;
        ensure!(!echo.headers.keys().any(|name| name.starts_with("x-isoline")), "{echo:?}");

        let added = ["plain", "any"]
            .map(|it| route("HTTPRoute", &format!("new-{it}"), it, &["new.test"], &["c"]));
        lab.write("site/new.yaml", added.concat())?;
        follows(&lab, &[("http://new.test/", "c"), ("https://new.test/", "c")]).await?;
        assert_eq!(site.envoy.stat("listener_manager.listener_modified").await?, 0);

        // Without the Gateway, Envoy's listeners have other names on the same ports.
        let steps = [(String::new(), "404", "refused"), (gateway(&listeners, ""), "c", "c")];
        for (manifest, plain, secure) in steps {
            lab.write("site/gateway.yaml", manifest)?;
            let cases = [
                ("http://new.test/", plain),
                ("https://new.test/", secure),
                ("http://guarded.wild.test/", "403"),
                ("https://shared.wild.test/", "c"),
            ];
            follows(&lab, &cases).await?;
        }
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn a_port_that_validates_clients_has_no_way_round() {
    on_both_layouts(async |lab| {
        let own = Certificate::self_signed(&["any.test"])?;
        let clients = Authority::new("clients")?;
        let client = clients.issue(&["client"])?;
        let listeners = [
            &*https("name: any, port: 443", "{name: any}"),
            &https("name: strict, port: 5443, hostname: '*.strict.test'", "{name: any}"),
            &https("name: other, port: 5443, hostname: other.test", "{name: any}"),
        ];
        let validation = "tls: {frontend: {default: {}, perPort: [{port: 5443, tls: {validation: \
                          {caCertificateRefs: [{group: '', kind: ConfigMap, name: clients}]}}}]}}";
        let manifests = [
            gateway(&listeners, validation),
            tls_secret("any", &own),
            format!(
                "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: clients}}\n\
                 data: {{ca.crt: {:?}}}\n",
                clients.cert_pem
            ),
            route("HTTPRoute", "strict", "strict", &["x.strict.test"], &["a"]),
        ];
        let site = start(&lab, &manifests).await?;
        let via = |sni, host| over_tls(&lab, sni, host);
        let strict = |sni, host| on(5443, via(sni, host)).identity(&client);
        check([
            (via("any.test", "x.strict.test"), "404"),
            (strict("x.strict.test", "x.strict.test"), "a"),
            (strict("x.strict.test", "y.strict.test"), "404"),
            (strict("x.strict.test", "other.test"), "421"),
            (strict("x.strict.test", "any.test"), "404"),
            (strict("other.test", "x.strict.test"), "421"),
            (strict("other.test", "any.test"), "404"),
            (strict("any.test", "x.strict.test"), "refused"),
            (strict("x.strict.test", "x.strict.test").identity(&own), "refused"),
            (on(5443, via("x.strict.test", "x.strict.test")), "refused"),
        ])
        .await?;
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn connections_go_by_name_and_weight_and_a_port_may_change_its_protocol() {
    on_both_layouts(async |lab| {
        let own = Certificate::self_signed(&["*.end.test"])?;
        let secret = "certificateRefs: [{name: own}]";
        let listeners = [
            "name: pass, port: 443, protocol: TLS, tls: {mode: Passthrough}",
            &format!(
                "name: end, port: 443, protocol: TLS, hostname: '*.end.test', \
                 tls: {{mode: Terminate, {secret}}}"
            ),
            &format!(
                "name: web, port: 443, protocol: HTTPS, hostname: web.test, tls: {{{secret}}}"
            ),
            "name: tcp, port: 5000, protocol: TCP",
            "name: idle, port: 5001, protocol: TCP",
        ];
        let manifests = [
            tls_secret("own", &own),
            route("TLSRoute", "wild", "pass", &["*.test"], &["a"]),
            route("TLSRoute", "exact", "pass", &["b.test"], &["b"]),
            route("TLSRoute", "invalid", "pass", &["invalid.test"], &["absent"]),
            route("TLSRoute", "end", "end", &["c.end.test"], &["c"]),
            route("HTTPRoute", "web", "web", &[], &["b"]),
            route("TCPRoute", "tcp", "tcp", &[], &["a", "b", "absent"]),
            route("HTTPRoute", "later", "later", &[], &["c"]),
        ];
        lab.write("site/gateway.yaml", gateway(&listeners, ""))?;
        let site = start(&lab, &manifests).await?;
        check([
            (lab.get("https://x.y.test/"), "a"),
            (lab.get("https://b.test/"), "b"),
            (lab.get("https://invalid.test/"), "refused"),
            (lab.get("https://other.example/"), "refused"),
            (lab.get("https://c.end.test/"), "c"),
            (lab.get("https://d.end.test/"), "refused"),
            (lab.get("https://web.test/"), "b"),
            (lab.get("https://b.test/").sni("web.test"), "421"),
            (on(5001, lab.get("http://any.test/")), "refused"),
        ])
        .await?;
        assert!(lab.get("https://b.test/").echo().await?.tls);
        assert!(!lab.get("https://c.end.test/").echo().await?.tls);
        presents(&lab, "https://c.end.test/", &own).await?;
        let request = on(5000, lab.get("http://any.test/"));
        let mut seen = BTreeMap::<_, u32>::new();
        for _ in 0..60 {
            *seen.entry(outcome(&request).await).or_default() += 1;
        }
        ensure!(seen.keys().eq(["a", "b", "refused"]), "{seen:?}");

        let steps = [
            ("name: later, port: 5000, protocol: HTTP".to_owned(), "http", "c"),
            (format!("name: later, port: 5000, protocol: HTTPS, tls: {{{secret}}}"), "https", "c"),
            ("name: renamed, port: 5000, protocol: HTTP".to_owned(), "http", "404"),
            ("name: later, port: 5000, protocol: HTTP".to_owned(), "http", "c"),
        ];
        for (listener, scheme, expected) in steps {
            lab.write("site/gateway.yaml", gateway(&[&listener], ""))?;
            let request = on(5000, lab.get(&format!("{scheme}://any.test/")));
            eventually(&listener, async || check([(request.clone(), expected)]).await).await?;
        }
        nothing_rejected(&site.envoy).await
    });
}

const UDP_PODS: [(&str, &str); 2] = [("one", "10.244.0.1"), ("two", "10.244.0.2")];

/// Sends a datagram from `source`, and returns which of the `pods` got it and answered.
async fn exchange(source: SocketAddr, pods: &[UdpSocket; 2]) -> Result<usize> {
    let client = UdpSocket::bind(source).await?;
    let (payload, mut buffers) = ([7; 3000], [[0; 4096]; 2]);
    client.send_to(&payload, bound(5000)).await?;
    let [first, second] = &mut buffers;
    let there_and_back = async {
        let (pod, (length, peer)) = tokio::select! {
            got = pods[0].recv_from(first) => (0, got?),
            got = pods[1].recv_from(second) => (1, got?),
        };
        pods[pod].send_to(&payload[..length], peer).await?;
        ensure!(client.recv(first).await? == payload.len(), "a datagram was cut");
        Ok(pod)
    };
    tokio::time::timeout(Duration::from_secs(5), there_and_back).await?
}

#[test]
fn datagrams_go_by_weight_on_a_port_that_tcp_has_too() {
    on_both_layouts(async |lab| {
        let bind = |index: usize| UdpSocket::bind((UDP_PODS[index].1, 9053));
        let pods = [bind(0).await?, bind(1).await?];
        let services = UDP_PODS.map(|(name, pod)| service(name, 9053, &[pod]));
        let listeners =
            ["name: udp, port: 5000, protocol: UDP", "name: tcp, port: 5000, protocol: TCP"];
        let manifests = [
            gateway(&listeners, ""),
            services.concat().replace("name: http,", "name: dns, protocol: UDP,"),
            route("TCPRoute", "tcp", "tcp", &[], &["a"]),
        ];
        let to =
            |services| lab.write("site/udp.yaml", route("UDPRoute", "udp", "udp", &[], services));
        to(&["one", "two", "two", "two"])?;
        let site = start(&lab, &manifests).await?;
        check([(on(5000, lab.get("http://any.test/")), "a")]).await?;

        // Fixed sources, so that the hashes give the same counts at every run.
        let ports = |first: u16| (first..first + 100).map(|it| ([10, 244, 9, 0], it).into());
        let addresses = (1..=100).map(|it| ([10, 244, 9, it], 20_000).into());
        for sources in [Vec::from_iter(ports(20_000)), addresses.collect()] {
            let mut counts = [0; 2];
            for source in sources {
                counts[exchange(source, &pods).await?] += 1;
            }
            ensure!((12..=38).contains(&counts[0]), "{counts:?} for weights of 1 and 3");
        }

        to(&["one", "absent"])?;
        eventually("the listener is replaced", async || {
            let stat = async |name| site.envoy.stat(&format!("listener_manager.{name}")).await;
            let is_done = stat("listener_modified").await? == 1
                && stat("total_listeners_warming").await? == 0;
            ensure!(is_done, "it is not");
            Ok(())
        })
        .await?;
        // A worker takes the new listener a moment later, so these are sent until some are dropped.
        let mut sources = (21_000..).step_by(20).map(|first| ports(first).take(20));
        eventually("only the invalid backend's share is dropped", async || {
            let dropped = async || site.envoy.stat("udp.udp-5000.downstream_sess_no_route").await;
            let before = dropped().await?;
            for source in sources.next().into_iter().flatten() {
                let source: SocketAddr = source;
                UdpSocket::bind(source).await?.send_to(b"?", bound(5000)).await?;
            }
            let mut buffer = [0; 8];
            tokio::time::timeout(Duration::from_secs(1), pods[0].recv(&mut buffer)).await??;
            ensure!((1..20).contains(&(dropped().await? - before)), "all or none were dropped");
            Ok(())
        })
        .await?;
        nothing_rejected(&site.envoy).await
    });
}
