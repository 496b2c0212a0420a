//! Incremental equals fresh, in this process and in another.
//!
//! `ISOLINE_SEEDS=100000` makes a long run.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use isoline_api::{Event, Record};
use isoline_base::{Kind, ObjectRef};
use isoline_compile::Settings;
use isoline_lab::{ensure, eventually, isolated};
use isoline_model::Reason;

use crate::generator::{Edit, Generator};
use crate::harness::{Harness, object};

const BINARY: &str = env!("CARGO_BIN_EXE_isoline");

fn cold_start(of: &Harness, settings: Settings, rng: &mut Rng) -> Harness {
    let apply =
        |(object, record): (&ObjectRef, &Record)| Event::Apply(object.key.clone(), record.clone());
    let mut events: Vec<_> = of.objects.iter().map(apply).collect();
    rng.shuffle(&mut events);
    Harness::started(settings, events)
}

/// Edits in random batches, with the answers to fetches arriving late and out of order.
fn churn(live: &mut Harness, generator: &mut Generator, edits: usize) {
    let mut in_flight = Vec::new();
    for _ in 0..edits {
        live.send(vec![generator.edit().event()]);
        let rng = &mut generator.0;
        if rng.bool() {
            live.step();
        }
        if rng.bool() {
            in_flight.extend(live.answers());
        }
        if !in_flight.is_empty() && rng.u8(..4) == 0 {
            live.send(vec![in_flight.swap_remove(rng.usize(..in_flight.len()))]);
        }
    }
    live.send(in_flight);
}

#[test]
fn any_sequence_of_events_ends_in_the_bytes_and_status_of_a_cold_start() {
    let seeds = std::env::var("ISOLINE_SEEDS").map_or(60, |count| count.parse().unwrap());
    let mut reasons = BTreeSet::new();
    let mut secure_hosts = 0;
    for seed in 0..seeds {
        let mut generator = Generator(Rng::with_seed(seed));
        let root_namespaces = if seed % 5 == 0 { vec!["a".into()] } else { Vec::new() };
        let settings =
            Settings { root_namespaces, globals: generator.globals(), ..Settings::default() };
        let mut live = Harness::new(settings.clone());
        churn(&mut live, &mut generator, 30);
        live.send(vec![Event::Synced]);
        for round in 0..6 {
            churn(&mut live, &mut generator, 20);
            live.settle();
            let fresh = cold_start(&live, settings.clone(), &mut generator.0);
            if live.bytes() != fresh.bytes() {
                assert_eq!(live.json(), fresh.json(), "seed {seed}, round {round}");
                panic!("seed {seed}, round {round}: equal resources in different bytes");
            }
            assert_eq!(live.versions(), fresh.versions(), "seed {seed}, round {round}");
            assert_eq!(live.verdicts, fresh.verdicts, "seed {seed}, round {round}");

            let diagnostics = live.verdicts.values().flat_map(|verdict| &verdict.diagnostics);
            reasons.extend(diagnostics.map(|diagnostic| diagnostic.reason));
            secure_hosts += live.versions().keys().filter(|name| name.contains("https/")).count();
        }
    }
    // The comparison means little unless the generator reaches the cases that cross objects.
    assert!(secure_hosts as u64 > seeds);
    for reason in [
        Reason::CACertificateNotDelegated,
        Reason::ClientValidationInvalid,
        Reason::DelegationNotPermitted,
        Reason::DuplicateVhost,
        Reason::ExtensionServiceNotFound,
        Reason::FallbackNotDelegated,
        Reason::IncludeCreatesCycle,
        Reason::IncludeNotFound,
        Reason::JWTProviderNotDefined,
        Reason::Orphaned,
        Reason::RootIncludesRoot,
        Reason::SecretNotValid,
        Reason::ServiceUnresolvedReference,
        Reason::TLSUpstreamValidation,
    ] {
        assert!(reasons.contains(&reason), "no seed led to {reason}");
    }
}

/// A host that answers 502 by itself, which no other route here gives an unknown host.
fn marker(round: usize) -> Edit {
    let manifest = serde_json::json!({
        "apiVersion": "projectcontour.io/v1",
        "kind": "HTTPProxy",
        "metadata": {"name": "marker"},
        "spec": {
            "virtualhost": {"fqdn": format!("round{round}.marker")},
            "includes": [{"name": "absent", "conditions": [{"prefix": "/"}]}],
        },
    });
    Edit { object: object(Kind::HttpProxy, "default/marker"), manifest: Some(manifest) }
}

#[test]
fn a_second_process_gives_the_same_versions_and_envoy_accepts_them() {
    isolated(async |lab| {
        let file = lab.write("objects.json", "")?;
        let _isoline = lab.isoline(BINARY).from(&file).arg("--insecure").start().await?;
        let envoy = lab.envoy(&lab.bootstrap(BINARY, &[]).await?).await?;

        let mut generator = Generator(Rng::with_seed(1));
        let mut live = Harness::with("");
        let mut manifests = BTreeMap::new();
        for round in 0..25 {
            for edit in std::iter::repeat_with(|| generator.edit()).take(40).chain([marker(round)])
            {
                live.work(vec![edit.event()]);
                manifests.insert(edit.object, edit.manifest);
            }
            let items: Vec<_> = manifests.values().flatten().collect();
            let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": items});
            lab.write("objects.json", list.to_string())?;

            let ours = live.versions();
            eventually("both processes have the same versions", async || {
                let page = lab.get("http://127.0.0.1:6060/debug/resources").expect(200).await?;
                let text = page.text();
                let lines = text.lines().filter_map(|line| line.rsplit_once(' '));
                let theirs: BTreeMap<_, _> =
                    lines.map(|(a, b)| (a.to_owned(), b.to_owned())).collect();
                ensure!(theirs == ours, "{theirs:?} is not {ours:?}");
                Ok(())
            })
            .await?;
            let marked = format!("http://round{round}.marker/");
            eventually("Envoy has this round", async || lab.get(&marked).expect(502).await).await?;
            ensure!(envoy.rejections().await? == 0, "Envoy rejected something in round {round}");
        }
        Ok(())
    });
}
