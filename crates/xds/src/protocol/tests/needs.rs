//! Long lists of needs.

use std::collections::BTreeSet;

use crate::protocol::store::Store;
use crate::protocol::{Ledger, Prepared};

use super::rig::*;

fn table(ledger: &Ledger, clusters: &BTreeSet<String>) -> Prepared {
    let text = format!("r1:{}", Vec::from_iter(clusters.iter().cloned()).join(" "));
    ledger.prepare(changes(&text).remove(0))
}

fn clusters(numbers: impl Iterator<Item = u32>) -> BTreeSet<String> {
    numbers.map(|n| format!("c{n}")).collect()
}

#[test]
fn an_edit_of_a_large_table_takes_only_the_changed_names_under_the_lock() {
    let ledger = Ledger::default();
    table(&ledger, &clusters(0..1000));
    let Prepared::Put(resource, _, Some(edit)) = table(&ledger, &clusters(1..1001)) else {
        panic!("no edit");
    };
    assert!(resource.needs.is_empty());
    assert_eq!([edit.added, edit.dropped], [[id("c1000")], [id("c0")]]);
}

#[test]
fn edits_give_the_same_needs_as_whole_lists_even_if_some_never_arrive() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (ledger, mut store) = (Ledger::default(), Store::default());
    for _ in 0..60 {
        let wanted = clusters((0..rng.u32(500..900)).filter(|_| rng.u8(..8) > 0));
        let prepared = match rng.u8(..10) {
            0 => ledger.prepare(changes("-r1").remove(0)),
            _ => table(&ledger, &wanted),
        };
        if rng.u8(..5) > 0
            && let Ok(replaced) = store.apply(prepared, None)
            && let Some(entry) = store.entry(replaced.slot)
        {
            let names = entry.needs.iter().map(|slot| store.name(slot).to_string());
            assert_eq!(names.collect::<BTreeSet<_>>(), wanted);
        }
    }
}
