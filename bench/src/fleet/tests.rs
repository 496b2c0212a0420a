use isoline_proto::envoy::config::core::v3::{TransportSocket, transport_socket};
use isoline_proto::envoy::config::listener::v3::{FilterChain, Listener};
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::{
    CommonTlsContext, DownstreamTlsContext, SdsSecretConfig,
};
use isoline_proto::envoy::service::discovery::v3::Resource;
use isoline_proto::google::protobuf::Any;

use super::catalog::Known;
use super::*;

/// Sends `envoy` one resource, and describes what it asks in return.
fn send(
    envoy: &mut Envoy,
    kind: Type,
    (name, version): (&str, &str),
    needs: &[(Type, &str)],
) -> Vec<String> {
    let needs = needs.iter().map(|&(kind, name)| (kind, name.into())).collect();
    let known = Known { name: name.into(), version: version.into(), needs, carries: None };
    let resources = vec![Arc::new(known)];
    describe(envoy.receive(Response { kind, resources, removed: vec![], nonce: "n".into() }))
}

fn describe(requests: Vec<DeltaDiscoveryRequest>) -> Vec<String> {
    let one = |request: DeltaDiscoveryRequest| {
        let mut words = vec![format!("{:?}", Type::from_url(&request.type_url).unwrap())];
        words.extend((!request.response_nonce.is_empty()).then(|| "ack".into()));
        words.extend(request.resource_names_subscribe.iter().map(|name| format!("+{name}")));
        words.extend(request.resource_names_unsubscribe.iter().map(|name| format!("-{name}")));
        words.extend(request.initial_resource_versions.iter().map(|(n, v)| format!("{n}@{v}")));
        words.join(" ")
    };
    requests.into_iter().map(one).collect()
}

fn synced() -> Envoy {
    let mut envoy = Envoy::new(&["layer".into()]);
    let e = &mut envoy;
    assert_eq!(describe(e.connect()), ["Runtime +layer"]);
    assert_eq!(send(e, Type::Runtime, ("layer", "1"), &[]), ["Runtime ack", "Cluster"]);
    assert_eq!(send(e, Type::Cluster, ("c", "2"), &[(Type::Endpoints, "e")]), ["Endpoints +e"]);
    assert_eq!(
        send(e, Type::Endpoints, ("e", "3"), &[]),
        ["Cluster ack", "Endpoints ack", "Listener"]
    );
    assert_eq!(
        send(e, Type::Listener, ("l", "4"), &[(Type::Routes, "r")]),
        ["Listener ack", "Routes +r"]
    );
    assert!(!e.is_synced());
    assert_eq!(send(e, Type::Routes, ("r", "5"), &[]), ["Routes ack"]);
    assert!(e.is_synced());
    envoy
}

#[test]
fn a_changed_cluster_is_acknowledged_only_when_its_endpoints_come_again() {
    let envoy = &mut synced();
    assert!(send(envoy, Type::Cluster, ("c", "6"), &[(Type::Endpoints, "e")]).is_empty());
    assert_eq!(send(envoy, Type::Endpoints, ("e", "3"), &[]), ["Cluster ack", "Endpoints ack"]);
    assert_eq!(send(envoy, Type::Cluster, ("c", "7"), &[]), ["Cluster ack", "Endpoints -e"]);
}

#[test]
fn a_reconnecting_envoy_lists_what_it_holds_and_waits_for_answers() {
    let mut envoy = synced();
    let expected = [
        "Runtime +layer layer@1",
        "Cluster c@2",
        "Endpoints +e e@3",
        "Listener l@4",
        "Routes +r r@5",
    ];
    assert_eq!(describe(envoy.connect()), expected);
    assert!(!envoy.is_synced());
}

#[test]
fn a_change_arrives_only_in_a_message_that_holds_it() {
    let fleet = Fleet::new(1, &[]);
    fleet.await_change(Type::Endpoints, "new");
    let arrives = |body: &'static str| {
        let type_url = Type::Endpoints.url().to_owned();
        let resource = Some(Any { type_url: type_url.clone(), value: body.into() });
        let resources = vec![Resource { name: "e".into(), version: body.into(), resource }];
        let response = DeltaDiscoveryResponse { type_url, resources, ..Default::default() };
        let mut state = fleet.shared.state.lock();
        state.receive(0, response.encode_to_vec().into(), Instant::now()).unwrap();
        state.members[0].arrival.is_some()
    };
    assert!(!arrives("the old pod"));
    assert!(arrives("the new pod"));
    assert_eq!(fleet.take_tally().unwrap().resources, 2);
}

#[test]
fn the_secrets_of_a_listener_are_found_once_for_the_whole_fleet() {
    let secret = SdsSecretConfig { name: "certificate".into(), sds_config: None };
    let common =
        CommonTlsContext { tls_certificate_sds_secret_configs: vec![secret], ..Default::default() };
    let tls = Any::pack(&DownstreamTlsContext { common_tls_context: Some(common) });
    let config_type = Some(transport_socket::ConfigType::TypedConfig(tls));
    let transport_socket = Some(TransportSocket { name: "tls".into(), config_type });
    let filter_chains = vec![FilterChain { transport_socket, ..Default::default() }];
    let resource = Some(Any::pack(&Listener { filter_chains, ..Default::default() }));
    let sent = Resource { name: "https".into(), version: "1".into(), resource };

    let mut catalog = Catalog::default();
    let known = catalog.learn(Type::Listener, &sent).unwrap();
    assert_eq!(*known.needs, [(Type::Secret, "certificate".into())]);
    assert!(Arc::ptr_eq(&known, &catalog.learn(Type::Listener, &sent).unwrap()));
}
