//! What replicas learn of each other and of their zones.

use super::*;
use crate::NoteError;

const NOTE: &str = "leases/projectcontour/note";

fn note(replica: &Replica) -> crate::Note {
    replica.pipeline.handle.note(Key::new("projectcontour", "note"))
}

fn zone_of(replica: &Replica, node: &str) -> Option<String> {
    replica.pipeline.handle.zone_of_node(node).map(|zone| zone.to_string())
}

fn in_zone(zone: &str) -> serde_json::Value {
    json!({"metadata": {"labels": {"topology.kubernetes.io/zone": zone, "other": "x"}}})
}

#[tokio::test(start_paused = true)]
async fn racing_edits_of_a_note_are_all_kept() {
    let world = World::with(&[]);
    world.server.put(NOTE, json!({"metadata": {"annotations": {"theirs": "kept"}}}));
    let (slow, quick) = (world.synced(options()).await, world.synced(options()).await);
    slow.link.fail_times("PUT", 1, Trouble::Slow(1));
    let (mut first, mut second) = (note(&slow), note(&quick));
    let outcomes = tokio::join!(
        first.update(|text| Some(format!("{text}a"))),
        second.update(|text| Some(format!("{text}b"))),
    );
    assert_eq!(outcomes, (Ok(()), Ok(())));
    let annotations = &world.server.get(NOTE)["metadata"]["annotations"];
    assert_eq!(*annotations, json!({"theirs": "kept", "isoline-replicas": "ba"}));
}

#[tokio::test(start_paused = true)]
async fn a_note_is_forbidden_only_if_it_has_never_worked() {
    let world = World::with(&[]);
    let replica = world.synced(options()).await;
    let (mut note, edit) = (note(&replica), |_: &str| Some("text".to_owned()));
    replica.link.fail_times("POST", 1, Trouble::Code(403));
    assert!(matches!(note.update(edit).await, Err(NoteError::Forbidden { verb: "create", .. })));
    assert_eq!(note.update(edit).await, Ok(()));
    for trouble in [Trouble::Code(403), Trouble::Slow(100)] {
        replica.link.fail_times("leases", 1, trouble);
        assert_eq!(note.update(edit).await, Err(NoteError::Unavailable));
    }
}

#[tokio::test(start_paused = true)]
async fn zones_are_known_before_the_start_and_follow_their_nodes() {
    let world = World::with(&["nodes//bare"]);
    ["nodes//one", "nodes//two"].iter().for_each(|id| world.server.put(id, in_zone("a")));
    let replica = world.start(options());
    replica.link.fail_times("nodes", 1, Trouble::Slow(5));
    pass(4.0).await;
    assert_eq!(replica.events(), [""; 0]);
    pass(2.0).await;
    assert_eq!(replica.events(), ["synced"]);
    let zones = || ["one", "two", "bare"].map(|node| zone_of(&replica, node).unwrap_or_default());
    assert_eq!(zones(), ["a", "a", ""]);
    world.server.delete("nodes//one");
    world.server.put("nodes//bare", in_zone("b"));
    pass(0.1).await;
    assert_eq!(zones(), ["", "a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn forbidden_nodes_are_asked_for_once_and_mentioned_only_when_needed() {
    let world = World::with(&[]);
    let replica = world.start(options());
    replica.link.fail("nodes", Trouble::Code(403));
    pass(0.1).await;
    assert_eq!(replica.events(), ["synced"]);
    pass(600.0).await;
    assert_eq!((replica.link.count("nodes"), world.logged("nodes").len()), (2, 0));
    assert_eq!([zone_of(&replica, "one"), zone_of(&replica, "two")], [None, None]);
    assert_eq!(world.logged("nodes").len(), 1);
    assert!(replica.pipeline.handle.watch_age() <= Duration::from_secs(20));
}

#[tokio::test(start_paused = true)]
async fn nodes_that_may_be_listed_but_not_watched_count_as_forbidden() {
    let world = World::with(&[]);
    world.server.put("nodes//one", in_zone("a"));
    let replica = world.start(options());
    replica.link.fail("nodes?watch", Trouble::Code(403));
    pass(600.0).await;
    assert_eq!(replica.events(), ["synced"]);
    assert_eq!((replica.link.count("nodes"), world.logged("nodes").len()), (3, 0));
    assert_eq!(zone_of(&replica, "one"), None);
    assert_eq!(world.logged("nodes").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_403_after_nodes_have_been_watched_is_waited_out() {
    let world = World::with(&[]);
    let replica = world.synced(options()).await;
    replica.link.fail_times("nodes?watch", 2, Trouble::Code(403));
    pass(60.0).await;
    world.server.put("nodes//one", in_zone("a"));
    pass(1.0).await;
    assert_eq!(zone_of(&replica, "one").as_deref(), Some("a"));
}

#[tokio::test(start_paused = true)]
async fn nodes_that_cannot_be_read_delay_the_start_only_briefly_and_are_read_later() {
    for trouble in [Trouble::Code(500), Trouble::Code(404), Trouble::Slow(1000)] {
        let world = World::with(&[]);
        world.server.put("nodes//one", in_zone("a"));
        let replica = world.start(options());
        replica.link.fail("nodes", trouble);
        pass(10.5).await;
        assert_eq!(replica.events(), ["synced"]);
        assert_eq!(world.logged("without the zones").len(), 1);
        replica.link.mend();
        pass(300.0).await;
        assert_eq!(zone_of(&replica, "one").as_deref(), Some("a"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_resigns_frees_the_lease_and_goes_on_reading() {
    let world = World::with(&[]);
    let first = world.synced(candidate("first")).await;
    let second = world.synced(candidate("second")).await;
    first.pipeline.handle.resign();
    pass(2.5).await;
    assert_eq!((first.leads(), second.leads()), (false, true));
    world.server.put("httpproxies/a/p", json!({}));
    pass(1.0).await;
    assert_eq!(first.events(), ["apply HTTPProxy a/p"]);
    assert_eq!(first.status_writes(), 0);
    first.stop().await;
    assert!(second.leads());
}
