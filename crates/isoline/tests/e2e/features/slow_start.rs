//! Slow start shows only when pods differ in age, which a fixture cannot say.

use isoline_lab::manifest::{proxy, service};
use isoline_lab::{ensure, eventually};

use crate::files::Site;
use crate::support::{POD_PORT, on_both_layouts, outcome};

const OLD: &str = "10.244.1.1";
const REQUESTS: usize = 20;

/// Within the window, a pod's weight is the fifth power of its age.
const SPEC: &str = "
    virtualhost: {fqdn: web.test}
    routes:
    - services:
      - name: web
        port: 80
        slowStartPolicy: {window: 5m, aggression: '0.2', minWeightPercent: 0}";

#[test]
fn a_new_pod_gets_less_than_its_share() {
    on_both_layouts(async |lab| {
        let objects = |pods: &[&str]| proxy("web", SPEC) + &service("web", POD_PORT, pods);
        let site = Site::start(&lab, &objects(&[OLD]), &[]).await?;
        // Each try has a new pod beside an ever older one. Taking turns would fail them all.
        let mut tries = 0;
        eventually("the old pod is preferred", async || {
            tries += 1;
            let new = format!("10.244.{}.{}", 2 + tries / 200, 1 + tries % 200);
            lab.write("site/routes.yaml", objects(&[OLD, &new]))?;
            let listed = async || {
                let page = site.envoy.admin("/clusters").expect(200).await?;
                ensure!(page.text().contains(&format!("::{new}:")), "{new} is not listed");
                Ok(())
            };
            site.envoy.until("knows the new pod", listed).await?;
            let mut outcomes = Vec::new();
            for _ in 0..REQUESTS {
                outcomes.push(outcome(&lab.get("http://web.test/")).await);
            }
            // The worker hears of the pod a moment after the admin page does.
            let outcomes = &outcomes[REQUESTS / 4..];
            ensure!(outcomes.iter().filter(|pod| *pod != OLD).count() <= 2, "{outcomes:?}");
            Ok(())
        })
        .await
    });
}
