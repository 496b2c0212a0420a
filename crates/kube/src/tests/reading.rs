use super::*;

const PROXY_LIST: &str = "httpproxies?limit=500";
const NOTHING: [&str; 0] = [];

#[tokio::test(start_paused = true)]
async fn secrets_are_listed_after_the_routes_and_synced_waits_for_every_list() {
    let world = World::with(&["secrets/a/s", "httpproxies/a/p", "endpointslices/a/e"]);
    let replica = world.start(options());
    replica.link.fail(PROXY_LIST, Trouble::Slow(30));
    replica.link.fail("endpointslices?limit", Trouble::Slow(60));
    pass(29.0).await;
    assert_eq!(replica.link.count("secrets"), 0);
    pass(30.0).await;
    assert_eq!(replica.events(), ["apply HTTPProxy a/p", "apply Secret a/s"]);
    pass(2.0).await;
    assert_eq!(replica.events(), ["apply EndpointSlice a/e", "synced"]);
}

#[tokio::test(start_paused = true)]
async fn only_the_watched_namespaces_are_read() {
    let world = World::with(&["services/a/s", "services/b/s", "services/c/s"]);
    let watch_namespaces = ["b", "a", "b"].map(String::from).to_vec();
    let replica = world.start(Options { watch_namespaces, ..options() });
    pass(1.0).await;
    assert_eq!(replica.sorted_events(), ["apply Service a/s", "apply Service b/s", "synced"]);
    let link = &replica.link;
    assert_eq!(link.count("/namespaces/") + link.count("/nodes?"), link.count(""));
}

#[tokio::test(start_paused = true)]
async fn changes_arrive_at_once_and_bookmarks_spare_a_quiet_watch_a_list() {
    let world = World::with(&[]);
    let replica = world.synced(options()).await;
    world.server.put("services/a/s", json!({}));
    world.server.delete("services/a/s");
    pass(0.001).await;
    assert_eq!(replica.events(), ["apply Service a/s", "delete Service a/s"]);
    pass(300.0).await;
    assert_eq!(replica.events(), NOTHING);
    assert_eq!(replica.link.count(PROXY_LIST), 1);
    assert!(replica.link.count("&resourceVersion=2") > 6 * 10, "every kind has moved on");
    assert!(replica.metric(r#"age_seconds{kind="HTTPProxy"}"#) <= 20.0);
}

#[tokio::test(start_paused = true)]
async fn after_410_a_list_finds_the_deletions_and_skips_the_unchanged() {
    let world = World::with(&["httpproxies/a/gone", "services/a/gone", "services/a/edited"]);
    world.add_many("services/a/same", 7);
    let replica = world.synced(options()).await;
    world.server.cut_watches(false);
    world.server.delete("httpproxies/a/gone");
    world.server.delete("services/a/gone");
    world.server.put("services/a/edited", json!({}));
    world.server.restart();
    pass(1.0).await;
    let expected = ["apply Service a/edited", "delete HTTPProxy a/gone", "delete Service a/gone"];
    assert_eq!(replica.sorted_events(), expected);
}

#[tokio::test(start_paused = true)]
async fn a_list_with_a_failed_page_deletes_nothing() {
    use Trouble::{Code, Slow, Truncated, Unreachable};
    for trouble in [Code(500), Code(410), Code(404), Truncated, Unreachable, Slow(1000)] {
        let world = World::with(&[]);
        world.add_many("services/a/s", 8);
        let replica = world.synced(options()).await;
        replica.link.fail("continue=6", trouble);
        world.server.restart();
        world.server.delete("services/a/s0");
        pass(100.0).await;
        assert_eq!(replica.events(), NOTHING);
        // It was seen by a list that failed, which must not count for the next.
        world.server.delete("services/a/s1");
        replica.link.mend();
        pass(100.0).await;
        assert_eq!(replica.sorted_events(), ["delete Service a/s0", "delete Service a/s1"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_relisted_proxy_waits_for_the_deletion_of_the_one_that_it_may_replace() {
    let world = World::with(&["httpproxies/a/old"]);
    world.add_many("httpproxies/a/same", 7);
    let replica = world.synced(options()).await;
    world.server.cut_watches(false);
    world.server.delete("httpproxies/a/old");
    world.server.put("httpproxies/a/new", json!({}));
    replica.link.fail("continue=6", Trouble::Code(500));
    world.server.restart();
    pass(100.0).await;
    assert_eq!(replica.events(), NOTHING);
    replica.link.mend();
    pass(100.0).await;
    assert_eq!(replica.sorted_events(), ["apply HTTPProxy a/new", "delete HTTPProxy a/old"]);
}

#[tokio::test(start_paused = true)]
async fn a_long_list_does_not_hold_up_endpoints() {
    let world = World::with(&[]);
    let replica = world.synced(options()).await;
    world.server.emit("services/a/s", json!({"type": "ERROR", "object": {"code": 410}}));
    world.add_many("services/a/s", 300);
    pass(0.01).await;
    // A task of its own takes turns with the list, as a watch does.
    let (link, server) = (replica.link.clone(), world.server.clone());
    let change = tokio::spawn(async move {
        while link.count("/v1/services?limit=500&continue") == 0 {
            tokio::time::advance(Duration::from_millis(1)).await;
        }
        server.put("endpointslices/a/e", json!({}));
    });
    change.await.unwrap();
    pass(1.0).await;
    let events = replica.events();
    assert_eq!(events.len(), 301);
    let position = events.iter().position(|event| event.contains("EndpointSlice")).unwrap();
    assert!(position <= 100 + 32, "it waited for the second page: {position}");
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_said_once_retried_within_5_s_and_resumed_without_a_list() {
    let world = World::with(&["services/a/s"]);
    let replica = world.synced(options()).await;
    replica.link.fail("", Trouble::Unreachable);
    world.server.cut_watches(false);
    world.server.put("services/a/new", json!({}));
    pass(600.0).await;
    assert_eq!(replica.events(), NOTHING);
    assert!(replica.metric(r#"age_seconds{kind="Service"}"#) >= 600.0);
    let attempts = replica.link.times("/v1/services?");
    assert!(attempts.windows(2).all(|pair| pair[1] - pair[0] <= Duration::from_secs(5)));
    assert!(attempts.len() < 250);
    replica.link.mend();
    pass(5.1).await;
    assert_eq!(replica.events(), ["apply Service a/new"]);
    assert_eq!(replica.link.count("/v1/services?limit=500"), 1);
    assert_eq!(world.logged("ERROR").len() + world.logged("WARN").len(), 1);
    assert_eq!(world.logged("cannot reach the API server at api.test").len(), 1);

    pass(120.0).await;
    replica.link.fail("", Trouble::Unreachable);
    pass(30.0).await;
    assert_eq!(world.logged("cannot reach").len(), 2, "a later outage is news again");
}

#[tokio::test(start_paused = true)]
async fn a_broken_watch_resumes_without_a_complaint() {
    let world = World::with(&[]);
    let replica = world.synced(options()).await;
    pass(5.0).await;
    world.server.cut_watches(false);
    world.server.put("services/a/s", json!({}));
    pass(0.2).await;
    assert_eq!(replica.events(), ["apply Service a/s"]);
    assert_eq!(world.logged("ERROR"), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn an_account_with_no_role_gets_one_line_for_all_kinds() {
    let world = World::with(&[]);
    world.start(options()).link.fail("", Trouble::Code(403));
    pass(300.0).await;
    let [line] = &world.logged("")[..] else { panic!("{:?}", world.logged("")) };
    assert!(line.contains("list httpproxies") && line.contains("list services"), "{line}");
}

#[tokio::test(start_paused = true)]
async fn a_cluster_restored_from_a_backup_is_listed_again() {
    let world = World::with(&["services/a/s", "services/a/t"]);
    let replica = world.synced(options()).await;
    world.server.restore_empty_backup();
    pass(1.0).await;
    assert_eq!(replica.sorted_events(), ["delete Service a/s", "delete Service a/t"]);
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_honoured_up_to_5_s() {
    let world = World::with(&[]);
    let replica = world.start(options());
    replica.link.fail_times(PROXY_LIST, 1, Trouble::RetryAfter(3));
    replica.link.fail_times(PROXY_LIST, 1, Trouble::RetryAfter(3600));
    pass(9.0).await;
    let times = replica.link.times(PROXY_LIST);
    assert_eq!([(times[1] - times[0]).as_secs(), (times[2] - times[1]).as_secs()], [3, 5]);
    assert_eq!(replica.events(), ["synced"]);
}

#[tokio::test(start_paused = true)]
async fn a_silent_watch_is_replaced_within_26_s() {
    let world = World::with(&[]);
    let replica = world.synced(options()).await;
    world.server.cut_watches(true);
    world.server.put("endpointslices/a/e", json!({}));
    pass(15.0).await;
    assert_eq!(replica.events(), NOTHING);
    pass(11.0).await;
    assert_eq!(replica.events(), ["apply EndpointSlice a/e"]);
    assert!(replica.link.renewals.load(Ordering::Relaxed) > 0);
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_is_always_refused_is_not_retried_without_rest() {
    for trouble in [Trouble::Code(410), Trouble::Code(403), Trouble::Code(200)] {
        let world = World::with(&[]);
        let replica = world.start(options());
        replica.link.fail("ingresses?watch", trouble);
        pass(60.0).await;
        assert!((10..30).contains(&replica.link.count("ingresses?watch")));
    }
}

#[tokio::test(start_paused = true)]
async fn refused_credentials_are_said_once_and_read_again() {
    let world = World::with(&[]);
    let replica = world.start(options());
    replica.link.fail("", Trouble::Code(401));
    pass(300.0).await;
    assert_eq!(world.logged("").len(), 1);
    assert_eq!(world.logged("renew the token").len(), 1);
    assert!(replica.link.renewals.load(Ordering::Relaxed) > 0);
    assert_eq!(replica.events(), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_missing_permission_is_named_once_and_never_read_as_no_objects() {
    let world = World::with(&["ingresses/a/i"]);
    let watch_namespaces = vec!["a".into(), "b".into()];
    let replica = world.start(Options { watch_namespaces, ..options() });
    replica.link.fail("ingresses", Trouble::Code(403));
    pass(300.0).await;
    assert_eq!(replica.events(), NOTHING);
    assert_eq!(world.logged("").len(), 1);
    assert_eq!(world.logged("not permitted to list ingresses (networking.k8s.io)").len(), 1);
    replica.link.mend();
    pass(5.1).await;
    assert_eq!(replica.events(), ["apply Ingress a/i", "synced"]);
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_object_harms_only_itself() {
    let world = World::with(&["services/a/1", "services/a/2", "services/a/3"]);
    world.server.put("services/a/1", json!({"spec": {"ports": "none"}}));
    world.server.put("services/a/2", json!({"metadata": {"name": 2}}));
    world.server.put("secrets/a/s", json!({"metadata": {"name": 2}, "data": {"k": "hunter2"}}));
    let replica = world.start(options());
    pass(1.0).await;
    assert_eq!(replica.events(), ["malformed Service a/1", "apply Service a/3", "synced"]);
    world.server.put("services/a/2", json!({}));
    world.server.put("services/a/3", json!({}));
    pass(1.0).await;
    assert_eq!(replica.events(), ["apply Service a/3"]);
    assert_eq!(replica.metric("unreadable_objects"), 3.0);
    assert_eq!(world.logged("skipping each Service").len(), 1);
    assert_eq!(world.logged("hunter2"), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_event_leads_to_a_list() {
    let world = World::with(&[]);
    let replica = world.synced(options()).await;
    world.server.emit("secrets/a/s", json!({"type": "hunter2"}));
    world.server.put("secrets/a/s", json!({}));
    pass(1.0).await;
    assert_eq!(replica.events(), ["apply Secret a/s"]);
    assert_eq!(replica.link.count("secrets?limit=500"), 2);
    assert_eq!(world.logged("hunter2"), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn an_absent_crd_is_said_once_counts_as_empty_and_may_be_installed_later() {
    let world = World::with(&[]);
    let replica = world.start(options());
    replica.link.fail("projectcontour.io", Trouble::Code(404));
    pass(2.0).await;
    assert_eq!(replica.events(), ["synced"]);
    pass(600.0).await;
    assert_eq!(world.logged("no CRD for httpproxies").len(), 1);
    assert!(replica.metric(r#"age_seconds{kind="HTTPProxy"}"#) <= 5.0);
    world.server.put("httpproxies/a/p", json!({}));
    replica.link.mend();
    pass(5.1).await;
    assert_eq!(replica.events(), ["apply HTTPProxy a/p"]);
}

#[tokio::test(start_paused = true)]
async fn a_404_is_not_absence_while_the_server_is_unready_or_discovery_disagrees() {
    let scripts: [&[(&str, u16)]; 4] = [
        &[("/readyz", 500), ("projectcontour.io", 404)],
        &[("httpproxies", 404), ("projectcontour.io", 503)],
        &[("httpproxies", 404)],
        &[("ingresses", 404)],
    ];
    for script in scripts {
        let world = World::with(&["httpproxies/a/p", "ingresses/a/i"]);
        let (running, starting) = (world.synced(options()).await, world.start(options()));
        for replica in [&running, &starting] {
            script.iter().for_each(|(text, code)| replica.link.fail(text, Trouble::Code(*code)));
        }
        world.server.restart();
        pass(120.0).await;
        assert_eq!(running.events(), NOTHING);
        assert!(!starting.events().contains(&"synced".into()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_crd_that_vanishes_with_objects_must_stay_away_for_30_s() {
    let world = World::with(&["httpproxies/a/p"]);
    let replica = world.synced(options()).await;
    replica.link.fail("projectcontour.io", Trouble::Code(404));
    world.server.restart();
    pass(29.0).await;
    assert_eq!(replica.events(), NOTHING);
    pass(3.0).await;
    assert_eq!(replica.events(), ["delete HTTPProxy a/p"]);
}
