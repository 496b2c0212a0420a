//! Incremental equals fresh, in this process and in another.
//!
//! `ISOLINE_SEEDS=100000` makes a long run.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use isoline_api::{Event, Record};
use isoline_base::{Key, Kind, ObjectRef};
use isoline_compile::Settings;
use isoline_envoy::Layout;
use isoline_lab::{ensure, eventually, isolated};
use isoline_model::{Cause, Reason};

use crate::generator::{Edit, Generator};
use crate::harness::{Harness, object};

const BINARY: &str = env!("CARGO_BIN_EXE_isoline");

fn seeds(usual: u64) -> u64 {
    std::env::var("ISOLINE_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

/// One seed's events.
struct History {
    seed: u64,
    generator: Generator,
    edit: fn(&mut Generator) -> Edit,
    settings: Settings,
    layout: Layout,
}

impl History {
    fn new(seed: u64, edit: fn(&mut Generator) -> Edit) -> Self {
        let mut generator = Generator(Rng::with_seed(seed));
        let root_namespaces = if seed.is_multiple_of(5) { vec!["a".into()] } else { Vec::new() };
        let settings =
            Settings { root_namespaces, globals: generator.globals(), ..Settings::default() };
        Self { seed, generator, edit, settings, layout: Layout::default() }
    }

    /// Compares the pipeline with a cold start again and again, and shows it to `settled`.
    fn check(mut self, first: &[Edit], settled: &mut dyn FnMut(&Harness)) {
        let mut live = self.harness();
        live.send(first.iter().map(Edit::event).collect());
        self.churn(&mut live, 30);
        live.send(vec![Event::Synced]);
        for round in 0..6 {
            self.churn(&mut live, 20);
            live.settle();
            let (fresh, seed) = (self.cold_start(&live), self.seed);
            if live.bytes() != fresh.bytes() {
                assert_eq!(live.json(), fresh.json(), "seed {seed}, round {round}");
                panic!("seed {seed}, round {round}: equal resources in different bytes");
            }
            assert_eq!(live.versions(), fresh.versions(), "seed {seed}, round {round}");
            assert_eq!(live.verdicts, fresh.verdicts, "seed {seed}, round {round}");
            assert_eq!(live.fleets, fresh.fleets, "seed {seed}, round {round}");
            settled(&live);
        }
    }

    fn harness(&self) -> Harness {
        let serves_gateway_ref = self.settings.gateways.gateway_ref.is_some();
        let envoy = isoline_envoy::Settings {
            layout: self.layout,
            serves_gateway_ref,
            ..Default::default()
        };
        Harness::rendering(self.settings.clone(), envoy)
    }

    fn cold_start(&mut self, of: &Harness) -> Harness {
        let apply = |(object, record): (&ObjectRef, &Record)| {
            Event::Apply(object.key.clone(), record.clone())
        };
        let mut events: Vec<_> = of.objects.iter().map(apply).collect();
        self.generator.0.shuffle(&mut events);
        self.harness().start(events)
    }

    /// Edits in random batches, with the answers to fetches arriving late and out of order.
    fn churn(&mut self, live: &mut Harness, edits: usize) {
        let mut in_flight = Vec::new();
        for _ in 0..edits {
            live.send(vec![(self.edit)(&mut self.generator).event()]);
            let rng = &mut self.generator.0;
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
}

#[test]
fn any_sequence_of_events_ends_in_the_bytes_and_status_of_a_cold_start() {
    let seeds = seeds(60);
    let mut reasons = BTreeSet::new();
    let mut secure_hosts = 0;
    for seed in 0..seeds {
        History::new(seed, Generator::edit).check(&[], &mut |live| {
            let diagnostics = live.verdicts.values().flat_map(|verdict| &verdict.diagnostics);
            reasons.extend(diagnostics.map(|diagnostic| diagnostic.reason));
            secure_hosts += live.versions().keys().filter(|name| name.contains("https/")).count();
        });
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

#[test]
fn so_does_any_sequence_with_gateways_and_it_ends_in_the_same_fleets() {
    let (mut faults, mut sound, mut ports) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for seed in 0..seeds(36) {
        let mut history = History::new(seed, Generator::gateway_edit);
        history.settings.gateways.gateway_ref = (seed % 3 == 0).then(|| Key::new("a", "g1"));
        history.layout = if seed % 4 == 1 { Layout::Sharded } else { history.layout };
        let first = history.generator.foundations();
        history.check(&first, &mut |live| {
            for (object, verdict) in &live.verdicts {
                faults.extend(verdict.diagnostics.iter().map(|it| (object.kind, it.reason)));
                sound.extend(verdict.diagnostics.is_empty().then_some(object.kind));
            }
            let names = live.versions().into_keys();
            ports.extend(names.filter_map(|it| Some(it.split_once(":lds/")?.1.to_owned())));
        });
    }
    for port in ["http-80", "https-443", "tcp-53", "udp-53"] {
        assert!(ports.contains(port), "no fleet opened {port}");
    }
    for kind in
        [Kind::Gateway, Kind::ListenerSet, Kind::BackendTlsPolicy].iter().chain(&Kind::ROUTES)
    {
        assert!(sound.contains(kind), "no {kind} was ever sound");
    }
    assert!(faults.contains(&(Kind::HttpProxy, Reason::ErrorIdentifyingListener)));
    for (kind, cause) in [
        (Kind::GatewayClass, Cause::InvalidParameters),
        (Kind::Gateway, Cause::InvalidCertificateRef),
        (Kind::Gateway, Cause::InvalidClientCertificateRef),
        (Kind::Gateway, Cause::InvalidParameters),
        (Kind::Gateway, Cause::NoValidCACertificate),
        (Kind::Gateway, Cause::RefNotPermitted),
        (Kind::ListenerSet, Cause::HostnameConflict),
        (Kind::ListenerSet, Cause::NotAllowed),
        (Kind::ListenerSet, Cause::ParentNotAccepted),
        (Kind::HttpRoute, Cause::HostnameConflict),
        (Kind::HttpRoute, Cause::NotAllowedByListeners),
        (Kind::HttpRoute, Cause::RefNotPermitted),
        (Kind::GrpcRoute, Cause::HostnameConflict),
        (Kind::BackendTlsPolicy, Cause::Conflicted),
        (Kind::BackendTlsPolicy, Cause::InvalidCACertificateRef),
    ] {
        assert!(faults.contains(&(kind, Reason::Condition(cause))), "no {kind} had {cause}");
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
