use std::fs;
use std::sync::Arc;

use isoline_pki::Error;
use isoline_pki::certgen::Pair;
use rcgen::ExtendedKeyUsagePurpose::{self, ClientAuth, ServerAuth};
use rcgen::KeyUsagePurpose::{DigitalSignature, KeyEncipherment};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::Error::{InvalidCertificate, NoCertificatesPresented, PeerIncompatible};
use rustls::{CertificateError, HandshakeKind, ProtocolVersion};

use crate::support::{Mount, client, client_with, connect};

struct Ca(CertifiedIssuer<'static, KeyPair>);

impl Ca {
    fn params(name: &str) -> CertificateParams {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
    }

    fn new(name: &str) -> Self {
        Self(
            CertifiedIssuer::self_signed(Self::params(name), KeyPair::generate().unwrap()).unwrap(),
        )
    }

    fn pem(&self) -> String {
        self.0.pem()
    }

    fn issue(&self, name: &str) -> Pair {
        self.issue_with(name, |_| {})
    }

    /// As cert-manager issues by default: no subject, and no extended key usage.
    fn issue_with(&self, name: &str, edit: impl FnOnce(&mut CertificateParams)) -> Pair {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.distinguished_name = rcgen::DistinguishedName::new();
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![DigitalSignature, KeyEncipherment];
        edit(&mut params);
        let key = KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, &self.0).unwrap().pem();
        Pair { certificate, key: key.serialize_pem() }
    }
}

#[test]
fn a_client_of_the_ca_gets_tls_1_3_and_h2_and_never_resumes() {
    let ca = Ca::new("ca");
    let mount = Mount::new(&ca.pem(), &ca.issue("contour"));
    let tls = mount.load().unwrap();
    let envoy = client(&ca.pem(), Some(&ca.issue("envoy")));
    for _ in 0..2 {
        let connection = connect(&tls, &envoy).unwrap();
        assert_eq!(connection.protocol_version(), Some(ProtocolVersion::TLSv1_3));
        assert_eq!(connection.alpn_protocol(), Some(&b"h2"[..]));
        assert_eq!(connection.handshake_kind(), Some(HandshakeKind::Full));
    }
    assert!(Arc::ptr_eq(&tls.current(), &tls.current()), "unchanged files are not parsed again");
}

#[test]
fn a_client_without_a_valid_certificate_is_refused() {
    let ca = Ca::new("ca");
    let mount = Mount::new(&ca.pem(), &ca.issue("contour"));
    let tls = mount.load().unwrap();
    let refusal = |pair: Option<&Pair>| connect(&tls, &client(&ca.pem(), pair)).unwrap_err();

    assert_eq!(refusal(None), NoCertificatesPresented);
    let stranger = Ca::new("other").issue("envoy");
    assert_eq!(refusal(Some(&stranger)), InvalidCertificate(CertificateError::UnknownIssuer));
    let same_name = Ca::new("ca").issue("envoy");
    assert_eq!(refusal(Some(&same_name)), InvalidCertificate(CertificateError::BadSignature));
    let expired = ca.issue_with("envoy", |p| p.not_after = rcgen::date_time_ymd(2001, 1, 1));
    let error = refusal(Some(&expired));
    assert!(matches!(error, InvalidCertificate(CertificateError::ExpiredContext { .. })));
    let old = client_with(&rustls::version::TLS12, &ca.pem(), Some(&ca.issue("envoy")));
    assert!(matches!(connect(&tls, &old), Err(PeerIncompatible(_))));
}

#[test]
fn extended_key_usage_must_allow_clients_if_it_is_there() {
    let ca = Ca::new("ca");
    let mount = Mount::new(&ca.pem(), &ca.issue("contour"));
    let tls = mount.load().unwrap();
    let admits = |usages: &[ExtendedKeyUsagePurpose]| {
        let pair = ca.issue_with("envoy", |p| p.extended_key_usages = usages.to_vec());
        connect(&tls, &client(&ca.pem(), Some(&pair))).is_ok()
    };
    assert!(admits(&[]) && admits(&[ClientAuth]) && admits(&[ServerAuth, ClientAuth]));
    assert!(!admits(&[ServerAuth]));
}

#[test]
fn both_ends_may_come_from_an_intermediate() {
    let root = Ca::new("root");
    let key = KeyPair::generate().unwrap();
    let middle = Ca(CertifiedIssuer::signed_by(Ca::params("middle"), key, &root.0).unwrap());
    let [contour, envoy] = ["contour", "envoy"].map(|name| {
        let pair = middle.issue(name);
        Pair { certificate: pair.certificate + &middle.pem(), ..pair }
    });
    let mount = Mount::new(&root.pem(), &contour);
    connect(&mount.load().unwrap(), &client(&root.pem(), Some(&envoy))).unwrap();
}

#[test]
fn a_ca_is_trusted_exactly_while_it_is_in_the_file() {
    let (old, new) = (Ca::new("old"), Ca::new("new"));
    let mount = Mount::new(&old.pem(), &old.issue("contour"));
    let tls = mount.load().unwrap();
    let clients = [&old, &new].map(|ca| client(&old.pem(), Some(&ca.issue("envoy"))));
    let admitted = || clients.each_ref().map(|client| connect(&tls, client).is_ok());

    assert_eq!(admitted(), [true, false]);
    mount.put("ca.crt", &(old.pem() + &new.pem()));
    assert_eq!(admitted(), [true, true]);
    mount.put("ca.crt", &new.pem());
    assert_eq!(admitted(), [false, true]);
}

#[test]
fn a_half_done_rotation_keeps_the_last_good_set_and_says_so_once() {
    let (old, new) = (Ca::new("old"), Ca::new("new"));
    let mount = Mount::new(&old.pem(), &old.issue("contour"));
    let log = Arc::new(fs::File::create(mount.path("log")).unwrap());
    let _log =
        tracing::subscriber::set_default(tracing_subscriber::fmt().with_writer(log).finish());
    let logged = |text| fs::read_to_string(mount.path("log")).unwrap().matches(text).count();
    let tls = mount.load().unwrap();
    let clients = [&old, &new].map(|ca| client(&ca.pem(), Some(&ca.issue("envoy"))));
    let admitted = || clients.each_ref().map(|client| connect(&tls, client).is_ok());
    let next = new.issue("contour");

    mount.put("ca.crt", &new.pem());
    mount.put("tls.crt", &next.certificate);
    assert_eq!(admitted(), [true, false]);
    fs::remove_file(mount.path("tls.key")).unwrap();
    assert_eq!(admitted(), [true, false]);
    mount.put("tls.key", &next.key);
    assert_eq!(admitted(), [false, true]);
    assert_eq!(["does not match", "cannot read", "keeping"].map(logged), [1, 1, 2]);
}

#[test]
fn a_bad_file_at_the_start_is_named_and_not_quoted() {
    let ca = Ca::new("ca");
    let pair = ca.issue("contour");
    let error = |name: &str, content: &str| {
        let mount = Mount::new(&ca.pem(), &pair);
        mount.put(name, content);
        let error = mount.load().unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
        assert!(!format!("{error} {error:?}").contains(pair.key.lines().nth(2).unwrap()));
        error
    };
    let empty_block = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    assert!(matches!(error("ca.crt", ""), Error::Certificates(_)));
    assert!(matches!(error("ca.crt", empty_block), Error::Certificates(_)));
    assert!(matches!(error("ca.crt", &(ca.pem() + &ca.pem()[..100])), Error::Certificates(_)));
    assert!(matches!(error("tls.crt", &pair.key), Error::Certificates(_)));
    assert!(matches!(error("tls.crt", empty_block), Error::Unsupported(..)));
    assert!(matches!(error("tls.key", &pair.key.replace('\n', " ")), Error::Key(_)));
    assert!(matches!(error("tls.key", &ca.issue("contour").key), Error::Mismatch(..)));
}
