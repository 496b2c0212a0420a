//! ExtensionServices, and the operator's policies that name them.

use isoline_api::Event;
use isoline_base::{Key, Kind};
use isoline_compile::{GlobalRateLimits, GlobalTracing, Globals, Settings};
use isoline_lab::manifest;
use isoline_model::ListenerProtocol::{Http, Https};
use isoline_model::{TagValue, TlsVersion};
use serde_json::{from_value, json};

use crate::compiled::{Compiled, WEB, extension, root};
use crate::harness::{events, object};

fn authorizing() -> Globals {
    let server = json!({"extensionRef": {"namespace": "default", "name": "auth"}});
    Globals { authorization: Some(from_value(server).unwrap()), ..Globals::default() }
}

fn limiting(entry: serde_json::Value) -> Globals {
    let service = GlobalRateLimits {
        extension: Key::new("default", "auth"),
        domain: "".into(),
        fail_open: false,
        response_headers: false,
        resource_exhausted: false,
        default_policy: Some(from_value(json!({"descriptors": [{"entries": [entry]}]})).unwrap()),
    };
    Globals { rate_limit_service: Some(service), ..Globals::default() }
}

#[test]
fn an_invalid_extension_service_says_why_and_closes_its_hosts() {
    let external = "{type: ExternalName, externalName: a.test, ports: [{port: 80}]}";
    let others = manifest::object("v1", "Service", "external", external)
        + &root(
            "tls: {secretName: cert}, authorization: {extensionRef: {name: x}}",
            &format!("routes: [{{{WEB}}}]"),
        );
    let checked =
        |secret: &str| format!("{WEB}, validation: {{caSecret: {secret}, subjectName: a}}");
    for (spec, expected) in [
        ("services: []".to_owned(), "SpecError/NothingDefined"),
        (
            "services: [{name: web, port: 80}, {name: absent, port: 80}]".into(),
            "ServiceError/ServiceUnresolvedReference services[1]",
        ),
        ("services: [{name: external, port: 80}]".into(), "ServiceError/UnsupportedServiceType"),
        (format!("{WEB}, timeoutPolicy: {{response: soon}}"), "SpecError/TimeoutPolicyNotValid"),
        (format!("{WEB}, protocl: h2c"), "SpecError/FieldNotValid protocl"),
        (checked("trust") + ", protocol: h2c", "SpecError/InconsistentProtocol"),
        (checked("absent"), "SpecError/TLSUpstreamValidation"),
        (checked("other/trust"), "TLSError/CACertificateNotDelegated"),
    ] {
        let compiled = Compiled::with(&(extension("x", &format!("{{{spec}}}")) + &others));
        compiled.expect(Kind::ExtensionService, "x", &[expected]);
        compiled.expect(Kind::HttpProxy, "a", &["AuthError/ExtensionServiceNotFound is invalid"]);
        assert_eq!(compiled.fate(Https, "/"), "503");
    }
}

#[test]
fn a_global_server_that_is_lost_stays_in_place_with_no_services() {
    let mut compiled = Compiled::with_globals(authorizing(), "");
    let services = |compiled: &Compiled| {
        compiled.gateway.authorization.as_ref().unwrap().0.extension.services.len()
    };
    assert_eq!(services(&compiled), 1);
    compiled.send(vec![Event::Delete(object(Kind::ExtensionService, "default/auth"))]);
    assert_eq!(services(&compiled), 0);
    let missing = "SpecError/ExtensionServiceNotFound globalExtAuth";
    compiled.expect(Kind::ExtensionService, "auth", &[missing]);

    let weighted = "services: [{name: web, port: 80, weight: 2}, {name: web, port: 81}]";
    compiled.send(events(&extension("auth", weighted)));
    assert_eq!(services(&compiled), 1, "a service with no share is left out");
    compiled.expect(Kind::ExtensionService, "auth", &[]);
    compiled.send(vec![Event::Delete(object(Kind::Service, "default/web"))]);
    assert_eq!(services(&compiled), 0);
}

#[test]
fn the_default_descriptors_hold_unless_a_host_has_its_own_or_opts_out() {
    let own = "descriptors: [{entries: [{remoteAddress: {}}, {genericKey: {value: v}}]}]";
    for (global, entries) in [("", Some(1)), (own, Some(2)), ("disabled: true", None)] {
        let host = format!("rateLimitPolicy: {{global: {{{global}}}}}");
        let manifests = root(&host, &format!("routes: [{{{WEB}}}]"));
        let compiled = Compiled::with_globals(limiting(json!({"remoteAddress": {}})), &manifests);
        let policy = compiled.on(Http)[0].policy.as_ref();
        let descriptors = policy.and_then(|policy| policy.rate_limits.global.as_ref());
        assert_eq!(descriptors.map(|all| all[0].0.len()), entries, "{global}");
        assert_eq!(compiled.gateway.rate_limit_service.as_ref().unwrap().domain, "contour");
    }
}

#[test]
fn settings_that_could_never_work_name_their_key() {
    let tracing = |sampling, tag: &str| Globals {
        tracing: Some(GlobalTracing {
            extension: Key::new("default", "auth"),
            service_name: "contour".into(),
            include_pod_detail: true,
            sampling,
            max_path_length: 256,
            tags: vec![("a".into(), TagValue::Header(tag.into()))],
        }),
        ..Globals::default()
    };
    let host = |value| from_value(json!({"set": [{"name": "Host", "value": value}]})).unwrap();
    let base = Globals::default;
    let (min_tls_version, max_tls_version) = (TlsVersion::V1_3, TlsVersion::V1_2);
    for (globals, key) in [
        (Globals { min_tls_version, max_tls_version, ..base() }, "tls.minimum-protocol-version"),
        (
            Globals { client_certificate: Some(Key::new("", "a")), ..base() },
            "tls.envoy-client-certificate",
        ),
        (
            Globals { fallback_certificate: Some(Key::new("unwatched", "a")), ..base() },
            "tls.fallback-certificate",
        ),
        (Globals { request_headers: host("%REQ(a)%"), ..base() }, "policy.request-headers"),
        (Globals { response_headers: host("a"), ..base() }, "policy.response-headers"),
        (
            Globals { disable_extension_services: true, ..authorizing() },
            "globalExtAuth.extensionService",
        ),
        (limiting(json!({})), "rateLimitService.defaultGlobalRateLimitPolicy"),
        (tracing(f64::NAN, "x-a"), "tracing.overallSampling"),
        (tracing(100.0, "x a"), "tracing.customTags"),
    ] {
        let settings =
            Settings { globals, namespaces: vec!["default".into()], ..Settings::default() };
        assert_eq!(settings.validate().map_err(|error| error.key), Err(key));
    }
}
