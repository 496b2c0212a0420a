//! Hears the compiler's verdicts, and the faults that others hide.
//!
//! The compiler stops where serving would: it never looks at the routes of a host whose Secret is
//! missing. So what is missing gets a stand-in, what is at fault is cut out, and the compiler is
//! asked again until it has nothing new to say. A cluster is taken as it is.

mod repair;
mod stand_in;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use isoline_api::Record;
use isoline_api::record::HttpProxy;
use isoline_base::{Key, Kind, ObjectRef};
use isoline_model::{Cause, Diagnostic, Reason, Standing, Topic};

pub use self::repair::is_made_up;
use self::stand_in::StandIns;
pub use self::wording::findings;
use super::Error;
use super::inventory::Inventory;
use super::lack::{self, Lack, Need};
use crate::world::World;

/// Each round mends every object by a step, and few need more than five.
const MOST_ROUNDS: usize = 100;

type Records = Vec<(Key, Record)>;

/// All that the compiler has said, except of fields that cannot be read: records tell of those.
#[derive(Default)]
pub struct Heard {
    /// By the object that refers to it, and the path within which it does.
    pub lacks: BTreeMap<(ObjectRef, String, Lack), Diagnostic>,
    pub faults: BTreeSet<(ObjectRef, Diagnostic)>,
}

struct Probe<'a> {
    world: &'a mut World,
    inventory: &'a Inventory,
    heard: Heard,
    stand_ins: StandIns<'a>,
    repaired: BTreeMap<Key, Arc<HttpProxy>>,
    adopted: BTreeSet<Key>,
    /// Makes up names that differ.
    serial: usize,
}

pub fn run(world: &mut World, inventory: &Inventory) -> Result<Heard, Error> {
    let (heard, repaired, adopted, serial) = Default::default();
    let stand_ins = StandIns::new(inventory);
    let mut probe = Probe { world, inventory, heard, stand_ins, repaired, adopted, serial };
    let mut records = probe.find_parents();
    if probe.world.server.is_some() {
        for object in probe.world.verdicts.keys().cloned().collect::<Vec<_>>() {
            probe.hear_lacks(&object);
            probe.hear_faults(&object);
        }
        return Ok(probe.heard);
    }
    let salvaged = inventory.admitted().filter(|(_, entry)| entry.is_salvaged);
    records.extend(salvaged.map(|(object, entry)| (object.key.clone(), entry.record.clone())));
    probe.suppose(records);
    probe.go_round()?;
    Ok(probe.heard)
}

impl Probe<'_> {
    fn go_round(&mut self) -> Result<(), Error> {
        let mut news: Vec<_> = self.world.verdicts.keys().cloned().collect();
        let mut unheard = BTreeSet::new();
        for _ in 0..MOST_ROUNDS {
            news.iter().for_each(|object| self.hear_lacks(object));
            unheard.extend(news);
            // Other faults wait, since they may only follow from what is missing.
            let mut records = self.stand_ins.take_urgent()?;
            if records.is_empty() {
                take(&mut unheard).iter().for_each(|object| {
                    self.hear_faults(object);
                    records.extend(self.repair(object));
                });
            }
            if records.is_empty() {
                records = self.adopt_orphans();
            }
            if records.is_empty() {
                records = self.stand_ins.take_rest()?;
            }
            if records.is_empty() {
                break;
            }
            news = self.suppose(records);
        }
        unheard.iter().for_each(|object| self.hear_faults(object));
        Ok(())
    }

    fn suppose(&mut self, records: Records) -> Vec<ObjectRef> {
        self.world.suppose(records, |key| self.stand_ins.secret(key))
    }

    fn pieces(&self, object: &ObjectRef) -> Vec<Diagnostic> {
        let verdict = self.world.verdicts.get(object);
        verdict.into_iter().flat_map(|it| &it.diagnostics).flat_map(lack::pieces).collect()
    }

    fn hear_lacks(&mut self, object: &ObjectRef) {
        for piece in self.pieces(object) {
            let Some(lack) = Lack::read(object, &piece.message) else { continue };
            let path = lack::split_path(&piece.message).0.to_owned();
            let is_made_up = self.stand_ins.is_one(object)
                || (lack.need != Need::Object && self.stand_ins.lacks_ports(&lack));
            // A route's Service hides nothing, and its stand-in would hide later references to it.
            let can_wait = lack.target.kind == Kind::Service
                && (object.kind == Kind::Ingress || path.starts_with("spec.routes"));
            self.stand_ins.order(lack.clone(), !can_wait);
            if !is_made_up {
                self.heard.lacks.insert((object.clone(), path, lack), piece);
            }
        }
    }

    fn hear_faults(&mut self, object: &ObjectRef) {
        let Some(entry) = self.inventory.get(object) else { return };
        let pieces = self.pieces(object);
        let unreadable: BTreeSet<_> = entry.faults.iter().map(ToString::to_string).collect();
        let is_unreadable = |message: &str| {
            let starts = message.match_indices(": ").map(|(at, _)| at + 2).chain([0]);
            starts.into_iter().any(|start| unreadable.contains(&message[start..]))
                || (!unreadable.is_empty() && message.starts_with("and "))
        };
        let is_alone = pieces.len() == 1;
        for piece in pieces {
            let is_told_elsewhere = match piece.reason {
                Reason::Orphaned => self.world.server.is_none(),
                Reason::NothingDefined if !entry.faults.is_empty() => true,
                Reason::Condition(Cause::ListenersNotValid) | Reason::IPFilterPolicyNotValid => {
                    !is_alone
                }
                _ => is_unreadable(&piece.message) || Lack::read(object, &piece.message).is_some(),
            };
            if !is_told_elsewhere && !self.is_side_effect(object, &piece) {
                self.heard.faults.insert((object.clone(), piece));
            }
        }
    }

    /// Whether only a stand-in or a repair may have brought `fault` about.
    fn is_side_effect(&self, object: &ObjectRef, fault: &Diagnostic) -> bool {
        const OF_HOST: [&str; 4] =
            ["ignoring authPolicy", "ignoring spec.tcpproxy", "ignoring tls.", "no JWT provider"];
        let message = &fault.message;
        let has_bare_host =
            || self.world.compiler.hosts_claimed_by(object).iter().any(|it| repair::is_bare(it));
        (fault.reason == Reason::NothingDefined && self.repaired.contains_key(&object.key))
            || (OF_HOST.iter().any(|part| message.contains(part)) && has_bare_host())
            || self.stand_ins.is_blamed(&object.key.namespace, message)
    }

    fn repair(&mut self, object: &ObjectRef) -> Option<(Key, Record)> {
        let Record::HttpProxy(written) = &self.inventory.get(object)?.record else { return None };
        let verdict = self.world.verdicts.get(object)?;
        self.serial += 1;
        let current = self.repaired.get(&object.key).unwrap_or(written);
        let proxy = Arc::new(repair::proxy(&object.key, current, verdict, self.serial)?);
        self.repaired.insert(object.key.clone(), proxy.clone());
        Some((object.key.clone(), Record::HttpProxy(proxy)))
    }

    /// Gives a root to each tree of HTTPProxies that has none, and notes those that nothing includes.
    fn adopt_orphans(&mut self) -> Records {
        let is_new_orphan = |object: &ObjectRef| {
            let verdict = self.world.verdicts.get(object);
            verdict.is_some_and(|it| it.standing() == Standing::Orphaned)
                && !self.adopted.contains(&object.key)
        };
        let mut orphans: Vec<_> =
            self.inventory.admitted().filter(|(object, _)| is_new_orphan(object)).collect();
        if orphans.is_empty() {
            return Vec::new();
        }
        let mut has_orphaned_includer = BTreeMap::<Key, bool>::new();
        for (object, spec) in self.inventory.proxies() {
            for target in repair::included(&object.key, &spec) {
                *has_orphaned_includer.entry(target).or_default() |= is_new_orphan(object);
            }
        }
        let is_top = |object: &ObjectRef| has_orphaned_includer.get(&object.key) != Some(&true);
        // A cycle has no top.
        if orphans.iter().any(|(object, _)| is_top(object)) {
            orphans.retain(|(object, _)| is_top(object));
        }
        let mut roots = Vec::new();
        for (object, entry) in orphans {
            let Record::HttpProxy(orphan) = &entry.record else { continue };
            // A misspelt `virtualhost` makes an orphan, and then the spelling is the news.
            let is_in_doubt = entry.faults.iter().any(|it| it.path.matches('.').count() < 2);
            if !has_orphaned_includer.contains_key(&object.key) && !is_in_doubt {
                let message = "no HTTPProxy includes it, and it has no virtualhost";
                let fault = Diagnostic::new(Topic::Orphaned, Reason::Orphaned, message);
                let lack = Lack { target: object.clone(), need: Need::Object };
                self.heard.lacks.insert((object.clone(), String::new(), lack), fault);
            }
            self.serial += 1;
            self.adopted.insert(object.key.clone());
            roots.push(repair::root_for(
                &object.key,
                orphan,
                &self.world.config.compile,
                self.serial,
            ));
        }
        roots
    }

    /// Notes the Gateways and classes that are missing, and returns what can take their place. The
    /// compiler says nothing of these: it takes them for another controller's.
    fn find_parents(&mut self) -> Records {
        let gateways = &self.world.config.compile.gateways;
        let mut records = Vec::new();
        for (object, entry) in self.inventory.admitted() {
            let mut is_missing = |path: String, target: ObjectRef| {
                if target.key.name.is_empty() || self.inventory.get(&target).is_some() {
                    return false;
                }
                let reason = Reason::Condition(Cause::NoMatchingParent);
                let message = format_args!("{target} does not exist");
                let fault = Diagnostic::new(Topic::GatewayError, reason, message);
                let lack = Lack { target, need: Need::Object };
                self.heard.lacks.insert((object.clone(), path, lack), fault);
                true
            };
            match &entry.record {
                Record::Gateway(gateway) if gateways.gateway_ref.is_none() => {
                    let key = Key::cluster_scoped(gateway.spec.gateway_class_name.clone());
                    let class = ObjectRef::new(Kind::GatewayClass, key.clone());
                    if is_missing("spec.gatewayClassName".into(), class) {
                        records.extend(stand_in::class(key, gateways));
                    }
                }
                Record::Route(route) => {
                    records.extend(stand_in::parents(&object.key, route, gateways, is_missing));
                }
                _ => {}
            }
        }
        records
    }
}
