//! The two ways to serve Gateway API, and turning it off.

use isoline_base::{Key, Kind};
use serde_json::json;

use crate::{with_file, with_object};

const BOUND: &str = "gateway: {gatewayRef: {namespace: edge, name: main}}";

#[test]
fn gateways_get_envoys_of_their_own_unless_one_is_bound() {
    let usual = with_file("", "--xds-port 8005").unwrap().cluster.gateway.unwrap();
    let fleets = usual.provision.unwrap();
    assert_eq!(usual.controller_name, "isoline.internal/gateway-controller");
    assert_eq!((&*fleets.xds_host, fleets.xds_port), ("contour.projectcontour.svc", 8005));
    assert_eq!(fleets.ca_secret, Key::new("projectcontour", "isoline-gateway-ca"));

    let spec = json!({"gateway": {"gatewayRef": {"namespace": "edge", "name": "main"}}});
    let flags = "--gateway-envoy-image envoy";
    for bound in [with_file(BOUND, flags).unwrap(), with_object(&spec, flags).unwrap()] {
        assert_eq!(bound.compile.gateways.gateway_ref, Some(Key::new("edge", "main")));
        assert!(bound.cluster.gateway.unwrap().provision.is_none());
        assert!(bound.warnings[0].starts_with("--gateway-envoy-image is ignored"));
    }
}

#[test]
fn the_address_for_provisioned_envoys_is_a_name_or_an_ip_with_or_without_a_port() {
    for (address, expected) in [
        ("xds.edge.svc.cluster.local.", Some(("xds.edge.svc.cluster.local.", 8001))),
        ("10.0.0.1:9", Some(("10.0.0.1", 9))),
        ("[fd00::1]", Some(("fd00::1", 8001))),
        ("[fd00::1]:9", Some(("fd00::1", 9))),
        ("fd00::1", None),
        ("xds:0", None),
        (":8001", None),
        ("https://xds", None),
    ] {
        let config = with_file("", &format!("--gateway-xds-address={address}"));
        let fleets = config.ok().map(|it| it.cluster.gateway.unwrap().provision.unwrap());
        assert_eq!(fleets.as_ref().map(|it| (&*it.xds_host, it.xds_port)), expected, "{address}");
    }
}

#[test]
fn kinds_can_be_disabled_singly_or_all_at_once() {
    let config = with_file("", "--disable-feature tlsroutes,extensionservices").unwrap();
    assert_eq!(config.compile.gateways.disabled, [Kind::TlsRoute]);
    assert_eq!(config.cluster.gateway.unwrap().disabled, [Kind::TlsRoute]);
    assert!(config.compile.globals.disable_extension_services);
    assert!(with_file("", "--disable-feature gateways").unwrap().cluster.gateway.is_none());
}

#[test]
fn settings_that_could_never_work_are_refused() {
    for (file, flags, advice) in [
        (BOUND, "--disable-feature gateways", "--disable-feature=gateways"),
        (BOUND, "--watch-namespaces shop", "add edge to --watch-namespaces"),
        ("", "--gateway-controller-name isoline", "a domain and a path"),
        ("", "--gateway-ca-secret edge/ca", "with no namespace"),
        ("isoline: {gatewayEnvoyImage: 'envoy v1'}", "", "a container image"),
    ] {
        let error = with_file(file, flags).unwrap_err();
        assert!(error.contains(advice), "{error}");
    }
}
