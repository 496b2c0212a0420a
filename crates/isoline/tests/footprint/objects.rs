//! Objects with names as long as a real cluster's, 50 hosts to a namespace.

use std::ops::Range;

use isoline_api::Event;
use isoline_base::{Kind, ObjectRef};
use isoline_lab::Certificate;
use serde_json::{Value, json};

/// Makes the objects that have one number.
pub type Maker<'a> = &'a dyn Fn(usize) -> Vec<Event>;

fn namespace(number: usize) -> String {
    format!("team-{:04}", number / 50)
}

fn app(number: usize) -> String {
    format!("app-{number:06}")
}

fn fqdn(number: usize) -> String {
    format!("{}.{}.example.com", app(number), namespace(number))
}

fn apply(kind: Kind, number: usize, suffix: &str, mut object: Value) -> Event {
    object["metadata"]["name"] = (app(number) + suffix).into();
    object["metadata"]["namespace"] = namespace(number).into();
    let decoded = isoline_api::decode(kind, object.to_string().as_bytes()).unwrap();
    Event::Apply(decoded.key, decoded.record)
}

/// A Service and a slice of two pods.
pub fn backend(number: usize) -> Vec<Event> {
    let service = json!({"spec": {"ports": [{"name": "http", "port": 80}]}});
    let slice = json!({
        "metadata": {"labels": {"kubernetes.io/service-name": app(number)}},
        "addressType": "IPv4",
        "ports": [{"name": "http", "port": 9000}],
        "endpoints": [{"addresses": ["10.244.100.101"]}, {"addresses": ["10.244.100.102"]}],
    });
    vec![
        apply(Kind::Service, number, "", service),
        apply(Kind::EndpointSlice, number, "-x7k2p", slice),
    ]
}

pub fn proxy(number: usize, class: &str) -> Event {
    let route =
        json!({"conditions": [{"prefix": "/"}], "services": [{"name": app(number), "port": 80}]});
    let spec = json!({"ingressClassName": class, "virtualhost": {"fqdn": fqdn(number)}, "routes": [route]});
    apply(Kind::HttpProxy, number, "", json!({"spec": spec}))
}

pub fn secret(number: usize, certificate: &Certificate) -> Event {
    let data = json!({"tls.crt": certificate.cert_pem, "tls.key": certificate.key_pem});
    apply(Kind::Secret, number, "-tls", json!({"type": "kubernetes.io/tls", "stringData": data}))
}

pub fn plain_host(number: usize) -> Vec<Event> {
    [backend(number), vec![proxy(number, "")]].concat()
}

pub fn tls_host(number: usize, certificate: &Certificate) -> Vec<Event> {
    let service = json!({"service": {"name": app(number), "port": {"number": 80}}});
    let path = json!({"path": "/", "pathType": "Prefix", "backend": service});
    let ingress = json!({"spec": {
        "tls": [{"hosts": [fqdn(number)], "secretName": app(number) + "-tls"}],
        "rules": [{"host": fqdn(number), "http": {"paths": [path]}}],
    }});
    let ingress = apply(Kind::Ingress, number, "", ingress);
    [backend(number), vec![ingress, secret(number, certificate)]].concat()
}

pub fn creations(numbers: Range<usize>, make: Maker<'_>) -> Vec<Event> {
    numbers.flat_map(make).collect()
}

pub fn deletions(numbers: Range<usize>, make: Maker<'_>) -> Vec<Event> {
    let delete = |event| match event {
        Event::Apply(key, record) => Event::Delete(ObjectRef::new(record.kind(), key)),
        other => other,
    };
    numbers.flat_map(make).map(delete).collect()
}
