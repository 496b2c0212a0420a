//! From a source's events to resources in the caches, with no I/O and no threads of its own.

mod blame;
mod contour;
mod explain;
mod extensions;
mod fleets;
mod followers;
mod hosts;
mod inbox;
mod inquiry;
mod intake;
mod lane;
mod metrics;
mod verdicts;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::time::Instant;

use isoline_api::Sink;
use isoline_base::{Key, Kind};
use isoline_compile::{Compiler, Globals, Output};
use isoline_model::{Fleet, GatewayId, Report};
use isoline_xds::Gateways;
use prometheus_client::registry::Registry;

use self::blame::Blame;
pub use self::blame::Hearsay;
pub use self::contour::ContourMetrics;
pub use self::fleets::FleetNews;
use self::fleets::Fleets;
pub(crate) use self::followers::Followers;
use self::followers::Trail;
pub(crate) use self::hosts::{Fault, Found, Host};
use self::inbox::Inbox;
pub use self::inquiry::{Busy, Inquirer};
use self::intake::Intake;
use self::lane::Lane;
use self::metrics::Metrics;
use self::verdicts::Verdicts;

/// Compiles, renders and publishes whatever its [`intake`](Self::intake) has queued.
pub struct Pipeline {
    intake: Arc<Intake>,
    compiler: Compiler,
    fleets: Fleets,
    blame: Blame,
    verdicts: Verdicts,
    contour: Arc<ContourMetrics>,
    /// The news of fleets that waits for the first complete build.
    untold: BTreeMap<GatewayId, Option<Arc<Fleet>>>,
    has_seen_fleet: bool,
}

/// What one [`Pipeline::step`] has for the source.
#[derive(Debug)]
pub struct Step {
    /// Verdicts to write as status.
    pub reports: Vec<Report>,
    /// Secrets to fetch.
    pub fetch: Vec<Key>,
    /// What has become of the provisioned fleets, if anything. The first news is complete, even if
    /// it is empty.
    pub fleets: Option<Vec<FleetNews>>,
    /// How many units were compiled.
    pub compiled: usize,
}

impl Pipeline {
    /// A pipeline that publishes to `gateways`.
    pub fn new(
        compile: isoline_compile::Settings,
        render: isoline_envoy::Settings,
        gateways: Gateways,
        registry: &mut Registry,
    ) -> Self {
        let metrics = Metrics::register(registry);
        let inbox = Arc::new(Inbox::default());
        let lane = Lane::new(&compile, gateways.default_cache().clone(), metrics.clone());
        let gateway_ref = compile.gateways.gateway_ref.clone();
        let followers = Arc::default();
        Self {
            compiler: Compiler::new(compile.clone()),
            fleets: Fleets::new(render, gateway_ref, gateways.clone(), inbox.clone()),
            blame: Blame::default(),
            verdicts: Verdicts::new(metrics.clone()),
            contour: Arc::new(ContourMetrics::register(registry)),
            intake: Arc::new(Intake {
                settings: compile,
                lane,
                inbox,
                metrics,
                gateways,
                followers,
            }),
            untold: BTreeMap::new(),
            has_seen_fleet: false,
        }
    }

    /// Where a source sends its events.
    pub fn intake(&self) -> Arc<dyn Sink> {
        self.intake.clone()
    }

    /// Takes all that the other replicas' Envoys now reject, for the verdicts.
    pub fn hearsay(&self) -> impl Fn(Hearsay) + use<> {
        let inbox = self.intake.inbox.clone();
        move |rejections| inbox.note_hearsay(rejections)
    }

    /// The metrics that go by Contour's names.
    pub fn contour_metrics(&self) -> Arc<ContourMetrics> {
        self.contour.clone()
    }

    /// Whether the default cache has been filled. Until then it is empty, never partial.
    pub fn is_published(&self) -> bool {
        self.fleets.get(&GatewayId::default()).is_some()
    }

    /// Where questions about the model are put.
    pub fn inquirer(&self) -> Inquirer {
        Inquirer(self.intake.inbox.clone())
    }

    pub(crate) fn followers(&self) -> Arc<Followers> {
        self.intake.followers.clone()
    }

    /// Answers questions until [`Self::step`] has something to do. When both wait, they take turns.
    pub fn wait(&self) {
        loop {
            let (question, has_batch) = self.intake.inbox.wait();
            question.into_iter().for_each(|question| question(self));
            if has_batch {
                return;
            }
        }
    }

    /// Handles everything that has queued, as one batch.
    pub fn step(&mut self) -> Step {
        let started = Instant::now();
        let mut batch = self.intake.inbox.take();
        let mut rejecting = mem::take(&mut batch.rejections_changed);
        rejecting.extend(batch.hearsay.take().into_iter().flat_map(|it| self.blame.hear(it)));
        let (secret_bytes, since) = (batch.secret_bytes, batch.since.unwrap_or(started));
        let (mut trails, mut events) = (Vec::new(), 0);
        for event in batch.into_events() {
            events += 1;
            self.intake.followers.resume(&event, &mut trails);
            self.contour.note_event(&event);
            self.compiler.apply(event);
        }
        let output = self.compiler.settle();
        let compiling = started.elapsed();
        self.intake.inbox.release_secrets(secret_bytes);
        self.count(&output);
        let Output { delta, fleets, mut reports, fetch, compiled, .. } = output;

        let was_published = self.is_published();
        let mut touched = self.fleets.apply(&fleets, delta);
        for trail in &trails {
            trail.compiled(events - 1, self.compiler.verdict(trail.object()), &fetch);
        }
        self.publish(&mut touched, &trails, since);
        if self.is_published() && (compiled > 0 || !reports.is_empty() || !was_published) {
            self.contour.count_build(compiling, started.elapsed().saturating_sub(compiling));
        }
        // An object may have come to use a rejected resource, or stopped using it.
        self.complete(&mut reports, touched.union(&rejecting));
        let fleets = self.tell(fleets, was_published);
        self.intake.metrics.step_seconds.observe(started.elapsed().as_secs_f64());
        Step { reports, fetch, fleets, compiled }
    }

    fn publish(
        &mut self,
        touched: &mut BTreeSet<GatewayId>,
        trails: &[Arc<Trail>],
        since: Instant,
    ) {
        let traced = touched.iter().filter(|_| !trails.is_empty());
        let caches: Vec<_> =
            traced.filter_map(|id| Some(self.fleets.get(id)?.cache.clone())).collect();
        followers::trace(trails, &caches, since, || {
            self.fleets.publish(touched, &self.compiler, &self.intake.lane, since);
        });
    }

    fn count(&self, output: &Output) {
        let metrics = &self.intake.metrics;
        metrics.compiled.inc_by(output.compiled as u64);
        metrics.count_dropped(Kind::Secret, output.secrets_dropped);
        for (kind, count) in self.compiler.held() {
            metrics.set_held(kind, count);
            self.contour.set_held(kind, count);
        }
    }

    /// Makes the compiler's reports fit to be written, and adds those that the rejections in
    /// `gateways` call for.
    fn complete<'a>(
        &mut self,
        reports: &mut Vec<Report>,
        gateways: impl Iterator<Item = &'a GatewayId>,
    ) {
        let affected: BTreeSet<_> =
            gateways.flat_map(|id| self.blame.trace(id, self.fleets.get(id))).collect();
        let fresh = |object| Report { verdict: self.compiler.verdict(&object), object };
        reports.extend(affected.into_iter().map(fresh));
        for report in reports {
            if let Some(verdict) = &mut report.verdict {
                self.blame.add_to(&report.object, verdict);
            }
            self.verdicts.note(report);
            self.contour.note_report(report);
        }
    }

    /// A provisioner that heard of only some fleets might take the others for deleted.
    fn tell(&mut self, news: Vec<FleetNews>, was_published: bool) -> Option<Vec<FleetNews>> {
        if !news.is_empty() && !mem::replace(&mut self.has_seen_fleet, true) {
            warn_of_default_only(&self.intake.settings.globals);
        }
        self.untold.extend(news);
        let is_due = self.is_published() && (!was_published || !self.untold.is_empty());
        is_due.then(|| mem::take(&mut self.untold).into_iter().collect())
    }
}

fn warn_of_default_only(globals: &Globals) {
    let settings = [
        ("globalExtAuth", globals.authorization.is_some()),
        ("rateLimitService", globals.rate_limit_service.is_some()),
        ("tracing", globals.tracing.is_some()),
        ("envoy-client-certificate", globals.client_certificate.is_some()),
    ];
    for (setting, _) in settings.into_iter().filter(|(_, is_set)| *is_set) {
        tracing::warn!("{setting} does not apply to Gateways that have Envoys of their own");
    }
}
