use isoline_model::{ParentRef, ParentStatus};

use super::*;

const CONTOUR: &str = "projectcontour.io/gateway-controller";

fn parent(kind: Kind, name: &str) -> ParentStatus {
    let parent = ParentRef { kind, namespace: None, name: name.into(), section: None, port: None };
    ParentStatus { parent, conditions: [accepted()].into() }
}

/// A route that these Gateways accept.
pub(super) fn on(gateways: &[&str]) -> Option<Conditions> {
    Some(Conditions::Route(gateways.iter().map(|name| parent(Kind::Gateway, name)).collect()))
}

fn entry(controller: &str, gateway: &str, generation: i64) -> Value {
    json!({
        "parentRef": {"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": gateway},
        "controllerName": controller,
        "conditions": [accepted_since(&json!(LONG_AGO), generation)],
    })
}

fn set_parents(world: &World, parents: Value) {
    world.server.put(ROUTE, json!({"status": {"parents": parents}}));
}

/// The controller and the parent's name of each entry.
fn names(world: &World) -> Vec<String> {
    let name = |it: &Value| format!("{} {}", it["controllerName"], it["parentRef"]["name"]);
    let status = world.status(ROUTE);
    status["parents"].as_array().unwrap().iter().map(|it| name(it).replace('"', "")).collect()
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_route_is_written_once_and_not_again_after_a_restart() {
    let ids = Kind::ROUTES.map(|kind| format!("{}/a/r", isoline_api::plural(kind)));
    let world = World::with_class(&ids.each_ref().map(String::as_str));
    let mut exact = parent(Kind::ListenerSet, "set");
    exact.parent = ParentRef {
        namespace: Some("b".into()),
        section: Some("web".into()),
        port: Some(80),
        ..exact.parent
    };
    let verdict = Conditions::Route([exact.clone(), exact].into());
    for requests in [10, 0] {
        let replica = world.synced(provisioning()).await;
        ids.iter().for_each(|id| world.judge(&replica, id, Some(verdict.clone())));
        pass(600.0).await;
        assert_eq!(replica.link.count("routes/r"), requests);
        replica.stop().await;
    }
    for status in ids.map(|id| world.status(&id)) {
        let time = &status["parents"][0]["conditions"][0]["lastTransitionTime"];
        let parent = json!({
            "group": "gateway.networking.k8s.io", "kind": "ListenerSet", "namespace": "b",
            "name": "set", "sectionName": "web", "port": 80,
        });
        let conditions = [accepted_since(time, 1)];
        let ours =
            json!({"parentRef": parent, "controllerName": CONTROLLER, "conditions": conditions});
        assert_eq!(status, json!({"parents": [ours]}));
    }
}

#[tokio::test(start_paused = true)]
async fn only_our_entries_and_our_conditions_change() {
    let world = World::with_class(&[]);
    world.server.put(ROUTE, json!({"metadata": {"generation": 2}}));
    let theirs = entry("example.com/other", "g", 1);
    let mut ours = entry(CONTROLLER, "g", 1);
    let stale = json!({"type": "PartiallyInvalid", "status": "True"});
    ours["conditions"] = json!([foreign_condition("Dns"), stale, ours["conditions"][0]]);
    set_parents(&world, json!([entry(CONTROLLER, "left", 1), ours, theirs]));
    let replica = world.synced(provisioning()).await;
    world.judge(&replica, ROUTE, on(&["g"]));
    pass(1.0).await;
    ours["conditions"] = json!([foreign_condition("Dns"), accepted_since(&json!(LONG_AGO), 2)]);
    assert_eq!(world.status(ROUTE), json!({"parents": [ours, theirs]}));

    // Another controller's edit needs no answer, and one of our entry does.
    set_parents(&world, json!([theirs, entry("example.com/third", "g", 2), ours]));
    pass(60.0).await;
    assert_eq!(replica.link.count("routes/r"), 2);
    ours["conditions"][1]["status"] = json!("False");
    set_parents(&world, json!([ours, theirs]));
    pass(1.0).await;
    let repaired = &world.status(ROUTE)["parents"][0]["conditions"][1];
    assert_eq!(repaired["status"], "True");
    assert_ne!(repaired["lastTransitionTime"], LONG_AGO);

    world.judge(&replica, ROUTE, None);
    pass(60.0).await;
    assert_eq!(world.status(ROUTE), json!({"parents": [theirs]}));
    assert_eq!(replica.status_writes(), 3);
}

#[tokio::test(start_paused = true)]
async fn entries_from_before_a_restart_go_once_the_route_is_known_not_to_be_ours() {
    let world = World::with_class(&["httproutes/a/theirs"]);
    set_parents(&world, json!([entry(CONTROLLER, "g", 1)]));
    let replica = world.synced(provisioning()).await;
    pass(60.0).await;
    assert_eq!(replica.status_writes(), 0);

    world.judge(&replica, ROUTE, None);
    world.judge(&replica, "httproutes/a/theirs", None);
    // No further verdict comes for a route that stays another's.
    world.server.put(ROUTE, json!({"metadata": {"generation": 2}}));
    pass(60.0).await;
    assert_eq!(world.status(ROUTE), json!({"parents": []}));
    assert_eq!(replica.link.count("routes/theirs"), 0);

    world.server.delete(ROUTE);
    world.server.delete("httproutes/a/theirs");
    world.server.delete(CLASS);
    pass(1.0).await;
    assert_eq!(replica.pipeline.handle.board.sizes(), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_verdict_on_an_older_generation_is_not_written() {
    let world = World::with_class(&[ROUTE]);
    let replica = world.synced(provisioning()).await;
    world.server.set_lagging(true);
    world.judge(&replica, ROUTE, on(&["g"]));
    world.server.put(ROUTE, json!({"metadata": {"generation": 2}}));
    pass(60.0).await;
    assert_eq!((replica.link.count("routes/r"), world.status(ROUTE)), (1, Value::Null));
}

#[tokio::test(start_paused = true)]
async fn a_full_list_is_left_alone_until_it_has_room() {
    const POLICY: &str = "backendtlspolicies/a/p";
    let world = World::with_class(&[]);
    let fill = |count| {
        let theirs =
            |index| json!({"ancestorRef": {"name": format!("g{index}")}, "controllerName": "a/b"});
        let ancestors: Vec<_> = (0..count).map(theirs).collect();
        world.server.put(POLICY, json!({"status": {"ancestors": ancestors}}));
    };
    fill(16);
    let replica = world.synced(provisioning()).await;
    let ancestors = ["one", "two"].map(|name| parent(Kind::Gateway, name));
    world.judge(&replica, POLICY, Some(Conditions::Policy(ancestors.into())));
    pass(600.0).await;
    assert_eq!((replica.link.count("policies/p"), replica.status_writes()), (1, 0));

    fill(15);
    pass(600.0).await;
    let ancestors = &world.status(POLICY)["ancestors"];
    assert_eq!(ancestors[15]["ancestorRef"]["name"], "one");
    assert_eq!((ancestors.as_array().unwrap().len(), replica.status_writes()), (16, 1));
}

#[tokio::test(start_paused = true)]
async fn with_a_gateway_ref_we_take_its_classs_name_and_speak_for_no_other_gateway() {
    let world = World::with_class(&[]);
    world.add_class("gatewayclasses//contour", CONTOUR);
    world.server.put(GATEWAY, json!({"spec": {"gatewayClassName": "contour"}}));
    world.server.put("listenersets/a/set", json!({"spec": {"parentRef": {"name": "g"}}}));
    set_parents(&world, json!([entry(CONTOUR, "g", 1), entry(CONTOUR, "other", 1)]));
    let replica = world.synced(bound()).await;
    world.judge(&replica, ROUTE, on(&["g"]));
    pass(60.0).await;
    assert_eq!(replica.link.count("routes/r"), 0);

    world.server.put(GATEWAY, json!({"spec": {"gatewayClassName": "isoline"}}));
    pass(60.0).await;
    assert_eq!(names(&world), [format!("{CONTROLLER} g"), format!("{CONTOUR} other")]);

    let on_set = Conditions::Route([parent(Kind::ListenerSet, "set")].into());
    world.judge(&replica, ROUTE, Some(on_set));
    pass(60.0).await;
    assert_eq!(names(&world), [format!("{CONTOUR} other"), format!("{CONTROLLER} set")]);

    world.server.delete("listenersets/a/set");
    pass(1.0).await;
    world.judge(&replica, ROUTE, None);
    pass(60.0).await;
    assert_eq!(names(&world), [format!("{CONTOUR} other")]);
    assert_eq!(replica.status_writes(), 3);
}
