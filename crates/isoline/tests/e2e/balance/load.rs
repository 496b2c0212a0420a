use std::time::{Duration, Instant};

use isoline_lab::{
    Cluster, Isoline, Result, Signal, ensure, eventually, eventually_within, isolated,
};
use tokio::net::TcpStream;

use super::service::Service;
use super::{each, entries, envoy, nothing_moves, replica, total};
use crate::cluster::prepare;
use crate::support::{follows, nothing_rejected, root};

const ENVOYS: &str = "isoline_xds_envoys";
const SENT: &str = "isoline_xds_sent_resources_total";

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
        has_all(&replicas[0]).await?;
        let heir = replica(&lab, &cluster, 1, &[]).await?;
        service.remove(&replicas[0]);
        service.add(&heir, None);
        hand_over(&cluster, &service, &replicas[0], &heir).await?;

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

async fn has_all(replica: &Isoline) -> Result<()> {
    let check = async || {
        let count = replica.metric(ENVOYS).await?;
        ensure!(count == 18.0, "it has {count}");
        Ok(())
    };
    replica.until("has every Envoy", check).await
}

async fn hand_over(
    cluster: &Cluster,
    service: &Service,
    old: &Isoline,
    heir: &Isoline,
) -> Result<()> {
    let (sent, earlier) = (old.metric(SENT).await?, service.arrivals().len());
    old.signal(Signal::TERM)?;
    cluster.apply(&root("late", "late.test", "b")).await?;
    old.until("serves only the Envoys that it has", async || {
        old.get("/readyz").expect(503).await?;
        ensure!(TcpStream::connect(old.xds_address()).await.is_err(), "its port is open");
        let metrics = old.metrics().await?;
        ensure!(metrics.sum("isoline_leader") == Some(0.0), "it leads");
        ensure!(metrics.sum(SENT) > Some(sent), "it has not sent the new route");
        Ok(())
    })
    .await?;
    assert_eq!(old.wait().await?.status.code(), Some(0));
    has_all(heir).await?;
    // Envoy's own jitter spreads a fleet that is shed at once over half a second.
    let arrivals = &service.arrivals()[earlier..];
    assert!(arrivals[arrivals.len() - 1] - arrivals[0] > Duration::from_millis(1500));
    assert_eq!(entries(cluster).await?.len(), 1);
    Ok(())
}
