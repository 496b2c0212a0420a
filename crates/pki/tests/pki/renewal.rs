use std::time::{Duration, SystemTime};

use isoline_pki::certgen::Pair;
use isoline_pki::gateway::Error;
use isoline_pki::gateway::ends::{Entries, Stored, renew};

use crate::support::{Mount, client, connect};

const DAY: Duration = Duration::from_hours(24);
/// Long enough that a certificate from any simulated day is valid on the real one.
const LONG: u32 = 1500;

fn run(stored: &[Entries; 3], days: u32, now: SystemTime) -> [Entries; 3] {
    renew(&stored.clone().map(Some), days, now).unwrap()
}

fn connects(server: &Entries, envoy: &Entries) -> bool {
    let pair =
        |end: &Entries| Pair { certificate: end["tls.crt"].clone(), key: end["tls.key"].clone() };
    let tls = Mount::new(&server["ca.crt"], &pair(server)).load().unwrap();
    connect(&tls, &client(&envoy["ca.crt"], Some(&pair(envoy)))).is_ok()
}

#[test]
fn either_end_may_be_a_run_behind_while_the_ca_is_replaced() {
    let start = SystemTime::now() - DAY * 400;
    let first = renew(&Stored::default(), LONG, start).unwrap();
    let (mut before, mut changes) = (first.clone(), Vec::new());
    for day in [1, 364, 365, 366, 371, 372, 378, 379, 400] {
        let after = run(&before, LONG, start + DAY * day);
        assert!(connects(&before[1], &after[2]) && connects(&after[1], &before[2]), "day {day}");
        changes.extend((after != before).then_some(day));
        before = after;
    }
    assert_eq!(changes, [365, 372, 379]);
    assert!(!connects(&before[1], &first[2]), "the first CA is still trusted");
    assert!(!connects(&before[2], &before[2]), "an Envoy can pose as the control plane");
}

#[test]
fn the_ca_waits_for_an_end_that_missed_its_last_step() {
    let start = SystemTime::now() - DAY * 400;
    let first = renew(&Stored::default(), LONG, start).unwrap();
    let [ca, server, _] = run(&first, LONG, start + DAY * 365);
    let interrupted = [ca, server, first[2].clone()];
    let mended = run(&interrupted, LONG, start + DAY * 390);
    assert_eq!(mended[..2], interrupted[..2]);
    assert_eq!(mended[2]["ca.crt"], mended[1]["ca.crt"]);
}

#[test]
fn only_an_old_lost_or_damaged_certificate_is_replaced() {
    let now = SystemTime::now();
    let first = renew(&Stored::default(), 90, now - DAY * 31).unwrap();
    assert_eq!(run(&first, 90, now - DAY * 2), first);
    let aged = run(&first, 90, now);
    assert!(aged[0] == first[0] && aged[1] != first[1] && aged[2] != first[2]);
    assert!(connects(&aged[1], &first[2]));

    let mut wrong_key = aged[1].clone();
    wrong_key.insert("tls.key".into(), first[1]["tls.key"].clone());
    for server in [None, Some(wrong_key), Some(aged[2].clone())] {
        let mended =
            renew(&[Some(aged[0].clone()), server, Some(aged[2].clone())], 90, now).unwrap();
        assert!(mended[2] == aged[2] && connects(&mended[1], &aged[2]));
    }
    let damaged = renew(&[Some(Entries::new()), None, None], 90, now);
    assert!(matches!(damaged, Err(Error::Damaged(_))));
}
