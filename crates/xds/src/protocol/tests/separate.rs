//! Separate streams that are on other connections, or slow to come back.

use super::rig::*;
use crate::protocol::StreamId;

/// Takes an Envoy with separate streams up to accepting `c2`. Returns its RDS stream.
fn with_new_cluster() -> (Rig, StreamId) {
    let mut rig = Rig::new(DELTA_ADS, "r1");
    let rds = rig.open(false, Some(Routes));
    rig.ask(Routes, "r1");
    rig.poll();
    rig.ack(Routes);
    rig.open(false, Some(Cluster));
    rig.ask(Cluster, "");
    rig.publish("e2, c2:e2, r1:c2");
    assert_eq!(rig.poll(), ["cds c2"]);
    rig.wait(5);
    rig.ack(Cluster);
    assert_eq!(rig.on(rds).poll(), NOTHING);
    (rig, rds)
}

#[test]
fn a_route_waits_only_briefly_for_an_assignment_on_another_connection() {
    let (mut rig, rds) = with_new_cluster();
    rig.connection = rig.hub.connect();
    rig.open(false, Some(Endpoints));
    rig.ask(Endpoints, "e2");
    assert_eq!(rig.wait(2), 0);
    assert_eq!(rig.on(rds).poll(), ["rds r1"]);
}

#[test]
fn a_route_goes_on_waiting_for_an_assignment_on_its_own_connection() {
    let (mut rig, rds) = with_new_cluster();
    let eds = rig.open(false, Some(Endpoints));
    rig.ask(Endpoints, "e2");
    rig.poll();
    rig.wait(5);
    assert_eq!(rig.on(rds).poll(), NOTHING);
    rig.on(eds).ack(Endpoints);
    assert_eq!(rig.on(rds).poll(), ["rds r1"]);
}

#[test]
fn after_a_reconnect_a_route_waits_for_its_new_cluster_and_not_for_streams_that_back_off() {
    let mut rig = Rig::new(SOTW_ADS, "e2, e3, c2:e2, c3:e3, r1:c2 c3");
    let rds = rig.open(false, Some(Routes));
    rig.resume("r1:c1 c3");
    let cds = rig.open(false, Some(Cluster));
    rig.resume("c1:e1, c3:e3");
    assert_eq!(rig.poll(), ["cds c2 c3"]);
    let eds = rig.open(false, Some(Endpoints));
    rig.ask(Endpoints, "e2");
    rig.on(cds).ack(Cluster);
    assert_eq!(rig.on(rds).poll(), NOTHING);
    assert_eq!(rig.on(eds).poll(), ["eds e2"]);
    rig.ack(Endpoints);
    assert_eq!(rig.on(rds).poll(), ["rds r1"]);
}

#[test]
fn the_first_clusters_after_a_reconnect_wait_a_while_for_the_stream_of_every_table() {
    let endings: [fn(&mut Rig); 2] = [
        |rig| _ = rig.wait(3),
        |rig| {
            rig.open(false, Some(Routes));
            rig.resume("r2:c1");
        },
    ];
    for end in endings {
        let mut rig = Rig::new(SOTW_ADS, "c2, r1, r2:c2");
        let cds = rig.open(false, Some(Cluster));
        rig.resume("c1");
        rig.open(false, Some(Routes));
        rig.resume("r1");
        assert_eq!(rig.on(cds).poll(), NOTHING);
        end(&mut rig);
        assert_eq!(rig.on(cds).poll(), ["cds c2"]);
    }
}

#[test]
fn a_new_cluster_waits_for_its_own_stream_though_another_has_its_assignment() {
    let mut rig = Rig::new(SOTW_ADS, "c1:e1, e1, r1:c1");
    let open = |rig: &mut Rig, kind, names, response| {
        let stream = rig.open(false, Some(kind));
        rig.ask(kind, names);
        assert_eq!(rig.poll(), [response]);
        rig.ack(kind);
        stream
    };
    let cds = open(&mut rig, Cluster, "", "cds c1");
    open(&mut rig, Endpoints, "e1", "eds e1");
    let rds = open(&mut rig, Routes, "r1", "rds r1");

    rig.publish("c2:e1, r1:c2, -c1");
    assert_eq!(rig.on(cds).poll(), ["cds c1 c2"]);
    rig.ack(Cluster);
    assert_eq!(rig.on(rds).poll(), NOTHING);
    open(&mut rig, Endpoints, "e1", "eds e1");
    assert_eq!(rig.on(rds).poll(), ["rds r1"]);
}
