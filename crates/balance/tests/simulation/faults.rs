//! Replicas that are unready, gone, stale or cut off.

use isoline_balance::{Handover, Reason, State};

use crate::world::Service::{Random, Sticky};
use crate::world::World;
use crate::{seeds, settle};

fn even_fleet(seed: u64) -> World {
    let mut world = World::new(seed, Random);
    world.knows_zones = false;
    let mut world = world.piled_up(3, 30);
    settle(&mut world, 120, seed);
    world.moves.clear();
    world
}

#[test]
fn a_replica_that_died_empty_soon_counts_for_nothing() {
    let mut world = World::new(0, Random).piled_up(2, 20);
    world.replicas[1].joins_at = u64::MAX;
    world.run(2);
    world.kill(1);
    world.run(30);
    assert_eq!((world.run(120), world.state(0)), (0, State::Steady));
    assert!(!world.lease.contains("replica-1"));
}

#[test]
fn an_entry_that_is_never_seen_to_change_draws_no_envoy() {
    let mut world = World::new(0, Random);
    world.start(1);
    world.run(5);
    world.kill(0);
    world.start(0);
    world.add_envoys(20, 1, 1);
    assert_eq!(world.run(120), 0);
}

#[test]
fn a_replica_that_joins_the_service_late_still_gets_its_share() {
    for seed in seeds(5) {
        let mut world = World::new(seed, Random).piled_up(2, 40);
        world.replicas[1].joins_at = world.step_in(25);
        assert!(world.run(25) <= 32, "seed {seed}");
        settle(&mut world, 300, seed);
    }
}

#[test]
fn a_replica_that_the_service_never_picks_causes_no_lasting_churn() {
    for seed in seeds(2) {
        let mut world = even_fleet(seed);
        let outsider = world.start(0);
        world.replicas[outsider].joins_at = u64::MAX;
        world.run(1500);
        let busy = (0..20).filter(|_| world.run(60) > 0).count();
        assert!(busy <= 4, "seed {seed}: Envoys moved in {busy} of 20 minutes");
    }
}

#[test]
fn a_stale_replica_hands_over_and_gets_its_share_back_once_fresh() {
    for seed in seeds(5) {
        let mut world = even_fleet(seed);
        world.replicas[0].stalled_at = Some(world.step);
        assert_eq!(world.run(70), 0);
        world.run(60);
        assert_eq!((world.counts()[0], world.state(0)), (0, State::Stale), "seed {seed}");
        assert!(world.moves.iter().all(|&(.., reason)| reason == Reason::Stale));
        assert_eq!(world.run(120), 0, "nobody sheds while an Envoy could land on it");
        world.replicas[0].stalled_at = None;
        settle(&mut world, 180, seed);
    }
}

/// A replica in each zone, of which the first has gone stale and lost its Envoys to the others.
fn evacuated_zone(seed: u64) -> World {
    let mut world = World::new(seed, Sticky).piled_up(3, 30);
    settle(&mut world, 120, seed);
    world.replicas[0].stalled_at = Some(world.step);
    let took = world.run_until(240, |world| world.counts()[0] == 0);
    assert!(took.is_some(), "seed {seed}: {:?}", world.counts());
    assert!(world.run_until(30, |world| world.replicas[0].closed_at.is_some()).is_some());
    world
}

#[test]
fn a_stale_replica_empties_behind_a_sticky_service_and_its_envoys_come_home_later() {
    for seed in seeds(10) {
        let mut world = evacuated_zone(seed);
        assert_eq!(world.run(120), 0, "seed {seed}");
        assert!(!world.lease.contains(r#""scattered":true"#), "seed {seed}: {}", world.lease);
        world.replicas[0].stalled_at = None;
        world.run(1);
        assert_eq!(world.replicas[0].closed_at, None, "seed {seed}");
        settle(&mut world, 120, seed);
    }
}

#[test]
fn a_closed_replica_opens_without_a_fresh_peer_or_without_the_lease() {
    type Mishap = fn(&mut World);
    let mishaps: [(Mishap, u64); 4] = [
        (|world| world.replicas[0].reads_lease = false, 6),
        (|world| (1..3).for_each(|peer| world.terminate(peer)), 6),
        (|world| (1..3).for_each(|peer| world.kill(peer)), 31),
        (|world| (1..3).for_each(|peer| world.replicas[peer].stalled_at = Some(world.step)), 42),
    ];
    for seed in seeds(3) {
        for (case, (mishap, seconds)) in mishaps.iter().enumerate() {
            let mut world = evacuated_zone(seed);
            mishap(&mut world);
            world.run(*seconds);
            for _ in 0..120 {
                let open = world.replicas.iter().all(|replica| replica.closed_at.is_none());
                assert!(open, "seed {seed}, case {case}");
                world.run(1);
            }
        }
    }
}

#[test]
fn nothing_moves_when_all_replicas_go_stale_and_recover_at_different_times() {
    for (seed, lease_works) in seeds(4).zip([true, false].into_iter().cycle()) {
        let mut world = even_fleet(seed);
        for index in 0..3 {
            world.replicas[index].stalled_at = Some(world.step);
            world.replicas[index].reads_lease = lease_works;
            world.run(10);
        }
        world.run(300);
        assert_eq!(world.state(1), State::Stale);
        world.replicas.iter_mut().for_each(|replica| replica.reads_lease = true);
        for index in 0..3 {
            world.replicas[index].stalled_at = None;
            world.run(5);
        }
        world.run(120);
        assert_eq!(world.moves.len(), 0, "seed {seed}");
    }
}

#[test]
fn a_stale_replica_that_cannot_read_the_lease_keeps_its_envoys() {
    let mut world = even_fleet(0);
    let before = world.counts()[0];
    world.replicas[0].stalled_at = Some(world.step);
    world.replicas[0].reads_lease = false;
    world.run(300);
    assert!(world.counts()[0] >= before);
    assert!(world.moves.iter().all(|&(.., reason)| reason != Reason::Stale));
}

#[test]
fn a_handover_of_any_size_ends_in_time() {
    for envoys in [0, 1, 18, 60, 61, 1000, 100_000_usize] {
        let steps = envoys.div_ceil(Handover::of(envoys).batch) as u32;
        assert!(Handover::STEP * steps <= Handover::LONGEST, "{envoys}");
        assert!(steps as usize >= envoys.min(30), "{envoys}");
    }
}
