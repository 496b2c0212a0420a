//! The fleet becomes even, and then nothing moves.

use isoline_balance::{Reason, State};

use crate::world::Service::{Random, Sticky};
use crate::world::World;
use crate::{seeds, settle};

#[test]
fn eighteen_envoys_spread_over_three_replicas_within_a_minute_and_stay() {
    for seed in seeds(40) {
        let mut world = World::new(seed, Random);
        world.knows_zones = false;
        let mut world = world.piled_up(3, 18);
        world.run(60);
        let counts = world.counts();
        assert!(counts.iter().all(|count| (5..=7).contains(count)), "seed {seed}: {counts:?}");
        assert_eq!(world.run(60), 0, "seed {seed}");
    }
}

#[test]
fn fleets_of_any_size_converge_and_stop_behind_a_random_service() {
    for seed in seeds(2) {
        for (replicas, envoys) in [(2, 1), (2, 7), (3, 4), (3, 100), (5, 60), (9, 16), (10, 1000)] {
            let mut world = World::new(seed, Random);
            world.knows_zones = seed % 2 == 0;
            let mut world = world.piled_up(replicas, envoys);
            let case = (seed, replicas, envoys);
            settle(&mut world, 400, case);
            world.run(60);
            assert_eq!(world.run(120), 0, "{case:?}");
            assert!(world.is_balanced(), "{case:?}: {:?}", world.counts());
            assert!(world.moves.len() <= 3 * envoys + 80, "{case:?}: {}", world.moves.len());
        }
    }
}

#[test]
fn a_round_sheds_a_few() {
    for (envoys, most) in [(18, 4), (1000, 32)] {
        let mut world = World::new(0, Sticky).piled_up(3, envoys);
        assert_eq!((0..40).map(|_| world.run(1)).max(), Some(most));
    }
}

#[test]
fn strays_go_home_with_one_move_each() {
    for seed in seeds(5) {
        let mut world = World::new(seed, Sticky).piled_up(3, 90);
        settle(&mut world, 90, seed);
        world.kill(1);
        world.kill(2);
        world.run(seed % 5 * 10 + 2);
        assert_eq!(world.counts(), [90]);
        world.moves.clear();
        world.start(1);
        world.start(2);
        settle(&mut world, 90, seed);
        world.run(120);
        let homeward = world.moves.iter().filter(|&&(.., reason)| reason == Reason::Zone).count();
        assert_eq!((world.counts(), homeward), (vec![30; 3], 60), "seed {seed}");
        // A replica may see that it is above its share just before the last strays reach home.
        assert!(world.moves.len() <= 68, "seed {seed}");
    }
}

#[test]
fn locality_outranks_evenness_and_futile_shedding_dies_away() {
    for seed in seeds(2) {
        let mut world = World::new(seed, Sticky);
        world.knows_zones = seed % 2 == 0;
        let mut world = world.piled_up(3, 30);
        world.add_envoys(60, 0, 1);
        world.run(1500);
        assert_eq!(world.state(0), State::BackingOff);
        assert!(world.run(1800) <= 4, "seed {seed}");
        if world.knows_zones {
            assert_eq!(world.counts(), [70, 10, 10]);
        }

        // A new replica ends the rest, which by now lasts most of an hour.
        let new = world.start(0);
        let shared = world.run_until(120, |world| world.load(new) >= 20);
        assert!(shared.is_some(), "seed {seed}: {:?}", world.counts());
    }
}

#[test]
fn replicas_that_share_a_zone_do_not_pass_envoys_back_and_forth() {
    for seed in seeds(1) {
        let mut world = World::new(seed, Sticky).piled_up(10, 1000);
        settle(&mut world, 400, seed);
        world.run(700);
        let late = world.run(300);
        assert!(late <= 30, "seed {seed}: {late} moves");
        assert!(world.run_until(60, World::is_balanced).is_some());
    }
}

#[test]
fn a_random_service_evens_out_even_a_fleet_that_is_all_in_one_zone() {
    for seed in seeds(5) {
        let mut world = World::new(seed, Random);
        world.start(0);
        world.add_envoys(60, 0, 1);
        world.run(30);
        world.start(1);
        world.start(2);
        settle(&mut world, 180, seed);
        world.run(60);
        assert_eq!(world.run(120), 0, "seed {seed}");
    }
}

#[test]
fn heavy_envoys_count_for_more_and_move_last() {
    for seed in seeds(5) {
        let mut world = World::new(seed, Random);
        world.knows_zones = false;
        world.start(0);
        world.add_envoys(3, 0, 1000);
        world.add_envoys(40, 0, 1);
        world.run(30);
        world.start(0);
        world.run(180);
        assert!(world.load(0).abs_diff(world.load(1)) <= 7, "seed {seed}");
        assert!(world.moves.iter().filter(|&&(_, envoy, _)| envoy < 3).count() <= 3, "seed {seed}");
        assert_eq!(world.run(120), 0, "seed {seed}");
    }
}

#[test]
fn an_envoy_that_would_tip_any_replica_stays() {
    let mut world = World::new(0, Random);
    world.start(0);
    world.add_envoys(1, 0, 5000);
    world.run(10);
    (0..4).for_each(|_| _ = world.start(0));
    assert_eq!(world.run(120), 0);
}

#[test]
fn balance_returns_after_replicas_come_and_go() {
    for seed in seeds(4) {
        let service = if seed % 2 == 0 { Random } else { Sticky };
        let mut world = World::new(seed, service).piled_up(6, 240);
        for _ in 0..12 {
            let serving = world.serving();
            let victim = serving[world.random.usize(..serving.len())];
            match world.random.u8(..4) {
                0 if serving.len() > 2 => world.kill(victim),
                1 if serving.len() > 2 => world.terminate(victim),
                _ if world.counts().len() < 10 => {
                    let zone = world.random.usize(..3);
                    let (new, delay) = (world.start(zone), world.random.u64(..15));
                    world.replicas[new].joins_at = world.step_in(delay);
                }
                _ => {}
            }
            let pause = world.random.u64(1..25);
            world.run(pause);
        }
        world.run(20);
        settle(&mut world, 400, seed);
        world.run(60);
        if service == Random {
            assert_eq!(world.run(120), 0, "seed {seed}");
        }
        assert_eq!(world.lease.matches("replica-").count(), world.counts().len(), "seed {seed}");
    }
}
