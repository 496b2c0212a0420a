//! Stacks sampled on a timer of the process's CPU time.

use jemalloc_pprof::{StackProfile, WeightedStack};
use parking_lot::Mutex;
use pprof::{ProfilerGuard, ProfilerGuardBuilder};
use signal_hook::consts::SIGPROF;

use super::{Error, encode};

/// Samples for each second of CPU. Not 100, which would fall in step with periodic work.
const FREQUENCY: i32 = 99;
/// A sample looks up functions in this library, which must not interrupt itself.
const NOT_REENTRANT: [&str; 1] = ["libgcc"];
/// Addresses are taken for return addresses and moved back, by the encoder and by its resolver.
const MOVED_BACK: usize = 2;

/// Samples every thread until `wait` returns.
pub(super) fn profile(wait: impl FnOnce()) -> Result<Vec<u8>, Error> {
    /// Whether the unwinder is loaded. Locked throughout, since a process has one such timer.
    static PRIMED: Mutex<bool> = Mutex::new(false);

    let mut primed = PRIMED.try_lock().ok_or(Error::Busy)?;
    if !*primed {
        prime()?;
        *primed = true;
    }
    let sampler = start(FREQUENCY)?;
    wait();
    let report = sampler.report().build_unresolved().map_err(Error::profiler)?;
    drop(sampler);

    let mappings = mappings::MAPPINGS.clone().unwrap_or_default();
    let mut profile = StackProfile { mappings, ..StackProfile::default() };
    for (stack, samples) in report.data {
        let outermost_first = stack.frames.iter().rev().map(|frame| frame.ip);
        let mut addrs: Vec<_> = outermost_first.filter(|&address| address != 0).collect();
        if let Some(interrupted) = addrs.last_mut() {
            *interrupted += MOVED_BACK;
        }
        let weight = samples as f64 * 1e9 / f64::from(FREQUENCY);
        profile.push_stack(WeightedStack { addrs, weight }, None);
    }
    Ok(encode(&profile, ("cpu", "nanoseconds")))
}

/// The first sample loads the unwinder, which allocates. It is taken here, on a timer too slow to
/// fire, because one that interrupted the allocator would corrupt it.
fn prime() -> Result<(), Error> {
    let _sampler = start(1)?;
    signal_hook::low_level::raise(SIGPROF).map_err(Error::profiler)
}

fn start(frequency: i32) -> Result<ProfilerGuard<'static>, Error> {
    let builder = ProfilerGuardBuilder::default().frequency(frequency);
    builder.blocklist(&NOT_REENTRANT).build().map_err(Error::profiler)
}
