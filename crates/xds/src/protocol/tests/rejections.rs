//! NACKs on delta.

use super::rig::*;

#[test]
fn a_rejected_batch_is_sent_again_singly_and_the_culprit_never_again() {
    let mut rig = Rig::new(DELTA_ADS, "r1, r2, r3");
    rig.ask(Routes, "r1 r2 r3");
    assert_eq!(rig.poll(), ["rds r1 r2 r3"]);
    rig.nack(Routes, "bad regex");
    assert_eq!(rig.rejected(), NOTHING);
    assert_eq!(rig.poll(), ["rds r1", "rds r2", "rds r3"]);
    rig.ack(Routes);
    rig.nack(Routes, "bad regex");
    rig.ack(Routes);
    rig.wait(60);
    assert_eq!(rig.poll(), NOTHING);
    assert_eq!(rig.rejected(), ["r2: bad regex"]);
    rig.publish("r3=2");
    assert_eq!(rig.poll(), ["rds r3"]);
}

#[test]
fn updates_go_one_to_a_response_so_that_envoy_never_lists_a_wrong_version() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("c2, c3");
    assert_eq!(rig.poll(), ["cds c2", "cds c3"]);
}

#[test]
fn a_rejected_flood_is_repaired_within_a_window() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish(&(2..1002).map(|n| format!("c{n}")).collect::<Vec<_>>().join(","));
    assert_eq!(rig.poll().len(), 1);
    rig.nack(Cluster, "bad");
    let mut sent = Vec::new();
    while let window @ [_, ..] = &rig.poll()[..] {
        assert!(window.len() <= 256);
        for response in window {
            if response == "cds c700" { rig.nack(Cluster, "bad") } else { rig.ack(Cluster) }
        }
        sent.extend_from_slice(window);
    }
    assert_eq!(sent.len(), 1000);
    assert_eq!(rig.rejected(), ["c700: bad"]);
}

#[test]
fn a_rejected_cluster_does_not_freeze_its_route_table() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("c2, r1:c1 c2");
    rig.poll();
    rig.nack(Cluster, "bad CA");
    assert_eq!(rig.poll(), ["rds r1"]);
}

#[test]
fn a_rejected_route_keeps_the_clusters_of_the_version_that_envoy_holds() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("r1=bad, -c1");
    rig.poll();
    rig.nack(Routes, "bad");
    rig.wait(60);
    assert_eq!(rig.poll(), NOTHING);
    rig.publish("r1=good");
    assert_eq!(rig.poll(), ["rds r1"]);
    rig.ack(Routes);
    assert_eq!(rig.poll(), ["cds -c1"]);
}

#[test]
fn the_rejection_of_an_outdated_version_blames_nothing() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("r1=bad:c1");
    rig.poll();
    rig.publish("r1=good:c1");
    rig.nack(Routes, "bad");
    assert_eq!(rig.rejected(), NOTHING);
    assert_eq!(rig.poll(), ["rds r1"]);
}

#[test]
fn a_rejection_ends_with_a_removal_an_ack_or_the_last_envoy() {
    let endings: [fn(&mut Rig); 6] = [
        |rig| {
            rig.publish("e1=3");
            rig.poll();
            rig.ack(Endpoints);
        },
        |rig| {
            rig.publish("e1=3");
            rig.hub.close(rig.stream);
        },
        |rig| rig.publish("-e1"),
        |rig| rig.unsubscribe(Endpoints, "e1"),
        |rig| rig.hub.close(rig.stream),
        |rig| {
            rig.ask(Endpoints, "e1");
            rig.poll();
            rig.ack(Endpoints);
        },
    ];
    for end in endings {
        let mut rig = Rig::loaded(DELTA_ADS);
        rig.publish("e1=2");
        rig.poll();
        rig.nack(Endpoints, &"é".repeat(2000));
        assert_eq!(rig.hub.rejections()[0].message.len(), 1024);
        assert!(rig.hub.take_effects().rejections_changed);

        let first = rig.stream;
        let second = rig.open(true, None);
        rig.ask(Endpoints, "e1");
        rig.poll();
        rig.nack(Endpoints, "bad");
        rig.hub.close(second);
        assert!(!rig.hub.take_effects().rejections_changed);

        end(rig.on(first));
        assert_eq!(rig.rejected(), NOTHING);
        assert!(rig.hub.take_effects().rejections_changed);
    }
}

#[test]
fn a_rejection_outlasts_a_neighbours_edit_and_takes_the_latest_reason() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("r1=bad:c1");
    rig.poll();
    rig.nack(Routes, "first");
    rig.hub.take_effects();
    rig.publish("r1=bad+neighbour:c1");
    assert_eq!(rig.poll(), ["rds r1"]);
    assert_eq!(rig.rejected(), ["r1: first"]);
    assert!(!rig.hub.take_effects().rejections_changed);
    rig.nack(Routes, "second");
    assert_eq!(rig.rejected(), ["r1: second"]);
    assert!(rig.hub.take_effects().rejections_changed);
}

#[test]
fn a_rejected_batch_of_assignments_that_have_left_the_cache_is_split_too() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("e2, e3, c2:e2, c3:e3");
    rig.poll();
    rig.publish("r1:c1 c2 c3");
    rig.publish("-e2, -e3");
    rig.ask(Endpoints, "e2 e3");
    assert_eq!(rig.poll(), ["eds e2 e3"]);
    rig.nack(Endpoints, "bad");
    assert_eq!(rig.poll(), ["eds e2", "eds e3"]);
}
