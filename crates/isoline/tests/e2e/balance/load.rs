use std::time::{Duration, Instant};

use isoline_lab::{
    Cluster, Isoline, Lab, Result, Signal, ensure, eventually, eventually_within, isolated,
};
use tokio::net::TcpStream;

use super::service::Service;
use super::{each, entries, envoy, nothing_moves, replica, total};
use crate::cluster::prepare;
use crate::support::{follows, nothing_rejected, root};

const ENVOYS: &str = "isoline_xds_envoys";
const SENT: &str = "isoline_xds_sent_resources_total";
const MOST_HANDOVERS: u16 = 8;

#[test]
fn eighteen_envoys_spread_out_and_are_handed_over_without_a_failed_request() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        cluster.apply(&root("web", "web.test", "a")).await?;
        let service = Service::new();
        let port = service.listen(None).await?;
        let mut replicas = vec![replica(&lab, &cluster, 0, &["--node-name", "unreadable"]).await?];
        service.add(&replicas[0], None);
        let mut envoys = Vec::new();
        for _ in 0..18 {
            envoys.push(envoy(&lab, &port, &[]).await?);
        }
        follows(&lab, &[("http://web.test/", "a")]).await?;
        let traffic = lab.traffic(lab.get("http://web.test/"));
        let sent = total(&replicas, SENT).await?;

        for index in 1..3 {
            replicas.push(replica(&lab, &cluster, index, &[]).await?);
            service.add(&replicas[usize::from(index)], None);
        }
        spread_out(&cluster, &replicas).await?;
        nothing_moves(&cluster, &service, 3).await?;
        assert_eq!(total(&replicas, SENT).await?, sent, "a resource was downloaded again");
        let mentions = |replica: &Isoline| replica.log().matches("nodes").count();
        assert_eq!(replicas.iter().map(mentions).collect::<Vec<_>>(), [1, 0, 0]);

        for leaving in replicas.split_off(1) {
            service.remove(&leaving);
            assert_eq!(leaving.terminate().await?.status.code(), Some(0));
        }
        let heir = hand_over(&lab, &cluster, &service, replicas.remove(0)).await?;

        // The last replica has nobody to wait for.
        assert!(heir.terminate().await?.log.contains("no other replica"));
        assert!(entries(&cluster).await?.is_empty());
        traffic.stop().await.flawless()?;
        for envoy in &envoys {
            nothing_rejected(envoy).await?;
        }
        Ok(())
    });
}

async fn spread_out(cluster: &Cluster, replicas: &[Isoline]) -> Result<()> {
    let began = Instant::now();
    let counts = eventually_within(Duration::from_secs(60), "each has 5 to 7", async || {
        let counts = each(replicas, ENVOYS).await?;
        let even = counts.iter().all(|count| (5..=7).contains(count));
        ensure!(even && counts.iter().sum::<u64>() == 18, "they have {counts:?}");
        Ok(counts)
    })
    .await?;
    let moves = total(replicas, "isoline_xds_shed_total{reason=\"load\"}").await?;
    println!("{counts:?} after {:.1?} and {moves} moves", began.elapsed());
    assert!(moves >= 11);

    eventually("they all know it", async || {
        let published = entries(cluster).await?;
        let loads: Vec<_> = published.values().filter_map(|entry| entry["load"].as_u64()).collect();
        let even = loads.iter().all(|load| (5..=7).contains(load));
        ensure!(even && loads.iter().sum::<u64>() == 18, "they say {loads:?}");
        ensure!(total(replicas, "isoline_balance_state{state=\"shedding\"}").await? == 0);
        ensure!(each(replicas, "isoline_balance_share").await? == [6; 3]);
        Ok(())
    })
    .await
}

async fn has_all(cluster: &Cluster, replica: &Isoline) -> Result<()> {
    let check = async || {
        let count = replica.metric(ENVOYS).await?;
        ensure!(count == 18.0, "it has {count}");
        ensure!(entries(cluster).await?.len() == 1, "it is not alone in the Lease");
        Ok(())
    };
    replica.until("has every Envoy", check).await
}

/// Replaces the only replica, and gives the new one.
///
/// Nothing can hold a handover still, and on a busy machine it may be over before all of it has
/// been seen. That shows nothing either way, so the heir is then replaced in its turn.
async fn hand_over(
    lab: &Lab,
    cluster: &Cluster,
    service: &Service,
    mut old: Isoline,
) -> Result<Isoline> {
    has_all(cluster, &old).await?;
    let mut index = 0;
    loop {
        index += 1;
        let heir = replica(lab, cluster, index, &[]).await?;
        old.until("leads, and has an heir in the Lease", async || {
            ensure!(old.metric("isoline_leader").await? == 1.0, "it does not lead");
            ensure!(entries(cluster).await?.len() == 2, "it would think itself alone");
            Ok(())
        })
        .await?;
        service.add(&heir, None);
        service.remove(&old);
        let (sent, began) = (old.metric(SENT).await?, Instant::now());
        old.signal(Signal::TERM)?;
        cluster.apply(&root(&format!("late-{index}"), &format!("late-{index}.test"), "b")).await?;
        let seen = serves_only_its_envoys(&old, sent).await;
        assert_eq!(old.wait().await?.status.code(), Some(0));
        has_all(cluster, &heir).await?;
        let gradual = |()| {
            // Envoy's own jitter spreads a fleet that is shed at once over half a second.
            let last = service.arrivals().pop().unwrap_or(began);
            ensure!(last - began > Duration::from_secs(2), "the Envoys left at once");
            Ok(())
        };
        match seen.and_then(gradual) {
            Ok(()) => return Ok(heir),
            Err(missed) if index == MOST_HANDOVERS => return Err(missed),
            Err(missed) => println!("handover {index}: {missed:#}"),
        }
        old = heir;
    }
}

async fn serves_only_its_envoys(stopping: &Isoline, sent_before: f64) -> Result<()> {
    let check = async || {
        stopping.get("/readyz").expect(503).await?;
        ensure!(TcpStream::connect(stopping.xds_address()).await.is_err(), "its port is open");
        let metrics = stopping.metrics().await?;
        ensure!(metrics.sum("isoline_leader") == Some(0.0), "it leads");
        ensure!(metrics.sum(SENT) > Some(sent_before), "it has not sent the new route");
        Ok(())
    };
    stopping.until("serves only the Envoys that it has", check).await
}
