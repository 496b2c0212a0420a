//! The policy in a seeded simulation. `ISOLINE_SEEDS=100` runs each case a hundred times as often.

mod comparison;
mod convergence;
mod faults;
mod format;
mod world;

use world::World;

fn seeds(count: u64) -> std::ops::Range<u64> {
    let factor = std::env::var("ISOLINE_SEEDS").ok().and_then(|text| text.parse().ok());
    0..count * factor.unwrap_or(1)
}

/// Waits for balance, and for a round that was already decided to play out.
#[track_caller]
fn settle(world: &mut World, limit: u64, case: impl std::fmt::Debug) {
    let took = world.run_until(limit, World::is_balanced);
    assert!(took.is_some(), "{case:?}: still {:?} after {limit} s", world.counts());
    world.run(45);
    let took = world.run_until(limit, World::is_balanced);
    assert!(took.is_some(), "{case:?}: fell back to {:?}", world.counts());
}
