//! What a change and a stream cost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use isoline_resource::{Audience, Body, Change, Resource, Transport, Vary};

use super::rig::*;
use crate::protocol::slot_map::SlotMap;
use crate::protocol::slots::SlotSet;
use crate::protocol::store::{Entry, Row};
use crate::protocol::watch::Watch;
use crate::protocol::{Request, TooManyNames};

#[test]
fn a_change_wakes_only_its_subscribers_and_the_same_bytes_wake_nobody() {
    let mut rig = Rig::loaded(DELTA_ADS);
    for n in 1..100 {
        rig.open(false, Some(Endpoints));
        rig.ask(Endpoints, &format!("e{n}"));
        rig.poll();
    }
    rig.hub.take_effects();
    for (change, woken) in [("e1", 0), ("-e500", 0), ("e500", 0), ("e7", 1), ("e1=2", 2)] {
        rig.publish(change);
        assert_eq!(rig.hub.take_effects().wakers.len(), woken, "{change}");
    }
}

#[test]
fn a_slow_reader_gets_the_latest_state_and_not_the_history() {
    let mut rig = Rig::loaded(DELTA_ADS);
    (0..100).for_each(|n| rig.publish(&format!("e1={n}")));
    assert_eq!(rig.poll(), ["eds e1"]);
    assert_eq!(rig.last_body(), "e1=99");
    let tables = (0..100).flat_map(|n| {
        rig.publish(&format!("r1={n}:c1"));
        rig.poll()
    });
    assert_eq!(tables.count(), 1);
    rig.ack(Routes);
    rig.poll();
    assert_eq!(rig.last_body(), "r1=99:c1");
}

#[test]
fn a_separate_stream_that_stops_answering_stops_getting_responses() {
    let mut rig = Rig::new(DELTA_ADS, "e1");
    rig.open(false, Some(Endpoints));
    rig.ask(Endpoints, "e1");
    let responses = (0..100).flat_map(|n| {
        rig.publish(&format!("e1={n}"));
        rig.poll()
    });
    assert_eq!(responses.count(), 16);
    rig.ack(Endpoints);
    rig.poll();
    assert_eq!(rig.last_body(), "e1=99");
}

#[test]
fn a_first_sync_is_taken_a_batch_at_a_time_and_a_change_does_not_wait_for_it() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.ask(Endpoints, &(2..9002).map(|n| format!("e{n} ")).collect::<String>());
    rig.publish("e1=2");
    let polls = [(); 4].map(|()| {
        let responses = rig.hub.poll(rig.stream, std::task::Waker::noop());
        Vec::from_iter(responses.iter().map(|it| it.items.len() + it.absent.len()))
    });
    assert_eq!(polls, [&[1, 4096][..], &[4096], &[808], &[]]);
}

struct Marked(AtomicUsize);

impl Vary for Marked {
    fn variant(&self, audience: &Audience) -> Option<Audience> {
        (audience.transport != Transport::Aggregated).then(|| audience.clone())
    }

    fn encode(&self, body: &Body, variant: &Audience) -> Body {
        self.0.fetch_add(1, Ordering::Relaxed);
        [body.to_vec(), format!(" {:?}", variant.transport).into()].concat().into()
    }
}

#[test]
fn a_variant_is_encoded_once_has_its_own_version_and_goes_with_its_last_envoy() {
    let mut rig = Rig::new(DELTA_ADS, "e1");
    let vary = Arc::new(Marked(AtomicUsize::new(0)));
    let varied = Resource { vary: Some(vary.clone()), ..resource("c1") };
    rig.hub.publish(vec![Change::Put(varied).into()], None);
    for round in 1..=2 {
        let mut versions = BTreeSet::new();
        let streams = [
            (true, None, "c1"),
            (false, Some(Cluster), "c1 Streams"),
            (false, Some(Cluster), "c1 Streams"),
            (true, Some(Cluster), "c1 DeltaStreams"),
        ]
        .map(|(delta, only, body)| {
            rig.connection = rig.hub.connect();
            rig.open(delta, only);
            rig.hub.disconnect(rig.connection);
            rig.ask(Cluster, "");
            rig.poll();
            assert_eq!(rig.last_body(), body);
            versions.insert(rig.unanswered.pop_back().unwrap().1.items[0].version());
            rig.stream
        });
        assert_eq!((versions.len(), vary.0.load(Ordering::Relaxed)), (3, 2 * round));
        streams.into_iter().for_each(|stream| rig.hub.close(stream));
    }
}

#[test]
fn names_are_freed_once_nothing_mentions_them() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.ask(Secret, "s1 s2");
    rig.publish("r1, -c1, -e1");
    rig.poll();
    rig.wait(6);
    assert_eq!(rig.hub.slots_in_use(), 6);
    rig.ack(Secret);
    rig.ack(Routes);
    rig.poll();
    rig.unsubscribe(Secret, "s1 s2");
    rig.unsubscribe(Endpoints, "e1");
    rig.ack(Cluster);
    rig.wait(6);
    assert_eq!(rig.hub.slots_in_use(), 2);
}

#[test]
fn the_limit_on_names_counts_over_requests() {
    let mut rig = Rig::loaded(DELTA_ADS);
    let mut ask = |name: &str| {
        let request = Request { names: Some(vec![name.into()]), ..Request::new(Endpoints) };
        rig.hub.request(rig.stream, &request, 2)
    };
    assert_eq!([ask("e2"), ask("e2"), ask("e3")], [Ok(()), Ok(()), Err(TooManyNames)]);

    let mut swap = |old: &str, new: &str| {
        let (names, unsubscribe) = (Some(vec![new.into()]), vec![old.into()]);
        let request = Request { names, unsubscribe, ..Request::new(Endpoints) };
        rig.hub.request(rig.stream, &request, 2)
    };
    let outcomes = [swap("e2", "e3"), swap("e2", "e4"), swap("e3", "e4")];
    assert_eq!(outcomes, [Ok(()), Err(TooManyNames), Ok(())]);
}

#[test]
fn a_sweep_skips_the_streams_of_single_names_and_keeps_what_they_mention() {
    let mut rig = Rig::new(DELTA_ADS, "e0");
    for n in 1..=100 {
        rig.open(true, Some(Endpoints));
        rig.ask(Endpoints, &format!("e{n}"));
        rig.poll();
    }
    rig.publish("-e0");
    rig.wait(6);
    assert_eq!((rig.hub.unindexed_streams().count(), rig.hub.slots_in_use()), (1, 100));

    rig.unsubscribe(Endpoints, "e100");
    rig.wait(6);
    assert_eq!(rig.hub.slots_in_use(), 100, "a response in flight has the name");
    rig.ack(Endpoints);
    rig.wait(6);
    assert_eq!(rig.hub.slots_in_use(), 99);
    rig.hub.close(rig.stream);
    assert_eq!(rig.hub.unindexed_streams().count(), 1);
}

#[test]
fn a_sweep_keeps_the_needs_of_an_outdated_version_that_is_still_repeated() {
    let mut rig = Rig::new(SOTW_ADS, "l1:s1");
    rig.ask(Listener, "");
    rig.poll();
    rig.ack(Listener);
    rig.publish("c1:e1");
    rig.open(false, Some(Cluster));
    rig.ask(Cluster, "c1");
    rig.poll();
    rig.ack(Cluster);
    rig.publish("c1=bad");
    rig.wait(6);
    assert_eq!(rig.hub.slots_in_use(), 4);
    rig.poll();
    rig.nack(Cluster, "bad");
    rig.wait(6);
    assert_eq!(rig.hub.slots_in_use(), 4);
    rig.publish("c1=good");
    rig.poll();
    rig.ack(Cluster);
    rig.wait(6);
    assert_eq!(rig.hub.slots_in_use(), 3);
}

#[test]
fn records_stay_small() {
    assert_eq!((size_of::<Option<Row>>(), size_of::<Entry>()), (32, 64));
    assert!(size_of::<Watch>() <= 256);
}

#[test]
fn slot_sets_behave_as_sets() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let [a, b]: [BTreeSet<_>; 2] = std::array::from_fn(|_| {
            (0..rng.u8(..60) >> rng.u8(..5)).map(|_| rng.u32(..700)).collect()
        });
        let [x, y]: [SlotSet; 2] = [&a, &b].map(|set| set.iter().copied().collect());
        assert!(x.common(&y).eq(&a & &b) && x.without(&y).eq(&a - &b) && x.len() == a.len());
        let (mut sum, mut rest) = (x.clone(), x.clone());
        sum.add_all(&y);
        rest.remove_all(&y);
        assert_eq!([sum, rest, x], [&a | &b, &a - &b, a].map(SlotSet::from_iter));
    }
}

#[test]
fn slot_maps_behave_as_maps() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut map, mut model) = (SlotMap::default(), BTreeMap::new());
    for step in 0..6000 {
        let slot = rng.u32(..200);
        // It fills and empties in turns.
        if (rng.u8(..20) == 0) == (step / 1000 % 2 == 1) {
            assert_eq!(map.insert(slot, step), model.insert(slot, step));
        } else {
            assert_eq!(map.remove(slot), model.remove(&slot));
        }
        assert_eq!((map.get(slot + 1), map.len()), (model.get(&(slot + 1)), model.len()));
        assert!(step % 50 > 0 || map.values().eq(model.values()));
    }
}
