//! Make before break.

use super::rig::*;

#[test]
fn a_cluster_without_an_assignment_gets_its_secret_and_holds_back_its_listener_until_accepted() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("s1, c2:s1, l2:c2");
    assert_eq!(rig.poll(), ["cds c2"]);
    rig.ask(Secret, "s1");
    assert_eq!(rig.poll(), ["sds s1"]);
    rig.ack(Secret);
    assert_eq!(rig.poll(), NOTHING);
    rig.ack(Cluster);
    assert_eq!(rig.poll(), ["lds l2"]);
}
use crate::protocol::Event;

/// Takes Envoy through the warming of a cluster that was just sent.
fn warm(rig: &mut Rig, assignment: &str) {
    rig.ask(Endpoints, assignment);
    assert_eq!(rig.poll(), [format!("eds {assignment}")]);
    rig.ack(Endpoints);
    rig.ack(Cluster);
}

#[test]
fn a_flip_adds_and_warms_then_switches_then_removes() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("e2, c2:e2, r1:c2, -c1, -e1");
    assert_eq!(rig.poll(), ["cds c2"]);
    warm(&mut rig, "e2");
    assert_eq!(rig.poll(), ["rds r1"]);
    rig.ack(Routes);
    assert_eq!(rig.poll(), ["cds -c1"]);
}

#[test]
fn a_changed_cluster_is_followed_by_its_unchanged_assignment_with_no_ack() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("c1=timeout:e1");
    assert_eq!(rig.poll(), ["cds c1", "eds e1"]);
    rig.publish("c2:e1");
    assert_eq!(rig.poll(), ["cds c2", "eds e1"]);
}

#[test]
fn endpoints_do_not_wait_for_clusters_or_routes() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("r1=2:c1, c2");
    assert_eq!(rig.poll(), ["cds c2", "rds r1"]);
    for pods in 0..3 {
        rig.publish(&format!("e1={pods}"));
        assert_eq!(rig.poll(), ["eds e1"]);
    }
}

#[test]
fn a_cluster_that_comes_back_before_its_removal_is_never_removed() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("r1, -c1, -e1");
    assert_eq!(rig.poll(), ["rds r1"]);
    rig.publish("e1, c1:e1, r1:c1");
    rig.ack(Routes);
    assert_eq!(rig.poll(), ["cds c1", "eds e1", "rds r1"]);
}

#[test]
fn a_cluster_that_comes_back_after_its_removal_warms_again() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("r1, -c1");
    rig.poll();
    rig.ack(Routes);
    assert_eq!(rig.poll(), ["cds -c1"]);
    rig.publish("c1:e1, r1:c1");
    assert_eq!(rig.poll(), ["cds c1", "eds e1"]);
    rig.ack(Cluster);
    rig.ack(Endpoints);
    assert_eq!(rig.poll(), NOTHING, "that ACK was for the removal");
    rig.ack(Cluster);
    assert_eq!(rig.poll(), ["rds r1"]);
}

#[test]
fn flips_faster_than_a_round_trip_starve_neither_routes_nor_removals() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("e2, c2:e2, r1:c2, -c1, -e1");
    assert_eq!(rig.poll(), ["cds c2"]);
    rig.publish("e3, c3:e3, r1:c3, -c2, -e2");
    assert_eq!(rig.poll(), ["cds c3"]);
    // The assignment has left the cache, and still comes: the route is about to use it.
    warm(&mut rig, "e2");
    assert_eq!(rig.poll(), ["rds r1"]);
    assert_eq!(rig.last_body(), "r1:c2");
    rig.publish("e4, c4:e4, r1:c4, -c3, -e3");
    rig.ack(Routes);
    assert_eq!(rig.poll(), ["cds c4", "cds -c1 -c3"]);
}

#[test]
fn a_cluster_that_will_not_warm_holds_back_only_its_routes_for_a_while_and_is_reported() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("r2");
    rig.ask(Routes, "r2");
    rig.poll();
    rig.ack(Routes);
    rig.publish("cdns, r1:cdns c1, r2:c1");
    assert_eq!(rig.poll(), ["cds cdns", "rds r2"]);
    rig.ack(Routes);
    assert_eq!(rig.wait(9), 0);
    assert_eq!(rig.poll(), NOTHING);
    assert_eq!(rig.wait(2), 1);
    assert_eq!(rig.poll(), ["rds r1"]);
    let stuck = Event::Stuck { node: "".into(), cluster: "cdns".into(), others: 0 };
    assert_eq!(rig.hub.take_effects().events, [stuck]);

    // No CDS answer comes any more, so a later cluster is judged by its endpoints.
    rig.publish("e2, c2:e2, r2:c2");
    assert_eq!(rig.poll(), ["cds c2"]);
    rig.ask(Endpoints, "e2");
    assert_eq!(rig.poll(), ["eds e2"]);
    rig.ack(Endpoints);
    rig.wait(4);
    assert_eq!(rig.poll(), ["rds r2"]);
    assert_eq!(rig.wait(20), 1);
    rig.ack(Cluster);
    rig.ack(Cluster);
    assert_eq!(rig.wait(1), 0);
}

#[test]
fn a_busy_envoy_is_asked_once_and_waited_for() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("cdns, r1:cdns");
    assert_eq!(rig.poll(), ["cds cdns"]);
    assert_eq!(rig.wait(60), 0);
    assert_eq!(rig.poll(), ["eds"]);
    rig.ack(Endpoints);
    assert_eq!(rig.wait(11), 1);
    assert_eq!(rig.poll(), ["rds r1"]);
}

#[test]
fn the_first_clusters_and_listeners_go_whole() {
    let clusters: Vec<_> = (0..5000).map(|n| format!("c{n}")).collect();
    let mut rig = Rig::new(DELTA_ADS, &format!("{}, lhttp, ltcp:c7", clusters.join(",")));
    rig.ask(Cluster, "");
    rig.ask(Listener, "");
    assert_eq!(rig.poll().len(), 1);
    assert_eq!(rig.unanswered[0].1.items.len(), 5000);
    rig.ack(Cluster);
    assert_eq!(rig.poll(), ["lds lhttp ltcp"]);
}

#[test]
fn a_cluster_stays_while_a_draining_listener_keeps_its_route_table() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("l1=2, -r1, -c1");
    assert_eq!(rig.poll(), ["lds l1"]);
    rig.ack(Listener);
    assert_eq!(rig.poll(), ["rds -r1"]);
    rig.ack(Routes);
    assert_eq!(rig.poll(), NOTHING);
    rig.unsubscribe(Routes, "r1");
    assert_eq!(rig.poll(), ["cds -c1"]);
}

#[test]
fn the_cluster_of_a_listener_stays_until_the_next_version_has_warmed() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("ctcp, l1:r1 ctcp");
    rig.poll();
    rig.ack(Cluster);
    assert_eq!(rig.poll(), ["lds l1"]);
    rig.ack(Listener);
    rig.publish("s1, l1:r1 s1, -ctcp");
    assert_eq!(rig.poll(), ["lds l1"]);
    rig.ask(Secret, "s1");
    rig.ack(Listener);
    assert_eq!(rig.poll(), ["sds s1"]);
    rig.ack(Secret);
    assert_eq!(rig.poll(), ["cds -ctcp"]);
}

#[test]
fn a_listener_gives_up_its_port_before_another_takes_it() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("l2:r1, -l1");
    assert_eq!(rig.poll(), ["lds -l1", "lds l2"]);
}

#[test]
fn the_separate_streams_of_a_connection_are_ordered_too() {
    let mut rig = Rig::new(DELTA_ADS, "c1, r1:c1");
    let (cds, rds) = (rig.open(false, Some(Cluster)), rig.open(false, Some(Routes)));
    rig.on(cds).ask(Cluster, "");
    rig.poll();
    rig.ack(Cluster);
    rig.on(rds).ask(Routes, "r1");
    rig.poll();
    rig.ack(Routes);

    rig.publish("e2, c2:e2, r1:c2, -c1");
    assert_eq!(rig.on(rds).poll(), NOTHING);
    assert_eq!(rig.on(cds).poll(), ["cds c1 c2"]);
    rig.ack(Cluster);
    assert_eq!(rig.on(rds).poll(), NOTHING);
    rig.open(false, Some(Endpoints));
    rig.ask(Endpoints, "e2");
    assert_eq!(rig.poll(), ["eds e2"]);
    rig.ack(Endpoints);
    assert_eq!(rig.on(rds).poll(), ["rds r1"]);
    assert_eq!(rig.on(cds).poll(), NOTHING);
    rig.on(rds).ack(Routes);
    assert_eq!(rig.on(cds).poll(), ["cds c2"]);
}

#[test]
fn first_listeners_do_not_wait_for_ever_on_an_envoy_that_has_nothing_else_to_answer() {
    let mut rig = Rig::new(DELTA_ADS, "c1, l1:c1");
    rig.ask(Cluster, "");
    rig.ask(Listener, "");
    assert_eq!(rig.poll(), ["cds c1"]);
    rig.wait(3);
    assert_eq!(rig.poll(), NOTHING);
    assert_eq!(rig.wait(11), 1);
    assert_eq!(rig.poll(), ["lds l1"]);
}
