use std::net::Ipv4Addr;

use bytes::{BufMut, Bytes};
use h2::server::SendResponse;
use tokio::net::{TcpListener, TcpStream};

use super::stream::Inbound;
use super::*;

const CLUSTERS: usize = 25;

/// The path and size of each request.
type Heard = Arc<Mutex<Vec<(String, usize)>>>;

/// A state-of-the-world server of [`CLUSTERS`] clusters, which takes ten streams to a connection.
async fn server(heard: Heard) -> (SocketAddr, tokio::task::JoinHandle<()>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let address = listener.local_addr().unwrap();
    let accept = async move {
        let mut connections = JoinSet::new();
        while let Ok((socket, _)) = listener.accept().await {
            connections.spawn(serve(socket, heard.clone()));
        }
    };
    (address, tokio::spawn(accept))
}

async fn serve(socket: TcpStream, heard: Heard) -> Result<()> {
    socket.set_nodelay(true)?;
    let mut connection =
        h2::server::Builder::new().max_concurrent_streams(10).handshake(socket).await?;
    let mut streams = JoinSet::new();
    while let Some((request, respond)) = connection.accept().await.transpose()? {
        streams.spawn(answer(request, respond, heard.clone()));
    }
    Ok(())
}

async fn answer(
    request: http::Request<h2::RecvStream>,
    mut respond: SendResponse<Bytes>,
    heard: Heard,
) -> Result<()> {
    let path = request.uri().path().to_owned();
    let mut responses = respond.send_response(http::Response::new(()), false)?;
    let mut inbound = Inbound::Open { body: request.into_body(), unread: Bytes::new() };
    loop {
        let (rest, message) = inbound.next().await?;
        inbound = rest;
        let request = DiscoveryRequest::decode(&*message)?;
        heard.lock().push((path.clone(), message.len()));
        if !request.response_nonce.is_empty() {
            continue;
        }
        let kind = Type::from_url(request.type_url.as_bytes())?;
        let bodies: Vec<_> = match kind {
            Type::Cluster => (0..CLUSTERS).map(|n| cluster(&format!("c{n}"), "", "")).collect(),
            _ => request.resource_names.iter().map(|name| named(name)).collect(),
        };
        let message = response(Protocol::Sotw, kind, "1", &bodies);
        let mut frame = vec![0];
        frame.put_u32(message.len() as u32);
        frame.extend(message);
        // Split inside the prefix, as HTTP/2 allows.
        let rest = frame.split_off(3);
        responses.send_data(frame.into(), false)?;
        responses.send_data(rest.into(), false)?;
    }
}

#[tokio::test]
async fn per_cluster_streams_take_as_many_connections_as_the_servers_limit_needs() {
    let heard = Heard::default();
    let (address, _server) = server(heard.clone()).await;
    let mut fleet = Fleet::speaking(Protocol::PerCluster, 1, &[]);
    fleet.connect(|_| address).await.unwrap();
    assert_eq!(fleet.open(), Open { connections: 3, streams: CLUSTERS + 2 });
    fleet.grow(1, address).await.unwrap();
    fleet.connect(|_| address).await.unwrap();
    assert_eq!(fleet.open(), Open { connections: 6, streams: 2 * (CLUSTERS + 2) });
    assert_eq!(fleet.held(Type::Endpoints), CLUSTERS);

    let heard = heard.lock();
    assert!(heard.iter().all(|(_, size)| (57_000..59_000).contains(size)));
    let eds = "/envoy.service.endpoint.v3.EndpointDiscoveryService/StreamEndpoints";
    assert!(heard.iter().filter(|(path, _)| path == eds).count() >= 4 * CLUSTERS);
}

#[tokio::test]
async fn on_ads_only_the_first_request_has_the_node() {
    let heard = Heard::default();
    let (address, _server) = server(heard.clone()).await;
    let mut fleet = Fleet::speaking(Protocol::Sotw, 1, &[]);
    fleet.connect(|_| address).await.unwrap();
    assert_eq!(fleet.open(), Open { connections: 1, streams: 1 });
    assert_eq!(heard.lock().iter().filter(|(_, size)| *size > 1_000).count(), 1);
}

#[tokio::test]
async fn a_lost_stream_ends_the_wait_for_a_change_with_its_cause() {
    let (address, server) = server(Heard::default()).await;
    let mut fleet = Fleet::speaking(Protocol::Sotw, 1, &[]);
    fleet.connect(|_| address).await.unwrap();
    let ticket = fleet.expect(Type::Endpoints, "c0", "pod");
    server.abort();
    let error = fleet.arrival(ticket).await.unwrap_err();
    assert!(format!("{error:#}").contains("simulated Envoy 0: "), "{error:#}");
}
