use std::time::Duration;

use isoline_lab::{Result, Signal, ensure, eventually_within, isolated};

use super::envoy;
use super::service::Service;
use crate::support::{self, ISOLINE, POD_PORT, follows, root};

#[test]
fn a_chance_out_of_range_is_refused_with_the_range() {
    isolated(async |lab| {
        for value in ["0.03", "-0.001", "NaN", "often"] {
            let serve = lab.isoline(ISOLINE).args(["--goaway-chance", value]).spawn()?;
            support::failed_saying(&serve.wait().await?, &[value, "from 0 to 0.02"])?;
        }
        Ok(())
    });
}

#[test]
fn chance_moves_an_envoy_and_a_second_signal_cuts_the_handover_short() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        let objects = support::services("default") + &root("web", "web.test", "a");
        let file = lab.write("objects.yaml", objects)?;
        let serve = || lab.isoline(ISOLINE).arg("--insecure").from(&file);
        let first = serve().args(["--goaway-chance", "0.02"]).start().await?;
        let second = serve().replica(1).start().await?;
        let service = Service::new();
        let port = service.listen(None).await?;
        service.add(&first, None);
        let mut envoys = Vec::new();
        for _ in 0..8 {
            envoys.push(envoy(&lab, &port, &[]).await?);
        }
        follows(&lab, &[("http://web.test/", "a")]).await?;
        let traffic = lab.traffic(lab.get("http://web.test/"));
        service.add(&second, None);
        service.remove(&first);

        // The mean wait is 6 s. Eight Envoys miss for this long about once in 100 million runs.
        let moved = async || -> Result<()> {
            ensure!(second.metric("isoline_xds_envoys").await? >= 1.0);
            Ok(())
        };
        eventually_within(Duration::from_secs(115), "an Envoy moves", moved).await?;
        assert!(first.metric("isoline_xds_shed_total{reason=\"chance\"}").await? >= 1.0);

        // While it is frozen, the handover cannot end between the two signals.
        for signal in [Signal::STOP, Signal::TERM, Signal::INT, Signal::CONT] {
            first.signal(signal)?;
        }
        let finished = first.wait().await?;
        assert!(finished.status.success() && finished.log.contains("exiting at once"));
        traffic.advance(20).await?;
        traffic.stop().await.flawless()?;
        Ok(())
    });
}
