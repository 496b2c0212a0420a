//! The allocations that jemalloc has sampled since the start, and that are still live.

use hashbrown::HashMap;
use jemalloc_pprof::PROF_CTL;

use super::{Error, encode};

/// Starts the name of every function that jemalloc exports.
const ALLOCATOR_PREFIX: &str = "_rjem_";

pub(super) fn profile() -> Result<Vec<u8>, Error> {
    let mut control = PROF_CTL.as_ref().ok_or(Error::SamplingOff)?.blocking_lock();
    let mut profile = control.dump_profile().map_err(Error::profiler)?;
    // Every stack ends in the sampler, which would otherwise get the credit for all memory.
    let mut known = HashMap::new();
    for (stack, _) in &mut profile.stacks {
        let is_allocator = |&at: &usize| *known.entry(at).or_insert_with(|| in_allocator(at));
        if let Some(first) = stack.addrs.iter().position(is_allocator) {
            stack.addrs.truncate(first);
        }
    }
    Ok(encode(&profile, ("inuse_space", "bytes")))
}

fn in_allocator(address: usize) -> bool {
    let mut found = false;
    backtrace::resolve(std::ptr::without_provenance_mut(address), |symbol| {
        let name = symbol.name().and_then(|name| name.as_str());
        found |= name.is_some_and(|name| name.starts_with(ALLOCATOR_PREFIX));
    });
    found
}
