//! The shared text, which other versions and other installations also write.

use std::time::Duration;

use isoline_balance::{Balancer, Chance};
use isoline_base::Str;
use serde_json::{Value, json};

fn balancer() -> Balancer {
    Balancer::new("me".into(), Str::new("group"))
}

fn exchange(balancer: &mut Balancer, second: u64, stored: &Value) -> Value {
    let written = balancer.exchange(Duration::from_secs(second), &stored.to_string());
    written.and_then(|text| text.parse().ok()).unwrap_or_default()
}

fn entry(group: &str) -> Value {
    json!({"group": group, "envoys": 1, "load": 1, "freshness": "fresh", "beat": 1})
}

#[test]
fn version_one_has_this_shape() {
    let own = json!({
        "group": "group", "envoys": 0, "load": 0, "freshness": "fresh",
        "scattered": false, "sorting": false, "beat": 1,
    });
    let written = exchange(&mut balancer(), 0, &Value::Null);
    assert_eq!(written, json!({"version": 1, "replicas": {"me": own}}));
}

#[test]
fn what_is_not_understood_is_kept() {
    let mut peer = entry("group");
    (peer["colour"], peer["freshness"]) = (json!("red"), json!("tepid"));
    let stored = json!({"version": 1, "extra": [1], "replicas": {"peer": peer, "odd": 7}});
    let mut balancer = balancer();
    exchange(&mut balancer, 0, &stored);
    assert!(!balancer.is_alone());
    let left = balancer.withdraw(Duration::ZERO, &stored.to_string()).unwrap();
    assert_eq!(left.parse::<Value>().unwrap(), stored);
}

#[test]
fn another_group_is_no_company() {
    let mut balancer = balancer();
    let stored = json!({"version": 1, "replicas": {"peer": entry("other")}});
    assert_eq!(exchange(&mut balancer, 0, &stored)["replicas"]["peer"], entry("other"));
    assert!(balancer.is_alone());
}

#[test]
fn a_later_format_is_left_alone_until_it_is_abandoned() {
    let mut balancer = balancer();
    for second in (0..=300).step_by(5) {
        let stored = json!({"version": 2, "beat": second});
        assert_eq!(exchange(&mut balancer, second, &stored), Value::Null);
    }
    let last = json!({"version": 2, "beat": 300});
    assert_eq!(exchange(&mut balancer, 359, &last), Value::Null);
    assert_eq!(exchange(&mut balancer, 360, &last)["version"], 1);
}

#[test]
fn rubbish_is_replaced() {
    for rubbish in ["", "{", "[]", r#"{"version":1,"replicas":3}"#] {
        assert!(balancer().exchange(Duration::ZERO, rubbish).unwrap().contains("\"me\""));
    }
}

#[test]
fn the_text_is_bounded_and_the_dead_make_room() {
    let mut stored = json!({"version": 1, "replicas": {"0-big": "x".repeat(5000)}});
    (0..200).for_each(|index| stored["replicas"][format!("dead-{index}")] = entry("group"));
    let mut balancer = balancer();
    let left = balancer.withdraw(Duration::ZERO, &stored.to_string()).unwrap();
    assert_eq!((left.matches("dead-").count(), left.contains("big")), (64, false));
    for second in (5..60).step_by(5) {
        assert_eq!(exchange(&mut balancer, second, &stored), Value::Null);
    }
    assert_eq!(exchange(&mut balancer, 60, &stored)["replicas"].as_object().unwrap().len(), 1);
}

#[test]
fn a_chance_is_from_zero_to_two_percent() {
    for text in ["-0.001", "0.0201", "1", "NaN", "inf", "", "1%"] {
        assert_eq!(text.parse::<Chance>().unwrap_err(), "expected a number from 0 to 0.02");
    }
    let hits = |text: &str| {
        let (chance, mut random) = (text.parse::<Chance>().unwrap(), fastrand::Rng::with_seed(0));
        (0..100_000).filter(|_| chance.hits(&mut random)).count()
    };
    assert_eq!(hits("0"), 0);
    assert!((1800..2200).contains(&hits("0.02")));
}
