//! Reconnecting, to a replica that has never seen this Envoy.

use super::rig::*;
use crate::protocol::Request;

const WORLD: &str = "e1, c1:e1, r1:c1, s1, l1:r1 s1";

fn resume_all(rig: &mut Rig) {
    ["c1:e1", "e1", "l1:r1 s1", "r1:c1", "s1"].into_iter().for_each(|held| rig.resume(held));
}

#[test]
fn an_unchanged_reconnect_is_answered_and_downloads_nothing() {
    let mut rig = Rig::new(DELTA_ADS, WORLD);
    resume_all(&mut rig);
    assert_eq!(rig.poll(), ["cds", "eds", "lds", "sds", "rds"]);
    rig.wait(30);
    assert_eq!(rig.poll(), NOTHING);
}

#[test]
fn what_was_deleted_meanwhile_is_removed_once_the_old_route_is_replaced() {
    let mut rig = Rig::new(DELTA_ADS, "r1, s1, l1:r1 s1");
    rig.resume("c1:e1");
    assert_eq!(rig.poll(), ["cds"], "the routes that Envoy holds are not known yet");
    ["e1", "l1:r1 s1", "r1:c1", "s1"].into_iter().for_each(|held| rig.resume(held));
    assert_eq!(rig.poll(), ["eds", "lds", "sds", "rds r1"]);
    rig.ack(Routes);
    assert_eq!(rig.poll(), ["cds -c1"]);
}

#[test]
fn a_cluster_that_changed_meanwhile_is_followed_by_the_assignment_that_envoy_has() {
    let mut rig = Rig::new(DELTA_ADS, "e1, c1=2:e1");
    rig.resume("c1:e1");
    assert_eq!(rig.poll(), ["cds c1"]);
    rig.resume("e1");
    assert_eq!(rig.poll(), ["eds e1"]);
}

#[test]
fn a_cluster_from_elsewhere_is_followed_by_its_client_certificate() {
    let mut rig = Rig::new(DELTA_ADS, "s1, c1=2:s1");
    ["c1:s1", "s1"].into_iter().for_each(|held| rig.resume(held));
    assert_eq!(rig.poll(), ["cds c1", "sds s1"]);
}

#[test]
fn eds_before_cds_means_a_warming_cluster_so_every_assignment_is_sent() {
    let mut rig = Rig::new(DELTA_ADS, "e1, c1:e1, c2, r1:c2");
    rig.resume("e1, egone");
    rig.resume("r1:c1");
    assert_eq!(rig.poll(), ["eds e1", "eds -egone", "rds"]);
    rig.resume("c1:e1");
    assert_eq!(rig.poll(), ["cds c2"]);
    rig.ack(Cluster);
    assert_eq!(rig.poll(), ["rds r1"]);
}

#[test]
fn an_envoy_that_a_stuck_cluster_keeps_from_asking_still_gets_clusters() {
    let mut rig = Rig::new(DELTA_ADS, "c2, l1");
    rig.resume("l1");
    assert_eq!(rig.poll(), ["lds"]);
    rig.ack(Listener);
    rig.wait(10);
    assert_eq!(rig.poll(), ["cds c2"]);
    rig.resume("c1, c2");
    assert_eq!(rig.poll(), ["cds -c1"]);
}

#[test]
fn an_envoy_that_was_cut_off_while_starting_gets_its_assignments_again() {
    let mut rig = Rig::new(DELTA_ADS, WORLD);
    rig.resume("c1:e1");
    rig.resume("e1");
    assert_eq!(rig.poll(), ["cds", "eds"]);
    rig.wait(10);
    assert_eq!(rig.poll(), ["eds e1"]);
}

#[test]
fn a_listener_from_elsewhere_is_followed_by_its_routes_and_secrets_and_one_of_ours_is_not() {
    let mut rig = Rig::new(DELTA_ADS, "e1, c1:e1, r1:c1, s1, l1=2:r1 s1");
    resume_all(&mut rig);
    assert_eq!(rig.poll(), ["cds", "eds", "lds l1", "sds s1", "rds r1"]);
    [Listener, Secret, Routes].into_iter().for_each(|kind| rig.ack(kind));
    rig.publish("l1=3:r1 s1");
    assert_eq!(rig.poll(), ["lds l1"]);
}

#[test]
fn a_missing_name_is_answered_and_sent_when_it_appears() {
    for shape in [DELTA_ADS, SOTW_ADS] {
        let mut rig = Rig::new(shape, WORLD);
        rig.ask(Secret, "s2");
        assert_eq!(rig.poll(), ["sds -s2"]);
        rig.publish("s2");
        assert_eq!(rig.poll(), ["sds s2"]);
    }
}

#[test]
fn an_empty_first_request_for_secrets_on_ads_is_no_wildcard() {
    let mut rig = Rig::new(DELTA_ADS, WORLD);
    rig.ask(Secret, "");
    assert_eq!(rig.poll(), ["sds"]);
}

#[test]
fn a_name_that_is_subscribed_again_is_sent_again() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.ask(Endpoints, "e1");
    assert_eq!(rig.poll(), ["eds e1"]);
}

#[test]
fn a_nonce_of_another_replica_acknowledges_nothing() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("c2, r1:c2");
    assert_eq!(rig.poll(), ["cds c2"]);
    for nonce in [7, u64::MAX] {
        rig.request(Request { nonce: Some(nonce), ..Request::new(Cluster) });
        assert_eq!(rig.poll(), NOTHING);
    }
}
