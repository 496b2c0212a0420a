//! A gRPC client whose messages are encoded by prost, independently of the server's.

use std::collections::BTreeMap;

use bytes::{Buf, Bytes};
use h2::client::SendRequest;
use h2::{RecvStream, SendStream};
use isoline_resource::ResourceType;
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};

pub const DELTA_ADS: &str = "discovery.v3.AggregatedDiscoveryService/DeltaAggregatedResources";
pub const SOTW_EDS: &str = "endpoint.v3.EndpointDiscoveryService/StreamEndpoints";

#[derive(Clone, PartialEq, Message)]
pub struct Any {
    #[prost(string, tag = "1")]
    pub type_url: String,
    #[prost(bytes = "vec", tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Status {
    #[prost(int32, tag = "1")]
    pub code: i32,
    #[prost(string, tag = "2")]
    pub message: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct DeltaRequest {
    #[prost(string, tag = "2")]
    pub type_url: String,
    #[prost(string, repeated, tag = "3")]
    pub subscribe: Vec<String>,
    #[prost(btree_map = "string, string", tag = "5")]
    pub versions: BTreeMap<String, String>,
    #[prost(string, tag = "6")]
    pub nonce: String,
    #[prost(message, optional, tag = "7")]
    pub error: Option<Status>,
}

#[derive(Clone, PartialEq, Message)]
pub struct DeltaResource {
    #[prost(string, tag = "1")]
    pub version: String,
    #[prost(message, required, tag = "2")]
    pub resource: Any,
    #[prost(string, tag = "3")]
    pub name: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct DeltaResponse {
    #[prost(message, repeated, tag = "2")]
    pub resources: Vec<DeltaResource>,
    #[prost(string, tag = "4")]
    pub type_url: String,
    #[prost(string, tag = "5")]
    pub nonce: String,
    #[prost(string, repeated, tag = "6")]
    pub removed: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct SotwRequest {
    #[prost(string, repeated, tag = "3")]
    pub names: Vec<String>,
    #[prost(string, tag = "4")]
    pub type_url: String,
    #[prost(string, tag = "5")]
    pub nonce: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct SotwResponse {
    #[prost(string, tag = "1")]
    pub version: String,
    #[prost(message, repeated, tag = "2")]
    pub resources: Vec<Any>,
    #[prost(string, tag = "5")]
    pub nonce: String,
}

pub fn delta(kind: ResourceType, names: &[&str]) -> DeltaRequest {
    let subscribe = names.iter().map(|&name| name.into()).collect();
    DeltaRequest { type_url: kind.type_url().into(), subscribe, ..Default::default() }
}

pub fn sotw(kind: ResourceType, name: &str) -> SotwRequest {
    SotwRequest { type_url: kind.type_url().into(), names: vec![name.into()], ..Default::default() }
}

pub struct Client(pub SendRequest<Bytes>);

impl Client {
    pub async fn over(io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Self {
        let (requests, connection) = h2::client::handshake(io).await.unwrap();
        tokio::spawn(connection);
        Self(requests)
    }

    pub async fn try_call(&mut self, method: &str) -> Result<Call, h2::Error> {
        let uri = format!("http://localhost/envoy.service.{method}");
        let request = http::Request::post(uri).body(()).unwrap();
        let (response, send) = self.0.clone().ready().await?.send_request(request, false)?;
        let (head, receive) = response.await?.into_parts();
        Ok(Call { send, receive, head: head.headers, buffer: Vec::new(), received: 0 })
    }

    pub async fn call(&mut self, method: &str) -> Call {
        self.try_call(method).await.unwrap()
    }
}

pub struct Call {
    pub send: SendStream<Bytes>,
    receive: RecvStream,
    head: http::HeaderMap,
    buffer: Vec<u8>,
    pub received: usize,
}

impl Call {
    pub fn send(&mut self, message: &impl Message) {
        self.send_encoded(&message.encode_to_vec());
    }

    pub fn send_encoded(&mut self, body: &[u8]) {
        let framed = [&[0], &(body.len() as u32).to_be_bytes()[..], body].concat();
        self.send.send_data(framed.into(), false).unwrap();
    }

    pub async fn next<M: Message + Default>(&mut self) -> M {
        loop {
            if let Some(mut size) = self.buffer.get(1..5)
                && let end = 5 + size.get_u32() as usize
                && self.buffer.len() >= end
            {
                return M::decode(&self.buffer.drain(..end).as_slice()[5..]).unwrap();
            }
            let chunk = self.receive.data().await.unwrap().unwrap();
            self.receive.flow_control().release_capacity(chunk.len()).unwrap();
            self.received += chunk.len();
            self.buffer.extend_from_slice(&chunk);
        }
    }

    /// The gRPC status and message with which the stream ends.
    pub async fn status(&mut self) -> String {
        while let Some(Ok(chunk)) = self.receive.data().await {
            self.received += chunk.len();
        }
        let trailers = self.receive.trailers().await.ok().flatten().unwrap_or(self.head.clone());
        let text = |name| trailers.get(name).map_or("", |value| value.to_str().unwrap());
        format!("{} {}", text("grpc-status"), text("grpc-message")).trim_end().to_owned()
    }
}
