use isoline_lab::{Lab, Result, isolated};

use super::{exchange, serve};
use crate::support::{check, on_both_layouts};

const URLS: [&str; 2] = ["http://web.test/", "https://secure.test/"];

async fn encoding(lab: &Lab, url: &str) -> Result<Option<String>> {
    let request = lab.get(url).header("accept-encoding", "gzip, br, zstd");
    Ok(request.expect(200).await?.header("content-encoding").map(Into::into))
}

#[test]
fn responses_are_compressed_as_configured() {
    isolated(async |lab| {
        let all = [
            ("", Some("gzip")),
            ("brotli", Some("br")),
            ("zstd", Some("zstd")),
            ("disabled", None),
        ];
        for (algorithm, expected) in all {
            let site =
                serve(&lab, &format!("compression: {{algorithm: '{algorithm}'}}"), &[]).await?;
            for url in URLS {
                assert_eq!(encoding(&lab, url).await?.as_deref(), expected, "{url}");
            }
            site.envoy.kill().await?;
            site.isoline.kill().await?;
        }
        Ok(())
    });
}

#[test]
fn the_file_decides_the_server_header_the_trusted_hops_and_how_paths_and_hosts_are_read() {
    let file = "
serverHeaderTransformation: append_if_absent
disableMergeSlashes: true
disableAllowChunkedLength: true
network: {num-trusted-hops: 1, strip-trailing-host-dot: true, admin-port: 9002}
";
    on_both_layouts(async |lab| {
        let _site = serve(&lab, file, &[]).await?;
        for url in URLS {
            assert_eq!(lab.get(url).expect(200).await?.header("server"), Some("envoy"));
            let own = lab.get(url).header("echo-header", "server=pod");
            assert_eq!(own.expect(200).await?.header("server"), Some("pod"));

            let relayed = lab.get(url).header("x-forwarded-for", "192.0.2.1, 192.0.2.2");
            assert_eq!(relayed.echo().await?.header("x-envoy-external-address"), Some("192.0.2.2"));
            assert_eq!(lab.get(&format!("{url}a//b")).echo().await?.path, "/a//b");
        }
        let both = "POST / HTTP/1.1\r\nhost: web.test\r\ncontent-length: 0\r\n\
                    transfer-encoding: chunked\r\nconnection: close\r\n\r\n0\r\n\r\n";
        assert!(exchange(both).await?.starts_with("HTTP/1.1 400"));
        check([
            (lab.get("http://web.test./"), "a"),
            (lab.get("http://127.0.0.1:9002/server_info"), "200"),
            (lab.get("http://127.0.0.1:9001/server_info"), "refused"),
        ])
        .await
    });
}

#[test]
fn only_the_listed_version_of_http_is_spoken() {
    for_version("HTTP/1.1", ["a", "b"], ["refused", "refused"]);
}

#[test]
fn http_1_can_be_turned_off() {
    for_version("http/2", ["refused", "refused"], ["a", "b"]);
}

#[track_caller]
fn for_version(version: &str, http1: [&str; 2], http2: [&str; 2]) {
    on_both_layouts(async |lab| {
        let _site = serve(&lab, &format!("default-http-versions: [{version}]"), &[]).await?;
        check(URLS.map(|url| lab.get(url)).into_iter().zip(http1)).await?;
        check(URLS.map(|url| lab.get(url).http2()).into_iter().zip(http2)).await
    });
}

#[test]
fn the_proxy_protocol_is_required_and_names_the_client() {
    isolated(async |lab| {
        let _site = serve(&lab, "", &["--use-proxy-protocol"]).await?;
        let answer = exchange(
            "PROXY TCP4 192.0.2.7 192.0.2.8 4000 80\r\n\
             GET / HTTP/1.1\r\nhost: web.test\r\nconnection: close\r\n\r\n",
        );
        let answer = answer.await?;
        assert!(answer.contains(r#""x-forwarded-for":"192.0.2.7""#), "{answer}");
        check(URLS.map(|url| (lab.get(url), "refused"))).await
    });
}

#[test]
fn each_timeout_ends_what_it_limits() {
    let file = "timeouts: {request-timeout: 500ms, stream-idle-timeout: 2s, \
                connection-idle-timeout: 1s, delayed-close-timeout: infinity}";
    isolated(async |lab| {
        let site = serve(&lab, file, &[]).await?;
        let silent_pod = lab.get(URLS[0]).header("echo-delay-ms", "10000");
        let (unfinished, idle, silent) = tokio::join!(
            exchange("POST / HTTP/1.1\r\nhost: web.test\r\ncontent-length: 9\r\n\r\n"),
            exchange("GET / HTTP/1.1\r\nhost: web.test\r\n\r\n"),
            silent_pod.send(),
        );
        assert!(unfinished?.ends_with("request timeout"));
        assert!(idle?.starts_with("HTTP/1.1 200"));
        assert_eq!(silent?.text(), "stream timeout");
        assert!(site.envoy.stat("http.ingress_http.downstream_cx_idle_timeout").await? > 0);
        Ok(())
    });
}

#[test]
fn envoy_takes_every_limit_and_every_cipher() {
    let tls =
        format!("{{cipher-suites: {:?}, maximum-protocol-version: 1.2}}", isoline_config::CIPHERS);
    let most = u32::MAX;
    let file = format!(
        "
tls: {tls}
listener:
  connection-balancer: exact
  max-requests-per-connection: 1
  per-connection-buffer-limit-bytes: {most}
  socket-options: {{tos: 255}}
  max-requests-per-io-cycle: 1
  http2-max-concurrent-streams: 2147483647
  max-connections-per-listener: {most}
timeouts: {{connect-timeout: 2562047h, connection-shutdown-grace-period: infinity, max-connection-duration: 2562047h}}
cluster:
  dns-lookup-family: all
  max-requests-per-connection: {most}
  per-connection-buffer-limit-bytes: {most}
  circuit-breakers: {{max-connections: 77}}
  upstream-tls: {tls}
"
    );
    on_both_layouts(async |lab| {
        let site = serve(&lab, &file, &[]).await?;
        check(URLS.map(|url| lab.get(url)).into_iter().zip(["a", "b"])).await?;
        assert_eq!(lab.get(URLS[0]).expect(200).await?.header("connection"), Some("close"));
        assert!(
            site.envoy.admin("/clusters").expect(200).await?.text().contains("max_connections::77")
        );
        Ok(())
    });
}
