use isoline_vet::{BundleError, authorities, revocation_lists};
use rcgen::{
    CertificateParams, CertificateRevocationListParams, CrlDistributionPoint,
    CrlIssuingDistributionPoint, CrlScope, Issuer, KeyIdMethod, KeyPair, RevocationReason,
    RevokedCertParams, date_time_ymd,
};

use crate::key_pair::{der, pem};

/// A certificate, its key, and a list that it signed.
fn samples() -> [String; 3] {
    let (params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    let (certificate, key_pem) = (params.self_signed(&key).unwrap().pem(), key.serialize_pem());
    let list = CertificateRevocationListParams {
        this_update: date_time_ymd(2024, 1, 1),
        next_update: date_time_ymd(2099, 1, 1),
        crl_number: 1.into(),
        issuing_distribution_point: Some(CrlIssuingDistributionPoint {
            distribution_point: CrlDistributionPoint { uris: vec!["http://ca.test/crl".into()] },
            scope: Some(CrlScope::UserCertsOnly),
        }),
        revoked_certs: vec![RevokedCertParams {
            serial_number: 7.into(),
            revocation_time: date_time_ymd(2024, 1, 1),
            reason_code: Some(RevocationReason::KeyCompromise),
            invalidity_date: None,
        }],
        key_identifier_method: KeyIdMethod::Sha256,
    };
    [certificate, key_pem, list.signed_by(&Issuer::new(params, key)).unwrap().pem().unwrap()]
}

#[test]
fn a_bundle_keeps_its_own_blocks_and_nothing_else() {
    let [certificate, key, list] = samples();
    let two = format!("# A comment\n{certificate}\n{certificate}");
    assert_eq!(authorities(two.as_bytes()), Ok(certificate.repeat(2).into()));
    assert_eq!(revocation_lists((key + &list).as_bytes()), Ok(list.into()));
}

#[test]
fn a_bundle_of_the_wrong_kind_is_refused() {
    let [certificate, key, _] = samples();
    assert_eq!(authorities(b""), Err(BundleError::Empty("CERTIFICATE")));
    assert_eq!(revocation_lists(certificate.as_bytes()), Err(BundleError::Empty("X509 CRL")));
    let mislabelled = pem("X509 CRL", &der(&certificate));
    assert_eq!(revocation_lists(mislabelled.as_bytes()), Err(BundleError::Malformed(1)));
    assert_eq!(authorities((certificate + &key).as_bytes()), Err(BundleError::NotACertificate(2)));
}

#[test]
fn a_truncated_block_is_refused() {
    let [certificate, _, list] = samples().map(|sample| der(&sample));
    for end in 0..list.len() {
        let cut = pem("X509 CRL", &list[..end]);
        assert_eq!(revocation_lists(cut.as_bytes()), Err(BundleError::Malformed(1)));
    }
    let cut = pem("CERTIFICATE", &certificate[..certificate.len() - 1]);
    assert_eq!(authorities(cut.as_bytes()), Err(BundleError::Malformed(1)));
}
