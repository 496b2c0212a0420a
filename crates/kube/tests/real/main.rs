//! What the scripted tests assume of an API server, checked on a real one with Contour's roles.

mod replica;

use isoline_lab::{User, ensure, eventually, isolated, json, manifest};

use self::replica::Replica;

const PROXY: &str = "virtualhost: {fqdn: web.test}";
const INGRESS: &str = "defaultBackend: {service: {name: web, port: {number: 80}}}";
const ENVOY: &str = "type: LoadBalancer\nports: [{port: 80}]";

#[test]
fn status_and_the_lease_are_written_and_nothing_else_is_touched() {
    isolated(async |lab| {
        let cluster = lab.cluster().await?;
        cluster.install_crds().await?;
        let labelled = |object: String| {
            let object = manifest::with_metadata(&object, "labels: {team: a}");
            manifest::with_metadata(&object, "annotations: {note: b}")
        };
        cluster.apply(&labelled(manifest::proxy("web", PROXY))).await?;
        cluster.apply(&labelled(manifest::ingress("web", INGRESS))).await?;
        cluster.apply(&manifest::object("v1", "Service", "projectcontour/envoy", ENVOY)).await?;
        let addresses = json!({"status": {"loadBalancer": {"ingress": [{"ip": "10.244.9.9"}]}}});
        cluster.patch_status("Service", "projectcontour/envoy", &addresses).await?;
        let before = [cluster.get("HTTPProxy", "web").await?, cluster.get("Ingress", "web").await?];

        let first = Replica::start(cluster.kubeconfig(User::Contour), "first").await?;
        for (kind, before) in ["HTTPProxy", "Ingress"].into_iter().zip(before) {
            let after = eventually("the address is written", async || {
                let object = cluster.get(kind, "web").await?;
                ensure!(object["status"]["loadBalancer"]["ingress"][0]["ip"] == "10.244.9.9");
                Ok(object)
            })
            .await?;
            for kept in ["labels", "annotations", "generation", "managedFields/0"] {
                let pointer = format!("/metadata/{kept}");
                ensure!(after.pointer(&pointer) == before.pointer(&pointer), "{kind}: {kept}");
            }
        }
        let status = &cluster.get("HTTPProxy", "web").await?["status"];
        ensure!(status["conditions"][0]["errors"][0]["reason"] == "NothingDefined", "{status}");

        let second = Replica::start(cluster.kubeconfig(User::Contour), "second").await?;
        second.hears("Synced").await?;
        first.stop().await?;
        second.shows("isoline_leader 1").await?;
        second.shows("isoline_status_pending 0").await?;
        ensure!(!second.metrics().contains("isoline_status_writes_total"), "it wrote again");
        let lease = cluster.get("Lease", "projectcontour/leader-elect").await?;
        ensure!(lease["spec"]["holderIdentity"] == "second", "{lease}");
        second.stop().await?;
        let lease = cluster.get("Lease", "projectcontour/leader-elect").await?;
        ensure!(lease["spec"]["holderIdentity"] == "", "{lease}");
        Ok(())
    });
}

#[test]
fn crds_come_and_go_and_a_restart_deletes_only_what_is_gone() {
    isolated(async |lab| {
        let cluster = lab.cluster().await?;
        let relay = lab.relay(cluster.address()).await?;
        let kubeconfig = cluster.kubeconfig_via(User::Contour, relay.address())?;
        let replica = Replica::start(kubeconfig, "only").await?;
        replica.hears("Synced").await?;

        cluster.install_crds().await?;
        cluster.apply(&(manifest::proxy("kept", PROXY) + &manifest::proxy("gone", PROXY))).await?;
        replica.hears("Apply HTTPProxy default/gone").await?;

        // The restart forgets the deletion, so the resumed watch gets 410.
        relay.cut().await;
        cluster.delete("HTTPProxy", "gone").await?;
        cluster.apply(&manifest::proxy("late", PROXY)).await?;
        cluster.stop_api_server().await?;
        relay.restore();
        cluster.start_api_server().await?;
        replica.hears("Delete HTTPProxy default/gone").await?;
        replica.shows(r#"isoline_kube_faults_total{cause="expired"}"#).await?;
        ensure!(replica.count("Delete") == 1);
        let complaints = replica.complaints();
        let outages = complaints.iter().filter(|line| line.contains("cannot reach"));
        ensure!(outages.count() == 1, "{complaints:#?}");
        ensure!(complaints.iter().all(|line| line.contains("isoline_kube")), "{complaints:#?}");

        let lists = replica.proxy_lists();
        cluster.delete("CustomResourceDefinition", "httpproxies.projectcontour.io").await?;
        replica.hears("Delete HTTPProxy default/kept").await?;
        eventually("the CRD is found absent", async || {
            ensure!(replica.proxy_lists() > lists);
            Ok(())
        })
        .await?;
        cluster.install_crds().await?;
        cluster.apply(&manifest::proxy("again", PROXY)).await?;
        replica.hears("Apply HTTPProxy default/again").await?;
        replica.stop().await
    });
}

#[test]
fn a_replaced_token_is_picked_up_and_secrets_are_paged_and_fetched() {
    isolated(async |lab| {
        let cluster = lab.cluster().await?;
        let mut admin = cluster.api(User::Admin);
        for index in 0..520 {
            let metadata = json!({"name": format!("s{index}")});
            admin
                .apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}))
                .await?;
        }
        let good = std::fs::read_to_string(cluster.kubeconfig(User::Contour))?;
        let path = lab.write("config", good.replace(r#""token":"contour""#, r#""token":"old""#))?;
        let replica = Replica::start(path, "only").await?;
        replica.shows(r#"cause="unauthorized""#).await?;
        lab.write("config", good)?;
        replica.hears("Synced").await?;
        ensure!(replica.count("Apply Secret") == 520);
        replica.fetch("s7");
        replica.hears("Fetched default/s7").await?;

        let complaints = replica.complaints();
        let said = |text| complaints.iter().filter(|line| line.contains(text)).count();
        ensure!(said("credentials") == 1 && said("no CRD") == 3, "{complaints:#?}");
        replica.stop().await
    });
}
