use super::*;

fn keys(namespace: &str, count: usize) -> Vec<Key> {
    (0..count).map(|index| Key::new(namespace, format!("s{index}"))).collect()
}

#[tokio::test(start_paused = true)]
async fn a_fetch_is_retried_until_the_secret_is_read_or_known_gone() {
    let world = World::with(&["secrets/a/s0"]);
    let replica = world.synced(options()).await;
    replica.link.fail_times("secrets/s0", 2, Trouble::Code(500));
    replica.link.fail_times("secrets/s0", 1, Trouble::Code(404));
    replica.pipeline.handle.fetch(keys("a", 2));
    replica.pipeline.handle.fetch(keys("a", 2));
    pass(60.0).await;
    assert_eq!(replica.events(), ["fetched a/s0"]);
    assert_eq!([replica.link.count("secrets/s0"), replica.link.count("secrets/s1")], [4, 1]);
}

#[tokio::test(start_paused = true)]
async fn fetches_run_eight_at_a_time_whatever_the_write_limit() {
    let world = World::with(&[]);
    world.add_many("secrets/a/s", 20);
    let replica = world.synced(Options { qps: Some(0.01), burst: Some(1), ..options() }).await;
    replica.link.fail("secrets/", Trouble::Slow(1));
    replica.pipeline.handle.fetch(keys("a", 20));
    pass(0.5).await;
    assert_eq!(replica.link.count("secrets/"), 8);
    pass(3.0).await;
    assert_eq!(replica.events().len(), 20);
}

#[tokio::test(start_paused = true)]
async fn very_many_fetches_become_one_list() {
    let world = World::with(&[]);
    world.add_many("secrets/a/s", 390);
    let replica = world.synced(options()).await;
    replica.link.fail_times("secrets?limit=500&continue=130", 1, Trouble::Code(500));
    replica.pipeline.handle.fetch(keys("a", 350));
    pass(5.0).await;
    let mut expected: Vec<_> = keys("a", 350).iter().map(|key| format!("fetched {key}")).collect();
    expected.sort();
    assert_eq!(replica.sorted_events(), expected);
    assert_eq!(replica.link.count("secrets/"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_fetch_outside_the_watched_namespaces_makes_no_request() {
    let world = World::with(&["secrets/a/s0", "secrets/b/s0"]);
    let replica = world.synced(Options { watch_namespaces: vec!["a".into()], ..options() }).await;
    replica.pipeline.handle.fetch([keys("b", 300), keys("a", 1)].concat());
    pass(5.0).await;
    assert_eq!(replica.events(), ["fetched a/s0"]);
    assert_eq!(replica.link.count("namespaces/b"), 0);
}

#[tokio::test(start_paused = true)]
async fn thousands_of_fetches_asked_for_one_by_one_take_few_requests() {
    let world = World::with(&["secrets/b/late"]);
    world.server.offer(Lists::Streaming);
    world.add_many("secrets/a/s", 2000);
    let replica = world.synced(options()).await;
    for key in keys("a", 2000) {
        replica.pipeline.handle.fetch(vec![key]);
        pass(0.002).await;
    }
    pass(4.0).await;
    assert_eq!(replica.events().len(), 2000);
    let (single, lists) = (replica.link.count("secrets/"), replica.link.count("/a/secrets?"));
    assert!(single <= 100 + 8 * 25 && lists <= 5, "{single} single reads and {lists} lists");

    pass(0.1).await;
    replica.pipeline.handle.fetch(vec![Key::new("b", "late")]);
    pass(0.001).await;
    assert_eq!(replica.events(), ["fetched b/late"]);
}

#[tokio::test(start_paused = true)]
async fn a_fetch_does_not_wait_for_a_list_of_others() {
    let world = World::with(&["secrets/b/late"]);
    let replica = world.synced(options()).await;
    replica.link.fail("secrets?", Trouble::Slow(5));
    replica.pipeline.handle.fetch(keys("a", 500));
    pass(1.0).await;
    replica.pipeline.handle.fetch(vec![Key::new("b", "late")]);
    pass(0.001).await;
    assert_eq!(replica.events(), ["fetched b/late"]);
}
