//! What the hub tells those who look into it.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use isoline_base::Str;
use isoline_resource::ResourceId;
use parking_lot::Mutex;

use super::rig::*;
use crate::protocol::{Prepared, Progress, Stamp, Version, Witness};

fn at(second: u64) -> Stamp {
    Stamp::new(Duration::from_secs(second))
}

fn publish(rig: &mut Rig, text: &str, second: u64) {
    rig.hub.publish(changes(text).into_iter().map(Prepared::from).collect(), Some(at(second)));
}

fn progress(rig: &Rig) -> Progress {
    let (mut all, mut next) = (BTreeMap::new(), Some(0));
    while let Some(first) = next {
        next = rig.hub.survey(first, &mut all);
    }
    all.remove(&rig.connection).unwrap()
}

#[derive(Default)]
struct Diary(Mutex<Vec<String>>);

impl Witness for Diary {
    fn concerns(&self, resource: &ResourceId) -> bool {
        resource.name != "e9"
    }

    fn published(&self, resources: &[(ResourceId, Option<Version>)]) {
        self.0.lock().extend(resources.iter().map(|(id, _)| format!("published {}", id.name)));
    }

    fn answered(&self, _: &Str, resources: &[ResourceId], objection: Option<&str>) {
        let word = objection.unwrap_or("accepted");
        self.0.lock().extend(resources.iter().map(|id| format!("{word} {}", id.name)));
    }

    fn is_present(&self) -> bool {
        true
    }
}

fn traced(rig: &mut Rig, text: &str, second: u64) -> Arc<Diary> {
    let diary = Arc::new(Diary::default());
    let witness: Arc<dyn Witness> = diary.clone();
    rig.hub.traces().open(at(second), witness.clone());
    publish(rig, text, second);
    rig.hub.traces().close(&witness);
    diary
}

#[test]
fn a_tally_depends_on_what_is_held_and_not_on_the_way_there() {
    let direct = Rig::new(DELTA_ADS, "c1, c2=new, e1");
    let mut roundabout = Rig::new(DELTA_ADS, "c3, c2=old, c1");
    let sum = |rig: &Rig| (rig.hub.tally(Cluster).count, rig.hub.tally(Cluster).digest);
    publish(&mut roundabout, "-c3", 5);
    assert_ne!(sum(&direct), sum(&roundabout));
    publish(&mut roundabout, "c2=new", 7);
    publish(&mut roundabout, "c2=new", 9);
    assert_eq!(sum(&direct), sum(&roundabout));
    assert_eq!(roundabout.hub.tally(Cluster).changed, Some(at(7)));
}

#[test]
fn a_long_list_comes_whole_in_short_turns() {
    let mut rig = Rig::new(DELTA_ADS, "s1");
    rig.apply(hosts(0..2000));
    let (mut all, mut next, mut turns) = (Vec::new(), Some(0), 0);
    while let Some(first) = next {
        (next, turns) = (rig.hub.list_versions(Cluster, first, &mut all), turns + 1);
    }
    assert_eq!((all.len(), turns), (2000, 4));
}

#[test]
fn an_envoy_is_behind_until_it_answers_and_its_last_rejection_outlasts_the_fault() {
    for shape in [DELTA_ADS, SOTW_ADS] {
        let mut rig = Rig::loaded(shape);
        assert_eq!(progress(&rig).pending, 0);
        rig.wait(3);
        publish(&mut rig, "r1=bad:c1, e9", 3);
        let three = Some(Duration::from_secs(3));
        assert_eq!((progress(&rig).pending, progress(&rig).oldest_change), (1, three));
        rig.poll();
        rig.wait(4);
        assert_eq!((progress(&rig).oldest_change, progress(&rig).silent_since), (three, three));

        rig.nack(Routes, "no");
        assert_eq!((progress(&rig).pending, progress(&rig).rejecting), (0, 1));
        publish(&mut rig, "r1=good:c1", 8);
        rig.poll();
        rig.ack(Routes);
        let Progress { pending, rejecting, last_rejection, .. } = progress(&rig);
        let (rejection, when) = last_rejection.unwrap();
        assert_eq!((pending, rejecting, &*rejection.message, when.as_secs()), (0, 0, "no", 7));
    }
}

#[test]
fn a_trace_hears_one_answer_to_its_own_change_and_none_to_an_earlier_one() {
    let mut rig = Rig::loaded(DELTA_ADS);
    publish(&mut rig, "r1=earlier:c1", 1);
    rig.poll();
    let diary = traced(&mut rig, "r1=traced:c1, e9, l1:r1", 2);
    rig.ack(Routes);
    assert_eq!(take(&mut *diary.0.lock()), ["published r1"]);
    rig.poll();
    rig.ack(Routes);
    assert_eq!(take(&mut *diary.0.lock()), ["accepted r1"]);

    let second = traced(&mut rig, "r1=bad:c1", 3);
    rig.poll();
    rig.nack(Routes, "refused");
    assert_eq!(*second.0.lock(), ["published r1", "refused r1"]);
    assert_eq!(*diary.0.lock(), NOTHING);
    rig.wait(610);
    assert!(rig.hub.traces().is_empty());
}

#[test]
fn the_rejection_that_stands_is_named_even_if_a_later_one_is_mended() {
    let mut rig = Rig::loaded(DELTA_ADS);
    for (change, kind) in [("r1=bad:c1", Routes), ("c1=bad:e1", Cluster)] {
        rig.publish(change);
        rig.poll();
        rig.nack(kind, change);
    }
    assert_eq!(progress(&rig).rejecting, 2);
    rig.publish("c1=good:e1");
    rig.poll();
    rig.ack(Cluster);
    let Progress { rejected, last_rejection, .. } = progress(&rig);
    assert_eq!(Vec::from_iter(rejected.iter().map(|it| &*it.message)), ["r1=bad:c1"]);
    assert_eq!(last_rejection.unwrap().0.message, "c1=bad:e1");
}

#[test]
fn a_rejection_that_names_nothing_stands_until_a_response_is_accepted() {
    let mut rig = Rig::new(SOTW_ADS, "c1, c2");
    rig.resume("c1");
    rig.poll();
    rig.nack(Cluster, "bad");
    let named = |it: &crate::Rejection| format!("{}: {}", it.id, it.message);
    assert_eq!(Vec::from_iter(progress(&rig).rejected.iter().map(named)), ["cds *: bad"]);
    rig.publish("c3");
    rig.poll();
    rig.ack(Cluster);
    assert_eq!(progress(&rig).rejecting, 0);
}
