use Type::Endpoints;

use super::*;

fn assignment(name: &str, pods: &str) -> Vec<u8> {
    message(&[(1, name.as_bytes()), (2, pods.as_bytes())])
}

/// Two Envoys that want the assignments `e` and `f`.
fn pair(protocol: Protocol) -> Fleet {
    let fleet = Fleet::speaking(protocol, 2, &[]);
    for envoy in 0..2 {
        fleet.shared.state.lock().connect(envoy);
        fleet.send_to(envoy, Type::Cluster, "1", &[cluster("c", "e", ""), cluster("d", "f", "")]);
    }
    fleet
}

#[test]
fn a_change_arrives_when_the_last_envoy_has_a_version_that_holds_it() {
    for protocol in [Protocol::Delta, Protocol::Sotw, Protocol::PerCluster] {
        let fleet = pair(protocol);
        let mut ticket = fleet.expect(Endpoints, "e", "new").0;
        fleet.send_to(0, Endpoints, "2", &[assignment("e", "new")]);
        fleet.send_to(0, Endpoints, "3", &[assignment("e", "new and newer")]);
        fleet.send_to(1, Endpoints, "1", &[assignment("e", "old")]);
        fleet.send_to(1, Endpoints, "1", &[assignment("f", "new")]);
        assert!(ticket.try_recv().is_err(), "{protocol:?}");
        fleet.send_to(1, Endpoints, "3", &[assignment("e", "new and newer")]);
        assert!(ticket.try_recv().is_ok(), "{protocol:?}");
        assert_eq!(fleet.take_tally().unwrap().resources, 5);
        assert!(fleet.shared.state.lock().expected.is_empty());
    }
}

#[test]
fn a_resource_that_is_merely_sent_again_carries_no_change() {
    let fleet = pair(Protocol::Sotw);
    let send = |version, pods| {
        for envoy in 0..2 {
            let both = [assignment("e", "pod"), assignment("f", pods)];
            fleet.send_to(envoy, Endpoints, version, &both);
        }
    };
    send("2", "old");
    fleet.await_change(Endpoints, "pod");
    let mut ticket = fleet.awaited.lock().take().unwrap().0;
    send("3", "other");
    assert!(ticket.try_recv().is_err());
    send("4", "pod");
    assert!(ticket.try_recv().is_ok());
}

#[test]
fn a_version_is_recorded_once_for_the_whole_fleet() {
    let fleet = pair(Protocol::Delta);
    fleet.record();
    let body = assignment("e", "pod");
    for envoy in 0..2 {
        fleet.send_to(envoy, Endpoints, "2", std::slice::from_ref(&body));
    }
    let recorded = Recorded { kind: Endpoints, name: "e".into(), body: body.into() };
    assert_eq!(fleet.take_recorded(), [recorded]);
    assert_eq!(fleet.take_recorded(), []);
}
