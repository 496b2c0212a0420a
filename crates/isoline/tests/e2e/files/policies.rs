use isoline_lab::manifest::proxy;
use isoline_lab::{Lab, Request};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::serving;

/// Longer than any test may take, so only a timeout of Envoy's can end the request.
const FOREVER_MS: &str = "3600000";

/// A proxy for `web.test` with one route to `a` for each pair of prefix and further fields.
fn routes(routes: &[(&str, &str)]) -> [String; 1] {
    let route = |(prefix, fields): &(&str, &str)| {
        format!(
            "- {{conditions: [{{prefix: {prefix}}}], services: [{{name: a, port: 80}}], {fields}}}\n"
        )
    };
    let routes: String = routes.iter().map(route).collect();
    [proxy("web", &format!("virtualhost: {{fqdn: web.test}}\nroutes:\n{routes}"))]
}

fn get(lab: &Lab, path: &str) -> Request {
    lab.get(&format!("http://web.test{path}"))
}

#[test]
fn a_prefix_is_replaced_without_doubling_or_losing_slashes() {
    let manifests = routes(&[
        ("/old", "pathRewritePolicy: {replacePrefix: [{replacement: /new}]}"),
        ("/strip", "pathRewritePolicy: {replacePrefix: [{replacement: /}]}"),
    ]);
    serving(&manifests, async |lab| {
        for (sent, received) in [
            ("/old", "/new"),
            ("/old/", "/new/"),
            ("/old/x?q=1", "/new/x?q=1"),
            ("/strip", "/"),
            ("/strip/x", "/x"),
        ] {
            assert_eq!(get(lab, sent).echo().await?.path, received);
        }
        Ok(())
    });
}

#[test]
fn a_replacement_can_depend_on_the_including_prefix() {
    let parent = "
        virtualhost: {fqdn: web.test}
        includes:
          - {name: child, conditions: [{prefix: /v1}]}
          - {name: child, conditions: [{prefix: /v2}]}";
    let child = "
        routes:
          - conditions: [{prefix: /api}]
            services: [{name: a, port: 80}]
            pathRewritePolicy:
              replacePrefix: [{replacement: /current}, {prefix: /v1/api, replacement: /legacy}]";
    serving(&[proxy("parent", parent), proxy("child", child)], async |lab| {
        assert_eq!(get(lab, "/v1/api/x").echo().await?.path, "/legacy/x");
        assert_eq!(get(lab, "/v2/api/x").echo().await?.path, "/current/x");
        Ok(())
    });
}

#[test]
fn headers_are_set_and_removed_both_ways() {
    let spec = "
        virtualhost: {fqdn: web.test}
        routes:
          - requestHeadersPolicy:
              set:
                - {name: x-set, value: route}
                - {name: x-literal, value: '100% %NOT_A_VARIABLE%'}
                - {name: x-protocol, value: '%PROTOCOL%'}
                - {name: x-copy, value: '%REQ(x-kept)%'}
              remove: [x-secret]
            responseHeadersPolicy: {set: [{name: x-out, value: route}], remove: [x-internal]}
            services:
              - name: a
                port: 80
                requestHeadersPolicy: {set: [{name: x-to, value: '%CONTOUR_SERVICE_NAME%'}]}
                responseHeadersPolicy: {set: [{name: x-from, value: service}]}";
    serving(&[proxy("web", spec)], async |lab| {
        let request = get(lab, "/").header("x-set", "client").header("x-secret", "1");
        let request = request.header("x-kept", "kept");
        let request = request.header("echo-header", "x-internal=1,x-out=pod,x-public=1");
        let response = request.expect(200).await?;
        let echo = response.echo()?;
        assert_eq!(echo.header("x-set"), Some("route"));
        assert_eq!(echo.header("x-secret"), None);
        assert_eq!(echo.header("x-literal"), Some("100% %NOT_A_VARIABLE%"));
        assert_eq!(echo.header("x-protocol"), Some("HTTP/1.1"));
        assert_eq!(echo.header("x-copy"), Some("kept"));
        assert_eq!(echo.header("x-to"), Some("a"));
        assert_eq!(response.header("x-out"), Some("route"));
        assert_eq!(response.header("x-from"), Some("service"));
        assert_eq!(response.header("x-internal"), None);
        assert_eq!(response.header("x-public"), Some("1"));
        Ok(())
    });
}

#[test]
fn the_host_header_is_kept_unless_rewritten() {
    let manifests = routes(&[
        ("/", ""),
        ("/rewritten", "requestHeadersPolicy: {set: [{name: Host, value: inner.test}]}"),
    ]);
    serving(&manifests, async |lab| {
        assert_eq!(get(lab, "/").echo().await?.host, "web.test");
        assert_eq!(get(lab, "/rewritten").echo().await?.host, "inner.test");
        Ok(())
    });
}

#[test]
fn a_backend_learns_about_the_client() {
    serving(&routes(&[("/", "")]), async |lab| {
        let echo = get(lab, "/").header("x-request-id", "chosen").echo().await?;
        assert_eq!(echo.header("x-forwarded-for"), Some("127.0.0.1"));
        assert_eq!(echo.header("x-forwarded-proto"), Some("http"));
        assert_eq!(echo.header("x-request-id"), Some("chosen"));
        assert!(echo.header("x-request-start").is_some_and(|start| start.starts_with("t=")));
        Ok(())
    });
}

#[test]
fn timeouts_end_slow_requests_unless_infinite() {
    let manifests = routes(&[
        ("/response", "timeoutPolicy: {response: 100ms}"),
        ("/idle", "timeoutPolicy: {response: infinity, idle: 100ms}"),
        ("/infinite", "timeoutPolicy: {response: infinity}"),
        ("/minute", "timeoutPolicy: {response: 1m}"),
    ]);
    serving(&manifests, async |lab| {
        // Envoy tells the backend how long it will wait.
        let told = async |path| -> isoline_lab::Result<_> {
            Ok(get(lab, path).echo().await?.headers.remove("x-envoy-expected-rq-timeout-ms"))
        };
        assert_eq!(told("/infinite").await?, None);
        assert!(
            told("/minute").await?.is_some_and(|ms| ms.parse().is_ok_and(|ms: u32| ms > 15_000))
        );

        get(lab, "/response").header("echo-delay-ms", "10000").expect(504).await?;
        let idle = get(lab, "/idle").header("echo-delay-ms", "10000").send().await?;
        assert_eq!(idle.text(), "stream timeout");
        Ok(())
    });
}

#[test]
fn retries_follow_the_policy_and_are_off_without_one() {
    let manifests = routes(&[
        ("/none", ""),
        ("/default", "retryPolicy: {}"),
        ("/three", "retryPolicy: {count: 3}"),
        ("/never", "retryPolicy: {count: -1}"),
        ("/codes", "retryPolicy: {retryOn: [retriable-status-codes], retriableStatusCodes: [409]}"),
        ("/slow", "retryPolicy: {count: 20, perTryTimeout: 500ms}"),
    ]);
    serving(&manifests, async |lab| {
        for (path, status, attempts) in [
            ("/none", 503, 1),
            ("/default", 503, 2),
            ("/three", 500, 4),
            ("/three", 409, 1),
            ("/never", 503, 1),
            ("/codes", 409, 2),
            ("/codes", 503, 1),
        ] {
            let id = format!("{path} {status}");
            let request = get(lab, path).header("echo-status", &status.to_string());
            let response = request.header("echo-id", &id).expect(status).await?;
            assert_eq!(response.echo()?.attempt, attempts, "{id}");
        }
        let slow = get(lab, "/slow").header("echo-id", "slow").header("echo-attempts", "1");
        assert!(slow.header("echo-delay-ms", FOREVER_MS).echo().await?.attempt > 1);
        Ok(())
    });
}

#[test]
fn only_routes_that_ask_for_it_carry_websockets() {
    serving(&routes(&[("/", ""), ("/socket", "enableWebsockets: true")]), async |lab| {
        let mut socket = get(lab, "/socket").upgrade().await?;
        socket.write_u64(42).await?;
        assert_eq!(socket.read_u64().await?, 42);
        let refused = get(lab, "/").header("connection", "upgrade").header("upgrade", "websocket");
        refused.expect(403).await?;
        Ok(())
    });
}
