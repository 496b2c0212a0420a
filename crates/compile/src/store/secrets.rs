//! Secrets, whose data is held only while a unit reads it.

use std::cell::RefCell;
use std::sync::Arc;

use isoline_api::record::Secret;
use isoline_base::{Key, Table};
use isoline_model::Certificate;

use super::Lookup;

/// A usable certificate, or why the Secret is not one.
pub(crate) type Vetted = Result<Arc<Certificate>, Arc<str>>;

#[derive(Default)]
pub(super) struct Secrets {
    by_key: Table<Key, Entry>,
    /// How many have their data.
    held: usize,
    /// Withheld, and asked for. The source tries until it has them, so once is enough.
    asked: Table<Key, ()>,
}

struct Entry {
    digest: u64,
    /// `None` while withheld. Vetted on first use, so that unused Secrets cost no parsing.
    data: Option<Box<RefCell<Data>>>,
}

enum Data {
    Raw(Box<Secret>),
    Vetted(Vetted),
}

impl Secrets {
    /// Returns whether a lookup would now answer differently.
    pub fn put(&mut self, key: &Key, secret: Secret) -> bool {
        let digest = secret.digest();
        let held = |entry: &Entry| entry.digest == digest && entry.data.is_some();
        if self.by_key.get(key).is_some_and(held) {
            return false;
        }
        let data = Some(Box::new(RefCell::new(Data::Raw(Box::new(secret)))));
        self.withhold(key);
        self.by_key.insert(key.clone(), Entry { digest, data });
        self.held += 1;
        true
    }

    /// Like `put`, but only for the content last applied: a fetch can race with the watch.
    pub fn restore(&mut self, key: &Key, secret: Secret) -> bool {
        self.by_key.get(key).is_some_and(|entry| entry.digest == secret.digest())
            && self.put(key, secret)
    }

    pub fn remove(&mut self, key: &Key) -> bool {
        self.withhold(key);
        self.by_key.remove(key).is_some()
    }

    /// Returns whether there was data to drop.
    pub fn withhold(&mut self, key: &Key) -> bool {
        self.asked.remove(key);
        let dropped = self.by_key.get_mut(key).is_some_and(|entry| entry.data.take().is_some());
        self.held -= usize::from(dropped);
        dropped
    }

    /// Returns false if the Secret has been asked for already.
    pub fn ask(&mut self, key: &Key) -> bool {
        self.asked.insert(key.clone(), ()).is_none()
    }

    pub fn held(&self) -> usize {
        self.held
    }

    pub fn certificate(&self, key: &Key) -> Lookup<Vetted> {
        let Some(entry) = self.by_key.get(key) else { return Lookup::Absent };
        let Some(data) = &entry.data else { return Lookup::Pending };
        let mut data = data.borrow_mut();
        let vetted = match &*data {
            Data::Raw(secret) => vet(key, secret),
            Data::Vetted(vetted) => vetted.clone(),
        };
        *data = Data::Vetted(vetted.clone());
        Lookup::Present(vetted)
    }
}

fn vet(key: &Key, secret: &Secret) -> Vetted {
    if !matches!(secret.secret_type.as_str(), "kubernetes.io/tls" | "Opaque") {
        let found = &secret.secret_type;
        return Err(format!("its type is {found:?}, not kubernetes.io/tls or Opaque").into());
    }
    let chain = secret.certificate.as_ref().ok_or("it has no tls.crt")?;
    let private_key = secret.private_key.as_ref().ok_or("it has no tls.key")?;
    let pair = isoline_vet::key_pair(chain, private_key).map_err(|error| error.to_string())?;
    Ok(Arc::new(Certificate {
        secret: key.clone(),
        chain: pair.chain.into_boxed_slice().into(),
        private_key: pair.private_key.into_boxed_slice().into(),
    }))
}
