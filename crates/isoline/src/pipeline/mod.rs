//! From a source's events to resources in the cache, with no I/O and no threads of its own.

mod contour;
mod extensions;
mod inbox;
mod intake;
mod lane;
mod metrics;
mod verdicts;

use std::sync::Arc;
use std::time::Instant;

use isoline_api::Sink;
use isoline_base::{Key, Kind};
use isoline_compile::Compiler;
use isoline_envoy::Renderer;
use isoline_model::Report;
use isoline_xds::{Cache, Rejection};
use prometheus_client::registry::Registry;

pub use self::contour::ContourMetrics;
use self::inbox::{Batch, Inbox};
use self::intake::Intake;
use self::lane::Lane;
use self::metrics::Metrics;
use self::verdicts::Verdicts;

/// Compiles, renders and publishes whatever its [`intake`](Self::intake) has queued.
pub struct Pipeline {
    intake: Arc<Intake>,
    compiler: Compiler,
    renderer: Renderer,
    verdicts: Verdicts,
    contour: Arc<ContourMetrics>,
    cache: Cache,
    published: bool,
}

/// What one [`Pipeline::step`] has for the source.
#[derive(Debug)]
pub struct Step {
    /// Verdicts to write as status.
    pub reports: Vec<Report>,
    /// Secrets to fetch.
    pub fetch: Vec<Key>,
    /// How many units were compiled.
    pub compiled: usize,
}

impl Pipeline {
    /// A pipeline that publishes to `cache`.
    pub fn new(
        compile: isoline_compile::Settings,
        render: isoline_envoy::Settings,
        cache: Cache,
        registry: &mut Registry,
    ) -> Self {
        let metrics = Metrics::register(registry);
        let inbox = Arc::new(Inbox::default());
        let listener = inbox.clone();
        cache.on_rejections_changed(move || listener.note_rejections());
        let lane = Lane::new(&compile, cache.clone(), metrics.clone());
        Self {
            compiler: Compiler::new(compile.clone()),
            renderer: Renderer::new(render),
            verdicts: Verdicts::new(metrics.clone()),
            contour: Arc::new(ContourMetrics::register(registry)),
            intake: Arc::new(Intake { settings: compile, lane, inbox, metrics }),
            cache,
            published: false,
        }
    }

    /// Where a source sends its events.
    pub fn intake(&self) -> Arc<dyn Sink> {
        self.intake.clone()
    }

    /// Takes all that the other replicas' Envoys now reject, for the verdicts.
    pub fn hearsay(&self) -> impl Fn(Vec<Rejection>) + use<> {
        let inbox = self.intake.inbox.clone();
        move |rejections| inbox.note_hearsay(rejections)
    }

    /// The metrics that go by Contour's names.
    pub fn contour_metrics(&self) -> Arc<ContourMetrics> {
        self.contour.clone()
    }

    /// Whether the cache has been filled. Until then it is empty, never partial.
    pub fn is_published(&self) -> bool {
        self.published
    }

    /// Blocks until [`Self::step`] has something to do.
    pub fn wait(&self) {
        self.intake.inbox.wait();
    }

    /// Handles everything that has queued, as one batch.
    pub fn step(&mut self) -> Step {
        let started = Instant::now();
        let mut batch = self.intake.inbox.take();
        if let Some(hearsay) = batch.hearsay.take() {
            self.verdicts.hearsay = hearsay;
        }
        let Batch { rejections_changed, secret_bytes, since, .. } = batch;
        for event in batch.into_events() {
            self.contour.note_event(&event);
            self.compiler.apply(event);
        }
        let isoline_compile::Output { delta, mut reports, fetch, compiled, secrets_dropped } =
            self.compiler.settle();
        let compiling = started.elapsed();
        let Intake { inbox, metrics, .. } = &*self.intake;
        inbox.release_secrets(secret_bytes);
        metrics.compiled.inc_by(compiled as u64);
        metrics.count_dropped(Kind::Secret, secrets_dropped);
        for (kind, count) in self.compiler.held() {
            metrics.set_held(kind, count);
            self.contour.set_held(kind, count);
        }
        self.renderer.apply(&delta);
        let was_published = self.published;
        self.published |= self.compiler.is_complete();
        if self.published {
            self.publish(since.unwrap_or(started));
        }
        let model_changed = !delta.added.is_empty() || !delta.removed.is_empty();
        if self.published && (compiled > 0 || !reports.is_empty() || !was_published) {
            self.contour.count_build(compiling, started.elapsed().saturating_sub(compiling));
        }
        // An object may have come to use a rejected resource, or stopped using it.
        if self.published && (rejections_changed || model_changed || !was_published) {
            let affected = self.verdicts.blame(&self.cache.rejections(), &self.renderer);
            let fresh = |object| Report { verdict: self.compiler.verdict(&object), object };
            reports.extend(affected.into_iter().map(fresh));
        }
        for report in &mut reports {
            self.verdicts.complete(report);
            self.contour.note_report(report);
        }
        self.intake.metrics.step_seconds.observe(started.elapsed().as_secs_f64());
        Step { reports, fetch, compiled }
    }

    /// A cluster never exists without its assignment.
    fn publish(&mut self, since: Instant) {
        let (output, lane) = (self.renderer.flush(), &self.intake.lane);
        lane.want(&output.wanted, since);
        lane.want_extensions(&output.extensions, since);
        self.cache.publish_since(output.changes, since);
        lane.release_extensions(&output.dropped_extensions, since);
        lane.release(&output.released, since);
        if let Some(advice) = self.renderer.take_advice() {
            tracing::warn!("{advice}");
        }
    }
}
