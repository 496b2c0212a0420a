//! A small random configuration, and the publications that take a cache from one to the next.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use isoline_resource::ResourceType::{self, Cluster, Endpoints, Listener, Routes, Scopes, Secret};
use isoline_resource::{Change, Resource, ResourceId};
use strum::VariantArray;

pub type Id = (ResourceType, String);
pub type Config = BTreeMap<Id, Spec>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::VariantArray)]
pub enum Fault {
    #[default]
    None,
    /// Envoy applies some of the others in the response.
    Build,
    /// Envoy applies nothing of the response.
    Decode,
    /// A cluster that is accepted and never warms.
    Hang,
}

/// All that the model Envoy reads from a body.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spec {
    pub revision: u8,
    pub fault: Fault,
    pub needs: BTreeSet<Id>,
}

impl Spec {
    pub fn is_refused(&self) -> bool {
        matches!(self.fault, Fault::Build | Fault::Decode)
    }

    pub fn needs(&self, kind: ResourceType) -> impl Iterator<Item = &String> {
        self.needs.iter().filter(move |need| need.0 == kind).map(|need| &need.1)
    }

    pub fn has_scopes(&self) -> bool {
        self.needs(Scopes).next().is_some()
    }

    fn encode(&self) -> Vec<u8> {
        let mut body = vec![self.revision, self.fault as u8];
        for (kind, name) in &self.needs {
            body.extend([b' ', *kind as u8].iter().chain(name.as_bytes()));
        }
        body
    }

    pub fn decode(body: &[u8]) -> Self {
        let need = |word: &[u8]| {
            (ResourceType::VARIANTS[word[0] as usize], String::from_utf8(word[1..].into()).unwrap())
        };
        let needs = body[2..].split(|&byte| byte == b' ').skip(1).map(need).collect();
        Self { revision: body[0], fault: Fault::VARIANTS[body[1] as usize], needs }
    }
}

/// Only these clusters ever have a fault, so only they may ever be missing.
pub fn is_risky(cluster: &str) -> bool {
    cluster.ends_with("-2")
}

#[derive(Default)]
pub struct World {
    /// Everything that was ever drawn. Few values are possible, so that old versions come back.
    pool: Config,
    listeners: BTreeSet<String>,
    pub config: Config,
}

impl World {
    pub fn mutate(&mut self, rng: &mut Rng, faults: bool) {
        let kind = rng.choice([Listener, Routes, Routes, Routes, Cluster, Endpoints, Secret]);
        let kind = kind.unwrap();
        let in_use: Vec<_> = self.config.keys().filter(|id| id.0 == kind).collect();
        let id = match rng.choice(in_use) {
            Some(id) if kind != Listener => id.clone(),
            _ => (Listener, format!("l{}", rng.u8(..3))),
        };
        if id.0 == Listener && rng.u8(..4) == 0 {
            self.listeners.remove(&id.1);
        } else {
            if id.0 == Listener {
                self.listeners.insert(id.1.clone());
            }
            self.pool.insert(id.clone(), draw(&id, rng, faults));
        }
        self.reach(rng, faults);
    }

    pub fn heal(&mut self, rng: &mut Rng) {
        for spec in self.pool.values_mut() {
            spec.fault = Fault::None;
        }
        self.reach(rng, false);
    }

    fn reach(&mut self, rng: &mut Rng, faults: bool) {
        self.config.clear();
        let mut open: Vec<Id> = self.listeners.iter().map(|l| (Listener, l.clone())).collect();
        while let Some(id) = open.pop() {
            let spec = self.pool.entry(id.clone()).or_insert_with(|| draw(&id, rng, faults));
            open.extend(spec.needs.iter().cloned());
            self.config.insert(id, spec.clone());
        }
    }
}

fn draw((kind, name): &Id, rng: &mut Rng, faults: bool) -> Spec {
    let cluster = |rng: &mut Rng| (Cluster, format!("c{}-{}", rng.u8(..5), rng.u8(..3)));
    let needs = match kind {
        Listener if rng.u8(..4) == 0 => vec![cluster(rng), (Secret, format!("s{}", rng.u8(..3)))],
        Listener if rng.u8(..3) == 0 => {
            let shard = |n| [(Scopes, format!("k{n}")), (Routes, format!("r{n}"))];
            [rng.u8(..4), rng.u8(..4)].into_iter().flat_map(shard).collect()
        }
        Scopes => vec![(Routes, format!("r{}", &name[1..]))],
        Listener => {
            let routes = [rng.u8(..4), rng.u8(..4)].map(|n| (Routes, format!("r{n}")));
            routes.into_iter().chain([(Secret, format!("s{}", rng.u8(..3)))]).collect()
        }
        Routes => (0..rng.u8(..4)).map(|_| cluster(rng)).collect(),
        // Service 4 is resolved by DNS. The clusters of each other service share an assignment.
        Cluster if !name.starts_with("c4") => vec![(Endpoints, format!("e{}", &name[1..2]))],
        _ => Vec::new(),
    };
    let fault = match kind {
        Cluster if faults && is_risky(name) => *rng.choice(Fault::VARIANTS).unwrap(),
        Cluster | Scopes => Fault::None,
        _ if faults && rng.u8(..6) == 0 => rng.choice([Fault::Build, Fault::Decode]).unwrap(),
        _ => Fault::None,
    };
    Spec { revision: rng.u8(..3), fault, needs: needs.into_iter().collect() }
}

/// New assignments, then the compiler's changes as one, then the removal of assignments.
pub fn publications(old: &Config, new: &Config) -> [Vec<Change>; 3] {
    let resource_id = |(kind, name): &Id| ResourceId { kind: *kind, name: name.as_str().into() };
    let mut steps = [Vec::new(), Vec::new(), Vec::new()];
    for (id, spec) in new.iter().filter(|&(id, spec)| old.get(id) != Some(spec)) {
        let needs = spec.needs.iter().map(resource_id).collect();
        let resource =
            Resource { id: resource_id(id), body: spec.encode().into(), needs, vary: None };
        steps[usize::from(id.0 != Endpoints)].push(Change::Put(resource));
    }
    for id in old.keys().filter(|id| !new.contains_key(id)) {
        steps[1 + usize::from(id.0 == Endpoints)].push(Change::Remove(resource_id(id)));
    }
    steps
}
