//! The fleet of [`GATEWAY`]. Each test says itself what the compiler wants.

use isoline_model::{Fleet, FleetPlan, FleetPort, GatewayId, Launch};

use super::gateways::{gateway, programming};
use super::*;
use crate::ProvisionOptions;

const SECRET: &str = "secrets/a/isoline-g";
const SERVICE: &str = "services/a/isoline-g";
const DEPLOYMENT: &str = "deployments/a/isoline-g";
const PARTS: [&str; 4] = ["serviceaccounts/a/isoline-g", SECRET, SERVICE, DEPLOYMENT];

fn with_fleets(options: Options) -> Options {
    let provision = Some(ProvisionOptions {
        envoy_image: "envoy:1".into(),
        xds_host: "control".into(),
        xds_port: 8001,
        ca_secret: Key::new("system", "ca"),
        launch: |_| Ok(Launch::default()),
    });
    Options { gateway: Some(GatewayOptions { provision, ..Default::default() }), ..options }
}

fn plan() -> FleetPlan {
    let ports = [FleetPort { port: 80, udp: false, container_port: 8080 }].into();
    FleetPlan { ports, ..FleetPlan::default() }
}

fn fleet_writes(replica: &Replica) -> usize {
    let starts = ["POST", "PUT", "DELETE"].map(|it| [" /api/", " /apis/apps/"].map(|to| [it, to]));
    starts.iter().flatten().map(|start| replica.link.count(&start.concat())).sum()
}

impl World {
    fn with_gateway() -> Self {
        let world = Self::with_class(&[]);
        world.server.put(GATEWAY, json!({"spec": {"gatewayClassName": "isoline"}}));
        world
    }

    /// Gives `replica` the Gateway's fleet, or with `None` takes it away.
    fn want(&self, replica: &Replica, plan: Option<FleetPlan>) {
        let id = GatewayId(self.server.get(GATEWAY)["metadata"]["uid"].as_str().unwrap().into());
        self.judge(replica, GATEWAY, plan.as_ref().and(gateway(0, 0)));
        let (gateway, uid) = (Key::new("a", "g"), id.0.clone());
        let fleet = Fleet { gateway, uid, class: "isoline".into(), plan };
        let fleet = fleet.plan.is_some().then(|| Arc::new(fleet));
        replica.pipeline.handle.provision(vec![(id, fleet)]);
    }

    /// A replica, once the Gateway has an address and an Envoy.
    async fn provisioned(&self, options: Options) -> Replica {
        let replica = self.start(with_fleets(options));
        pass(5.0).await;
        self.want(&replica, Some(plan()));
        pass(5.0).await;
        assert_eq!(self.parts().iter().filter(|it| it.is_object()).count(), 4);
        let ingress = json!([{"ip": "192.0.2.1"}]);
        self.server.put(SERVICE, json!({"status": {"loadBalancer": {"ingress": ingress}}}));
        self.server.put(DEPLOYMENT, json!({"status": {"availableReplicas": 1}}));
        pass(5.0).await;
        assert_eq!(programming(self, GATEWAY), "True Programmed");
        replica
    }

    fn parts(&self) -> [Value; 4] {
        PARTS.map(|id| self.server.get(id))
    }
}

#[tokio::test(start_paused = true)]
async fn a_fleet_passes_from_leader_to_leader_and_back_untouched() {
    let world = World::with_gateway();
    let first = world.provisioned(candidate("first")).await;
    let second = world.synced(with_fleets(candidate("second"))).await;
    world.want(&second, Some(plan()));
    let (parts, status) = (world.parts(), world.server.get(GATEWAY));
    pass(60.0).await;
    assert!(second.pipeline.handle.gateway_trust().current().is_some());

    first.link.fail("leases", Trouble::Unreachable);
    pass(60.0).await;
    assert!(second.leads() && !first.leads());
    assert_eq!((fleet_writes(&second), second.status_writes()), (0, 0));
    assert_eq!((world.parts(), world.server.get(GATEWAY)), (parts, status));

    let earlier = fleet_writes(&first);
    world.server.delete(PARTS[0]);
    pass(5.0).await;
    assert_eq!((fleet_writes(&first), fleet_writes(&second)), (earlier, 1));

    // Nobody leads while the Deployment goes.
    second.stop().await;
    world.server.delete(DEPLOYMENT);
    first.link.mend();
    pass(60.0).await;
    assert!(world.server.get(DEPLOYMENT).is_object());
    assert_eq!(fleet_writes(&first), earlier + 1);
    assert_eq!(programming(&world, GATEWAY), "False Pending");
}

#[tokio::test(start_paused = true)]
async fn a_fleet_goes_only_when_the_api_server_shows_that_its_gateway_has() {
    let world = World::with_gateway();
    let replica = world.provisioned(options()).await;
    let parts = world.parts();
    world.want(&replica, None);
    pass(60.0).await;
    for code in [403, 404, 500] {
        replica.link.mend();
        replica.link.fail("/gateways/g", Trouble::Code(code));
        pass(60.0).await;
    }
    assert_eq!(world.parts(), parts);

    replica.link.mend();
    world.server.delete(GATEWAY);
    pass(60.0).await;
    assert!(world.parts().iter().all(Value::is_null));
}

#[tokio::test(start_paused = true)]
async fn no_reference_to_its_secret_yields_a_fleets_key() {
    let world = World::with_gateway();
    let _replica = world.provisioned(options()).await;
    let stored = world.server.get(SECRET);
    assert!(stored["data"]["tls.key"].is_string());
    let found = isoline_api::decode(Kind::Secret, stored.to_string().as_bytes()).unwrap();
    assert!(matches!(found.record, Record::Secret(secret) if secret.private_key.is_none()));
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_may_not_list_the_fleets_leaves_their_addresses() {
    let world = World::with_gateway();
    world.provisioned(options()).await.stop().await;
    let replica = world.synced(with_fleets(options())).await;
    replica.link.fail("deployments?", Trouble::Code(403));
    world.want(&replica, Some(plan()));
    pass(60.0).await;
    assert_eq!(programming(&world, GATEWAY), "False NoResources");
    assert_eq!(world.status(GATEWAY)["addresses"][0]["value"], "192.0.2.1");

    replica.link.mend();
    pass(60.0).await;
    assert_eq!(programming(&world, GATEWAY), "True Programmed");
}

#[tokio::test(start_paused = true)]
async fn a_fleet_stays_until_its_gateways_new_class_proves_to_be_anothers() {
    let world = World::with_gateway();
    let replica = world.provisioned(options()).await;
    let parts = world.parts();
    world.server.put(GATEWAY, json!({"spec": {"gatewayClassName": "new"}}));
    world.want(&replica, None);
    pass(600.0).await;
    assert_eq!(world.parts(), parts);

    world.add_class("gatewayclasses//new", "example.test/other");
    pass(60.0).await;
    assert!(world.parts().iter().all(Value::is_null));
}

#[tokio::test(start_paused = true)]
async fn a_fleet_is_made_and_removed_where_the_crds_have_no_v1() {
    let world = World::with_gateway();
    world.server.serve(&CRDS, None);
    world.server.serve(&["gatewayclasses", "gateways", "httproutes"], Some("v1beta1"));
    let replica = world.provisioned(options()).await;
    let owner = &world.server.get(SERVICE)["metadata"]["ownerReferences"][0];
    assert_eq!(owner["apiVersion"], "gateway.networking.k8s.io/v1beta1");

    world.add_class(CLASS, "example.test/other");
    world.want(&replica, None);
    pass(60.0).await;
    assert!(world.parts().iter().all(Value::is_null));
}

#[tokio::test(start_paused = true)]
async fn an_identity_follows_the_ca_while_the_gateways_labels_are_refused() {
    let world = World::with_gateway();
    let replica = world.provisioned(options()).await;
    let before = world.server.get(SECRET)["data"].take();
    let labels = [("refused".into(), "x".into())].into_iter().collect();
    world.want(&replica, Some(FleetPlan { labels, ..plan() }));
    world.server.delete("secrets/system/ca");
    pass(60.0).await;
    assert_eq!(programming(&world, GATEWAY), "False NoResources");
    let after = world.server.get(SECRET)["data"].take();
    assert_ne!(after["tls.crt"], before["tls.crt"]);
    assert_eq!(after["ca.crt"], world.server.get("secrets/system/ca")["data"]["current.crt"]);
}
