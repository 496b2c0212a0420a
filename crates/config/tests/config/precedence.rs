use std::time::Duration;

use isoline_envoy::Layout;
use isoline_model::Timeout;
use serde_json::json;

use crate::{with_file, with_object};

#[test]
fn with_nothing_given_each_crate_gets_its_own_defaults() {
    let config = with_file("", "").unwrap();
    assert_eq!(config.envoy, isoline_envoy::Settings::default());
    let compile = isoline_compile::Settings::default();
    assert_eq!(format!("{:?}", config.compile), format!("{compile:?}"));
    let own = [config.xds.address, config.metrics.address, config.debug_address];
    assert_eq!(own.map(|it| it.to_string()), ["127.0.0.1:8001", "0.0.0.0:8000", "127.0.0.1:6060"]);
    assert_eq!(config.xds.tls.unwrap().key.to_str(), Some("/certs/tls.key"));
    assert!(config.warnings.is_empty());
}

#[test]
fn a_flag_overrides_the_file() {
    let file = "debug: true\nenvoy-service-name: filed\nenvoy-service-namespace: filed\n\
                isoline: {envoyLayout: sharded}";
    let config = with_file(file, "--debug=false --envoy-service-name flagged").unwrap();
    assert!(!config.debug);
    assert_eq!(config.cluster.envoy_service.to_string(), "filed/flagged");
    assert_eq!(config.envoy.layout, Layout::Sharded);
}

#[test]
fn the_files_metrics_override_the_flags_which_still_place_envoys_health_check() {
    let file = "metrics: {contour: {port: 1}, envoy: {port: 2}}";
    let config = with_file(file, "--http-port 3 --stats-port 4").unwrap();
    assert_eq!(config.metrics.address.port(), 1);
    assert_eq!(config.envoy.stats_address.port(), 2);
    assert_eq!(config.envoy.health_address.unwrap().port(), 4);
    assert!(config.warnings[0].starts_with("--http-port is overridden by"));

    let config = with_file("metrics: {contour: {port: 0}}", "--http-port 3").unwrap();
    assert_eq!(config.metrics.address.port(), 3);
}

#[test]
fn an_empty_value_or_port_0_is_the_default() {
    let config = with_file("envoy-service-name: ''", "--xds-port=0 --stats-address=").unwrap();
    assert_eq!(config.cluster.envoy_service.name, "envoy");
    assert_eq!(config.xds.address.port(), 8001);
    assert_eq!(config.envoy.stats_address.to_string(), "0.0.0.0:8002");
    assert_eq!(with_file("network: {admin-port: 0}", "").unwrap().envoy.admin_port, 0);
}

#[test]
fn the_idle_timeout_is_a_minute_unless_it_is_blank_or_an_object_is_used() {
    let idle = |file| with_file(file, "").unwrap().envoy.http.connection_idle_timeout;
    let minute = Timeout::After(Duration::from_secs(60));
    assert_eq!(idle("timeouts: {connection-idle-timeout: null}"), minute);
    assert_eq!(idle("timeouts: {connection-idle-timeout: ''}"), Timeout::Default);
    assert_eq!(idle("timeouts: {connection-idle-timeout: infinity}"), Timeout::Disabled);
    let config = with_object(&json!({}), "").unwrap();
    assert_eq!(config.envoy.http.connection_idle_timeout, Timeout::Default);
}

#[test]
fn an_object_replaces_contours_flags_and_says_so_but_yields_to_isolines() {
    let spec = json!({"xdsServer": {"port": 1}, "isoline": {"envoyLayout": "standard"}});
    let flags = "--xds-address 0.0.0.0 --xds-port 2 --insecure --envoy-layout sharded \
                 --watch-namespaces a --om-enforced-health-port 3";
    let config = with_object(&spec, flags).unwrap();
    assert_eq!(config.xds.address.to_string(), "0.0.0.0:1");
    assert!(config.xds.tls.is_some());
    assert_eq!(config.envoy.layout, Layout::Sharded);
    assert_eq!(config.envoy.enforced_health_address.unwrap().port(), 3);
    assert_eq!(config.cluster.watch_namespaces, ["a"]);
    assert_eq!(
        config.warnings,
        [
            "--xds-port is overridden by ContourConfiguration edge/main: spec.xdsServer.port",
            "--insecure is overridden by ContourConfiguration edge/main: spec.xdsServer.tls.insecure",
        ]
    );
}

#[test]
fn what_contour_passes_over_is_logged() {
    let file = "featureFlags: [useEndpointSlices=true]\nrateLimitService: {domain: d}";
    let config = with_file(file, "").unwrap();
    assert!(config.compile.globals.rate_limit_service.is_none());
    assert!(config.warnings[0].ends_with("featureFlags[0] is ignored: there are no feature flags"));
    assert!(
        config.warnings[1].ends_with("rateLimitService is ignored: it names no ExtensionService")
    );
}
