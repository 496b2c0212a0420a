use std::net::Ipv4Addr;

use isoline_lab::{eventually, isolated, manifest};

use crate::cluster::prepare;
use crate::support::{self, ISOLINE, failed_saying, root};

fn configuration(name: &str, spec: &str) -> String {
    let id = format!("projectcontour/{name}");
    manifest::object("projectcontour.io/v1alpha1", "ContourConfiguration", &id, spec)
}

#[test]
fn a_contour_configuration_is_checked_and_then_takes_the_place_of_the_flags() {
    let spec = "
xdsServer: {tls: {insecure: true}}
envoy:
  http: {port: 7080}
  listener: {serverHeaderTransformation: pass_through}
isoline: {envoyLayout: sharded, envoyGoawayChance: 0.001}";
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        cluster.apply(&root("web", "web.test", "a")).await?;
        let main = configuration("main", spec.trim());
        eventually("the CRD is served", async || cluster.apply(&main).await).await?;
        for refused in ["isoline: {goawayChance: 0.5}", "isoline: {envoyLayout: flat}"] {
            let refusal = cluster.apply(&configuration("refused", refused)).await;
            assert!(refusal.is_err_and(|error| format!("{error:#}").contains("spec.isoline")));
        }
        cluster.apply(&configuration("typo", "envoy: {logging: {accessLogLevel: eror}}")).await?;

        let serve =
            |name| lab.isoline(ISOLINE).cluster(&cluster).args(["--contour-config-name", name]);
        let absent = serve("main").env("CONTOUR_NAMESPACE", "default").spawn()?.wait().await?;
        failed_saying(&absent, &["ContourConfiguration default/main", "no such object"])?;
        let typo = serve("typo").spawn()?.wait().await?;
        failed_saying(&typo, &["spec.envoy.logging.accessLogLevel", "`error`"])?;

        let flags = [
            "--envoy-service-http-port=7081",
            "--kubernetes-debug=1",
            "--disable-feature=extensionservices",
        ];
        let isoline = serve("main").args(flags).start().await?;
        isoline.logged("--envoy-service-http-port is overridden").await?;
        assert!(isoline.logged("/httpproxies").await?.contains("API request"));
        assert!(!isoline.log().contains("/extensionservices"));
        let envoy = support::envoy(&lab).await?;
        let request = lab.get("http://web.test/").via((Ipv4Addr::LOCALHOST, 7080));
        assert_eq!(request.expect(200).await?.header("server"), None);
        assert!(!envoy.stats("scoped_rds").await?.is_empty());
        support::nothing_rejected(&envoy).await
    });
}
