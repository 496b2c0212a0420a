//! `isoline certgen --renew`: keeps the Secrets valid, however often it runs.

use std::time::SystemTime;

use isoline_base::Key;
use isoline_kube::{NewSecret, Options, Stored, Visit, store_secrets};
use isoline_pki::certgen::Secret;
use isoline_pki::gateway::ends::{self, Entries};

use super::{Args, Error, say};

/// The start of each Secret's name, and its type. No route can use a Secret of the CA's type.
const SECRETS: [(&str, &str); 3] = [
    ("xdsca", "isoline.internal/xds-ca"),
    ("contourcert", "kubernetes.io/tls"),
    ("envoycert", "kubernetes.io/tls"),
];
/// The CA lasts 3650 days and signs for the first 372. A certificate must end before it does.
const MOST_DAYS: u32 = 3000;

#[derive(serde::Deserialize)]
struct Found {
    #[serde(default)]
    data: Entries,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    if args.days() > MOST_DAYS {
        return Err(Error::OutlivesCa(MOST_DAYS));
    }
    let suffix = args.secrets_name_suffix.as_deref().unwrap_or("");
    let names = SECRETS.map(|(stem, _)| format!("{stem}{suffix}"));
    let stored = read(args, &names).await?;
    let wanted = ends::renew(&stored, args.days(), SystemTime::now())
        .map_err(|cause| Error::Authority(names[0].clone(), cause))?;
    // The CA goes first, so a run that is cut short leaves nothing that the next cannot finish.
    for (at, name) in names.iter().enumerate() {
        if stored[at].as_ref() == Some(&wanted[at]) {
            say(&format!("secret/{name} is current"));
            continue;
        }
        let data: Vec<_> = wanted[at].iter().map(|(key, value)| (&**key, &**value)).collect();
        let (namespace, kind) = (&*args.namespace, SECRETS[at].1);
        let secret = NewSecret { namespace, name, kind, labels: &[Secret::LABEL], data: &data };
        match store_secrets(args.access(), &[secret], stored[at].is_some()).await?[..] {
            [Stored::Created] => say(&format!("secret/{name} created")),
            [Stored::Replaced] => say(&format!("secret/{name} updated")),
            _ => return Err(Error::Overtaken(name.clone())),
        }
    }
    Ok(())
}

async fn read(args: &Args, names: &[String; 3]) -> Result<ends::Stored, Error> {
    let options = Options {
        access: args.access(),
        watch_namespaces: Vec::new(),
        qps: None,
        burst: None,
        election: None,
        envoy_service: Key::new("", ""),
        status_addresses: Vec::new(),
        gateway: None,
    };
    let visit = Visit::begin(&options).await?;
    let mut stored = ends::Stored::default();
    for (entries, name) in stored.iter_mut().zip(names) {
        if let Some(json) = visit.secret(&Key::new(&*args.namespace, &**name)).await? {
            // The parser's own message might quote a key.
            let found = serde_json::from_slice::<Found>(&json);
            *entries = Some(ends::decode(found.map_err(|_| Error::Garbled(name.clone()))?.data));
        }
    }
    Ok(stored)
}
