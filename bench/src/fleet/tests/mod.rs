//! The fleet's requests are decoded, and its responses encoded, with the generated messages.

use isoline_proto::envoy::config::cluster::v3::{Cluster, cluster::EdsClusterConfig};
use isoline_proto::envoy::config::endpoint::v3::ClusterLoadAssignment;
use isoline_proto::envoy::service::discovery::v3::{
    DeltaDiscoveryRequest, DeltaDiscoveryResponse, DiscoveryRequest, DiscoveryResponse, Resource,
};
use isoline_proto::google::protobuf::Any;
use prost::Message;

use super::request::Channel;
use super::*;

mod changes;
mod protocols;
mod references;
mod transport;

/// A message of string and message fields.
fn message(fields: &[(u32, &[u8])]) -> Vec<u8> {
    let mut message = Vec::new();
    fields.iter().for_each(|(tag, content)| wire::put(&mut message, *tag, content));
    message
}

/// A resource with only a name.
fn named(name: &str) -> Vec<u8> {
    ClusterLoadAssignment { cluster_name: name.into(), ..Default::default() }.encode_to_vec()
}

fn cluster(name: &str, assignment: &str, stats: &str) -> Vec<u8> {
    let eds = EdsClusterConfig { service_name: assignment.into(), ..Default::default() };
    let (name, alt_stat_name) = (name.into(), stats.into());
    Cluster { name, alt_stat_name, eds_cluster_config: Some(eds), ..Default::default() }
        .encode_to_vec()
}

fn name_of(body: &[u8]) -> String {
    String::from_utf8(wire::pick(body, [1]).unwrap()[0].into()).unwrap()
}

/// A response in which everything has `version`, and whose nonce is `n` and then that.
fn response(protocol: Protocol, kind: Type, version: &str, bodies: &[Vec<u8>]) -> Vec<u8> {
    let (type_url, nonce) = (kind.url().to_owned(), format!("n{version}"));
    let any = |body: &Vec<u8>| Any { type_url: kind.url().into(), value: body.clone().into() };
    if protocol == Protocol::Delta {
        let resource = |body: &Vec<u8>| Resource {
            name: name_of(body),
            version: version.into(),
            resource: Some(any(body)),
        };
        let resources = bodies.iter().map(resource).collect();
        DeltaDiscoveryResponse { type_url, nonce, resources, ..Default::default() }.encode_to_vec()
    } else {
        let resources = bodies.iter().map(any).collect();
        DiscoveryResponse { version_info: version.into(), resources, type_url, nonce }
            .encode_to_vec()
    }
}

impl Fleet {
    /// Connects the first Envoy to nothing, and describes what it asks.
    fn start(&self) -> Vec<String> {
        let mut state = self.shared.state.lock();
        let actions = state.connect(0);
        describe(&state, actions)
    }

    /// Sends the first Envoy a response, and describes what it asks in return.
    fn send(&self, kind: Type, version: &str, bodies: &[Vec<u8>]) -> Vec<String> {
        self.send_to(0, kind, version, bodies)
    }

    fn send_to(&self, envoy: usize, kind: Type, version: &str, bodies: &[Vec<u8>]) -> Vec<String> {
        let state = &mut *self.shared.state.lock();
        let channel = match state.protocol {
            Protocol::Delta | Protocol::Sotw => Channel::Aggregated,
            Protocol::PerCluster if kind.is_wildcard() => Channel::Whole(kind),
            Protocol::PerCluster => {
                Channel::Named(kind, state.catalog.name(kind, name_of(&bodies[0]).as_bytes()))
            }
        };
        let message = response(state.protocol, kind, version, bodies);
        let actions = state.receive(envoy, channel, &message, Instant::now()).unwrap();
        describe(state, actions)
    }

    fn is_synced(&self) -> bool {
        self.shared.state.lock().members[0].envoy.is_synced()
    }
}

fn describe(state: &State, actions: Vec<Action>) -> Vec<String> {
    let kind = |url: &str| format!("{:?}", Type::from_url(url.as_bytes()).unwrap());
    let one = |action| {
        let mut words = Vec::new();
        match action {
            Action::Close(Channel::Named(kind, name)) => {
                words.push(format!("close {}", state.catalog.text(kind, name).escape_ascii()));
            }
            Action::Close(channel) => panic!("closed {channel:?}"),
            Action::Send(_, request) if state.protocol == Protocol::Delta => {
                let request = DeltaDiscoveryRequest::decode(&*request).unwrap();
                words.extend([kind(&request.type_url), request.response_nonce]);
                words.extend(request.resource_names_subscribe.iter().map(|n| format!("+{n}")));
                words.extend(request.resource_names_unsubscribe.iter().map(|n| format!("-{n}")));
                let versions = request.initial_resource_versions.iter();
                words.extend(versions.map(|(name, version)| format!("{name}@{version}")));
            }
            Action::Send(_, request) => {
                let request = DiscoveryRequest::decode(&*request).unwrap();
                words.push(kind(&request.type_url));
                words.extend([request.version_info, request.response_nonce]);
                words.extend(request.resource_names);
            }
        }
        words.retain(|word| !word.is_empty());
        words.join(" ")
    };
    actions.into_iter().map(one).collect()
}
