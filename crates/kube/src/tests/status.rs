use isoline_model::{Diagnostic, Reason, Topic};
use serde_json::Value;

use super::*;

const PROXY: &str = "httpproxies/a/p";
const INGRESS: &str = "ingresses/a/i";
const ENVOY: &str = "services/projectcontour/envoy";
const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// Gives the proxy's present revision these faults.
fn find_fault(replica: &Replica, faults: &[(Topic, Reason, &str)]) {
    let object = ObjectRef::new(Kind::HttpProxy, Key::new("a", "p"));
    let revision = replica.pipeline.verdicts.lock()[&object].as_ref().unwrap().revision;
    let diagnostics = faults.iter().map(|(topic, why, text)| Diagnostic::new(*topic, *why, text));
    let verdict = Some(Verdict { revision, diagnostics: diagnostics.collect(), conditions: None });
    replica.pipeline.handle.report(vec![Report { object, verdict }]);
}

fn status(world: &World, id: &str) -> Value {
    world.server.get(id)["status"].clone()
}

fn valid_since(time: &Value, generation: i64) -> Value {
    json!({
        "type": "Valid", "status": "True", "reason": "Valid", "message": "Valid HTTPProxy",
        "observedGeneration": generation, "lastTransitionTime": time,
    })
}

fn load_balancer(ingress: Value) -> Value {
    json!({"status": {"loadBalancer": {"ingress": ingress}}})
}

#[tokio::test(start_paused = true)]
async fn a_verdict_is_written_once_and_not_again_after_a_restart() {
    let world = World::with(&[PROXY]);
    world.server.put("httpproxies/a/theirs", json!({"spec": {"ingressClassName": "other"}}));
    let replica = world.synced(options()).await;
    pass(600.0).await;
    let written = status(&world, PROXY);
    let valid = valid_since(&written["conditions"][0]["lastTransitionTime"], 1);
    assert_eq!(
        written,
        json!({"currentStatus": "valid", "description": "Valid HTTPProxy", "conditions": [valid]})
    );
    assert_eq!((replica.status_writes(), replica.metric(r#"outcome="written""#)), (1, 1.0));
    replica.stop().await;

    let replica = world.synced(options()).await;
    pass(600.0).await;
    assert_eq!(replica.link.count("httpproxies/"), 0);
}

#[tokio::test(start_paused = true)]
async fn an_extension_service_gets_a_condition_and_nothing_else() {
    const EXTENSION: &str = "extensionservices/a/e";
    let world = World::with(&[EXTENSION]);
    let replica = world.synced(Options { status_addresses: vec!["::1".into()], ..options() }).await;
    pass(600.0).await;
    let written = status(&world, EXTENSION);
    let mut valid = valid_since(&written["conditions"][0]["lastTransitionTime"], 1);
    valid["message"] = "Valid ExtensionService".into();
    assert_eq!(written, json!({"conditions": [valid]}));
    assert_eq!(replica.status_writes(), 1);
}

#[tokio::test(start_paused = true)]
async fn errors_warnings_and_orphans_take_contours_shape() {
    let world = World::with(&[PROXY]);
    let replica = world.synced(options()).await;
    let long = "é".repeat(40_000);
    find_fault(
        &replica,
        &[
            (Topic::ServiceError, Reason::ServicePortInvalid, "no port"),
            (Topic::SpecError, Reason::IgnoredField, &long),
        ],
    );
    pass(1.0).await;
    let written = status(&world, PROXY);
    let valid = &written["conditions"][0];
    assert_eq!(written["currentStatus"], "invalid");
    assert_eq!(written["description"], "At least one error present, see Errors for details");
    assert_eq!([&valid["status"], &valid["reason"]], ["False", "ErrorPresent"]);
    let error = json!({
        "type": "ServiceError", "status": "True", "reason": "ServicePortInvalid",
        "message": "no port",
    });
    assert_eq!(valid["errors"], json!([error]));
    assert_eq!(valid["warnings"][0]["message"], "é".repeat(2048));

    find_fault(&replica, &[(Topic::Orphaned, Reason::Orphaned, "nothing includes it")]);
    pass(60.0).await;
    let written = status(&world, PROXY);
    assert_eq!(written["currentStatus"], "orphaned");
    assert_eq!(written["description"], "nothing includes it");
    assert_eq!(replica.status_writes(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_same_errors_in_another_order_are_left_alone() {
    let world = World::with(&[PROXY]);
    let replica = world.synced(options()).await;
    let fault = |message| (Topic::RouteError, Reason::WeightNotValid, message);
    find_fault(&replica, &[fault("one"), fault("two")]);
    pass(1.0).await;
    let mut written = status(&world, PROXY);
    written["conditions"][0]["errors"].as_array_mut().unwrap().reverse();
    written["conditions"][0]["lastTransitionTime"] = json!(LONG_AGO);
    written["loadBalancer"] = json!({});
    world.server.put(PROXY, json!({"status": written}));
    pass(60.0).await;
    assert_eq!(status(&world, PROXY), written);
}

#[tokio::test(start_paused = true)]
async fn foreign_conditions_are_kept_and_the_time_moves_only_with_the_truth() {
    let world = World::with(&[]);
    let foreign = json!({"type": "example.com/Dns", "status": "True", "extra": [1]});
    let conditions = json!([valid_since(&json!(LONG_AGO), 1), foreign]);
    let object = json!({"metadata": {"generation": 2}, "status": {"conditions": conditions}});
    world.server.put(PROXY, object);
    let replica = world.synced(options()).await;
    let conditions = json!([valid_since(&json!(LONG_AGO), 2), foreign]);
    assert_eq!(status(&world, PROXY)["conditions"], conditions);

    find_fault(&replica, &[(Topic::SpecError, Reason::NothingDefined, "empty")]);
    pass(1.0).await;
    let conditions = &status(&world, PROXY)["conditions"];
    assert_ne!(conditions[0]["lastTransitionTime"], LONG_AGO);
    assert_eq!(conditions[1], foreign);
}

#[tokio::test(start_paused = true)]
async fn a_spoiled_status_is_repaired_and_a_fight_over_it_slows_down() {
    let world = World::with(&[PROXY]);
    let replica = world.synced(options()).await;
    for _ in 0..6000 {
        if status(&world, PROXY)["currentStatus"] == "valid" {
            world.server.put(PROXY, json!({"status": {"currentStatus": "spoiled"}}));
        }
        pass(0.01).await;
    }
    assert!((12..35).contains(&replica.status_writes()), "{}", replica.status_writes());
    pass(5.0).await;
    assert_eq!(status(&world, PROXY)["currentStatus"], "valid");
}

#[tokio::test(start_paused = true)]
async fn a_verdict_is_never_written_to_another_revision() {
    let edit = |server: &Server| server.put(PROXY, json!({"metadata": {"generation": 2}}));
    let recreate = |server: &Server| {
        server.delete(PROXY);
        server.put(PROXY, json!({}));
    };
    for change in [edit, recreate, |server: &Server| server.delete(PROXY)] {
        let world = World::with(&[PROXY]);
        let replica = world.synced(options()).await;
        world.server.set_lagging(true);
        change(&world.server);
        find_fault(&replica, &[(Topic::SpecError, Reason::NothingDefined, "empty")]);
        pass(60.0).await;
        assert_eq!((replica.status_writes(), replica.metric(r#"outcome="skipped""#)), (1, 1.0));
        assert_eq!(replica.metric("isoline_status_pending"), 0.0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_stays_pending_through_every_kind_of_failure() {
    let world = World::with(&[PROXY]);
    let replica = world.start(options());
    for code in [409, 404, 500, 422, 429] {
        replica.link.fail_times("/status", 1, Trouble::Code(code));
    }
    replica.link.fail_times("httpproxies/p", 2, Trouble::Code(404));
    replica.link.fail_times("/status", 1, Trouble::Slow(1000));
    replica.link.fail("/status", Trouble::Code(403));
    pass(300.0).await;
    assert_eq!(replica.metric("isoline_status_pending"), 1.0);
    assert_eq!(world.logged("not permitted to update httpproxies/status").len(), 1);
    replica.link.mend();
    pass(5.1).await;
    assert_eq!(status(&world, PROXY)["currentStatus"], "valid");
    assert_eq!(replica.metric("isoline_status_pending"), 0.0);
    assert_eq!(replica.metric(r#"outcome="conflict""#), 1.0);
    assert_eq!(replica.metric("isoline_status_writes"), replica.status_writes() as f64 + 2.0);
    let contour = |name: &str| replica.metric(&format!("contour_status_update_{name}"));
    assert_eq!(contour("conflict_total"), 1.0);
    assert_eq!(contour("failed_total"), replica.metric(r#"outcome="failed""#));
    assert_eq!(contour("success_total"), 1.0);
    assert_eq!(contour("total"), contour("success_total") + contour("failed_total"));
}

#[tokio::test(start_paused = true)]
async fn a_failing_server_is_not_battered_by_a_long_queue() {
    let world = World::with(&[]);
    world.add_many("httpproxies/a/p", 500);
    let replica = world.start(options());
    replica.link.fail("/status", Trouble::Code(500));
    pass(60.0).await;
    assert!(replica.status_writes() < 400, "{}", replica.status_writes());
    assert_eq!(replica.metric("isoline_status_pending"), 500.0);
}

#[tokio::test(start_paused = true)]
async fn the_rate_bounds_only_writes_and_a_fresh_edit_overtakes_any_backlog() {
    let world = World::with(&[]);
    world.add_many("httpproxies/a/old", 100);
    let replica =
        world.synced(Options { qps: Some(2.0), burst: Some(5), ..candidate("one") }).await;
    world.add_many("httpproxies/a/flood", 100);
    pass(10.0).await;
    assert_eq!(replica.status_writes(), 25);
    assert_eq!(replica.metric("isoline_status_pending"), 175.0);
    assert!(replica.link.count("httpproxies/old") > 2 * 5, "the backlog does not starve");
    replica.events();

    world.server.put("endpointslices/a/e", json!({}));
    pass(0.001).await;
    assert_eq!(replica.events(), ["apply EndpointSlice a/e"]);
    for generation in 2..10 {
        world.server.put("httpproxies/a/flood0", json!({"metadata": {"generation": generation}}));
    }
    pass(1.0).await;
    assert_eq!(status(&world, "httpproxies/a/flood0")["conditions"][0]["observedGeneration"], 9);
    pass(100.0).await;
    assert_eq!(replica.status_writes(), 200);
    assert!(replica.leads());
}

#[tokio::test(start_paused = true)]
async fn writes_overlap() {
    let world = World::with(&[]);
    world.add_many("httpproxies/a/p", 40);
    let replica = world.start(Options { qps: Some(-1.0), ..options() });
    replica.link.fail("/status", Trouble::Slow(1));
    pass(0.5).await;
    assert_eq!(replica.status_writes(), 16);
}

#[tokio::test(start_paused = true)]
async fn churn_with_lagging_watches_and_conflicts_ends_with_every_status_right() {
    let world = World::with(&[]);
    let replica = world.synced(Options { status_addresses: vec!["::1".into()], ..options() }).await;
    let mut random = fastrand::Rng::with_seed(7);
    let ids: Vec<_> = (0..40).map(|index| format!("{PROXY}{index}")).collect();
    for generation in 1..3000 {
        let id = random.choice(&ids).unwrap();
        match random.u8(..20) {
            0 => world.server.set_lagging(random.bool()),
            1 => replica.link.fail_times("/status", 1, Trouble::Code(409)),
            2 | 3 => replica.link.fail_times("/status", 1, Trouble::Slow(1)),
            4 if generation % 10 == 0 => world.server.restart(),
            5 | 6 if !world.server.get(id).is_null() => world.server.delete(id),
            7..12 => world.server.put(id, json!({"status": {"description": "spoiled"}})),
            _ => world.server.put(id, json!({"metadata": {"generation": generation}})),
        }
        pass(random.f64() / 20.0).await;
    }
    world.server.set_lagging(false);
    pass(60.0).await;
    for object in ids.iter().map(|id| world.server.get(id)).filter(Value::is_object) {
        let status = &object["status"];
        assert_eq!(status["description"], "Valid HTTPProxy");
        assert_eq!(status["conditions"][0]["observedGeneration"], object["metadata"]["generation"]);
        assert_eq!(status["loadBalancer"]["ingress"], json!([{"ip": "::1"}]));
    }
    assert_eq!(replica.metric("isoline_status_pending"), 0.0);
}

#[tokio::test(start_paused = true)]
async fn the_flags_addresses_go_on_our_objects_and_erase_nothing() {
    let world = World::with(&[PROXY]);
    let metadata = json!({"labels": {"team": "a"}, "annotations": {"note": "b"}});
    world.server.put(INGRESS, json!({"metadata": metadata}));
    world.server.put("ingresses/a/theirs", json!({"spec": {"ingressClassName": "other"}}));
    world.server.put(ENVOY, load_balancer(json!([{"ip": "192.0.2.9"}])));
    let status_addresses = ["192.0.2.1", "", " lb.test"].map(String::from).to_vec();
    let replica = world.synced(Options { status_addresses, ..options() }).await;
    pass(60.0).await;
    let expected = json!({"ingress": [{"ip": "192.0.2.1"}, {"hostname": "lb.test"}]});
    assert_eq!(status(&world, PROXY)["loadBalancer"], expected);
    assert_eq!(status(&world, INGRESS), json!({"loadBalancer": expected}));
    let kept = &world.server.get(INGRESS)["metadata"];
    assert_eq!(
        [&kept["labels"], &kept["annotations"]],
        [&metadata["labels"], &metadata["annotations"]]
    );
    assert_eq!(replica.status_writes(), 2);
}

#[tokio::test(start_paused = true)]
async fn addresses_follow_envoys_service_and_are_never_cleared() {
    let world = World::with(&[]);
    let addresses = |id| status(&world, id)["loadBalancer"]["ingress"].clone();
    let (old, new) = (json!([{"ip": "192.0.2.1"}]), json!([{"ip": "192.0.2.2"}]));
    world.server.put(PROXY, load_balancer(old.clone()));
    world.server.put(INGRESS, load_balancer(old.clone()));
    let replica = world.start(Options { watch_namespaces: vec!["a".into()], ..options() });
    replica.link.fail("namespaces/projectcontour", Trouble::Code(403));
    pass(60.0).await;
    assert_eq!(status(&world, PROXY)["currentStatus"], "valid");
    assert_eq!([addresses(PROXY), addresses(INGRESS)], [old.clone(), old]);

    replica.link.mend();
    pass(6.0).await;
    let with_mode = json!([{"ip": "192.0.2.2", "ipMode": "VIP"}]);
    world.server.put(ENVOY, load_balancer(with_mode.clone()));
    pass(1.0).await;
    let expected = [with_mode, new];
    assert_eq!([addresses(PROXY), addresses(INGRESS)], expected);

    world.server.put(ENVOY, load_balancer(json!([])));
    pass(10.0).await;
    world.server.delete(ENVOY);
    pass(10.0).await;
    replica.stop().await;
    assert_eq!([addresses(PROXY), addresses(INGRESS)], expected);
}
