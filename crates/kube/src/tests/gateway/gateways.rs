use isoline_model::{GatewayId, ListenerStatus};

use super::*;
use crate::status::{Down, FleetStatus};

const SET: &str = "listenersets/a/set";
const ENVOY: &str = "services/projectcontour/envoy";

fn programmed() -> Condition {
    Condition::yes(ConditionKind::Programmed, Cause::Programmed, "fine")
}

fn listeners(attached_routes: u32) -> Box<[ListenerStatus]> {
    let (supported_kinds, conditions) = ([Kind::HttpRoute].into(), [accepted()].into());
    [ListenerStatus { name: "web".into(), supported_kinds, attached_routes, conditions }].into()
}

pub(super) fn gateway(attached_routes: u32, attached_listener_sets: u32) -> Option<Conditions> {
    Some(Conditions::Gateway {
        fleet: Some(GatewayId::default()),
        conditions: [accepted(), programmed()].into(),
        listeners: listeners(attached_routes),
        attached_listener_sets,
    })
}

fn class() -> Option<Conditions> {
    Some(Conditions::Class { conditions: [accepted()].into(), features: &["Gateway", "HTTPRoute"] })
}

fn set_fleet(world: &World, replica: &Replica, addresses: &[&str], down: Option<Down>) {
    let fleet = FleetStatus {
        uid: world.server.get(GATEWAY)["metadata"]["uid"].as_str().unwrap().into(),
        addresses: Some(addresses.iter().map(ToString::to_string).collect()),
        down: down.map(|reason| (reason, "why".into())),
    };
    replica.pipeline.handle.board.set_fleet(&Key::new("a", "g"), Some(fleet));
}

/// The status and the reason of `Programmed`.
pub(super) fn programming(world: &World, id: &str) -> String {
    let condition = &world.status(id)["conditions"][1];
    format!("{} {}", condition["status"], condition["reason"]).replace('"', "")
}

#[tokio::test(start_paused = true)]
async fn features_that_the_crd_prunes_are_written_again_only_after_an_upgrade() {
    let world = World::with_class(&[]);
    world.server.prune(Some("supportedFeatures"));
    let replica = world.synced(provisioning()).await;
    world.judge(&replica, CLASS, class());
    pass(600.0).await;
    let conditions =
        [accepted_since(&world.status(CLASS)["conditions"][0]["lastTransitionTime"], 1)];
    assert_eq!(world.status(CLASS), json!({"conditions": conditions}));
    assert_eq!(replica.status_writes(), 1);

    world.server.prune(None);
    pass(600.0).await;
    let features = json!([{"name": "Gateway"}, {"name": "HTTPRoute"}]);
    assert_eq!(
        world.status(CLASS),
        json!({"conditions": conditions, "supportedFeatures": features})
    );
    assert_eq!(replica.status_writes(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_class_is_accepted_even_if_the_crd_refuses_its_features() {
    let world = World::with_class(&[]);
    let replica = world.synced(provisioning()).await;
    replica.link.fail_times("/status", 1, Trouble::Code(422));
    world.judge(&replica, CLASS, class());
    pass(600.0).await;
    let status = world.status(CLASS);
    assert_eq!(status["conditions"][0]["status"], "True");
    assert_eq!((status.get("supportedFeatures"), replica.status_writes()), (None, 2));
}

#[tokio::test(start_paused = true)]
async fn listeners_follow_the_verdict_and_keep_what_is_not_ours() {
    let world = World::with_class(&[]);
    let conditions = json!([foreign_condition("Dns"), accepted_since(&json!(LONG_AGO), 0)]);
    let before = json!([{"name": "gone"}, {"name": "web", "conditions": conditions}]);
    world.server.put(GATEWAY, json!({"status": {"listeners": before}}));
    let replica = world.synced(provisioning()).await;
    world.judge(&replica, GATEWAY, gateway(3, 0));
    pass(1.0).await;
    let web = json!({
        "name": "web", "attachedRoutes": 3,
        "supportedKinds": [{"group": "gateway.networking.k8s.io", "kind": "HTTPRoute"}],
        "conditions": [foreign_condition("Dns"), accepted_since(&json!(LONG_AGO), 1)],
    });
    assert_eq!(world.status(GATEWAY)["listeners"], json!([web]));
    assert_eq!(world.status(GATEWAY).get("attachedListenerSets"), None);
    for count in [2, 0] {
        world.judge(&replica, GATEWAY, gateway(3, count));
        pass(60.0).await;
        assert_eq!(world.status(GATEWAY)["attachedListenerSets"], count);
    }
    assert_eq!(replica.status_writes(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_gateway_and_its_sets_are_programmed_while_its_fleet_is_up() {
    let world = World::with_class(&[GATEWAY]);
    world.server.put(SET, json!({"spec": {"parentRef": {"name": "g"}}}));
    let start = async || {
        let replica = world.synced(provisioning()).await;
        let conditions = [accepted(), programmed()].into();
        let set = Conditions::ListenerSet { conditions, listeners: listeners(0) };
        world.judge(&replica, SET, Some(set));
        world.judge(&replica, GATEWAY, gateway(0, 1));
        pass(60.0).await;
        replica
    };
    let both = || [GATEWAY, SET].map(|id| programming(&world, id));
    let replica = start().await;
    assert_eq!(both(), ["False Pending", "False ParentNotProgrammed"]);
    set_fleet(&world, &replica, &[], Some(Down::AddressNotAssigned));
    pass(1.0).await;
    assert_eq!(both(), ["False AddressNotAssigned", "False ParentNotProgrammed"]);
    set_fleet(&world, &replica, &["10.0.0.1", "lb.test", "10.0.0.1"], None);
    pass(1.0).await;
    assert_eq!(both(), ["True Programmed"; 2]);
    let addresses = json!([
        {"type": "IPAddress", "value": "10.0.0.1"}, {"type": "Hostname", "value": "lb.test"},
    ]);
    assert_eq!(world.status(GATEWAY)["addresses"], addresses);
    replica.stop().await;

    // A new leader that has yet to see the fleet takes nothing back.
    let replica = start().await;
    assert_eq!(replica.status_writes(), 0);
    world.judge(&replica, GATEWAY, gateway(1, 1));
    pass(1.0).await;
    assert_eq!((replica.status_writes(), &world.status(GATEWAY)["addresses"]), (1, &addresses));

    // Nor does a fleet count for another Gateway of the same name.
    set_fleet(&world, &replica, &["10.0.0.1"], None);
    world.server.delete(GATEWAY);
    world.server.put(GATEWAY, json!({}));
    pass(1.0).await;
    world.judge(&replica, GATEWAY, gateway(0, 1));
    pass(1.0).await;
    assert_eq!(both(), ["False Pending", "False ParentNotProgrammed"]);
    assert_eq!(world.status(GATEWAY).get("addresses"), None);
}

#[tokio::test(start_paused = true)]
async fn a_bound_gateway_has_the_addresses_of_envoys_service() {
    let world = World::with_class(&[GATEWAY]);
    let replica = world.synced(bound()).await;
    let request = async |generation: i64, address: &str| {
        let spec = json!({"addresses": [{"value": address}]});
        world.server.put(GATEWAY, json!({"metadata": {"generation": generation}, "spec": spec}));
        world.judge(&replica, GATEWAY, gateway(0, 0));
        pass(1.0).await;
        programming(&world, GATEWAY)
    };
    assert_eq!(request(2, "").await, "True Programmed");
    assert_eq!(request(3, "fd00:0::1").await, "False AddressNotAssigned");
    world.server.put(ENVOY, json!({"status": {"loadBalancer": {"ingress": [{"ip": "fd00::1"}]}}}));
    pass(1.0).await;
    assert_eq!(programming(&world, GATEWAY), "True Programmed");

    world.server.delete(ENVOY);
    assert_eq!(request(4, "10.0.0.2").await, "False AddressNotUsable");
    let addresses = json!([{"type": "IPAddress", "value": "fd00::1"}]);
    assert_eq!(world.status(GATEWAY)["addresses"], addresses);
}

#[tokio::test(start_paused = true)]
async fn a_count_is_coalesced_and_does_not_wait_for_the_routes() {
    let world = World::with_class(&[GATEWAY]);
    let replica = world.synced(Options { qps: Some(20.0), ..provisioning() }).await;
    replica.link.fail("httproutes/", Trouble::Slow(10));
    for count in 1..=1000 {
        let id = format!("httproutes/a/r{count}");
        world.server.put(&id, json!({}));
        pass(0.002).await;
        world.judge(&replica, &id, routes::on(&["g"]));
        world.judge(&replica, GATEWAY, gateway(count, 0));
    }
    pass(0.11).await;
    assert_eq!(world.status(GATEWAY)["listeners"][0]["attachedRoutes"], 1000);
    assert!(replica.status_writes() <= 32, "{}", replica.status_writes());
    assert!(replica.metric("isoline_status_pending") >= 1000.0);
}
