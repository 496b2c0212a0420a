//! The allocations that jemalloc has sampled since the start, and that are still live.

use hashbrown::HashMap;
use jemalloc_pprof::PROF_CTL;

use super::{Error, encode};

/// Starts the name of every function that jemalloc exports.
const ALLOCATOR: [&str; 1] = ["_rjem_"];
/// Code that allocates only for its caller.
const CONTAINERS: [&str; 7] =
    ["__rust", "alloc::", "allocator_api2::", "core::", "hashbrown::", "smallvec::", "tikv_"];

pub(super) fn profile() -> Result<Vec<u8>, Error> {
    let mut control = PROF_CTL.as_ref().ok_or(Error::SamplingOff)?.blocking_lock();
    let mut profile = control.dump_profile().map_err(Error::profiler)?;
    // Every stack ends in the sampler, which would otherwise get the credit for all memory.
    let (mut in_allocator, mut in_container) = (named(&ALLOCATOR), named(&CONTAINERS));
    for (stack, _) in &mut profile.stacks {
        if let Some(first) = stack.addrs.iter().position(&mut in_allocator) {
            stack.addrs.truncate(first);
        }
        if let Some(last) = stack.addrs.iter().rposition(|address| !in_container(address)) {
            stack.addrs.truncate(last + 1);
        }
    }
    Ok(encode(&profile, ("inuse_space", "bytes")))
}

/// Tests whether the function around an address has a name that starts with one of `prefixes`.
fn named(prefixes: &[&str]) -> impl FnMut(&usize) -> bool {
    let mut known = HashMap::new();
    move |&address| {
        *known.entry(address).or_insert_with(|| {
            let mut name = String::new();
            // Inlined functions come first, and the one that holds them last.
            backtrace::resolve(std::ptr::without_provenance_mut(address), |symbol| {
                name = symbol.name().map(|name| format!("{name:#}")).unwrap_or_default();
            });
            prefixes.iter().any(|prefix| name.trim_start_matches('<').starts_with(prefix))
        })
    }
}
