//! The bytes that records, compiler, renderer and cache hold together, counted at the allocator.
//!
//! A binary of its own, since it replaces the allocator and must have the interner to itself.
#![cfg(test)]

mod fleets;
mod objects;

use isoline::pipeline::Pipeline;
use isoline_api::{Event, Record};
use isoline_lab::Certificate;
use isoline_xds::{Cache, Gateways};
use parking_lot::{Mutex, MutexGuard};
use prometheus_client::registry::Registry;

use self::objects::{Maker, backend, creations, deletions, plain_host, proxy, secret, tls_host};

/// Fills a hash table as far as 25,000 do.
const HOSTS: usize = 780;

struct Scale {
    pipeline: Pipeline,
    cache: Cache,
    /// Allocated since the start, and not freed.
    bytes: i64,
    _alone: MutexGuard<'static, ()>,
}

impl Scale {
    /// One host is there from the start, so that what all hosts share is not counted.
    fn new(make: Maker<'_>) -> Self {
        static ALONE: Mutex<()> = Mutex::new(());
        let _alone = ALONE.lock();
        let (compile, render) = Default::default();
        let gateways = Gateways::default();
        let cache = gateways.default_cache().clone();
        let pipeline = Pipeline::new(compile, render, gateways, &mut Registry::default());
        let mut scale = Self { pipeline, cache, bytes: 0, _alone };
        scale.take(|| [make(999_999), vec![Event::Synced]].concat());
        scale.bytes = 0;
        scale
    }

    /// Returns the bytes now held for each of [`HOSTS`].
    fn take(&mut self, events: impl FnOnce() -> Vec<Event>) -> i64 {
        let counted = allocation_counter::measure(|| {
            self.pipeline.intake().send(events());
            let step = self.pipeline.step();
            let mut verdicts = step.reports.iter().flat_map(|report| &report.verdict);
            assert!(step.fetch.is_empty() && verdicts.all(|each| each.diagnostics.is_empty()));
            self.cache.sweep();
        });
        self.bytes += counted.bytes_current;
        self.bytes / HOSTS as i64
    }
}

fn cost_of(make: Maker<'_>) -> i64 {
    Scale::new(make).take(|| creations(0..HOSTS, make))
}

fn certificate() -> Certificate {
    Certificate::self_signed(&["one.test"]).unwrap()
}

#[track_caller]
fn at_most(budget: i64, bytes: i64) {
    println!("{bytes} bytes each, of {budget}");
    assert!(bytes <= budget, "{bytes} bytes each, where the budget is {budget}");
}

#[test]
fn a_plain_host_fits_its_budget() {
    at_most(2350, cost_of(&plain_host));
}

#[test]
fn a_tls_host_fits_its_budget_with_one_copy_of_its_key_pair() {
    let certificate = certificate();
    let pem = (certificate.cert_pem.len() + certificate.key_pem.len()) as i64;
    at_most(4100, cost_of(&|number| tls_host(number, &certificate)) - pem);
}

#[test]
fn a_tls_host_costs_no_more_when_its_secret_comes_last() {
    let certificate = certificate();
    let make = |number| tls_host(number, &certificate);
    let at_once = cost_of(&make);
    let part = |secrets| {
        let is_secret = |event: &Event| matches!(event, Event::Apply(_, Record::Secret(_)));
        creations(0..HOSTS, &make).into_iter().filter(|it| is_secret(it) == secrets).collect()
    };
    let mut scale = Scale::new(&make);
    scale.bytes += allocation_counter::measure(|| {
        scale.pipeline.intake().send(part(false));
        scale.pipeline.step();
    })
    .bytes_current;
    at_most(at_once + 50, scale.take(|| part(true)));
}

#[test]
fn what_no_route_reaches_costs_a_tiny_record_or_nothing() {
    let certificate = certificate();
    at_most(300, cost_of(&backend));
    at_most(100, cost_of(&|number| vec![secret(number, &certificate)]));
    at_most(5, cost_of(&|number| vec![proxy(number, "other")]));
}

#[test]
fn turnover_adds_nothing_and_deletions_give_memory_back() {
    let certificate = certificate();
    for make in [&plain_host as Maker<'_>, &|number| tls_host(number, &certificate)] {
        let mut scale = Scale::new(make);
        let full = scale.take(|| creations(0..HOSTS, make));
        let (turn, mut after) = (HOSTS / 20, 0);
        for oldest in (0..2 * HOSTS).step_by(turn) {
            let (old, new) = (oldest..oldest + turn, oldest + HOSTS..oldest + HOSTS + turn);
            after = scale.take(|| [deletions(old, make), creations(new, make)].concat());
        }
        let emptied = scale.take(|| deletions(2 * HOSTS..3 * HOSTS, make));
        at_most(full + full / 20, after);
        at_most(full / 20, emptied);
    }
}
