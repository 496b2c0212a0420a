//! Manifests, repairs and identities, with no cluster.

use std::time::{Duration, UNIX_EPOCH};

use isoline_base::Key;
use isoline_model::{Exposure, FleetPlan, FleetPort, Launch, Tags};
use isoline_pki::gateway::Authority;

use super::authority::successor;
use super::manifest::{Blueprint, Part, credentials};
use super::mark::{self, Mark};
use super::mend::{is_beyond_repair, mend};
use super::outlook::outlook;
use super::*;
use crate::status::Down;

const CONTROLLER: &str = "example.test/gateways";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn tags(pairs: &[(&str, &str)]) -> Tags {
    pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

fn fleet(edit: impl FnOnce(&mut FleetPlan)) -> Fleet {
    let ports = [FleetPort { port: 80, udp: false, container_port: 8080 }].into();
    let mut plan = FleetPlan { ports, ..FleetPlan::default() };
    edit(&mut plan);
    let gateway = Key::new("shop", "web");
    Fleet { gateway, uid: "uid-1".into(), class: "public".into(), plan: Some(plan) }
}

fn object(fleet: &Fleet, part: Part) -> Value {
    let options = ProvisionOptions {
        envoy_image: "envoy:1".into(),
        xds_host: "control".into(),
        xds_port: 8001,
        ca_secret: Key::new("system", "ca"),
        launch: |_| Ok(Launch::default()),
    };
    let (plan, version) = (fleet.plan.as_ref().unwrap(), "gateway.networking.k8s.io/v1");
    Blueprint::new(fleet, plan, version, CONTROLLER, &options).unwrap().object(part)
}

fn mended(part: Part, stored: &Value, fleet: &Fleet) -> Value {
    mend(part, stored, &Mark::on(stored, CONTROLLER).unwrap(), &object(fleet, part))
}

#[test]
fn every_gateway_has_a_name_of_its_own_that_a_service_can_bear() {
    let name = |gateway: &str| mark::name_for(&Key::new("shop", gateway)).name.to_string();
    // Running fleets are found by these, so they must never change.
    assert_eq!(name("web"), "isoline-web");
    assert_eq!(name("a.b"), "isoline-a-b-852e041c9330");
    assert_eq!(mark::controller_value(CONTROLLER), "example-test-gateways-488e77339234");

    let lookalike = name("a.b").replace("isoline-", "");
    let long = ["a".repeat(55), "a".repeat(56), "a".repeat(253), "a".repeat(42) + "." + "b"];
    let gateways = ["a.b", "a-b", "1", &lookalike].into_iter().chain(long.iter().map(|it| &**it));
    let mut names = HashSet::new();
    for gateway in gateways {
        let (name, label) = (name(gateway), mark::label_value(gateway));
        let plain = name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        assert!(plain && name.len() <= 63 && label.len() <= 63 && !name.ends_with('-'), "{name}");
        assert!(names.insert(name), "{gateway}");
    }
}

#[test]
fn infrastructure_reaches_every_object_and_overrides_nothing_of_ours() {
    let forged = [mark::UID_LABEL, "gateway.networking.k8s.io/gateway-name", "pod-template-hash"];
    let unconfined = "container.apparmor.security.beta.kubernetes.io/envoy";
    let fleet = fleet(|plan| {
        plan.labels = tags(&[("team", "a"), (forged[0], "x"), (forged[1], "x"), (forged[2], "x")]);
        plan.annotations = tags(&[("note", "b"), (mark::ANNOTATION, "x"), (unconfined, "x")]);
    });
    let pod = object(&fleet, Part::Deployment)["spec"]["template"].take();
    for object in Part::ALL.map(|part| object(&fleet, part)).iter().chain([&pod]) {
        let metadata = &object["metadata"];
        assert!(metadata["labels"]["team"] == "a" && metadata["annotations"]["note"] == "b");
        assert_eq!(metadata["labels"][forged[1]], "web");
        assert!(!metadata.to_string().contains(r#""x""#), "{metadata}");
    }
}

#[test]
fn a_listener_or_an_address_changes_only_the_service() {
    let more = fleet(|plan| {
        plan.ports =
            [plan.ports[0], FleetPort { port: 53, udp: true, container_port: 8053 }].into();
        plan.addresses = [[192, 0, 2, 1].into()].into();
    });
    for part in Part::ALL {
        assert_eq!(object(&more, part) != object(&fleet(|_| {}), part), part == Part::Service);
    }
    let spec = &object(&more, Part::Service)["spec"];
    let udp = json!({"name": "udp-53", "protocol": "UDP", "port": 53, "targetPort": 8053});
    assert!(spec["ports"][1] == udp && spec["loadBalancerIP"] == "192.0.2.1", "{spec}");
}

#[test]
fn quantities_are_written_as_the_api_server_stores_them() {
    let fleet = fleet(|plan| {
        let it = &mut plan.parameters;
        (it.cpu_request, it.cpu_limit) = (1500, Some(2000));
        (it.memory_request, it.memory_limit) = (500_000_000, 3 << 29);
    });
    let pod = &object(&fleet, Part::Deployment)["spec"]["template"]["spec"];
    let requests = json!({"cpu": "1500m", "memory": "500M"});
    let expected = json!({"requests": requests, "limits": {"cpu": "2", "memory": "1536Mi"}});
    assert_eq!(pod["containers"][0]["resources"], expected);
}

#[test]
fn only_what_this_controller_made_under_this_name_is_ours() {
    let is_ours = |edit: fn(&mut Value)| {
        let mut service = object(&fleet(|_| {}), Part::Service);
        edit(&mut service["metadata"]);
        Mark::on(&service, CONTROLLER).is_some_and(|mark| mark.uid == "uid-1")
    };
    assert!(is_ours(|it| it["labels"] = json!({})));
    assert!(is_ours(|it| it["annotations"] = json!({})));
    assert!(!is_ours(|it| (it["labels"], it["annotations"]) = (json!({}), json!({}))));
    assert!(!is_ours(|it| it["name"] = "a-copy".into()));
    assert!(!is_ours(|it| it["namespace"] = "elsewhere".into()));
    assert!(Mark::on(&object(&fleet(|_| {}), Part::Service), "example.test/other").is_none());
}

#[test]
fn what_others_own_stays_and_is_no_reason_to_write() {
    let fleet = fleet(|_| {});
    let mut service = object(&fleet, Part::Service);
    service["metadata"]["annotations"]["cloud"] = "x".into();
    service["metadata"]["finalizers"] = json!(["cloud"]);
    service["spec"]["clusterIP"] = "10.96.0.9".into();
    service["spec"]["loadBalancerIP"] = "192.0.2.7".into();
    service["spec"]["ports"][0]["nodePort"] = 30080.into();
    assert_eq!(mended(Part::Service, &service, &fleet), service);

    let mut deployment = object(&fleet, Part::Deployment);
    assert_eq!(mended(Part::Deployment, &deployment, &fleet), deployment);
    deployment["spec"]["replicas"] = 7.into();
    deployment["spec"]["template"]["metadata"]["annotations"]["restartedAt"] = "noon".into();
    assert_eq!(mended(Part::Deployment, &deployment, &fleet), deployment);

    let mut account = object(&fleet, Part::ServiceAccount);
    account["imagePullSecrets"] = json!([{"name": "registry"}]);
    assert_eq!(mended(Part::ServiceAccount, &account, &fleet), account);
}

#[test]
fn edits_are_undone_and_additions_to_the_pod_too() {
    let fleet = fleet(|plan| plan.parameters.replicas = Some(2));
    type Edit = fn(&mut Value);
    let edits: [(Part, Edit); 8] = [
        (Part::Deployment, |it| it["spec"]["replicas"] = 0.into()),
        (Part::Deployment, |it| it["spec"]["template"]["spec"]["hostNetwork"] = true.into()),
        (Part::Deployment, |it| it["metadata"]["labels"] = Value::Null),
        (Part::Service, |it| it["spec"]["selector"]["app"] = "other".into()),
        (Part::Service, |it| it["spec"]["externalName"] = "other.test".into()),
        (Part::Service, |it| it["metadata"]["ownerReferences"] = Value::Null),
        (Part::Secret, |it| it["data"]["extra"] = "eA==".into()),
        (Part::ServiceAccount, |it| it["automountServiceAccountToken"] = true.into()),
    ];
    for (part, edit) in edits {
        let (wanted, mut stored) = (object(&fleet, part), object(&fleet, part));
        edit(&mut stored);
        assert!(!is_beyond_repair(part, &stored, &wanted));
        assert_eq!(mended(part, &stored, &fleet), wanted);
    }
    let mut frozen = object(&fleet, Part::Secret);
    frozen["immutable"] = true.into();
    assert!(is_beyond_repair(Part::Secret, &frozen, &object(&fleet, Part::Secret)));
}

#[test]
fn what_the_gateway_no_longer_asks_for_goes() {
    let before = fleet(|plan| {
        (plan.labels, plan.annotations) = (tags(&[("team", "a")]), tags(&[("note", "b")]));
        plan.addresses = [[192, 0, 2, 1].into()].into();
        plan.parameters.pod_annotations = tags(&[("scrape", "true")]);
    });
    let after = fleet(|plan| {
        plan.annotations = tags(&[("other", "c")]);
        plan.parameters.service.exposure = Exposure::ClusterIp;
    });
    for part in Part::ALL {
        let mut stored = object(&before, part);
        if part == Part::Service {
            stored["spec"]["ports"][0]["nodePort"] = 30080.into();
        }
        assert_eq!(mended(part, &stored, &after), object(&after, part));
    }
}

#[test]
fn an_identity_stays_until_it_is_old_or_wrong() {
    let now = UNIX_EPOCH + DAY * 21_000;
    let authority = Authority::generate(now).unwrap();
    let secret = json!({"data": credentials(&authority, "uid-1", None, now).unwrap()});
    let stays = |authority, uid, at| {
        credentials(authority, uid, Some(&secret), at).unwrap()["tls.key"]
            == secret["data"]["tls.key"]
    };
    assert!(stays(&authority, "uid-1", now + DAY));
    assert!(!stays(&authority, "uid-1", now + DAY * 11));
    assert!(!stays(&authority, "uid-2", now));
    assert!(!stays(&Authority::generate(now).unwrap(), "uid-1", now));
}

#[test]
fn the_cas_secret_is_made_rotated_and_replaced_but_never_taken_over() {
    let (key, now) = (Key::new("system", "ca"), UNIX_EPOCH + DAY * 21_000);
    let next = |stored: &Value, at| successor(&key, Some(stored.clone()), at);
    let (mut secret, _) = successor(&key, None, now).unwrap().unwrap();
    secret["metadata"]["resourceVersion"] = "7".into();
    assert_eq!(next(&secret, now + DAY * 364), Ok(None));

    let (announcing, _) = next(&secret, now + DAY * 365).unwrap().unwrap();
    assert!(entry(&announcing, "next.crt").is_some());
    assert_eq!(announcing["metadata"], secret["metadata"]);

    secret["data"]["current.key"] = "!".into();
    let (replaced, news) = next(&secret, now).unwrap().unwrap();
    assert!(news.contains("current.key") && next(&replaced, now) == Ok(None), "{news}");

    secret["type"] = "Opaque".into();
    assert!(matches!(next(&secret, now), Err(Setback::Lasting(_))));
}

#[test]
fn a_gateway_is_up_with_every_address_it_asked_for_and_one_envoy() {
    let balanced = |ingress| json!({"spec": {"type": "LoadBalancer"}, "status": {"loadBalancer": {"ingress": ingress}}});
    let given = balanced(json!([{"ip": "2001:db8::1"}, {"hostname": "lb.test"}]));
    let inner = json!({"spec": {"type": "ClusterIP", "clusterIPs": ["10.96.0.9"]}});
    let up = json!({"status": {"availableReplicas": 1}});
    let failing = json!({"status": {"conditions": [{"type": "ReplicaFailure", "status": "True"}]}});
    for (requested, service, deployment, down) in [
        (&[][..], &given, &up, None),
        (&[], &inner, &up, None),
        (&["2001:db8:0::1"], &given, &up, None),
        (&["2001:db8::1", "192.0.2.1"], &given, &up, Some(Down::AddressNotUsable)),
        (&[], &balanced(Value::Null), &up, Some(Down::AddressNotAssigned)),
        (&[], &given, &Value::Null, Some(Down::Pending)),
        (&[], &given, &failing, Some(Down::NoResources)),
    ] {
        let fleet =
            fleet(|it| it.addresses = requested.iter().map(|ip| ip.parse().unwrap()).collect());
        assert_eq!(outlook(&fleet, service, deployment, None).down.map(|it| it.0), down);
    }
    let blocked = outlook(&fleet(|_| {}), &given, &up, Some("a clash".into()));
    assert_eq!(blocked.down, Some((Down::NoResources, "a clash".into())));
    assert_eq!(blocked.addresses.unwrap(), ["2001:db8::1", "lb.test"]);
}

#[test]
fn a_gateway_that_is_made_again_keeps_its_fleet_in_either_order() {
    let old = Arc::new(fleet(|_| {}));
    let new = Arc::new(Fleet { uid: "uid-2".into(), ..fleet(|_| {}) });
    let (gone, made) =
        ((GatewayId(old.uid.clone()), None), (GatewayId(new.uid.clone()), Some(new.clone())));
    for changes in [vec![gone.clone(), made.clone()], vec![made, gone]] {
        let fleets = Fleets::default();
        fleets.update(vec![(GatewayId(old.uid.clone()), Some(old.clone()))]);
        fleets.update(changes);
        assert_eq!(fleets.get(&mark::name_for(&new.gateway)), Some(new.clone()));
    }
}
