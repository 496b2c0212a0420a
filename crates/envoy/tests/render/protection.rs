//! Which listeners close connections by chance and by age, and which the overload manager spares.

use std::time::Duration;

use isoline_envoy::{Settings, Turnover};
use isoline_resource::ResourceType::Listener;
use serde_json::{Value, json};

use crate::support::*;

fn gateway(settings: Settings) -> Gateway {
    Gateway::configured(
        settings,
        [plain("a", "a.test", to("web")), secure("a", "a.test", to("web"))],
    )
}

fn manager(gateway: &Gateway, listener: &str) -> Value {
    gateway.json(Listener, listener)["filter_chains"][0]["filters"][0]["typed_config"].take()
}

#[test]
fn turnover_reaches_the_listeners_of_clients_and_no_other() {
    let enforced_health_address = Some("0.0.0.0:8003".parse().unwrap());
    let off = Settings { enforced_health_address, ..Settings::default() };
    let max_duration = Duration::from_secs(600);
    let turnover = Turnover { goaway_chance: 0.001, max_duration, jitter_percent: 25.0 };
    let (on, off) = (gateway(Settings { turnover, ..off.clone() }), gateway(off));
    for listener in ["ingress_http", "ingress_https"] {
        let manager = manager(&on, listener);
        assert_eq!(manager["http_filters"][0]["name"], "isoline.goaway_chance");
        assert_eq!(manager["http1_safe_max_connection_duration"], true);
        assert_eq!(
            manager["common_http_protocol_options"],
            json!({
                "idle_timeout": "60s",
                "max_connection_duration": "600s",
                "max_connection_duration_jitter": {"value": 25.0},
            })
        );
    }
    for listener in ["stats-health", "envoy-admin", "health-om-enforced"] {
        assert_eq!(on.json(Listener, listener), off.json(Listener, listener));
    }
}

#[test]
fn a_setting_of_zero_is_absent() {
    let shown = |turnover| {
        manager(&gateway(Settings { turnover, ..Settings::default() }), "ingress_http").to_string()
    };
    let aged = shown(Turnover { max_duration: Duration::from_secs(1), ..Turnover::default() });
    assert!(aged.contains("max_connection_duration"));
    assert!(!aged.contains("jitter") && !aged.contains("goaway"), "{aged}");
    let jitter_alone = Turnover { jitter_percent: 10.0, ..Turnover::default() };
    assert_eq!(shown(jitter_alone), shown(Turnover::default()));
}

#[test]
fn the_enforced_health_listener_is_not_spared_and_shows_only_readiness() {
    let enforced_health_address = Some("0.0.0.0:8003".parse().unwrap());
    let gateway = gateway(Settings { enforced_health_address, ..Settings::default() });
    let listener = gateway.json(Listener, "health-om-enforced");
    assert_eq!(listener["address"]["socket_address"]["port_value"], 8003);
    assert_eq!(listener.get("bypass_overload_manager"), None);
    assert_eq!(listener.get("ignore_global_conn_limit"), None);
    let manager = manager(&gateway, "health-om-enforced");
    // A drain does not count the connections under this prefix.
    assert_eq!(manager["stat_prefix"], "stats");
    let routes = manager["route_config"]["virtual_hosts"][0]["routes"].as_array().unwrap();
    assert_eq!(Vec::from_iter(routes.iter().map(|route| &route["match"]["path"])), ["/ready"]);
}
