use std::sync::Arc;

use isoline_proto::envoy::config::core::v3::{Locality, Node};
use isoline_proto::envoy::service::discovery::v3::{DeltaDiscoveryRequest, DiscoveryRequest};
use isoline_proto::google::protobuf::{Struct, Value, value};
use isoline_resource::ResourceType::Endpoints;

use super::client::*;
use super::*;

async fn join(server: &Running, zone: &str, node_name: &str) -> (Client, Call) {
    let node_name = Value { kind: Some(value::Kind::StringValue(node_name.into())) };
    let node = Node {
        id: "envoy".into(),
        locality: Some(Locality { zone: zone.into(), ..Locality::default() }),
        metadata: Some(Struct { fields: [("isoline.node-name".into(), node_name)].into() }),
        ..Node::default()
    };
    let mut client = server.client().await;
    let mut call = client.call(DELTA_ADS).await;
    call.send(&DeltaDiscoveryRequest {
        node: Some(node),
        type_url: Endpoints.type_url().into(),
        resource_names_subscribe: vec!["e1".into()],
        ..DeltaDiscoveryRequest::default()
    });
    call.next::<DeltaResponse>().await;
    (client, call)
}

#[tokio::test]
async fn an_envoys_own_zone_beats_that_of_its_node() {
    let zone_of_node = Arc::new(|node: &str| (node == "known").then(|| "looked-up".into()));
    let options = Options { zone_of_node: Some(zone_of_node), ..Options::default() };
    let server = Running::start(options, "e1").await;
    let mut connected = Vec::new();
    for (zone, node) in [("own\"}", "known"), ("", "known"), ("", "unknown"), ("", "")] {
        connected.push(join(&server, zone, node).await);
    }
    let zones: Vec<_> = server.fleet.clients().into_iter().map(|client| client.zone).collect();
    assert_eq!(zones, [Some("own\"}".into()), Some("looked-up".into()), None, None]);
    server.until_metric(r#"envoys{zone="own__"} 1"#).await;
    server.until_metric(r#"envoys{zone=""} 2"#).await;
}

#[tokio::test]
async fn shedding_sends_one_connection_away_and_a_closed_port_keeps_the_rest() {
    let server = Running::start(Options::default(), "e1").await;
    let (mut leaving, mut leaving_call) = join(&server, "a", "").await;
    let (mut staying, _call) = join(&server, "a", "").await;
    let first = server.fleet.clients()[0].id;
    assert!(server.fleet.shed(first, "load"));
    assert!(!server.fleet.shed(first, "load"));
    assert_eq!(server.fleet.clients().len(), 1);
    assert_eq!(leaving_call.status().await, "0");
    assert!(leaving.try_call(DELTA_ADS).await.is_err_and(|error| error.is_go_away()));
    server.until_metric(r#"shed_total{reason="load"} 1"#).await;
    server.until_metric(r#"envoys{zone="a"} 1"#).await;

    server.fleet.set_accepting(false);
    let refused = async {
        while TcpStream::connect(server.address).await.is_ok() {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), refused).await.unwrap();
    let mut call = staying.call(DELTA_ADS).await;
    call.send(&delta(Endpoints, &["e1"]));
    assert_eq!(call.next::<DeltaResponse>().await.resources.len(), 1);
}

async fn until_listening(server: &Running, expected: bool) {
    let reached = async {
        while server.fleet.is_listening() != expected {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), reached).await.unwrap();
}

#[tokio::test]
async fn a_closed_port_opens_again_once_its_address_is_free_but_not_after_a_shutdown() {
    let server = Running::start(Options::default(), "e1").await;
    let earlier = join(&server, "a", "").await;
    server.fleet.set_accepting(false);
    until_listening(&server, false).await;

    let squatter = TcpListener::bind(server.address).await.unwrap();
    server.fleet.set_accepting(true);
    // On this one thread, the server has its turn before an answer can come.
    let mut client = earlier.0;
    let mut call = client.call(DELTA_ADS).await;
    call.send(&delta(Endpoints, &["e1"]));
    call.next::<DeltaResponse>().await;
    assert!(!server.fleet.is_listening());
    drop(squatter);
    until_listening(&server, true).await;
    let later = join(&server, "a", "").await;
    assert_eq!(server.fleet.clients().len(), 2);

    drop((client, call, earlier.1, later));
    server.fleet.set_accepting(false);
    server.shutdown.cancel();
    server.task.await.unwrap();
    server.fleet.set_accepting(true);
    assert!(TcpStream::connect(server.address).await.is_err());
}

/// A connection from `source` with one separate stream.
async fn join_separately(server: &Running, node: &str, source: [u8; 4]) -> (Client, Call) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind((source, 0).into()).unwrap();
    let mut client = Client::over(socket.connect(server.address).await.unwrap()).await;
    let mut call = client.call(SOTW_EDS).await;
    call.send(&DiscoveryRequest {
        node: Some(Node { id: node.into(), ..Node::default() }),
        resource_names: vec!["e1".into()],
        ..DiscoveryRequest::default()
    });
    call.next::<SotwResponse>().await;
    (client, call)
}

#[tokio::test]
async fn the_connections_of_one_envoy_are_counted_once_and_shed_together() {
    const HERE: [u8; 4] = [127, 0, 0, 1];
    let server = Running::start(Options::default(), "e1").await;
    let streams = || server.fleet.clients().iter().map(|it| it.streams).collect::<Vec<_>>();
    let mut own = Vec::new();
    for _ in 0..3 {
        own.push(join_separately(&server, "envoy", HERE).await);
    }
    let _other_name = join_separately(&server, "other", HERE).await;
    let _other_address = join_separately(&server, "envoy", [127, 0, 0, 2]).await;
    let _aggregated = join(&server, "", "").await;
    assert_eq!(streams(), [3, 1, 1, 1]);
    server.until_metric(r#"envoys{zone=""} 4"#).await;

    let id = server.fleet.clients()[0].id;
    own.remove(0);
    server.until_metric("connections 5").await;
    assert_eq!(streams(), [2, 1, 1, 1]);
    assert!(server.fleet.shed(id, "load"));
    let _back = join_separately(&server, "envoy", HERE).await;
    for (_, mut call) in own {
        assert_eq!(call.status().await, "0");
    }
    server.until_metric("connections 4").await;
    let _more = join_separately(&server, "envoy", HERE).await;
    assert_eq!(streams(), [1, 1, 1, 2]);
    server.until_metric(r#"envoys{zone=""} 4"#).await;
    server.until_metric(r#"shed_total{reason="load"} 1"#).await;
}
