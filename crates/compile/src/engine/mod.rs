//! Keeps every unit's last outcome, and compiles again those whose inputs changed.

mod delta;
mod fleets;
mod inquiry;
mod ledger;
mod readers;

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use isoline_api::Event;
use isoline_base::{Key, Kind, ObjectRef, Table};
use isoline_model::{Contribution, Delta, Diagnostic, Fleet, GatewayId, Report, Verdict};

use self::fleets::Fleets;
use self::ledger::Ledger;
use self::readers::{Mark, Readers};
use crate::store::{Context, Input, Store};
use crate::unit::Unit;
use crate::{Settings, gateway, httpproxy};

type NodeId = u32;

/// A unit and its last outcome.
struct Node {
    unit: Unit,
    /// Sorted.
    reads: Box<[Mark]>,
    contributions: Box<[Arc<Contribution>]>,
    diagnostics: Box<[Diagnostic]>,
    children: Box<[NodeId]>,
}

/// What changed since the last [`Compiler::settle`].
#[derive(Debug, Default)]
pub struct Output {
    /// The change to the model.
    pub delta: Delta,
    /// Fleets that came or changed, or with `None`, went.
    pub fleets: Vec<(GatewayId, Option<Arc<Fleet>>)>,
    /// Verdicts that may have changed, sorted. None are given before [`Event::Synced`].
    pub reports: Vec<Report>,
    /// Secrets to ask the source for, sorted. None is named again while it is awaited.
    pub fetch: Vec<Key>,
    /// How many units were compiled.
    pub compiled: usize,
    /// How many Secrets had their data dropped, since no unit reads them.
    pub secrets_dropped: usize,
}

/// Turns events into changes of the model. After any sequence of events, the model is the one that
/// a new compiler would make of the same objects.
pub struct Compiler {
    store: Store,
    nodes: Table<NodeId, Node>,
    newest: NodeId,
    readers: Readers,
    /// By stage, so that no unit is compiled only to be dropped by its parent.
    stale: BTreeSet<(usize, NodeId)>,
    /// Nodes that keep their previous outcome until a Secret arrives, for them or for an includer.
    pending: BTreeSet<NodeId>,
    /// What deleted objects gave, while it stands in for a pending unit on the same host.
    lingering: Vec<(ObjectRef, Vec<Arc<Contribution>>)>,
    /// Objects whose verdict may have changed.
    unreported: BTreeSet<ObjectRef>,
    /// Secrets whose data may have no reader.
    doubtful_secrets: Vec<Key>,
    ledger: Ledger,
    fleets: Fleets,
    synced: bool,
    output: Output,
}

impl Compiler {
    /// A compiler that knows no objects.
    pub fn new(settings: Settings) -> Self {
        let consulted: Vec<_> = settings.globals.extensions().map(|(_, key)| key).collect();
        let mut compiler = Self {
            store: Store::new(settings),
            nodes: Table::default(),
            newest: 0,
            readers: Readers::default(),
            stale: BTreeSet::new(),
            pending: BTreeSet::new(),
            lingering: Vec::new(),
            unreported: BTreeSet::new(),
            doubtful_secrets: Vec::new(),
            ledger: Ledger::default(),
            fleets: Fleets::default(),
            synced: false,
            output: Output::default(),
        };
        if !consulted.is_empty() {
            compiler.add(Unit::Gateway);
        }
        for key in consulted {
            compiler.judged_object_changed(ObjectRef::new(Kind::ExtensionService, key));
        }
        compiler
    }

    /// Takes note of `event`. Nothing is compiled before [`Self::settle`].
    pub fn apply(&mut self, event: Event) {
        let changed = match event {
            Event::Apply(key, record) => self.store.put(key, record),
            Event::Delete(object) => self.store.remove(object),
            Event::Fetched(key, secret) => self.store.restore_secret(key, secret),
            Event::Synced => {
                self.synced = true;
                Vec::new()
            }
        };
        for input in changed {
            self.invalidate(&input);
            match input {
                Input::Secret(_, key) if self.doubtful_secrets.last() != Some(&key) => {
                    self.doubtful_secrets.push(key);
                }
                Input::Object(
                    kind @ (Kind::HttpProxy | Kind::Ingress | Kind::ExtensionService),
                    key,
                ) => {
                    self.judged_object_changed(ObjectRef::new(kind, key));
                }
                Input::Object(kind, key) if gateway::judges(kind) => {
                    if kind == Kind::Gateway {
                        self.gateway_changed(&key);
                    }
                    self.judged_object_changed(ObjectRef::new(kind, key));
                }
                _ => {}
            }
        }
    }

    /// Compiles what the events so far have made stale.
    pub fn settle(&mut self) -> Output {
        // While lists are still arriving, only the choice of Secrets to keep is worth a compile.
        if !self.synced && self.doubtful_secrets.is_empty() {
            return mem::take(&mut self.output);
        }
        while let Some((_, id)) = self.stale.pop_first() {
            self.compile(id);
        }
        self.report_fleets();
        self.release_lingering();
        self.cancel_out();
        for key in mem::take(&mut self.doubtful_secrets) {
            let is_read = |part| self.readers.any(&Input::Secret(part, key.clone()));
            self.output.secrets_dropped += usize::from(self.store.trim_secret(&key, is_read));
        }
        if self.synced {
            self.report();
        }
        self.output.fetch.sort_unstable();
        mem::take(&mut self.output)
    }

    /// Whether the model so far reflects every object: all lists are in and no fetch is awaited.
    pub fn is_complete(&self) -> bool {
        self.synced && self.stale.is_empty() && self.pending.is_empty()
    }

    /// How many objects of each kind it holds. A Secret counts only with its data.
    pub fn held(&self) -> impl Iterator<Item = (Kind, usize)> {
        self.store.held()
    }

    /// The verdict on an object, as of the last [`Self::settle`]. `None` if it is unknown.
    pub fn verdict(&self, object: &ObjectRef) -> Option<Verdict> {
        let revision = self.store.revision(object)?;
        let mut units = self.judges_of(object).peekable();
        if gateway::judges(object.kind) {
            let id = units.next()?;
            let conditions = self.ledger.conditions(id, object)?;
            let warnings = self.nodes[id].diagnostics.iter().cloned();
            let all: BTreeSet<_> = warnings.chain(conditions.diagnostics()).collect();
            let diagnostics = all.into_iter().collect();
            return Some(Verdict { revision, diagnostics, conditions: Some(conditions) });
        }
        let diagnostics: BTreeSet<_> = if units.peek().is_none() {
            httpproxy::orphan_diagnostics(&mut Context::new(&self.store), &object.key)
                .into_iter()
                .collect()
        } else {
            units.flat_map(|id| self.nodes[id].diagnostics.iter().cloned()).collect()
        };
        let judges = || self.judges_of(object).map(|id| &self.nodes[id].unit);
        let holds = |found: &Diagnostic| !httpproxy::unreached::is_refuted(found, judges());
        let diagnostics = diagnostics.into_iter().filter(holds).collect();
        Some(Verdict { revision, diagnostics, conditions: None })
    }

    fn units_of(&self, object: &ObjectRef) -> impl Iterator<Item = NodeId> + use<'_> {
        let object = object.clone();
        let readers = self.readers.of(&Input::Object(object.kind, object.key.clone()));
        // Two inputs may share their readers, and an ExtensionService has others than its own unit.
        readers.filter(move |&id| self.nodes[id].unit.object().as_ref() == Some(&object))
    }

    fn judges_of(&self, object: &ObjectRef) -> impl Iterator<Item = NodeId> + use<'_> {
        self.units_of(object).filter(|&id| self.nodes[id].unit.is_judged())
    }

    /// A verdict changes with the first and the last unit of each sort, whatever those say.
    fn has_judge_like(&self, object: &ObjectRef, unit: &Unit) -> bool {
        let sort = std::mem::discriminant(unit);
        self.judges_of(object).any(|id| std::mem::discriminant(&self.nodes[id].unit) == sort)
    }

    fn invalidate(&mut self, input: &Input) {
        self.stale.extend(self.readers.of(input).map(|id| (self.nodes[id].unit.stage(), id)));
    }

    fn judged_object_changed(&mut self, object: ObjectRef) {
        let existing = self.units_of(&object).find(|&id| self.nodes[id].unit.depth() == 0);
        match (existing, self.store.top_unit(&object)) {
            (None, Some(unit)) => _ = self.add(unit),
            (Some(id), None) if gateway::judges(object.kind) => self.remove(id),
            (Some(id), None) => {
                let earlier = self.output.delta.removed.len();
                self.remove(id);
                self.lingering.push((object.clone(), self.output.delta.removed.split_off(earlier)));
            }
            _ => {}
        }
        self.unreported.insert(object);
    }

    fn add(&mut self, unit: Unit) -> NodeId {
        let (object, stage) = (unit.object(), unit.stage());
        let own = object.iter().map(|it| Input::Object(it.kind, it.key.clone())).collect();
        let first_judged = object.filter(|object| !self.has_judge_like(object, &unit));
        self.unreported.extend(first_judged);
        while self.nodes.contains_key(&self.newest) {
            self.newest = self.newest.wrapping_add(1);
        }
        let id = self.newest;
        self.nodes.insert(
            id,
            Node {
                unit,
                reads: Box::default(),
                contributions: Box::default(),
                diagnostics: Box::default(),
                children: Box::default(),
            },
        );
        self.set_reads(id, own);
        self.stale.insert((stage, id));
        id
    }

    fn remove(&mut self, id: NodeId) {
        self.set_reads(id, Vec::new());
        self.set_remarks(id, gateway::Remarks::default());
        self.fleets.note_done(id);
        let Some(node) = self.nodes.remove(&id) else { return };
        self.stale.remove(&(node.unit.stage(), id));
        self.pending.remove(&id);
        self.extend_delta(Vec::new(), node.contributions.into());
        let matters =
            |object: &_| !node.diagnostics.is_empty() || !self.has_judge_like(object, &node.unit);
        let object = node.unit.object().filter(matters);
        self.unreported.extend(object);
        for child in node.children {
            self.remove(child);
        }
    }

    fn compile(&mut self, id: NodeId) {
        if self.includer_is_pending(id) {
            // This unit may no longer be wanted, and so has not been held to the limits on includes.
            self.pending.insert(id);
            return;
        }
        let mut context = Context::new(&self.store);
        let outcome = self.nodes[id].unit.compile(&mut context);
        let (reads, awaited) = context.finish();
        self.output.compiled += 1;
        self.set_reads(id, reads);
        if !awaited.is_empty() {
            self.output
                .fetch
                .extend(awaited.into_iter().filter(|key| self.store.ask_for_secret(key)));
            self.pending.insert(id);
            if matches!(self.nodes[id].unit, Unit::GatewayApi(..)) {
                self.fleets.note_pending(id, &outcome);
            }
            return;
        }
        self.stop_waiting(id);
        if let Unit::Layout(key) = &self.nodes[id].unit {
            return self.set_layout(&key.clone(), outcome.layout);
        }
        self.set_remarks(id, outcome.remarks);

        let node = &mut self.nodes[id];
        if *node.diagnostics != outcome.diagnostics {
            node.diagnostics = outcome.diagnostics.into();
            self.unreported.extend(node.unit.object());
        }
        if outcome.gateway.is_some() {
            self.output.delta.gateway = outcome.gateway;
        }
        self.set_contributions(id, outcome.contributions);
        self.set_children(id, outcome.children);
    }

    fn includer_is_pending(&self, id: NodeId) -> bool {
        let unit = &self.nodes[id].unit;
        let holds_back =
            |other| self.pending.contains(&other) && self.nodes[other].unit.is_above(unit);
        !self.pending.is_empty()
            && unit.includers().any(|object| self.units_of(&object).any(holds_back))
    }

    /// Lets the units that were held back below `id` go on.
    fn stop_waiting(&mut self, id: NodeId) {
        if !self.pending.remove(&id) {
            return;
        }
        self.fleets.note_done(id);
        let mut below = self.nodes[id].children.to_vec();
        while let Some(child) = below.pop() {
            below.extend(&self.nodes[child].children);
            if self.pending.contains(&child) {
                self.stale.insert((self.nodes[child].unit.stage(), child));
            }
        }
    }

    fn set_reads(&mut self, id: NodeId, inputs: Vec<Input>) {
        self.doubtful_secrets.extend(self.readers.replace(id, &mut self.nodes[id].reads, inputs));
    }

    /// Children that are still wanted, in the same scope, are not compiled again.
    fn set_children(&mut self, id: NodeId, new: Vec<Unit>) {
        let old = mem::take(&mut self.nodes[id].children);
        let mut old: HashMap<_, _> =
            old.into_iter().map(|child| (self.nodes[child].unit.clone(), child)).collect();
        let children =
            new.into_iter().map(|unit| old.remove(&unit).unwrap_or_else(|| self.add(unit)));
        self.nodes[id].children = children.collect();
        for child in old.into_values() {
            self.remove(child);
        }
    }

    fn report(&mut self) {
        let waiting: HashSet<_> =
            self.pending.iter().filter_map(|&id| self.nodes[id].unit.object()).collect();
        for object in mem::take(&mut self.unreported) {
            if waiting.contains(&object) {
                // Its diagnostics are those of an earlier revision.
                self.unreported.insert(object);
            } else {
                self.output.reports.push(Report { verdict: self.verdict(&object), object });
            }
        }
    }
}
