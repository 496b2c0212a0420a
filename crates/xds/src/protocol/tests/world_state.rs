//! State-of-the-world.

use super::rig::*;
use crate::protocol::Event;

#[test]
fn a_removed_cluster_is_repeated_until_no_route_uses_it() {
    let mut rig = Rig::loaded(SOTW_ADS);
    rig.publish("c2, r1:c2, -c1");
    assert_eq!(rig.poll(), ["cds c1 c2"]);
    rig.ack(Cluster);
    assert_eq!(rig.poll(), ["rds r1"]);
    rig.ack(Routes);
    assert_eq!(rig.poll(), ["cds c2"]);
}

#[test]
fn only_new_and_changed_assignments_are_sent() {
    let mut rig = Rig::loaded(SOTW_ADS);
    rig.publish("e2");
    rig.ask(Endpoints, "e1 e2");
    assert_eq!(rig.poll(), ["eds e2"]);
    rig.publish("e1=2");
    assert_eq!(rig.poll(), ["eds e1"]);
    rig.ask(Endpoints, "");
    rig.publish("e1=3");
    assert_eq!(rig.poll(), NOTHING);
}

#[test]
fn an_assignment_in_use_is_never_replaced_by_an_empty_one() {
    let mut rig = Rig::loaded(SOTW_ADS);
    rig.publish("-e1");
    assert_eq!(rig.poll(), NOTHING);
}

#[test]
fn a_culprit_that_envoy_names_falls_back_to_its_accepted_version() {
    let mut rig = Rig::loaded(SOTW_ADS);
    rig.publish("c1=bad:e1, c2");
    rig.poll();
    rig.nack(Cluster, "Error adding/updating cluster(s) c1: bad CA");
    assert_eq!(rig.rejected(), ["c1: Error adding/updating cluster(s) c1: bad CA"]);
    assert_eq!(rig.poll(), NOTHING);
    rig.publish("c3");
    rig.poll();
    rig.unanswered.retain(|(_, response)| response.kind == Cluster);
    assert_eq!(rig.last_body(), "c1:e1, c2, c3");
}

#[test]
fn an_unnamed_culprit_is_found_by_halving_with_no_cluster_left_out() {
    let mut rig = Rig::loaded(SOTW_ADS);
    rig.publish(&(100..356).map(|n| format!("c{n}")).collect::<Vec<_>>().join(","));
    let mut responses = Vec::new();
    while let [response] = &rig.poll()[..] {
        assert!(response.starts_with("cds c1 ") && responses.len() < 20);
        if response.contains("c222") {
            rig.nack(Cluster, "bad")
        } else {
            rig.ack(Cluster)
        }
        responses.push(response.split(' ').count() - 1);
    }
    assert_eq!(responses.last(), Some(&256));
    assert_eq!(rig.rejected(), ["c222: bad"]);
}

#[test]
fn an_error_that_comes_with_the_answer_to_several_responses_blames_nothing_yet() {
    let mut rig = Rig::loaded(SOTW_ADS);
    for change in ["c2=bad", "-c2, c3"] {
        rig.publish(change);
        rig.poll();
    }
    rig.unanswered.pop_front();
    rig.nack(Cluster, "bad");
    assert_eq!(rig.poll(), ["cds c1 c3"]);
    rig.ack(Cluster);
    assert_eq!([rig.poll(), rig.rejected()], [NOTHING; 2]);
}

#[test]
fn a_response_that_repeats_an_unanswered_cluster_is_followed_by_its_assignment_too() {
    let mut rig = Rig::loaded(SOTW_ADS);
    rig.publish("c1=2:e1, c2=bad");
    assert_eq!(rig.poll(), ["cds c1 c2", "eds e1"]);
    rig.publish("-c2");
    assert_eq!(rig.poll(), ["cds c1", "eds e1"]);
}

#[test]
fn no_cluster_is_left_out_for_an_envoy_whose_accepted_state_is_unknown() {
    let mut rig = Rig::new(SOTW_ADS, "c1, c2");
    rig.resume("c1");
    assert_eq!(rig.poll(), ["cds c1 c2"]);
    rig.nack(Cluster, "bad");
    assert_eq!(rig.poll(), NOTHING);
    assert!(matches!(rig.hub.take_effects().events[..], [Event::RejectedUnnamed { .. }]));
    rig.publish("c3");
    assert_eq!(rig.poll(), ["cds c1 c2 c3"]);
}

#[test]
fn separate_streams_that_come_back_get_clusters_and_routes_close_together() {
    let mut rig = Rig::new(SOTW_ADS, "c2, r1:c2");
    let cds = rig.open(false, Some(Cluster));
    rig.resume("c1");
    assert_eq!(rig.poll(), NOTHING);
    let rds = rig.open(false, Some(Routes));
    rig.resume("r1:c1");
    assert_eq!(rig.poll(), NOTHING);
    assert_eq!(rig.on(cds).poll(), ["cds c2"]);
    rig.ack(Cluster);
    assert_eq!(rig.on(rds).poll(), ["rds r1"]);
}
