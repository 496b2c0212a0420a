use isoline_lab::Certificate;
use isoline_lab::manifest::{ingress, tls_secret, with_metadata};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Site, serving};
use crate::support::{backend, check_urls, nothing_rejected, on_both_layouts, presents, rules};

#[test]
fn each_path_type_matches_as_kubernetes_defines_it() {
    let (a, b, c, absent) = (backend("a"), backend("b"), backend("c"), backend("absent"));
    let spec = format!(
        "
        rules:
          - host: web.test
            http:
              paths:
                - {{path: /segment/, pathType: Prefix, backend: {a}}}
                - {{path: /segment/exact, pathType: Exact, backend: {b}}}
                - {{path: /segment/gone, pathType: Prefix, backend: {absent}}}
                - {{path: /string, pathType: ImplementationSpecific, backend: {b}}}
                - {{path: '/v[0-9]+', pathType: ImplementationSpecific, backend: {c}}}
                - path: /named
                  pathType: Prefix
                  backend: {{service: {{name: c, port: {{name: http}}}}}}"
    );
    serving(&[ingress("web", &spec)], async |lab| {
        let cases = [
            ("http://web.test/segment", "a"),
            ("http://web.test/segment/x", "a"),
            ("http://web.test/segments", "404"),
            ("http://web.test/segment/exact", "b"),
            ("http://web.test/segment/exact/", "a"),
            ("http://web.test/segment/gone", "a"),
            ("http://web.test/strings", "b"),
            ("http://web.test/v12", "c"),
            ("http://web.test/v12/x", "404"),
            ("http://web.test/named", "c"),
        ];
        check_urls(lab, &cases).await
    });
}

#[test]
fn unknown_hosts_get_hostless_rules_and_then_the_default_backend() {
    let hostless = format!(
        "rules: [{{http: {{paths: [{{path: /any, pathType: Prefix, backend: {}}}]}}}}]",
        backend("b")
    );
    let manifests = [
        ingress("default", &format!("defaultBackend: {}", backend("a"))),
        ingress("hostless", &hostless),
        ingress("wild", &rules("*.wild.test", "c")),
    ];
    serving(&manifests, async |lab| {
        let cases = [
            ("http://unknown.test/", "a"),
            ("http://127.0.0.1:8080/x", "a"),
            ("http://unknown.test/any", "b"),
            ("http://eu.wild.test/any", "c"),
            ("https://unknown.test/", "refused"),
        ];
        check_urls(lab, &cases).await
    });
}

#[test]
fn tls_leaves_plain_http_on_unless_an_annotation_says_otherwise() {
    let secure = |name: &str, secret: &str, annotations: &str| {
        let host = format!("{name}.test");
        let spec =
            format!("tls: [{{hosts: [{host}], secretName: {secret}}}]\n{}", rules(&host, "a"));
        with_metadata(&ingress(name, &spec), &format!("annotations: {{{annotations}}}"))
    };
    on_both_layouts(async |lab| {
        let certificate = Certificate::self_signed(&["both.test", "forced.test", "only.test"])?;
        let manifests = [
            tls_secret("web", &certificate),
            secure("both", "web", ""),
            secure("forced", "web", "ingress.kubernetes.io/force-ssl-redirect: 'true'"),
            secure("only", "web", "kubernetes.io/ingress.allow-http: 'false'"),
            secure("keyless", "absent", ""),
        ];
        let site = Site::start(&lab, &manifests.concat(), &[]).await?;
        let cases = [
            ("http://both.test/", "a"),
            ("https://both.test/", "a"),
            ("http://forced.test/", "301"),
            ("https://forced.test/", "a"),
            ("http://only.test/", "404"),
            ("https://only.test/", "a"),
            ("http://keyless.test/", "a"),
            ("https://keyless.test/", "refused"),
        ];
        check_urls(&lab, &cases).await?;
        presents(&lab, "https://both.test/", &certificate).await?;
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn annotations_set_timeouts_retries_and_websockets() {
    let annotated = |name: &str, annotations: &str| {
        let object = ingress(name, &rules(&format!("{name}.test"), "a"));
        with_metadata(&object, &format!("annotations: {{{annotations}}}"))
    };
    let manifests = [
        annotated("slow", "projectcontour.io/response-timeout: 100ms"),
        annotated("retry", "projectcontour.io/retry-on: 5xx, projectcontour.io/num-retries: '2'"),
        annotated("socket", "projectcontour.io/websocket-routes: /"),
    ];
    serving(&manifests, async |lab| {
        lab.get("http://slow.test/").header("echo-delay-ms", "10000").expect(504).await?;
        let failing = lab.get("http://retry.test/").header("echo-status", "503");
        assert_eq!(failing.header("echo-id", "x").expect(503).await?.echo()?.attempt, 3);
        let mut socket = lab.get("http://socket.test/").upgrade().await?;
        socket.write_u64(42).await?;
        assert_eq!(socket.read_u64().await?, 42);
        Ok(())
    });
}
