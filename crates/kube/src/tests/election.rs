use serde_json::Value;
use tokio::time::Instant;

use super::*;

const LEASE: &str = "leases/projectcontour/leader-elect";

fn lease(world: &World) -> Value {
    world.server.get(LEASE)["spec"].clone()
}

#[tokio::test(start_paused = true)]
async fn only_the_leader_writes_and_a_shutdown_hands_over_at_once() {
    let world = World::with(&["httpproxies/a/p"]);
    let first = world.synced(candidate("first")).await;
    let second = world.synced(candidate("second")).await;
    world.server.put("httpproxies/a/q", json!({}));
    pass(300.0).await;
    assert_eq!((first.leads(), second.leads()), (true, false));
    assert_eq!((first.status_writes(), second.link.count("PUT")), (2, 0));
    assert_eq!(second.events().last().unwrap(), "apply HTTPProxy a/q");

    first.stop().await;
    assert_eq!(lease(&world)["holderIdentity"], "");
    world.server.put("httpproxies/a/r", json!({}));
    pass(2.5).await;
    assert_eq!(second.status_writes(), 1, "it writes only what is missing");
    let spec = lease(&world);
    assert_eq!(spec["holderIdentity"], "second");
    assert_eq!([&spec["leaseTransitions"], &spec["leaseDurationSeconds"]], [1, 15]);
    assert_eq!(spec["renewTime"].as_str().unwrap().len(), "2020-01-01T00:00:00.000000Z".len());
}

#[tokio::test(start_paused = true)]
async fn anothers_lease_is_timed_on_our_clock_by_its_own_duration() {
    for year in [1999, 2999] {
        let world = World::with(&[]);
        let renew = |second: u32| {
            let time = format!("{year}-01-01T00:00:{second:02}.000000Z");
            let spec =
                json!({"holderIdentity": "go", "leaseDurationSeconds": 40, "renewTime": time});
            world.server.put(LEASE, json!({"metadata": {"labels": {"a": "b"}}, "spec": spec}));
        };
        renew(0);
        let replica = world.synced(candidate("one")).await;
        for second in 1..5 {
            renew(second);
            pass(39.0 - 3.0).await;
            assert!(!replica.leads());
        }
        pass(9.0).await;
        assert!(replica.leads());
        assert_eq!(world.server.get(LEASE)["metadata"]["labels"]["a"], "b");
    }
}

#[tokio::test(start_paused = true)]
async fn losing_the_lease_only_stops_writes_and_it_is_won_again() {
    let world = World::with(&[]);
    let replica = world.synced(candidate("one")).await;
    replica.link.fail("leases", Trouble::Code(500));
    pass(10.0).await;
    assert!(!replica.leads());
    world.server.put("httpproxies/a/p", json!({}));
    pass(60.0).await;
    assert_eq!(replica.events(), ["apply HTTPProxy a/p"]);
    assert_eq!(replica.status_writes(), 0);
    replica.link.mend();
    pass(2.5).await;
    assert_eq!(replica.status_writes(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_finds_another_holder_abandons_its_writes() {
    let world = World::with(&[]);
    let replica = world.synced(candidate("one")).await;
    replica.link.fail("httpproxies/p", Trouble::Slow(3));
    world.server.put("httpproxies/a/p", json!({}));
    world.server.put(LEASE, json!({"spec": {"holderIdentity": "usurper"}}));
    pass(10.0).await;
    assert_eq!((replica.leads(), replica.status_writes()), (false, 0));
    replica.stop().await;
    assert_eq!(lease(&world)["holderIdentity"], "usurper");
}

#[tokio::test(start_paused = true)]
async fn there_are_never_two_leaders_even_under_one_name() {
    let world = World::with(&[]);
    let replicas = ["twin", "twin", "third"].map(|name| world.start(candidate(name)));
    let mut random = fastrand::Rng::with_seed(3);
    let mut led = [false; 3];
    for tick in 0..6000 {
        let link = &random.choice(&replicas).unwrap().link;
        match random.u8(..100) {
            0 => link.fail_times("leases", 12, Trouble::Unreachable),
            1 => link.fail_times("PUT", 4, Trouble::Slow(random.u64(1..8))),
            2 => link.fail_times("PUT", 1, Trouble::Truncated),
            3 => link.mend(),
            _ => {}
        }
        pass(0.25).await;
        let leading = replicas.each_ref().map(Replica::leads);
        assert!(leading.iter().filter(|leads| **leads).count() <= 1, "at tick {tick}");
        led = std::array::from_fn(|index| led[index] || leading[index]);
    }
    assert_eq!(led, [true; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_lease_is_left_for_its_holder_to_create_again() {
    let world = World::with(&[]);
    let first = world.synced(candidate("first")).await;
    let second = world.synced(candidate("second")).await;
    first.link.fail_times("leases", 2, Trouble::Unreachable);
    world.server.delete(LEASE);
    pass(30.0).await;
    assert_eq!((first.leads(), second.link.count("POST")), (true, 0));
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_cannot_read_does_not_stand() {
    let world = World::with(&[]);
    let replica = world.start(candidate("one"));
    replica.link.fail("secrets", Trouble::Code(403));
    pass(60.0).await;
    assert_eq!(replica.link.count("leases"), 0);
}

#[tokio::test(start_paused = true)]
async fn shutdown_does_not_wait_for_a_silent_server() {
    let world = World::with(&[]);
    let replica = world.synced(candidate("one")).await;
    replica.link.fail("", Trouble::Slow(1000));
    let began = Instant::now();
    replica.stop().await;
    assert_eq!(began.elapsed().as_secs(), 3);
}
