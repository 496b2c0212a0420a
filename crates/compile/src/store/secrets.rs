//! Secrets, each part of which is held only while a unit reads it.
//!
//! Many Secrets carry a `ca.crt` beside their key, and few are read for both.

use std::cell::RefCell;
use std::sync::Arc;

use isoline_api::record::Secret;
use isoline_base::{Key, Table};
use isoline_model::{Bundle, Certificate};

use super::Lookup;

/// A usable part of a Secret, or why it has none.
pub(crate) type Vetted<T> = Result<Arc<T>, Arc<str>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    KeyPair,
    Bundle(BundleKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BundleKind {
    Authorities,
    Revocations,
}

const PARTS: [Part; 3] =
    [Part::KeyPair, Part::Bundle(BundleKind::Authorities), Part::Bundle(BundleKind::Revocations)];

#[derive(Default)]
pub(super) struct Secrets {
    by_key: Table<Key, Entry>,
    /// How many have any of their data.
    held: usize,
    /// Withheld, and asked for. The source tries until it has them, so once is enough.
    asked: Table<Key, ()>,
}

struct Entry {
    digest: u64,
    /// `None` while all of it is withheld.
    data: Option<Box<RefCell<Data>>>,
}

/// A part is vetted on first use, so that an unused one costs no parsing.
#[derive(Default)]
struct Data {
    /// Until the next [`Secrets::trim`].
    raw: Option<Box<Secret>>,
    key_pair: Option<Vetted<Certificate>>,
    /// By [`BundleKind`].
    bundles: Option<Box<[Option<Vetted<Bundle>>; 2]>>,
}

impl Secrets {
    /// Returns the parts for which a lookup would now answer differently.
    pub fn put(&mut self, key: &Key, secret: Secret) -> Vec<Part> {
        let digest = secret.digest();
        self.asked.remove(key);
        let entry = self.by_key.get_or_insert_with(key.clone(), || Entry { digest, data: None });
        self.held += usize::from(entry.data.is_none());
        let data = entry.data.get_or_insert_default().get_mut();
        if entry.digest != digest {
            (entry.digest, *data) = (digest, Data::default());
        }
        let changed: Vec<_> = PARTS.into_iter().filter(|&part| !data.has(part)).collect();
        if !changed.is_empty() {
            data.raw = Some(Box::new(secret));
        }
        changed
    }

    /// Like `put`, but only for the content last applied: a fetch can race with the watch.
    pub fn restore(&mut self, key: &Key, secret: Secret) -> Vec<Part> {
        let current = self.by_key.get(key).is_some_and(|entry| entry.digest == secret.digest());
        if current { self.put(key, secret) } else { Vec::new() }
    }

    pub fn remove(&mut self, key: &Key) -> Vec<Part> {
        self.trim(key, |_| false);
        self.by_key.remove(key).map_or_else(Vec::new, |_| PARTS.into())
    }

    /// Drops each part that is not read, and returns whether that took the last.
    pub fn trim(&mut self, key: &Key, is_read: impl Fn(Part) -> bool) -> bool {
        let read = PARTS.map(is_read);
        if !read.contains(&true) {
            self.asked.remove(key);
        }
        let Some(entry) = self.by_key.get_mut(key) else { return false };
        let Some(data) = entry.data.as_deref_mut().map(RefCell::get_mut) else { return false };
        // A unit that is held back still counts as a reader, and has not looked yet.
        let mut kept = Data::default();
        for (part, _) in PARTS.into_iter().zip(read).filter(|&(_, read)| read) {
            match part {
                Part::KeyPair => kept.key_pair = data.key_pair(key),
                Part::Bundle(kind) => {
                    kept.bundles.get_or_insert_default()[kind as usize] = data.bundle(kind, key);
                }
            }
        }
        *data = kept;
        let dropped = !PARTS.into_iter().any(|part| data.has(part));
        if dropped {
            entry.data = None;
            self.held -= 1;
        }
        dropped
    }

    /// Returns false if the Secret has been asked for already.
    pub fn ask(&mut self, key: &Key) -> bool {
        self.asked.insert(key.clone(), ()).is_none()
    }

    pub fn held(&self) -> usize {
        self.held
    }

    pub fn certificate(&self, key: &Key) -> Lookup<Vetted<Certificate>> {
        self.look_up(key, |data| data.key_pair(key))
    }

    pub fn bundle(&self, kind: BundleKind, key: &Key) -> Lookup<Vetted<Bundle>> {
        self.look_up(key, |data| data.bundle(kind, key))
    }

    fn look_up<T>(&self, key: &Key, part: impl FnOnce(&mut Data) -> Option<T>) -> Lookup<T> {
        let Some(entry) = self.by_key.get(key) else { return Lookup::Absent };
        let found = entry.data.as_ref().and_then(|data| part(&mut data.borrow_mut()));
        found.map_or(Lookup::Pending, Lookup::Present)
    }
}

impl Data {
    fn has(&self, part: Part) -> bool {
        self.raw.is_some()
            || match part {
                Part::KeyPair => self.key_pair.is_some(),
                Part::Bundle(kind) => self.bundles.iter().any(|both| both[kind as usize].is_some()),
            }
    }

    fn key_pair(&mut self, key: &Key) -> Option<Vetted<Certificate>> {
        if self.key_pair.is_none() {
            self.key_pair = Some(vet_key_pair(key, self.raw.as_ref()?));
        }
        self.key_pair.clone()
    }

    fn bundle(&mut self, kind: BundleKind, key: &Key) -> Option<Vetted<Bundle>> {
        let slot = &mut self.bundles.get_or_insert_default()[kind as usize];
        if slot.is_none() {
            *slot = Some(vet_bundle(kind, key, self.raw.as_ref()?));
        }
        slot.clone()
    }
}

fn check_type(secret: &Secret) -> Result<(), String> {
    match secret.secret_type.as_str() {
        "kubernetes.io/tls" | "Opaque" => Ok(()),
        found => Err(format!("its type is {found:?}, not kubernetes.io/tls or Opaque")),
    }
}

fn vet_key_pair(key: &Key, secret: &Secret) -> Vetted<Certificate> {
    check_type(secret)?;
    let chain = secret.certificate.as_ref().ok_or("it has no tls.crt")?;
    let private_key = secret.private_key.as_ref().ok_or("it has no tls.key")?;
    let pair = isoline_vet::key_pair(chain, private_key).map_err(|error| error.to_string())?;
    Ok(Arc::new(Certificate {
        secret: key.clone(),
        chain: pair.chain.into_boxed_slice().into(),
        private_key: pair.private_key.into_boxed_slice().into(),
    }))
}

fn vet_bundle(kind: BundleKind, key: &Key, secret: &Secret) -> Vetted<Bundle> {
    check_type(secret)?;
    let bundles = secret.bundles.as_deref().cloned().unwrap_or_default();
    let (name, vetted) = match kind {
        BundleKind::Authorities => {
            ("ca.crt", bundles.authorities.as_deref().map(isoline_vet::authorities))
        }
        BundleKind::Revocations => {
            ("crl.pem", bundles.revocations.as_deref().map(isoline_vet::revocation_lists))
        }
    };
    let pem = vetted.ok_or_else(|| format!("it has no {name}"))?;
    let pem = pem.map_err(|error| format!("{name}: {error}"))?;
    Ok(Arc::new(Bundle { secret: key.clone(), pem: pem.into_boxed_slice().into() }))
}
