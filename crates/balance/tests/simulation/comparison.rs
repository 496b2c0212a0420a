//! The table in `docs/performance.md`. `ISOLINE_WRITE=1` rewrites it; otherwise it must be current.

use std::{env, fs};

use crate::world::{Service, World};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/performance.md");
const BEGIN: &str = "<!-- balancing:begin -->\n";
const END: &str = "<!-- balancing:end -->";
const SEEDS: u64 = 3;
const PATIENCE: u64 = 3600;
const AFTERWARDS: u64 = 300;

/// Time to balance, moves until then, and moves afterwards: the median of each.
fn measure(make: impl Fn(u64) -> World) -> [String; 3] {
    let runs: Vec<[u64; 3]> = (0..SEEDS)
        .map(|seed| {
            let mut world = make(seed);
            let took = world.run_until(PATIENCE, World::is_balanced).unwrap_or(u64::MAX);
            [took, world.moves.len() as u64, world.run(AFTERWARDS) as u64]
        })
        .collect();
    let [took, moves, later] = [0, 1, 2].map(|column| {
        let mut figures: Vec<_> = runs.iter().map(|run| run[column]).collect();
        figures.sort();
        figures[figures.len() / 2]
    });
    let took = if took > PATIENCE { "over 1 h".into() } else { format!("{took} s") };
    [took, moves.to_string(), later.to_string()]
}

#[test]
fn the_documented_comparison_is_current() {
    let mut table = String::from(
        "| Replicas | Envoys | Service | Remedy | Time to balance | Moves | Moves in the next 5 min |\n\
         |---:|---:|---|---|---:|---:|---:|\n",
    );
    let remedies = [
        ("By load", true, "0"),
        ("Chance 0.001", false, "0.001"),
        ("Chance 0.02", false, "0.02"),
        ("Neither", false, "0"),
    ];
    for (replicas, envoys) in [(3, 18), (10, 1000)] {
        for (name, service) in [("Random", Service::Random), ("By zone", Service::Sticky)] {
            for (remedy, by_load, chance) in remedies {
                let [took, moves, later] = measure(|seed| {
                    let mut world = World::new(seed, service);
                    (world.by_load, world.chance) = (by_load, chance.parse().unwrap());
                    world.piled_up(replicas, envoys)
                });
                table += &format!(
                    "| {replicas} | {envoys} | {name} | {remedy} | {took} | {moves} | {later} |\n"
                );
            }
        }
    }
    let page = fs::read_to_string(PAGE).unwrap();
    let (before, rest) = page.split_once(BEGIN).unwrap();
    let (documented, after) = rest.split_once(END).unwrap();
    if env::var_os("ISOLINE_WRITE").is_some() {
        fs::write(PAGE, format!("{before}{BEGIN}\n{table}\n{END}{after}")).unwrap();
    } else {
        assert_eq!(documented.trim(), table.trim(), "run this test with ISOLINE_WRITE=1");
    }
}
