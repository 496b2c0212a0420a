//! The Secret that holds the Gateways' CA.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use isoline_base::{Key, Kind};
use isoline_pki::gateway::{Authority, Error};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{Phase, Provisioner, Setback, data, entry, not_permitted, parse};
use crate::api::Resource;
use crate::backoff;
use crate::election::Mandate;
use crate::source::{Consumer, Reader, Watcher};

/// A Secret's type never changes, so it shows for good who made this one.
const TYPE: &str = "isoline.internal/gateway-ca";
/// A timer stands still while a machine sleeps, and knows nothing of a clock that is set.
const LONGEST_WAIT: Duration = Duration::from_secs(60 * 60);

/// What a replica knows of the CA.
#[derive(Clone, Default, PartialEq)]
pub(super) enum View {
    #[default]
    Unknown,
    /// The leader has yet to make it.
    Missing,
    /// It cannot be read or made, for this reason.
    Blocked(String),
    Sound(Arc<Authority>),
}

/// What the Secret holds.
enum Stored {
    Absent,
    Foreign,
    Damaged(Error),
    Sound(Authority),
}

impl Stored {
    fn of(secret: Option<&Value>) -> Self {
        match secret {
            None => Self::Absent,
            Some(secret) if secret["type"] != TYPE => Self::Foreign,
            Some(secret) => {
                Authority::read(|name| entry(secret, name)).map_or_else(Self::Damaged, Self::Sound)
            }
        }
    }
}

fn secrets(key: &Key) -> Resource {
    Resource::of(Kind::Secret, Some(key.namespace.clone()))
}

fn clash(key: &Key) -> String {
    format!(
        "the Secret {key} was not made by Isoline, so it cannot hold the Gateways' CA; remove \
         it, or name another with --gateway-ca-secret"
    )
}

impl Provisioner {
    fn see_authority(&self, view: View) {
        if self.authority.send_if_modified(|old| std::mem::replace(old, view) != *old) {
            self.fleets.stir_all();
        }
    }

    /// Gives the reason why there is no CA. False if there is one, which then stays in use.
    fn block_authority(&self, why: &str) -> bool {
        let (blocked, mut lacking) = (View::Blocked(why.into()), false);
        let is_news = self.authority.send_if_modified(|view| {
            lacking = !matches!(view, View::Sound(_));
            lacking && std::mem::replace(view, blocked) != *view
        });
        if is_news {
            self.fleets.stir_all();
        }
        lacking
    }
}

pub(super) async fn follow(provisioner: Arc<Provisioner>) -> Infallible {
    let (api, key) = (provisioner.api.clone(), provisioner.options.ca_secret.clone());
    Watcher::one(&api, Kind::Secret, key, Follower { provisioner, listed: None }).run().await
}

struct Follower {
    provisioner: Arc<Provisioner>,
    listed: Option<Value>,
}

impl Follower {
    /// The last sound CA stays in use until there is another.
    fn take(&self, secret: Option<&Value>) {
        let Provisioner { fleets, options, .. } = &*self.provisioner;
        self.provisioner.see_authority(match Stored::of(secret) {
            Stored::Absent | Stored::Damaged(_) => View::Missing,
            Stored::Foreign => View::Blocked(clash(&options.ca_secret)),
            Stored::Sound(authority) => match fleets.trust.follow(&authority, SystemTime::now()) {
                Ok(()) => View::Sound(Arc::new(authority)),
                Err(error) => View::Blocked(format!("the Gateways' CA is unusable: {error}")),
            },
        });
    }
}

impl Reader for Follower {
    fn begin_list(&mut self) {
        self.listed = None;
    }

    fn listed(&mut self, json: &[u8]) {
        self.listed = parse(json).ok();
    }
}

impl Consumer for Follower {
    fn end_list(&mut self) {
        let listed = self.listed.take();
        self.take(listed.as_ref());
    }

    fn changed(&mut self, json: &[u8]) -> Option<String> {
        self.take(parse(json).ok().as_ref());
        None
    }

    fn deleted(&mut self, _: Key) {
        self.take(None);
    }

    fn flush(&mut self) {}

    fn holds_objects(&self) -> bool {
        false
    }

    /// Goes on asking, since the role may yet be granted.
    fn does_without(&mut self) -> bool {
        let resource = secrets(&self.provisioner.options.ca_secret);
        self.provisioner.block_authority(&not_permitted("list and watch", &resource));
        false
    }
}

/// Makes the CA when it is first needed, and takes each step of its rotation.
pub(super) async fn keep(provisioner: Arc<Provisioner>, mandate: Mandate) -> Infallible {
    provisioner.fleets.reaches(Phase::InUse).await;
    let mut view = provisioner.authority.subscribe();
    let mut failures = 0_u8;
    loop {
        let wait = match &*view.borrow_and_update() {
            View::Unknown => LONGEST_WAIT,
            View::Missing | View::Blocked(_) => Duration::ZERO,
            View::Sound(authority) => {
                authority.due().duration_since(SystemTime::now()).unwrap_or_default()
            }
        };
        if !wait.is_zero() {
            failures = 0;
            _ = timeout(wait.min(LONGEST_WAIT), view.changed()).await;
            continue;
        }
        if !matches!(*view.borrow(), View::Sound(_)) {
            provisioner.fleets.reaches(Phase::Planned).await;
        }
        // A CA that cannot be rotated still works for years.
        if let Err(Setback::Lasting(why)) = write(&provisioner, &mandate).await
            && !provisioner.block_authority(&why)
            && failures == 0
        {
            tracing::warn!("cannot rotate the Gateways' CA: {why}");
        }
        // This also gives the watch time to show the write.
        sleep(backoff::delay(failures)).await;
        failures = failures.saturating_add(1);
    }
}

/// Every write is conditional on what was just read, so that two leaders cannot make two CAs.
async fn write(provisioner: &Provisioner, mandate: &Mandate) -> Result<(), Setback> {
    let key = &provisioner.options.ca_secret;
    let stored = provisioner.read(&secrets(key), &key.name).await?;
    let Some((secret, news)) = successor(key, stored, SystemTime::now())? else { return Ok(()) };
    provisioner.store(mandate, &secrets(key), &secret).await?;
    tracing::info!(secret = %key, "{news}");
    Ok(())
}

/// What the Secret should become at `now`, if it should change, and what to say of that.
pub(super) fn successor(
    key: &Key,
    stored: Option<Value>,
    now: SystemTime,
) -> Result<Option<(Value, String)>, Setback> {
    let fresh = || Authority::generate(now).map(Some);
    let (next, news) = match Stored::of(stored.as_ref()) {
        Stored::Foreign => return Err(Setback::Lasting(clash(key))),
        Stored::Absent => (fresh(), "made a CA for Gateways".into()),
        Stored::Damaged(why) => (fresh(), format!("replaced the Gateways' CA, since {why}")),
        Stored::Sound(old) => {
            (old.advanced(now), "took a step in rotating the Gateways' CA".into())
        }
    };
    let Some(next) = next.map_err(|error| Setback::Lasting(error.to_string()))? else {
        return Ok(None);
    };
    let mut secret = stored.unwrap_or_else(|| {
        let labels = json!({"app.kubernetes.io/managed-by": "isoline"});
        let metadata = json!({"namespace": key.namespace, "name": key.name, "labels": labels});
        json!({"apiVersion": "v1", "kind": "Secret", "type": TYPE, "metadata": metadata})
    });
    secret["data"] = data(next.entries());
    Ok(Some((secret, news)))
}
