//! Real Envoy accepts whatever Isoline makes of generated objects, valid or not.

use std::collections::BTreeSet;
use std::fs;

use isoline_lab::fixture::{Fixture, common};
use isoline_lab::{Context, Lab, Peers, Result, Value, ensure, isolated};

use super::generator::{Generator, identity};
use crate::support::{ISOLINE, nothing_rejected, on_both_layouts, seeds};

const CONFIG: &str = "
enableExternalNameService: true
rateLimitService: {extensionService: default/limits, domain: lab}
tls:
  fallback-certificate: {namespace: default, name: fallback}
";
/// For odd seeds.
const MORE_CONFIG: &str = "  envoy-client-certificate: {namespace: certs, name: envoy}
globalExtAuth: {extensionService: default/auth}
policy: {request-headers: {set: {x-global: a}}, applyToIngress: true}
";

#[test]
fn envoy_accepts_what_isoline_makes_of_generated_objects() {
    on_both_layouts(async |lab| {
        let peers = lab.peers().await?;
        for seed in seeds()? {
            accepts(&lab, &peers, seed).await.with_context(|| format!("with the seed {seed}"))?;
        }
        Ok(())
    });
}

#[test]
fn envoy_accepts_what_isoline_makes_of_generated_rules() {
    isolated(async |lab| {
        let peers = lab.peers().await?;
        let config =
            fs::read_to_string(Fixture::named("gateway-backends")?.dir.join("config.yaml"))?;
        for seed in seeds()? {
            let objects = Generator::new(seed, peers.cast())?.gateway_objects(peers.cast())?;
            (serves(&lab, &peers, &objects, &config, "HTTPRoute").await)
                .with_context(|| format!("with the seed {seed}"))?;
        }
        Ok(())
    });
}

async fn accepts(lab: &Lab, peers: &Peers, seed: u64) -> Result<()> {
    let objects = Generator::new(seed, peers.cast())?.objects();
    let config = [CONFIG, if seed % 2 == 1 { MORE_CONFIG } else { "" }].concat();
    serves(lab, peers, &objects, &config, "HTTPProxy").await
}

/// Some objects of `kind` must be valid, and some not.
async fn serves(
    lab: &Lab,
    peers: &Peers,
    objects: &[Value],
    config: &str,
    kind: &str,
) -> Result<()> {
    let documents: String = objects.iter().map(|object| format!("---\n{object}\n")).collect();
    // JSON leaves this character as it is, which YAML forbids.
    let documents = documents.replace('\u{7f}', "\\u007f");
    let manifests = lab.write("objects.yaml", common(peers.cast())? + &documents)?;
    let serve = lab.isoline(ISOLINE).args(["--insecure", "--log-format=json"]).from(manifests);
    let isoline = serve.arg("--config-path").arg(lab.write("config.yaml", config)?).start().await?;

    let envoy = lab.spawn_envoy(&lab.bootstrap(ISOLINE, &[]).await?, &[]).await?;
    // What it rejects may keep it from becoming ready.
    let decided = async || {
        let is_ready = envoy.admin("/ready").send().await?.status == 200;
        ensure!(is_ready || envoy.stats("update_rejected").await?.iter().any(|(_, n)| *n > 0));
        Ok(())
    };
    envoy.until("is ready or rejects something", decided).await?;
    nothing_rejected(&envoy).await?;
    ensure!(envoy.stat("listener_manager.total_listeners_warming").await? == 0);
    ensure!(envoy.stat("cluster_manager.warming_clusters").await? == 0);

    let invalid = invalid_objects(&isoline.log());
    let judged: Vec<_> = objects.iter().filter(|it| it["kind"] == kind).collect();
    let valid = judged.iter().filter(|it| !invalid.contains(&identity(it))).count();
    println!("{valid} of {} of kind {kind} are valid", judged.len());
    ensure!((judged.len() / 4..judged.len()).contains(&valid), "{valid} are valid");
    let clusters = envoy.stat("cluster_manager.active_clusters").await?;
    ensure!(clusters > 30, "Envoy has only {clusters} clusters");
    Ok(())
}

fn invalid_objects(log: &str) -> BTreeSet<String> {
    let lines = log.lines().filter_map(|line| line.parse::<Value>().ok());
    let errors =
        lines.filter(|line| line["reason"].as_str().is_some_and(|it| it != "IgnoredField"));
    errors.filter_map(|line| Some(line["object"].as_str()?.into())).collect()
}
