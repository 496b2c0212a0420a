use std::net::Ipv4Addr;
use std::time::Duration;

use isoline_lab::{Metrics, ensure, eventually, eventually_within, isolated, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

#[test]
fn one_backend_answers_for_every_pod_in_every_protocol() {
    isolated(async |lab| {
        let backend = lab.backend(9000).await?;
        let plain = lab.get("http://10.244.7.8:9000/a?b").header("x", "1").echo().await?;
        assert_eq!((&*plain.address, &*plain.path), ("10.244.7.8", "/a?b"));
        assert_eq!(
            (&*plain.protocol, plain.tls, plain.header("x")),
            ("HTTP/1.1", false, Some("1"))
        );

        let secure = lab.get("https://10.244.0.2:9000/").sni("a.test").http2().expect(200).await?;
        assert!(secure.certificate.is_some());
        let echo = secure.echo()?;
        assert_eq!((&*echo.protocol, echo.sni.as_deref()), ("HTTP/2.0", Some("a.test")));

        let request = lab.get("http://10.244.0.3:9000/");
        let mut socket = request.upgrade().await?;
        socket.write_u32(7).await?;
        assert_eq!(socket.read_u32().await?, 7);

        let flaky = request.clone().header("echo-id", "a").header("echo-attempts", "1");
        let flaky = flaky.header("echo-status", "503");
        flaky.expect(503).await?;
        assert_eq!(flaky.echo().await?.attempt, 2);

        backend.retire("10.244.0.3");
        request.expect(410).await?;
        Ok(())
    });
}

#[test]
fn a_relay_can_be_aimed_cut_and_silenced() {
    isolated(async |lab| {
        let _backend = lab.backend(9000).await?;
        let relay = lab.relay((Ipv4Addr::new(10, 244, 0, 1), 9000)).await?;
        let request = lab.get("http://any.test/").via(relay.address());
        assert_eq!(request.echo().await?.address, "10.244.0.1");
        assert!(relay.bytes_to_target() > 0 && relay.bytes_to_client() > relay.bytes_to_target());
        relay.aim((Ipv4Addr::new(10, 244, 0, 2), 9000));
        assert_eq!(request.echo().await?.address, "10.244.0.2");

        let mut silenced = request.upgrade().await?;
        relay.drop_silently();
        relay.restore();
        silenced.write_u8(1).await?;
        request.echo().await?;
        let heard = tokio::time::timeout(Duration::from_millis(100), silenced.read_u8()).await;
        assert!(heard.is_err(), "neither an answer nor a close: {heard:?}");

        relay.cut().await;
        assert!(silenced.read_u8().await.is_err());
        assert!(request.send().await.is_err());
        relay.restore();
        request.echo().await?;
        Ok(())
    });
}

#[test]
fn traffic_counts_failures() {
    isolated(async |lab| {
        let backend = lab.backend(9000).await?;
        let traffic = lab.traffic(lab.get("http://10.244.0.1:9000/"));
        traffic.advance(10).await?;
        assert!(traffic.report().flawless()?.served_by["10.244.0.1"] >= 10);
        backend.retire("10.244.0.1");
        traffic.advance(10).await?;
        let error = traffic.stop().await.flawless().unwrap_err();
        assert!(error.to_string().contains("status 410"), "{error}");
        Ok(())
    });
}

#[test]
fn envoys_run_side_by_side_from_any_bootstrap() {
    isolated(async |lab| {
        let by_socket = json!({"admin": {"address": {"pipe": {"path": lab.dir().join("a.sock")}}}});
        let by_port = "admin: {address: {socket_address: {address: 127.0.0.1, port_value: 9901}}}";
        let first = lab.envoy(&lab.write("a.json", by_socket.to_string())?).await?;
        let second = lab.envoy(&lab.write("b.yaml", by_port)?).await?;
        assert!(first.terminate().await?.status.success());
        assert!(first.stat("server.live").await.is_err());
        eventually("the other is live", async || {
            ensure!(second.stat("server.live").await? == 1);
            Ok(())
        })
        .await
    });
}

#[tokio::test]
async fn a_condition_that_never_holds_is_reported_with_its_last_error() {
    let never = async || -> isoline_lab::Result<()> { isoline_lab::bail!("still dry") };
    let error = eventually_within(Duration::from_millis(200), "it rains", never).await.unwrap_err();
    assert_eq!(format!("{error:#}"), "waited 200ms until it rains: still dry");
}

#[test]
fn metrics_are_summed_by_name_and_labels() {
    let page = "# TYPE a counter\na{k=\"x\",l=\"y\"} 1\na{k=\"z\",l=\"y\"} 2\nab 4\n";
    let metrics = Metrics(page.into());
    assert_eq!(metrics.sum("a"), Some(3.0));
    assert_eq!(metrics.sum("a{l=\"y\",k=\"z\"}"), Some(2.0));
    assert_eq!(metrics.sum("a{k=\"y\"}"), None);
}
