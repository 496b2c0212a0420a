//! Reads the configuration, from the cluster if need be.

use std::fs;

use isoline_config::{Config, Flags, Given, object_path};

use super::Error;
use crate::logging::Verbosity;

pub async fn load(flags: &Flags, verbosity: &Verbosity) -> Result<Config, Error> {
    let given = match flags.object()? {
        None => Given::with_file(flags)?,
        Some((key, access)) => match isoline_kube::read_object(access, &object_path(&key)).await {
            Ok(json) => Given::with_object(flags, &key, &json)?,
            Err(cause) => return Err(Error::Object(key, cause)),
        },
    };
    let mut config = given.resolve()?;
    verbosity.set(config.debug, config.log_requests);
    for warning in &config.warnings {
        tracing::warn!("{warning}");
    }
    if let Some(election) = &mut config.cluster.election {
        election.identity = identity();
    }
    Ok(config)
}

/// The pod's name, for people, and a random part that tells its restarts apart.
fn identity() -> String {
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "isoline".into());
    format!("{}_{:016x}", host.trim(), fastrand::u64(..))
}
