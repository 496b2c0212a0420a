//! A world from a cluster.

use isoline_api::{Event, Record, decode};
use isoline_base::{Key, Kind, ObjectRef};
use isoline_kube::{Listed, Visit};
use strum::VariantArray;

use super::{Error, Sighting, Source, World};

/// What is read whether or not Gateway API is in use.
const ALWAYS: [Kind; 7] = [
    Kind::HttpProxy,
    Kind::Delegation,
    Kind::ExtensionService,
    Kind::Ingress,
    Kind::Service,
    Kind::EndpointSlice,
    Kind::Secret,
];
/// Only a compile can say which Secrets are used, so one runs after this much of their data.
const MOST_SECRET_BYTES: usize = 4 << 20;
/// A Secret that has just been fetched may lead to another, but not for ever.
const MOST_ROUNDS: usize = 100;

pub async fn read(
    world: &mut World,
    witness: &mut (dyn FnMut(Sighting<'_>) + Send),
) -> Result<(), Error> {
    let visit = Visit::begin(&world.config.cluster).await?;
    world.server = Some(visit.server().into());
    let settings = world.config.compile.clone();
    let mut has_gateways = settings.gateways.gateway_ref.is_some();
    let (mut wanted, mut secret_bytes) = (Vec::new(), 0);
    // Classes come before the rest of Gateway API, and Secrets last.
    for &kind in Kind::VARIANTS {
        let is_read = match kind {
            Kind::ExtensionService => !settings.globals.disable_extension_services,
            Kind::GatewayClass => world.config.cluster.gateway.is_some(),
            _ => ALWAYS.contains(&kind) || has_gateways,
        };
        if !is_read || settings.gateways.disabled.contains(&kind) {
            continue;
        }
        let take = |json: &[u8]| {
            // The API server holds no object without a name.
            let Ok(object) = decode(kind, json) else { return };
            match &object.record {
                Record::GatewayClass(class) => {
                    has_gateways |= class.spec.controller_name == settings.gateways.controller_name;
                }
                Record::Secret(secret) => secret_bytes += secret.size(),
                _ => {}
            }
            world.take(object.key, object.record, Source::Cluster(json), None, witness);
            if secret_bytes >= MOST_SECRET_BYTES {
                secret_bytes = 0;
                wanted.extend(world.settle());
            }
        };
        if visit.list(kind, take).await? == Listed::Denied {
            world.denied.push(kind);
        }
    }
    world.compiler.apply(Event::Synced);
    for _ in 0..MOST_ROUNDS {
        wanted.extend(world.settle());
        if world.compiler.is_complete() {
            return Ok(());
        }
        for key in std::mem::take(&mut wanted) {
            fetch(world, &visit, key, witness).await?;
        }
    }
    Err(Error::Unsettled)
}

async fn fetch(
    world: &mut World,
    visit: &Visit,
    key: Key,
    witness: &mut (dyn FnMut(Sighting<'_>) + Send),
) -> Result<(), Error> {
    let json = visit.secret(&key).await?.unwrap_or_default();
    let Ok(object) = decode(Kind::Secret, &json) else {
        world.compiler.apply(Event::Delete(ObjectRef::new(Kind::Secret, key)));
        return Ok(());
    };
    // It may have changed since it was listed, and the answer counts only if it is the latest.
    world.take(key.clone(), object.record.clone(), Source::Cluster(&json), None, witness);
    if let Record::Secret(secret) = object.record {
        world.compiler.apply(Event::Fetched(key, secret));
    }
    Ok(())
}
