use super::*;

const STREAM: &str = "/v1/services?sendInitialEvents";
const WHOLE: &str = "/v1/services?resourceVersionMatch=NotOlderThan";
const PAGE: &str = "/v1/services?limit=500";

fn services(offered: Lists, count: usize) -> World {
    let world = World::with(&[]);
    world.server.offer(offered);
    world.add_many("services/a/s", count);
    world
}

fn requests(replica: &Replica) -> [usize; 3] {
    [STREAM, WHOLE, PAGE].map(|text| replica.link.count(text))
}

#[tokio::test(start_paused = true)]
async fn each_server_is_listed_in_its_best_way_with_each_object_sent_once_and_no_complaint() {
    let ways =
        [(Lists::Streaming, [1, 0, 0]), (Lists::Whole, [1, 1, 1]), (Lists::Paged, [1, 1, 3])];
    for (offered, expected) in ways {
        let world = services(offered, 90);
        let replica = world.start(options());
        pass(2.0).await;
        assert_eq!((replica.events().len(), requests(&replica)), (91, expected), "{offered:?}");

        world.server.cut_watches(false);
        world.server.delete("services/a/s0");
        world.server.put("services/a/s9", json!({}));
        world.server.restart();
        pass(1.0).await;
        assert_eq!(replica.events(), ["apply Service a/s9", "delete Service a/s0"]);
        world.server.delete("services/a/s1");
        pass(0.001).await;
        assert_eq!(replica.events(), ["delete Service a/s1"]);
        assert_eq!(world.logged("WARN").len() + world.logged("ERROR").len(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_or_a_whole_list_that_fails_gives_way_to_pages_and_deletes_nothing() {
    use Trouble::{Code, Slow, Stalled, Truncated};
    for trouble in [Code(500), Code(403), Code(410), Truncated, Stalled(20), Slow(1000)] {
        let world = services(Lists::Streaming, 90);
        let replica = world.synced(options()).await;
        replica.link.fail(STREAM, trouble);
        replica.link.fail(WHOLE, trouble);
        world.server.cut_watches(false);
        world.server.delete("services/a/s0");
        world.server.restart();
        pass(80.0).await;
        assert_eq!(replica.events(), ["delete Service a/s0"]);
        assert_eq!(requests(&replica)[..2], [2, 1]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_object_that_only_an_abandoned_attempt_has_shown_is_deleted() {
    for (offered, stalled) in [(Lists::Streaming, STREAM), (Lists::Whole, WHOLE)] {
        let world = services(offered, 90);
        let replica = world.start(options());
        replica.link.fail(stalled, Trouble::Stalled(20));
        pass(1.0).await;
        world.server.delete("services/a/s0");
        pass(70.0).await;
        let events = replica.events();
        assert_eq!(events[0], "apply Service a/s0");
        assert_eq!(events[90..], ["delete Service a/s0", "synced"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_whole_list_takes_over_from_slow_pages_and_corrects_them() {
    let world = services(Lists::Whole, 90);
    let replica = world.start(options());
    replica.link.fail(WHOLE, Trouble::Slow(2));
    replica.link.fail("continue=60", Trouble::Slow(50));
    pass(1.0).await;
    world.server.delete("services/a/s0");
    pass(1.1).await;
    assert_eq!(replica.events()[90..], ["delete Service a/s0", "synced"]);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_asks_for_patience_is_not_asked_in_another_way() {
    let world = services(Lists::Streaming, 9);
    let replica = world.start(options());
    replica.link.fail_times(STREAM, 2, Trouble::RetryAfter(1));
    pass(2.1).await;
    assert_eq!((replica.events().len(), requests(&replica)), (10, [3, 0, 0]));
}

#[tokio::test(start_paused = true)]
async fn secrets_and_nothing_else_wait_while_the_sink_has_no_room() {
    for offered in [Lists::Streaming, Lists::Whole, Lists::Paged] {
        let world = services(offered, 90);
        let large = json!({"data": {"tls.crt": "AAAA".repeat(70_000)}});
        (0..5).for_each(|index| world.server.put(&format!("secrets/a/s{index}"), large.clone()));
        let replica = world.start(options());
        replica.pipeline.full.store(true, Ordering::Relaxed);
        pass(20.0).await;
        assert_eq!(replica.events()[90..], ["apply Secret a/s0"]);
        replica.pipeline.full.store(false, Ordering::Relaxed);
        pass(0.1).await;
        assert_eq!(replica.events().len(), 5);
    }
}
