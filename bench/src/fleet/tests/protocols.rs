use Type::{Cluster, Endpoints, Listener, Routes, Runtime};

use super::references::{listener, plain_chain};
use super::*;

/// One Envoy that has two clusters, and what it said on the way.
fn synced(protocol: Protocol) -> (Fleet, Vec<String>) {
    let fleet = Fleet::speaking(protocol, 1, &["layer".into()]);
    let said = [
        fleet.start(),
        fleet.send(Runtime, "1", &[named("layer")]),
        fleet.send(Cluster, "2", &[cluster("c", "e", ""), cluster("d", "f", "")]),
        fleet.send(Endpoints, "3", &[named("e")]),
        fleet.send(Endpoints, "4", &[named("f")]),
        fleet.send(Listener, "5", &[listener(vec![plain_chain("r")])]),
    ];
    assert!(!fleet.is_synced());
    fleet.send(Routes, "6", &[named("r")]);
    assert!(fleet.is_synced());
    (fleet, said.map(|requests| requests.join(", ")).into())
}

#[test]
fn on_delta_ads_clusters_are_acknowledged_when_they_are_warm() {
    let (fleet, said) = synced(Protocol::Delta);
    let expected = [
        "Runtime +layer",
        "Runtime n1, Cluster",
        "Endpoints +e +f",
        "Endpoints n3",
        "Cluster n2, Endpoints n4, Listener",
        "Listener n5, Routes +r",
    ];
    assert_eq!(said, expected);

    assert!(fleet.send(Cluster, "7", &[cluster("c", "e", "changed")]).is_empty());
    assert_eq!(fleet.send(Endpoints, "3", &[named("e")]), ["Cluster n7", "Endpoints n3"]);
    assert_eq!(fleet.send(Cluster, "8", &[named("c")]), ["Cluster n8", "Endpoints -e"]);
}

#[test]
fn on_state_of_the_world_ads_every_request_has_every_name() {
    let (fleet, said) = synced(Protocol::Sotw);
    let expected = [
        "Runtime layer",
        "Runtime 1 n1 layer, Cluster",
        "Endpoints e f",
        "Endpoints 3 n3 e f",
        "Cluster 2 n2, Endpoints 4 n4 e f, Listener",
        "Listener 5 n5, Routes r",
    ];
    assert_eq!(said, expected);

    let one_left = fleet.send(Cluster, "7", &[cluster("d", "f", "")]);
    assert_eq!(one_left, ["Cluster 7 n7", "Endpoints 4 n4 f"]);
    assert_eq!([fleet.held(Cluster), fleet.held(Endpoints)], [1, 1]);
}

#[test]
fn with_contours_bootstrap_each_cluster_has_its_own_stream() {
    let (fleet, said) = synced(Protocol::PerCluster);
    let expected = [
        "Runtime layer",
        "Runtime 1 n1 layer, Cluster",
        "Cluster 2 n2, Endpoints e, Endpoints f",
        "Endpoints 3 n3 e",
        "Endpoints 4 n4 f, Listener",
        "Listener 5 n5, Routes r",
    ];
    assert_eq!(said, expected);

    let one_changed = fleet.send(Cluster, "7", &[cluster("d", "f", "changed")]);
    assert_eq!(one_changed, ["Cluster 7 n7", "close e", "close f", "Endpoints f"]);
}

#[test]
fn a_reconnecting_envoy_says_what_it_holds() {
    let again = |protocol| synced(protocol).0.start().join(", ");
    assert_eq!(
        again(Protocol::Delta),
        "Runtime +layer layer@1, Cluster c@2 d@2, Endpoints +e +f e@3 f@4, Listener l@5, \
         Routes +r r@6"
    );
    assert_eq!(
        again(Protocol::Sotw),
        "Runtime 1 layer, Cluster 2, Endpoints 4 e f, Listener 5, Routes 6 r"
    );
    assert_eq!(
        again(Protocol::PerCluster),
        "Runtime 1 layer, Cluster 2, Endpoints 3 e, Endpoints 4 f, Listener 5, Routes 6 r"
    );
}

#[test]
fn a_reconnect_ends_when_the_last_stream_is_answered() {
    let (fleet, _) = synced(Protocol::PerCluster);
    fleet.start();
    fleet.send(Runtime, "1", &[named("layer")]);
    fleet.send(Cluster, "2", &[cluster("c", "e", ""), cluster("d", "f", "")]);
    fleet.send(Listener, "5", &[listener(vec![plain_chain("r")])]);
    fleet.send(Routes, "6", &[named("r")]);
    fleet.send(Endpoints, "3", &[named("e")]);
    assert!(!fleet.is_synced());
    fleet.send(Endpoints, "4", &[named("f")]);
    assert!(fleet.is_synced());
}

#[test]
fn only_a_tolerant_fleet_takes_silence_for_an_answer() {
    for tolerant in [false, true] {
        let (fleet, _) = synced(Protocol::Delta);
        if tolerant {
            fleet.tolerate_silence();
        }
        fleet.start();
        assert_eq!(fleet.is_synced(), tolerant);
    }
}
