//! Listeners that find their route tables through scopes.

use super::rig::*;
use crate::protocol::Request;

const SHARDED: &str = "c1, r1:c1, r2, k1:r1, k2:r2, l1:k1 k2 r1 r2";

fn sharded(rig: &mut Rig) {
    for (kind, names) in [(Cluster, ""), (Listener, ""), (Scopes, ""), (Routes, "r1 r2")] {
        rig.ask(kind, names);
        assert_eq!(rig.poll().len(), 1);
        rig.ack(kind);
    }
}

#[test]
fn scopes_go_in_one_response_between_their_listener_and_their_tables() {
    for (shape, expected) in [
        (DELTA_ADS, ["lds l2", "srds k3 k4", "rds r1"]),
        (SOTW_ADS, ["lds l1 l2", "srds k1 k2 k3 k4", "rds r1"]),
    ] {
        let mut rig = Rig::new(shape, SHARDED);
        sharded(&mut rig);
        rig.publish("r1=2:c1, r3, r4, k3:r3, k4:r4, l2:k3 k4 r3 r4");
        assert_eq!(rig.poll(), expected);
    }
}

#[test]
fn a_changed_listener_is_followed_by_its_scopes_and_not_by_their_tables() {
    let mut rig = Rig::new(DELTA_ADS, SHARDED);
    sharded(&mut rig);
    rig.publish("l1=2:k1 k2 r1 r2");
    assert_eq!(rig.poll(), ["lds l1", "srds k1 k2"]);
}

#[test]
fn a_scope_is_removed_after_its_listener_and_never_as_the_last() {
    let mut rig = Rig::new(DELTA_ADS, SHARDED);
    rig.publish("r3, k3:r3, l2:k3 r3");
    sharded(&mut rig);
    rig.publish("-l2, -k3, -r3");
    assert_eq!(rig.poll(), ["lds -l2"]);
    rig.ack(Listener);
    assert_eq!(rig.poll(), ["srds -k3"]);
    rig.publish("-l1, -k1, -k2");
    assert_eq!(rig.poll(), ["lds -l1"]);
    rig.ack(Listener);
    rig.wait(30);
    assert_eq!(rig.poll(), NOTHING);
}

#[test]
fn a_replica_without_scopes_answers_and_leaves_an_envoy_its_own() {
    let mut rig = Rig::new(DELTA_ADS, "r9, l1:r9");
    rig.resume("k1:r1, k2:r2");
    assert_eq!(rig.poll(), ["srds"]);
    rig.wait(30);
    assert_eq!(rig.poll(), NOTHING);

    for (resumed, expected) in [(true, &NOTHING[..]), (false, &["srds"])] {
        let mut rig = Rig::new(SOTW_ADS, "r9, l1:r9");
        rig.request(Request { resumed, ..Request::new(Scopes) });
        assert_eq!(rig.poll(), expected);
    }
}

#[test]
fn a_listener_that_is_new_after_a_reconnect_is_followed_by_the_scopes_that_envoy_lists() {
    for (listener, expected) in [
        ("l1:r9", &["cds", "lds l1", "srds k1 k2", "rds r1", "rds r2"][..]),
        ("l9", &["cds", "lds -l9", "lds l1", "srds k1 k2", "rds"]),
    ] {
        let mut rig = Rig::new(DELTA_ADS, SHARDED);
        ["c1", listener, "k1:r1, k2:r2", "r1:c1, r2"].into_iter().for_each(|held| rig.resume(held));
        assert_eq!(rig.poll(), expected);
    }
}

#[test]
fn the_old_listener_keeps_its_clusters_until_the_new_one_has_its_scopes_and_tables() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("c2, l1:c2");
    rig.poll();
    rig.ack(Cluster);
    rig.poll();
    rig.ack(Listener);
    rig.publish("r2, k2:r2, l1:k2 r2, -c2");
    assert_eq!(rig.poll(), ["lds l1"]);
    rig.ask(Scopes, "");
    rig.ack(Listener);
    assert_eq!(rig.poll(), ["srds k2"]);
    rig.ask(Routes, "r2");
    rig.ack(Scopes);
    assert_eq!(rig.poll(), ["rds r2"]);
    rig.ack(Routes);
    assert_eq!(rig.poll(), ["cds -c2"]);
}

#[test]
fn so_does_one_that_a_reconnect_hides_behind_a_listener_that_warms() {
    let mut rig = Rig::new(DELTA_ADS, "r2, k2:r2, l1:k2 r2");
    ["c1", "l1:k2 r2"].into_iter().for_each(|held| rig.resume(held));
    [Scopes, Routes].into_iter().for_each(|kind| rig.ask(kind, ""));
    assert_eq!(rig.poll(), ["cds", "lds", "srds k2", "rds"]);
    rig.ask(Routes, "r2");
    [Scopes, Routes].into_iter().for_each(|kind| rig.ack(kind));
    assert_eq!(rig.poll(), ["rds r2"]);
    rig.ack(Routes);
    assert_eq!(rig.poll(), ["cds -c1"]);
}

#[test]
fn scopes_that_get_no_answer_hold_back_no_listener() {
    let mut rig = Rig::loaded(SOTW_ADS);
    rig.publish("l1=2:r1");
    assert_eq!(rig.poll(), ["lds l1"]);
    rig.publish("l1=3:r1");
    rig.request(Request { resumed: true, ..Request::new(Scopes) });
    rig.ack(Listener);
    assert_eq!(rig.poll(), ["lds l1"]);
}

#[test]
fn scopes_that_were_to_follow_a_listener_and_have_all_gone_are_not_answered_as_removed() {
    let mut rig = Rig::new(DELTA_ADS, "r1, k1:r1, l1:k1 r1");
    rig.ask(Listener, "");
    assert_eq!(rig.poll(), ["lds l1"]);
    rig.publish("l1, -k1, -r1");
    rig.ask(Scopes, "");
    assert_eq!(rig.poll(), ["srds"]);
}

#[test]
fn a_listener_whose_scopes_never_come_releases_no_cluster_of_the_one_before() {
    let mut rig = Rig::new(SOTW_ADS, "c1, l1:c1");
    for kind in [Cluster, Listener] {
        rig.ask(kind, "");
        rig.poll();
        rig.ack(kind);
    }
    rig.wait(3);
    rig.publish("r1, k1:r1, l1:k1 r1, -c1");
    assert_eq!(rig.poll(), ["lds l1"]);
    rig.publish("l1, -k1, -r1");
    rig.request(Request { resumed: true, ..Request::new(Scopes) });
    rig.ack(Listener);
    assert_eq!(rig.poll(), ["lds l1"]);
    rig.ack(Listener);
    assert_eq!(rig.poll(), ["cds"]);
}
