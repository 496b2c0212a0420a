//! Reads every object once, from files or from a cluster, and compiles them as `isoline serve`
//! would. Nothing is written: no Lease, no status, no fleet.

mod cluster;
mod files;
mod flags;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use isoline_api::record::Secret;
use isoline_api::{Event, Record};
use isoline_base::{Key, Kind, ObjectRef, Str};
use isoline_compile::{Compiler, EndpointIndex};
use isoline_config::Config;
use isoline_files::{FileError, Object, Warning};
use isoline_model::{Contribution, Fleet, GatewayId, GatewayPolicy, Verdict};

pub use self::flags::Flags;

/// What a cold start of `isoline serve` would make of some objects.
pub struct World {
    /// The settings that it was compiled with.
    pub config: Config,
    /// Settled and complete.
    pub compiler: Compiler,
    /// Every EndpointSlice. `want` gives the addresses of a service port.
    pub endpoints: EndpointIndex,
    /// The whole model, of every gateway, in no order.
    pub contributions: Vec<Arc<Contribution>>,
    /// The default gateway's policy, unless it is the default.
    pub policy: Option<Arc<GatewayPolicy>>,
    /// The Gateways that would get Envoys of their own.
    pub fleets: BTreeMap<GatewayId, Arc<Fleet>>,
    /// Of every object that gets one.
    pub verdicts: BTreeMap<ObjectRef, Verdict>,
    /// The files that were read, in order. None for a cluster.
    pub files: Vec<File>,
    /// What could not be read of them, each with an index into [`Self::files`]. Empty unless the
    /// reading was [lenient](Options::lenient).
    pub broken: Vec<(usize, FileError)>,
    /// Where each object in those files is. Of two definitions, the one that counts.
    pub places: BTreeMap<ObjectRef, Place>,
    /// The API server's URL, for a cluster.
    pub server: Option<String>,
    /// The kinds that may not be listed, and count as having no objects.
    pub denied: Vec<Kind>,
}

/// How manifests are read.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether to do without what cannot be read, instead of failing.
    pub lenient: bool,
    /// The namespace of objects that name none, in place of `default`.
    pub namespace: Option<Str>,
}

/// A manifest.
#[derive(Debug)]
pub struct File {
    /// Its path, starting as the user wrote it.
    pub path: PathBuf,
    /// Its content, Secrets included.
    pub text: String,
    /// What its author should hear of.
    pub warnings: Vec<Warning>,
}

/// Where an object starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// An index into [`World::files`].
    pub file: usize,
    /// From 1.
    pub line: usize,
}

/// An object on its way to the compiler.
pub struct Sighting<'a> {
    /// Its namespace and name.
    pub key: &'a Key,
    /// Its content.
    pub record: &'a Record,
    /// False if the settings make it count as absent, as they do another class's Ingress.
    pub is_admitted: bool,
    /// Where it was found.
    pub source: Source<'a>,
    /// What else its manifest says of it, if it was found in one.
    pub written: Option<&'a Object>,
}

/// Where an object was found.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// In a file.
    File(Place),
    /// In a cluster, which sent this JSON.
    Cluster(&'a [u8]),
}

/// Why there is no [`World`].
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The settings are wrong.
    #[error(transparent)]
    Config(#[from] isoline_config::Error),
    /// The object that holds them is out of reach.
    #[error("cannot read the ContourConfiguration {0}: {1}")]
    Object(Key, #[source] isoline_kube::ReadError),
    /// These files are broken. There is at least one.
    #[error("{}", files::describe(.0))]
    Files(Vec<(PathBuf, FileError)>),
    /// The cluster is out of reach.
    #[error(transparent)]
    Cluster(#[from] isoline_kube::VisitError),
    /// The cluster changes faster than it can be read.
    #[error("the Secrets in use kept changing while they were read; try again")]
    Unsettled,
}

impl World {
    /// Reads the manifests at [`Config::from`], where `-` is standard input, or else the cluster.
    ///
    /// `witness` sees every object, admitted or not. Where it sees one twice, the later counts.
    pub async fn read(
        config: Config,
        options: &Options,
        witness: &mut (dyn FnMut(Sighting<'_>) + Send),
    ) -> Result<Self, Error> {
        let mut world = Self {
            compiler: Compiler::new(config.compile.clone()),
            endpoints: EndpointIndex::new(&config.compile),
            config,
            contributions: Vec::new(),
            policy: None,
            fleets: BTreeMap::new(),
            verdicts: BTreeMap::new(),
            files: Vec::new(),
            broken: Vec::new(),
            places: BTreeMap::new(),
            server: None,
            denied: Vec::new(),
        };
        match world.config.from.is_empty() {
            true => cluster::read(&mut world, witness).await?,
            false => files::read(&mut world, options, witness)?,
        }
        Ok(world)
    }

    /// The file and line at which `object` starts, as in `routes/shop.yaml:12`.
    pub fn place_of(&self, object: &ObjectRef) -> Option<String> {
        let Place { file, line } = self.places.get(object)?;
        Some(format!("{}:{line}", self.files[*file].path.display()))
    }

    /// Compiles as if `records` had been read too, and returns the objects that were judged anew.
    /// `secret` gives again those Secrets that had been of no use so far.
    pub fn suppose(
        &mut self,
        records: impl IntoIterator<Item = (Key, Record)>,
        secret: impl Fn(&Key) -> Option<Secret>,
    ) -> Vec<ObjectRef> {
        records
            .into_iter()
            .for_each(|(key, record)| self.compiler.apply(Event::Apply(key, record)));
        let mut judged = Vec::new();
        loop {
            let wanted = self.settle_noting(|object| judged.push(object.clone()));
            if wanted.is_empty() {
                return judged;
            }
            for key in wanted {
                self.compiler.apply(match secret(&key) {
                    Some(secret) => Event::Fetched(key, secret),
                    None => Event::Delete(ObjectRef::new(Kind::Secret, key)),
                });
            }
        }
    }

    fn take(
        &mut self,
        key: Key,
        record: Record,
        source: Source<'_>,
        written: Option<&Object>,
        witness: &mut dyn FnMut(Sighting<'_>),
    ) {
        let (kind, is_admitted) = (record.kind(), self.config.compile.admits(&key, &record));
        witness(Sighting { key: &key, record: &record, is_admitted, source, written });
        let event = match is_admitted {
            true => Event::Apply(key, record),
            // It overrides any earlier definition.
            false => Event::Delete(ObjectRef::new(kind, key)),
        };
        self.endpoints.apply(&event);
        if kind != Kind::EndpointSlice {
            self.compiler.apply(event);
        }
    }

    /// Compiles, and returns the Secrets that the compiler wants again.
    fn settle(&mut self) -> Vec<Key> {
        self.settle_noting(|_| {})
    }

    fn settle_noting(&mut self, mut judged: impl FnMut(&ObjectRef)) -> Vec<Key> {
        let output = self.compiler.settle();
        if !output.delta.removed.is_empty() {
            let gone: hashbrown::HashSet<_> =
                output.delta.removed.iter().map(Arc::as_ptr).collect();
            self.contributions.retain(|each| !gone.contains(&Arc::as_ptr(each)));
        }
        self.contributions.extend(output.delta.added);
        self.policy = output.delta.gateway.or(self.policy.take());
        for (id, fleet) in output.fleets {
            set(&mut self.fleets, id, fleet);
        }
        for report in output.reports {
            judged(&report.object);
            set(&mut self.verdicts, report.object, report.verdict);
        }
        output.fetch
    }
}

fn set<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
}
