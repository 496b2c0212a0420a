use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::{Engine, prelude::BASE64_STANDARD};
use isoline_pki::certgen::{Certificates, Error, Format, Pair, write};
use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, UnixTime, pem::PemObject};
use rustls::server::WebPkiClientVerifier;
use serde_json::{Value, json};

use crate::support::{Mount, client, connect_to, provider};

/// The outputs do not read what they hold.
fn placeholders() -> Certificates {
    let pair = |name| Pair { certificate: format!("{name} cert"), key: format!("{name} key") };
    Certificates { namespace: "123".into(), ca: "ca".into(), contour: pair("c"), envoy: pair("e") }
}

fn listing(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| {
        let entry = entry.unwrap();
        let mode = entry.metadata().unwrap().permissions().mode() & 0o777;
        let content = fs::read_to_string(entry.path()).unwrap();
        format!("{} {mode:o} {content}", entry.file_name().display())
    });
    let mut lines: Vec<_> = entries.collect();
    lines.sort();
    lines
}

#[test]
fn the_two_ends_accept_each_other_under_every_service_name_for_the_lifetime() {
    let now = SystemTime::now();
    let made = Certificates::generate("edge", 30, now).unwrap();
    let names = ["contour", "contour.edge", "contour.edge.svc", "contour.edge.svc.cluster.local"];
    let mount = Mount::new(&made.ca, &made.contour);
    let (tls, envoy) = (mount.load().unwrap(), client(&made.ca, Some(&made.envoy)));
    for name in names {
        connect_to(name, &tls, &envoy).unwrap();
    }
    assert!(connect_to("envoy", &tls, &envoy).is_err());

    let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(der(&made.ca)).unwrap();
    let verifier =
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build().unwrap();
    let valid = [0, 2, 32 * 24 - 24, 32 * 24 - 22].map(|hours| {
        let at = now - Duration::from_hours(25) + Duration::from_hours(hours);
        let at = UnixTime::since_unix_epoch(at.duration_since(UNIX_EPOCH).unwrap());
        verifier.verify_client_cert(&der(&made.envoy.certificate), &[], at).is_ok()
    });
    assert_eq!(valid, [false, true, true, false]);

    let Pair { certificate, key } = &made.envoy;
    isoline_vet::key_pair(certificate.as_bytes(), key.as_bytes()).unwrap();
    assert_ne!(*key, made.contour.key);
}

#[test]
fn bad_settings_are_refused() {
    let refusal = |namespace, days| Certificates::generate(namespace, days, UNIX_EPOCH).err();
    for namespace in ["", "Edge", "a.b", "*.a", "a\"b"] {
        assert!(matches!(refusal(namespace, 1), Some(Error::Namespace(_))), "{namespace}");
    }
    assert!(matches!(refusal("edge", u32::MAX), Some(Error::Lifetime(_))));
    for suffix in ["-", "/../x", "_a", "A"] {
        let error = placeholders().secrets(Format::Compact, suffix).err();
        assert!(matches!(error, Some(Error::SecretName(_))), "{suffix}");
    }
}

#[test]
fn each_format_puts_the_ca_where_its_readers_look() {
    let manifests = |format| -> Vec<Value> {
        let made = placeholders();
        let files = made.secrets(format, "-v2").unwrap().into_iter().map(|s| s.yaml_file());
        files
            .map(|f| json!([f.name, serde_saphyr::from_str::<Value>(&f.content).unwrap()]))
            .collect()
    };
    let secret = |name: &str, kind: &str, data: &[(&str, &str)]| {
        let data: Value = data.iter().map(|&(k, v)| (k, BASE64_STANDARD.encode(v))).collect();
        let metadata = json!({"name": name, "namespace": "123", "labels": {"app": "contour"}});
        let manifest = json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "data": data
        });
        json!([format!("{name}.yaml"), manifest])
    };
    let tls = "kubernetes.io/tls";
    let contour = [("tls.crt", "c cert"), ("tls.key", "c key"), ("ca.crt", "ca")];
    let envoy = [("tls.crt", "e cert"), ("tls.key", "e key"), ("ca.crt", "ca")];
    assert_eq!(
        manifests(Format::Compact),
        [secret("contourcert-v2", tls, &contour), secret("envoycert-v2", tls, &envoy)]
    );
    assert_eq!(
        manifests(Format::Legacy),
        [
            secret("contourcert-v2", tls, &contour[..2]),
            secret("envoycert-v2", tls, &envoy[..2]),
            secret("cacert-v2", "Opaque", &[("cacert.pem", "ca")]),
        ]
    );
}

#[test]
fn one_file_in_the_way_stops_all_until_overwriting_is_allowed() {
    let root = tempfile::tempdir().unwrap();
    let (folder, files) = (root.path().join("new/certs"), placeholders().pem_files());
    write(&folder, &files[4..], false).unwrap();
    let key = folder.join("envoykey.pem");
    fs::write(&key, "old").unwrap();
    fs::set_permissions(&key, fs::Permissions::from_mode(0o644)).unwrap();

    assert!(matches!(write(&folder, &files, false), Err(Error::Exists(path)) if path == key));
    assert_eq!(listing(&folder), ["envoykey.pem 644 old"]);

    write(&folder, &files, true).unwrap();
    assert_eq!(
        listing(&folder),
        [
            "cacert.pem 600 ca",
            "contourcert.pem 600 c cert",
            "contourkey.pem 600 c key",
            "envoycert.pem 600 e cert",
            "envoykey.pem 600 e key",
        ]
    );
}
