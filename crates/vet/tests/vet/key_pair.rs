use base64::{Engine, prelude::BASE64_STANDARD};
use isoline_vet::KeyPairError::{self, *};
use isoline_vet::{PemError, key_pair};
use p521::elliptic_curve::sec1::ToSec1Point;
use rcgen::{CertificateParams, CustomExtension, DistinguishedName, KeyPair, KeyUsagePurpose};
use rsa::pkcs1::{EncodeRsaPrivateKey, EncodeRsaPublicKey};
use rsa::pkcs8::EncodePrivateKey;

pub fn pem(label: &str, der: &[u8]) -> String {
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", BASE64_STANDARD.encode(der))
}

pub fn der(pem: &str) -> Vec<u8> {
    let body: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
    BASE64_STANDARD.decode(body).unwrap()
}

fn element(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let length = match content.len() {
        short @ ..128 => vec![short as u8],
        byte @ 128..256 => vec![0x81, byte as u8],
        long => vec![0x82, (long >> 8) as u8, long as u8],
    };
    [vec![tag], length, content].concat()
}

fn certificate(key: &KeyPair, edit: impl FnOnce(&mut CertificateParams)) -> String {
    let mut params = CertificateParams::new(["shop.test".to_owned()]).unwrap();
    edit(&mut params);
    params.self_signed(key).unwrap().pem()
}

/// A version 1 certificate for a key that rcgen cannot handle. Nobody checks its signature.
fn handmade(key_algorithm: &[u8], public_key: &[u8]) -> String {
    let sequence = |parts: &[&[u8]]| element(0x30, parts);
    let algorithm = sequence(&[b"\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02"]);
    let name = sequence(&[&element(0x31, &[&sequence(&[b"\x06\x03\x55\x04\x03\x0c\x01a"])])]);
    let validity = sequence(&[b"\x17\x0d240229000000Z", b"\x18\x0f20991231235959Z"]);
    let key = sequence(&[&sequence(&[key_algorithm]), &element(3, &[&[0], public_key])]);
    let signed = sequence(&[b"\x02\x01\x01", &algorithm, &name, &validity, &name, &key]);
    pem("CERTIFICATE", &sequence(&[&signed, &algorithm, b"\x03\x02\x00\x00"]))
}

fn p256() -> (String, String) {
    let key = KeyPair::generate().unwrap();
    (certificate(&key, |_| {}), key.serialize_pem())
}

fn check(chain: &str, key: &str) -> Result<(String, String), KeyPairError> {
    let text = |bytes| String::from_utf8(bytes).unwrap();
    key_pair(chain.as_bytes(), key.as_bytes())
        .map(|pair| (text(pair.chain), text(pair.private_key)))
}

#[test]
fn an_ec_key_matches_only_its_own_certificate_in_either_format() {
    for algorithm in [&rcgen::PKCS_ECDSA_P256_SHA256, &rcgen::PKCS_ECDSA_P384_SHA384] {
        let [key, other] = [(); 2].map(|()| KeyPair::generate_for(algorithm).unwrap());
        let leaf = certificate(&key, |_| {});
        let (chain, sec1) = check(&leaf, &key.serialize_pem()).unwrap();
        assert!(sec1.starts_with("-----BEGIN EC PRIVATE KEY-----\n"));
        let with_parameters = pem("EC PARAMETERS", b"\x06\x01\x01") + &sec1;
        assert_eq!(check(&chain, &with_parameters), Ok((leaf.clone(), sec1)));
        assert_eq!(check(&leaf, &other.serialize_pem()), Err(Mismatch));

        // The public point in the file still matches.
        let mut damaged = key.serialize_der();
        damaged[50] ^= 1;
        assert_eq!(check(&leaf, &pem("PRIVATE KEY", &damaged)), Err(Mismatch));
    }
}

#[test]
fn an_ed25519_key_loses_the_public_half_that_boringssl_cannot_read() {
    let [key, other] = [(); 2].map(|()| KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap());
    let leaf = certificate(&key, |_| {});
    let (_, served) = check(&leaf, &key.serialize_pem()).unwrap();
    assert_eq!(der(&served).len(), 48);
    assert_eq!(check(&leaf, &served).unwrap().1, served);
    assert_eq!(check(&leaf, &other.serialize_pem()), Err(Mismatch));
}

#[test]
fn p521_is_served_and_other_curves_are_not() {
    let ec = b"\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x05\x2b\x81\x04\x00";
    let point = p521::SecretKey::from_slice(&[1; 66]).unwrap().public_key().to_sec1_point(false);
    let leaf = |curve: u8| handmade(&[&ec[..], &[curve]].concat(), point.as_bytes());
    let key = |scalar: &[u8]| {
        pem("EC PRIVATE KEY", &element(0x30, &[b"\x02\x01\x01", &element(4, &[scalar])]))
    };
    let served = check(&leaf(0x23), &key(&[1; 66])).unwrap();
    assert_eq!(check(&leaf(0x23), &key(&[&[0][..], &[1; 66]].concat())), Ok(served));
    assert_eq!(check(&leaf(0x23), &key(&[1; 65])), Err(Mismatch));
    assert_eq!(check(&leaf(0x0a), &key(&[1; 32])), Err(KeyType));
}

#[test]
fn an_rsa_key_must_be_whole_and_large_enough() {
    let key = rsa::PrivateKey::new(&mut getrandom::SysRng, 2048).unwrap();
    let algorithm = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01\x05\x00";
    let leaf = handmade(algorithm, key.to_public_key().to_pkcs1_der().unwrap().as_bytes());
    let pkcs1 = key.to_pkcs1_der().unwrap().as_bytes().to_vec();
    let served = check(&leaf, &pem("RSA PRIVATE KEY", &pkcs1)).unwrap();
    assert_eq!(der(&served.1), pkcs1);
    let pkcs8 = key.to_pkcs8_der().unwrap();
    assert_eq!(check(&leaf, &pem("PRIVATE KEY", pkcs8.as_bytes())), Ok(served.clone()));
    assert_eq!(check(&leaf, &pem("RSA PRIVATE KEY", pkcs8.as_bytes())), Err(MalformedKey));
    assert_eq!(check(&leaf, &p256().1), Err(Mismatch));
    for at in (0..pkcs1.len()).step_by(7) {
        let mut damaged = pkcs1.clone();
        damaged[at] ^= 4;
        assert!(check(&leaf, &pem("RSA PRIVATE KEY", &damaged)).is_err(), "byte {at}");
    }

    for (bytes, error) in [(255, RsaSize(2041)), (2047, Mismatch), (2048, RsaSize(16385))] {
        let modulus = element(2, &[&[1], &vec![0xff; bytes]]);
        let leaf = handmade(algorithm, &element(0x30, &[&modulus, b"\x02\x01\x03"]));
        assert_eq!(check(&leaf, &served.1), Err(error));
    }
}

#[test]
fn an_expired_leaf_stays_ahead_of_its_intermediate() {
    let key = KeyPair::generate().unwrap();
    let leaf = certificate(&key, |params| params.not_after = rcgen::date_time_ymd(2001, 1, 1));
    let (intermediate, key) = (p256().0, key.serialize_pem());
    let chain = format!("{leaf}{intermediate}{intermediate}");
    assert_eq!(check(&chain, &key).unwrap().0, chain);
    assert_eq!(check(&(intermediate + &leaf), &key), Err(Mismatch));
}

#[test]
fn untidy_pem_is_tidied() {
    let ((leaf, key), (issuer, _)) = (p256(), p256());
    let tidy = check(&format!("{leaf}{issuer}"), &key).unwrap();
    for chain in [
        format!("\u{feff}Bag Attributes\n{leaf}subject=ca\n{issuer}\0"),
        format!("{}{issuer}", leaf.trim_end()),
        format!("{leaf}{issuer}").replace('\n', "\r\n  "),
        format!("{leaf}{issuer}").replace('\n', " "),
    ] {
        assert_eq!(check(&chain, &key.replace('\n', "\r\n")).as_ref(), Ok(&tidy));
    }
}

#[test]
fn a_damaged_certificate_is_an_error_and_never_dropped() {
    let (leaf, key) = p256();
    let replaced = |from: &[u8], to: &[u8]| {
        let mut bytes = der(&leaf);
        let at = bytes.windows(from.len()).position(|window| window == from).unwrap();
        bytes[at..at + to.len()].copy_from_slice(to);
        pem("CERTIFICATE", &bytes)
    };
    for (second, error) in [
        (leaf[..200].to_owned(), ChainPem(PemError::Boundary(2))),
        (leaf[3..].to_owned(), ChainPem(PemError::Boundary(2))),
        (leaf.replacen("\nM", "\n*", 1), ChainPem(PemError::Base64(2))),
        (key.clone(), NotACertificate(2)),
        (pem("CERTIFICATE", &der(&leaf)[..200]), MalformedCertificate(2)),
        (pem("CERTIFICATE", &[der(&leaf), vec![0]].concat()), MalformedCertificate(2)),
        (replaced(b"750101", b"750229"), MalformedCertificate(2)),
        (replaced(b"rcgen", b"\xff"), MalformedCertificate(2)),
    ] {
        assert_eq!(check(&format!("{leaf}{second}"), &key), Err(error));
    }
    assert_eq!(check("", &key), Err(NoCertificate));
}

#[test]
fn there_must_be_exactly_one_key_in_the_clear() {
    let (leaf, key) = p256();
    for (text, error) in [
        (String::new(), NoKey),
        (key.repeat(2), SeveralKeys),
        (format!("{key}{leaf}"), NotAKey(2)),
        (key.replace("PRIVATE", "ENCRYPTED PRIVATE"), EncryptedKey),
        (key.replacen('\n', "\nProc-Type: 4,ENCRYPTED\n", 1), EncryptedKey),
        (pem("PRIVATE KEY", b"junk"), MalformedKey),
    ] {
        assert_eq!(check(&leaf, &text), Err(error));
    }
    let pair = key_pair(leaf.as_bytes(), key.as_bytes()).unwrap();
    assert_eq!(format!("{pair:?}"), "KeyPair { .. }");
}

#[test]
fn the_leaf_must_be_one_that_envoy_can_serve() {
    let key = KeyPair::generate().unwrap();
    let verdict = |edit: &dyn Fn(&mut CertificateParams)| {
        check(&certificate(&key, edit), &key.serialize_pem()).err()
    };
    let extension = |oid: &'static [u64], value: &'static [u8]| {
        verdict(&|p| p.custom_extensions.push(CustomExtension::from_oid_content(oid, value.into())))
    };
    assert_eq!(verdict(&|p| p.subject_alt_names.clear()), None);
    assert_eq!(verdict(&|p| p.distinguished_name = DistinguishedName::new()), None);
    let nameless = |p: &mut CertificateParams| {
        p.subject_alt_names.clear();
        p.distinguished_name = DistinguishedName::new();
    };
    assert_eq!(verdict(&nameless), Some(Nameless));
    assert_eq!(verdict(&|p| p.key_usages = vec![KeyUsagePurpose::DigitalSignature]), None);
    assert_eq!(verdict(&|p| p.key_usages = vec![KeyUsagePurpose::KeyAgreement]), Some(KeyUsage));
    assert_eq!(extension(&[1, 3, 6, 1, 5, 5, 7, 1, 24], b"\x30\x03\x02\x01\x05"), Some(MustStaple));
    assert_eq!(extension(&[2, 5, 29, 17], b"\x30\x03\x82\x01a"), Some(MalformedCertificate(1)));
}
