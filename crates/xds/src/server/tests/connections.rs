use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use isoline_resource::ResourceType::Endpoints;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsConnector;

use super::client::*;
use super::*;
use crate::server::keepalive::loading_time;

/// The HTTP/2 preface and empty settings.
const GREETING: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

async fn until_closed(mut socket: TcpStream) {
    let mut rest = Vec::new();
    tokio::time::timeout(Duration::from_secs(60), socket.read_to_end(&mut rest))
        .await
        .unwrap()
        .ok();
}

#[tokio::test]
async fn shutdown_sends_goaway_and_then_ends_streams_with_ok() {
    let server = Running::start(Options::default(), "e1").await;
    let mut client = server.client().await;
    let mut call = client.call(DELTA_ADS).await;
    call.send(&delta(Endpoints, &["e1"]));
    call.next::<DeltaResponse>().await;
    server.shutdown.cancel();
    assert_eq!(call.status().await, "0");
    assert!(client.try_call(DELTA_ADS).await.is_err_and(|error| error.is_go_away()));
    server.task.await.unwrap();
}

#[tokio::test]
async fn shutdown_does_not_wait_for_a_client_that_ignores_it() {
    let options = Options { drain_timeout: Duration::from_millis(20), ..Options::default() };
    let server = Running::start(options, "e1").await;
    let mut silent = server.socket().await;
    silent.write_all(GREETING).await.unwrap();
    server.until_metric("connections 1").await;
    server.shutdown.cancel();
    until_closed(silent).await;
    server.task.await.unwrap();
}

#[tokio::test]
async fn a_peer_that_answers_no_ping_is_dropped() {
    let soon = Duration::from_millis(20);
    let options = Options { ping_interval: soon, ping_timeout: soon, ..Options::default() };
    let server = Running::start(options, "e1").await;
    let mut silent = server.socket().await;
    silent.write_all(GREETING).await.unwrap();
    until_closed(silent).await;
    server.until_metric("connections 0").await;
}

#[test]
fn a_dead_peer_is_found_within_30_s_and_one_that_loads_25_000_clusters_gets_longer() {
    let Options { ping_interval, ping_timeout, .. } = Options::default();
    assert!(ping_interval + ping_timeout + loading_time(100_000) <= Duration::from_secs(30));
    assert!(loading_time(25_000 * 200) >= Duration::from_secs(60));
}

#[tokio::test]
async fn a_handshake_that_never_ends_is_cut() {
    let options = Options { handshake_timeout: Duration::from_millis(20), ..Options::default() };
    let server = Running::start(options, "e1").await;
    let mut socket = server.socket().await;
    socket.write_all(&GREETING[..5]).await.unwrap();
    until_closed(socket).await;
}

#[tokio::test]
async fn tls_is_asked_for_once_per_connection_and_plain_text_gets_nothing() {
    let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let key = PrivateKeyDer::try_from(identity.signing_key.serialize_der()).unwrap();
    #[allow(deprecated, reason = "the product runs on ring too")]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(ring.clone());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let mut config = config.with_single_cert(vec![identity.cert.der().clone()], key).unwrap();
    config.send_tls13_tickets = 0;
    let config = Arc::new(config);
    let asked = Arc::new(AtomicUsize::new(0));
    let counter = asked.clone();
    let tls: crate::TlsSource = Arc::new(move || {
        counter.fetch_add(1, Ordering::Relaxed);
        config.clone()
    });
    let server = Running::start(Options { tls: Some(tls), ..Options::default() }, "e1").await;

    let mut roots = RootCertStore::empty();
    roots.add(identity.cert.der().clone()).unwrap();
    let trust = ClientConfig::builder_with_provider(ring).with_safe_default_protocol_versions();
    let trust = trust.unwrap().with_root_certificates(roots).with_no_client_auth();
    let connector = TlsConnector::from(Arc::new(trust));
    for count in 1..=2 {
        let socket = connector.connect("localhost".try_into().unwrap(), server.socket().await);
        let mut call = Client::over(socket.await.unwrap()).await.call(DELTA_ADS).await;
        call.send(&delta(Endpoints, &["e1"]));
        assert_eq!(call.next::<DeltaResponse>().await.resources.len(), 1);
        assert_eq!(asked.load(Ordering::Relaxed), count);
    }
    assert!(server.client().await.try_call(DELTA_ADS).await.is_err());
}
