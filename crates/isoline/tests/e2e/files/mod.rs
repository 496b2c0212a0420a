//! `isoline serve --from`. These need no API server, so most of routing is tested here.

mod conditions;
mod edits;
mod hosts;
mod includes;
mod ingress;
mod listeners;
mod policies;
mod process;
mod profiles;
mod tls;
mod upstreams;

use isoline_lab::{Backend, Envoy, Isoline, Lab, Result};

use crate::support::{self, ISOLINE, POD_PORT, on_both_layouts};

/// Isoline on the lab's folder `site`, an Envoy that is ready, and the pods.
pub struct Site {
    pub isoline: Isoline,
    pub envoy: Envoy,
    pub pods: Backend,
}

impl Site {
    /// Serves `manifests` from `site/routes.yaml`, beside [`support::services`] in `default`.
    pub async fn start(lab: &Lab, manifests: &str, flags: &[&str]) -> Result<Self> {
        let pods = lab.backend(POD_PORT).await?;
        lab.write("site/services.yaml", support::services("default"))?;
        lab.write("site/routes.yaml", manifests)?;
        let serve = lab.isoline(ISOLINE).arg("--insecure").from(lab.dir().join("site"));
        let isoline = serve.args(flags).start().await?;
        Ok(Self { isoline, envoy: support::envoy(lab).await?, pods })
    }
}

/// Runs `body` against a [`Site`]. A ready Envoy has everything, so `body` need not wait.
#[track_caller]
fn serving(manifests: &[String], body: impl AsyncFnOnce(&Lab) -> Result<()>) {
    on_both_layouts(async |lab| {
        let site = Site::start(&lab, &manifests.concat(), &[]).await?;
        body(&lab).await?;
        support::nothing_rejected(&site.envoy).await
    });
}
