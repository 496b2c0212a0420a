use super::*;

fn position(events: &[String], text: &str) -> usize {
    events.iter().position(|event| event.contains(text)).unwrap_or_else(|| panic!("{events:?}"))
}

#[tokio::test(start_paused = true)]
async fn without_a_class_of_ours_only_classes_are_read() {
    let world = World::with(&[GATEWAY, ROUTE, "configmaps/a/c"]);
    let replica = world.start(provisioning());
    pass(0.2).await;
    assert_eq!(replica.events(), ["synced"]);

    world.server.serve(&CRDS, Some("v1"));
    world.add_class("gatewayclasses//theirs", "example.com/other");
    pass(600.0).await;
    assert_eq!(replica.events(), ["apply GatewayClass theirs"]);
    for unread in ["gateways", "routes", "configmaps", "namespaces?", "gatewayparameters"] {
        assert_eq!(replica.link.count(unread), 0, "{unread}");
    }
    assert_eq!(world.logged("no CRD for gatewayclasses").len(), 1);
    assert!(world.logged("no CRD")[0].contains("INFO"));
}

#[tokio::test(start_paused = true)]
async fn at_the_start_secrets_wait_for_every_list() {
    let world = World::with_class(&[GATEWAY, ROUTE, "secrets/a/s", "backendtlspolicies/a/p"]);
    let replica = world.start(provisioning());
    replica.link.fail_times("backendtlspolicies", 1, Trouble::Slow(5));
    pass(6.0).await;
    let events = replica.events();
    let order =
        ["GatewayClass", "Gateway a/g", "HTTPRoute", "BackendTLSPolicy", "Secret", "synced"];
    assert!(order.map(|text| position(&events, text)).is_sorted(), "{events:?}");
}

#[tokio::test(start_paused = true)]
async fn after_a_first_class_gateways_come_last_and_together() {
    let world = World::with(&[ROUTE, "configmaps/a/c", "namespaces//a", "backendtlspolicies/a/p"]);
    world.add_many("gateways/a/g", 99);
    world.server.serve(&CRDS, Some("v1"));
    let replica = world.synced(provisioning()).await;
    replica.link.fail("backendtlspolicies", Trouble::Code(500));
    replica.link.fail("gateways?limit=500&continue=66", Trouble::Slow(3));
    world.add_class(CLASS, CONTROLLER);
    pass(60.0).await;
    let others = ["ConfigMap a/c", "GatewayClass isoline", "HTTPRoute a/r", "Namespace a"];
    assert_eq!(replica.sorted_events(), others.map(|object| format!("apply {object}")));

    replica.link.mend();
    replica.link.fail("gateways?limit=500&continue=66", Trouble::Slow(10));
    pass(9.0).await;
    assert_eq!(replica.events(), ["apply BackendTLSPolicy a/p"]);
    pass(10.0).await;
    assert_eq!(replica.events().len(), 99);
}

#[tokio::test(start_paused = true)]
async fn with_a_gateway_ref_crds_that_come_later_are_read_in_the_same_order() {
    let world = World::with(&[GATEWAY, ROUTE]);
    let replica = world.start(bound());
    pass(60.0).await;
    assert_eq!(replica.events(), ["synced"]);
    assert_eq!(world.logged("gatewayRef names a/g").len(), 1);

    world.server.serve(&CRDS, Some("v1"));
    pass(6.0).await;
    assert_eq!(replica.events(), ["apply HTTPRoute a/r", "apply Gateway a/g"]);
    assert_eq!(replica.link.count("gatewayparameters"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_crd_is_followed_through_its_versions_and_its_removal() {
    const TLS: &str = "tlsroutes/a/t";
    let world = World::with_class(&[TLS]);
    world.server.serve(&["tlsroutes"], Some("v1alpha2"));
    let replica = world.synced(provisioning()).await;
    world.judge(&replica, TLS, routes::on(&["g"]));
    pass(1.0).await;
    assert_eq!(replica.link.count("v1alpha2/namespaces/a/tlsroutes/t/status"), 1);

    world.server.serve(&["tlsroutes"], Some("v1"));
    pass(10.0).await;
    world.judge(&replica, TLS, None);
    pass(1.0).await;
    assert_eq!(replica.link.count("v1/namespaces/a/tlsroutes/t/status"), 1);
    assert!(!replica.events().iter().any(|event| event.starts_with("delete")));

    world.server.serve(&["tlsroutes"], None);
    pass(25.0).await;
    assert_eq!(replica.events(), [""; 0]);
    pass(15.0).await;
    assert_eq!(replica.events(), ["delete TLSRoute a/t"]);
}

#[tokio::test(start_paused = true)]
async fn a_forbidden_kind_is_said_once_and_stays_off_until_it_is_allowed() {
    let world = World::with_class(&["udproutes/a/u"]);
    let watch_namespaces = vec!["a".into(), "b".into()];
    let replica = world.start(Options { watch_namespaces, ..provisioning() });
    replica.link.fail("udproutes", Trouble::Code(403));
    pass(2.0).await;
    assert_eq!(replica.events(), ["apply GatewayClass isoline", "synced"]);
    let asked = replica.link.count("a/udproutes?limit");
    pass(600.0).await;
    assert!(replica.link.count("a/udproutes?limit") - asked <= 20);
    assert_eq!(world.logged("udproutes").len(), 1);
    assert!(replica.pipeline.handle.watch_age() <= Duration::from_secs(20));

    replica.link.mend();
    pass(60.0).await;
    assert_eq!(replica.events(), ["apply UDPRoute a/u"]);

    // From now on a refusal is an error, and no deletion.
    replica.link.fail("udproutes", Trouble::Code(403));
    world.server.restart();
    pass(600.0).await;
    assert_eq!(replica.events(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_from_a_starting_server_turns_nothing_off() {
    let world = World::with_class(&["udproutes/a/u"]);
    let replica = world.start(provisioning());
    replica.link.fail("udproutes", Trouble::Code(403));
    replica.link.fail("/readyz", Trouble::Code(500));
    pass(120.0).await;
    assert_eq!(replica.events(), ["apply GatewayClass isoline"]);
    replica.link.mend();
    pass(6.0).await;
    assert_eq!(replica.events(), ["apply UDPRoute a/u", "synced"]);
}

#[tokio::test(start_paused = true)]
async fn forbidden_policies_are_waited_for_unless_there_can_be_none() {
    let world = World::with_class(&[]);
    let refused = |options| {
        let replica = world.start(options);
        replica.link.fail("backendtlspolicies", Trouble::Code(403));
        replica
    };
    let is_ready = |replica: &Replica| replica.events().contains(&"synced".into());
    let mut without = provisioning();
    without.gateway.as_mut().unwrap().disabled = vec![Kind::BackendTlsPolicy];
    let (waiting, disabled) = (refused(provisioning()), refused(without));
    pass(120.0).await;
    assert!(!is_ready(&waiting) && is_ready(&disabled));
    assert_eq!(disabled.link.count("backendtlspolicies"), 0);
    assert_eq!(world.logged("not permitted to list backendtlspolicies").len(), 1);
    waiting.stop().await;

    world.server.serve(&["backendtlspolicies"], None);
    let replica = refused(provisioning());
    pass(120.0).await;
    assert!(is_ready(&replica));
    assert_eq!(world.logged("not permitted").len(), 1);
    world.server.serve(&["backendtlspolicies"], Some("v1alpha3"));
    pass(6.0).await;
    assert_eq!(world.logged("not permitted").len(), 2);
}

#[tokio::test(start_paused = true)]
async fn cluster_scoped_kinds_are_read_once_whatever_namespaces_are_watched() {
    let world = World::with_class(&["namespaces//a", ROUTE, "httproutes/c/r"]);
    let watch_namespaces = vec!["a".into(), "b".into()];
    let replica = world.start(Options { watch_namespaces, ..provisioning() });
    pass(0.1).await;
    let events =
        ["apply GatewayClass isoline", "apply HTTPRoute a/r", "apply Namespace a", "synced"];
    assert_eq!(replica.sorted_events(), events);

    world.server.delete("namespaces//a");
    pass(0.1).await;
    assert_eq!(replica.events(), ["delete Namespace a"]);
}
