use isoline_api::Record;
use isoline_api::record::{IngressBackend, PathType, PortRef, Secret, ServicePort};
use isoline_base::{Kind, Str};
use serde_json::{Value, json};

use crate::{fault, record};

#[test]
fn a_service_keeps_its_tcp_and_udp_ports_and_its_own_annotations() {
    let fields = json!({
        "metadata": {"annotations": {"projectcontour.io/max-requests": "9", "other": "x"}},
        "spec": {"ipFamilies": ["IPv6", "IPv4"], "externalName": "unused.test", "ports": [
            {"name": "http", "port": 80, "targetPort": "web", "appProtocol": "https"},
            {"name": "quic", "port": 80, "protocol": "UDP"},
            {"name": "signals", "port": 80, "protocol": "SCTP"},
        ]},
    });
    let Record::Service(service) = record(Kind::Service, fields) else { panic!() };
    let http = ServicePort {
        name: "http".into(),
        port: 80,
        udp: false,
        app_protocol: Some("https".into()),
    };
    let quic = ServicePort { name: "quic".into(), port: 80, udp: true, app_protocol: None };
    assert_eq!(*service.ports, [http, quic]);
    assert_eq!(*service.annotations.0, [("projectcontour.io/max-requests".into(), "9".into())]);
    assert_eq!((service.external_name, service.ipv6_first), (None, true));

    let fields = json!({"spec": {"type": "ExternalName", "externalName": "db.test"}});
    let Record::Service(service) = record(Kind::Service, fields) else { panic!() };
    assert_eq!(service.external_name.as_deref(), Some("db.test"));
}

#[test]
fn of_another_controllers_annotations_only_the_names_are_kept() {
    let service =
        |annotations| record(Kind::Service, json!({"metadata": {"annotations": annotations}}));
    let annotated = service(json!({
        "konghq.com/path": "/hunter2",
        "nginx.ingress.kubernetes.io/auth-url": "hunter2",
        "ingress.kubernetes.io/force-ssl-redirect": "true",
    }));
    let kept: Vec<_> =
        annotated.foreign_annotations().map(|it| (it.name, it.is_access_rule())).collect();
    assert_eq!(kept, [("nginx.ingress.kubernetes.io/auth-url", true), ("konghq.com/path", false)]);
    assert!(!format!("{annotated:?}").contains("hunter2"));
    assert_eq!(service(json!({"example.test/owner": "a"})), service(json!({})));
}

#[test]
fn an_endpoint_is_kept_if_ready_or_terminating_but_serving() {
    let readiness = |conditions: Value| {
        let endpoint = json!({"addresses": ["10.0.0.1", "ignored"], "conditions": conditions});
        let fields = json!({"addressType": "IPv4", "endpoints": [endpoint]});
        let Record::EndpointSlice(slice) = record(Kind::EndpointSlice, fields) else { panic!() };
        slice.endpoints.first().map(|endpoint| endpoint.ready)
    };
    assert_eq!(readiness(json!(null)), Some(true));
    assert_eq!(readiness(json!({"ready": true, "serving": false})), Some(true));
    assert_eq!(readiness(json!({"ready": false})), None);
    assert_eq!(readiness(json!({"ready": false, "terminating": true})), Some(false));
    assert_eq!(readiness(json!({"ready": false, "terminating": true, "serving": false})), None);
}

#[test]
fn a_slice_names_its_service_and_is_equal_in_any_order() {
    let slice = |first, second| {
        let fields = json!({
            "metadata": {"labels": {"kubernetes.io/service-name": "shop"}},
            "addressType": "IPv6",
            "ports": [
                {"port": 8080},
                {"name": "all"},
                {"name": "u", "port": 1, "protocol": "UDP"},
                {"port": 2, "protocol": "UDP"},
            ],
            "endpoints": [{"addresses": [first]}, {"addresses": [second]}],
        });
        let Record::EndpointSlice(slice) = record(Kind::EndpointSlice, fields) else { panic!() };
        slice
    };
    let forwards = slice("fd00::1", "fd00::2");
    assert_eq!(forwards, slice("fd00::2", "fd00::1"));
    assert_eq!((forwards.service.as_deref(), forwards.endpoints.len()), (Some("shop"), 2));
    assert_eq!(*forwards.ports, [(Str::default(), 8080), ("u".into(), 1)]);
}

#[test]
fn an_empty_or_fqdn_slice_has_no_endpoints() {
    for fields in [
        json!({"addressType": "IPv4", "endpoints": null, "ports": null}),
        json!({"addressType": "FQDN", "endpoints": [{"addresses": ["db.test"]}]}),
    ] {
        let Record::EndpointSlice(slice) = record(Kind::EndpointSlice, fields) else { panic!() };
        assert!(slice.endpoints.is_empty());
    }
}

#[test]
fn an_ingress_lists_the_paths_of_all_its_rules() {
    let backend = |port| json!({"service": {"name": "web", "port": port}});
    let fields = json!({
        "metadata": {
            "creationTimestamp": "1970-01-01T00:01:00Z",
            "annotations": {"kubernetes.io/ingress.allow-http": "false"},
        },
        "spec": {
            "defaultBackend": {"resource": {"kind": "Bucket"}},
            "tls": [{"hosts": ["a.test"], "secretName": "cert"}],
            "rules": [
                {"host": "a.test", "http": {"paths": [
                    {"path": "/a", "pathType": "Exact", "backend": backend(json!({"number": 80}))},
                ]}},
                {"host": "bare.test"},
                {"http": {"paths": [{"backend": backend(json!({"name": "http"}))}]}},
            ],
        },
    });
    let Record::Ingress(ingress) = record(Kind::Ingress, fields) else { panic!() };
    assert_eq!((ingress.created, &ingress.default_backend), (60, &Some(IngressBackend::Resource)));
    assert_eq!(*ingress.annotations.get("kubernetes.io/ingress.allow-http").unwrap(), "false");
    assert_eq!((&*ingress.tls[0].hosts[0], &*ingress.tls[0].secret), ("a.test", "cert"));
    let paths =
        ingress.paths.iter().map(|it| (&*it.host, &*it.path, it.path_type, it.backend.clone()));
    let web = |port| IngressBackend::Service("web".into(), port);
    assert_eq!(
        paths.collect::<Vec<_>>(),
        [
            ("a.test", "/a", PathType::Exact, web(PortRef::Number(80))),
            ("", "", PathType::ImplementationSpecific, web(PortRef::Name("http".into()))),
        ]
    );
}

#[test]
fn a_malformed_object_names_the_field_at_fault() {
    let service = |port| fault(Kind::Service, json!({"spec": {"ports": [port]}}));
    assert_eq!(
        service(json!({"port": "80"})),
        "spec.ports[0].port: invalid type: string \"80\", expected an integer"
    );
    assert_eq!(
        service(json!({"port": 65536})),
        "spec.ports[0].port: must be a port number, from 1 to 65535"
    );
    assert_eq!(service(json!([80])), "spec.ports[0]: invalid type: sequence, expected an object");
    assert_eq!(
        service(json!({"port": 80, "protocol": "tcp"})),
        "spec.ports[0].protocol: must be TCP, UDP or SCTP"
    );
    let slice = json!({"addressType": "IPv4", "endpoints": [{"addresses": ["::1"]}]});
    assert_eq!(
        fault(Kind::EndpointSlice, slice),
        "endpoints[0].addresses[0]: must be an IPv4 address"
    );
    assert_eq!(
        fault(Kind::Ingress, json!({"spec": {"defaultBackend": {"service": {"name": "web"}}}})),
        "spec.defaultBackend.service.port: must have either name or number"
    );
}

fn secret(fields: Value) -> Secret {
    let Record::Secret(secret) = record(Kind::Secret, fields) else { panic!() };
    secret
}

#[test]
fn a_secret_is_opaque_by_default_and_its_string_data_wins() {
    let secret = secret(json!({
        "data": {"tls.crt": "Y2Vy\r\ndA==\n", "tls.key": "b2xk"},
        "stringData": {"tls.key": "new"},
    }));
    assert_eq!(secret.secret_type, "Opaque");
    assert_eq!(secret.certificate.unwrap(), "cert");
    assert_eq!(secret.private_key.unwrap(), "new");
}

#[test]
fn a_secret_of_another_type_keeps_no_data() {
    let secret = secret(json!({"type": "helm.sh/release.v1", "data": {"tls.key": "b2xk"}}));
    assert_eq!(secret.private_key, None);
}

#[test]
fn no_fault_quotes_a_secret() {
    let fault = |data| fault(Kind::Secret, json!({"data": data}));
    assert_eq!(fault(json!("hunter2")), "data: has the wrong type");
    assert_eq!(fault(json!({"tls.key": 123_456})), "data.tls.key: has the wrong type");
    assert_eq!(fault(json!({"tls.key": "hunter2!"})), "data.tls.key: must be base64");
}
