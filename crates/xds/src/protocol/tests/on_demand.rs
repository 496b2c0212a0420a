//! Secrets that Envoy asks for by whatever server name a client sends.

use isoline_base::Str;

use super::rig::*;
use crate::protocol::Request;

#[test]
fn an_unknown_name_is_removed_at_once_and_leaves_nothing_behind() {
    let mut rig = Rig::loaded(DELTA_ADS);
    let ads = rig.stream;
    let names: Vec<_> = (0..200).map(|n| format!("scanned-{n}.test")).collect();
    for (n, name) in names.iter().enumerate() {
        let stream = if n % 2 == 0 { ads } else { rig.open(true, Some(Secret)) };
        rig.on(stream).ask(Secret, name);
        assert_eq!(rig.poll(), [format!("sds -{name}")]);
        rig.unsubscribe(Secret, name);
        rig.ack(Secret);
        assert_eq!(rig.poll(), NOTHING);
        if stream != ads {
            rig.hub.close(stream);
        }
    }
    rig.wait(6);
    assert_eq!((rig.hub.slots_in_use(), rig.hub.unindexed_streams().count()), (4, 1));
    assert!(names.iter().all(|name| Str::existing(name).is_none()));
    assert_eq!(rig.hub.take_effects().events, []);
}

#[test]
fn the_server_name_star_reaches_no_secret() {
    let mut rig = Rig::new(DELTA_ADS, "s1");
    rig.ask(Secret, "*");
    assert_eq!(rig.poll(), ["sds -*"]);
    for names in ["*", ""] {
        rig.open(true, Some(Secret));
        rig.ask(Secret, names);
        assert_eq!(rig.poll(), ["sds -*"]);
    }
}

#[test]
fn a_secret_that_is_asked_for_goes_before_the_other_types() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("s1, c2, e1=2, r1=2:c1");
    rig.ask(Secret, "s1");
    assert_eq!(rig.poll(), ["sds s1", "cds c2", "eds e1", "rds r1"]);
}

#[test]
fn the_answer_to_a_secret_that_went_out_of_turn_starts_no_clock_of_a_cluster() {
    let mut rig = Rig::loaded(DELTA_ADS);
    rig.publish("s1, e2, c2:e2, r1:c2");
    assert_eq!(rig.poll(), ["cds c2"]);
    rig.ask(Secret, "s1");
    let nonce = Some(rig.hub.poll_secrets(rig.stream)[0].nonce);
    rig.request(Request { nonce, ..Request::new(Secret) });
    assert_eq!(rig.wait(30), 0);
    assert!(!rig.poll().contains(&"rds r1".into()));
}

#[test]
fn a_secret_that_envoy_brought_along_is_removed_only_by_a_replica_with_scopes() {
    for (resources, expected) in [("l1", "sds"), ("l1:k1, k1", "sds -s1")] {
        let mut rig = Rig::new(DELTA_ADS, resources);
        rig.resume("s1");
        assert_eq!(rig.poll(), [expected]);
        rig.unsubscribe(Secret, "s1");
        rig.ack(Secret);
        rig.wait(30);
        assert_eq!(rig.poll(), NOTHING);
        assert_eq!(rig.hub.slots_in_use(), changes(resources).len());
    }
}
