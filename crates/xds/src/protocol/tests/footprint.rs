//! The bytes that the store and its watchers allocate.

use isoline_resource::Change;

use super::rig::*;
use crate::Cache;

fn growth(work: impl FnOnce()) -> i64 {
    allocation_counter::measure(work).bytes_current
}

fn answer_all(rig: &mut Rig) {
    while !rig.poll().is_empty() || !rig.unanswered.is_empty() {
        while let Some((_, response)) = rig.unanswered.front() {
            rig.ack(response.kind);
        }
    }
}

fn assignments(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|n| format!("e-team/service-{n} ")).collect()
}

#[test]
fn a_resource_costs_under_150_bytes_beside_its_name_and_body() {
    let (cache, changes) = (Cache::new(), hosts(0..5000));
    let each = growth(|| cache.publish(changes.clone())) / changes.len() as i64;
    println!("a resource: {each} bytes");
    assert!(each < 150);
}

#[test]
fn a_cluster_that_warms_costs_under_20_bytes() {
    let mut rig = Rig::new(DELTA_ADS, "s1");
    rig.apply(hosts(0..5000));
    let bytes = growth(|| {
        rig.ask(Cluster, "");
        rig.poll();
        rig.unanswered.clear();
    });
    println!("a warming cluster: {} bytes", bytes / 5000);
    assert!(bytes / 5000 < 20);
}

#[test]
fn outdated_tables_pin_their_clusters_without_a_copy_for_each_envoy() {
    let mut rig = Rig::new(DELTA_ADS, "s1");
    rig.apply(hosts(0..5000));
    for _ in 0..20 {
        rig.open(true, None);
        rig.ask(Routes, "r1");
        answer_all(&mut rig);
    }
    let each = growth(|| rig.publish("r1")) / 20;
    assert!(each < 1000, "{each}");
}

#[test]
fn churn_does_not_grow_the_hub_and_deletions_return_its_memory() {
    const HOSTS: usize = 1000;
    // Held throughout, so that the interner is not counted.
    let all = hosts(10 * HOSTS..23 * HOSTS);
    let mut rig = Rig::loaded(DELTA_ADS);
    let mut replace = |old: std::ops::Range<usize>, new: std::ops::Range<usize>| {
        growth(|| {
            let removal = |change| match change {
                Change::Put(resource) => Change::Remove(resource.id),
                removal => removal,
            };
            rig.apply(
                hosts(old.clone()).into_iter().map(removal).chain(hosts(new.clone())).collect(),
            );
            rig.ask(Endpoints, &assignments(new));
            answer_all(&mut rig);
            rig.unsubscribe(Endpoints, &assignments(old));
            answer_all(&mut rig);
            rig.wait(6);
            rig.hub.take_effects();
        })
    };
    // All with names of one length.
    let generation = |n: usize| (n + 10) * HOSTS..(n + 11) * HOSTS;
    let first = replace(0..0, generation(0));
    let steps: Vec<_> = (0..12).map(|n| replace(generation(n), generation(n + 1))).collect();
    let later: i64 = steps[2..].iter().sum();
    let left = first + steps.iter().sum::<i64>() + replace(generation(12), 0..0);
    assert!(later < first / 50 && left < first / 50, "{first} {steps:?} {left}");
    drop(all);
}
