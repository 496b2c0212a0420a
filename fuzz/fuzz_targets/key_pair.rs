//! Edits a valid pair. What is still accepted has lost no certificate, and has the same key.
//!
//! The input is one byte that picks the pair and the layer, then edits of four bytes each.
#![no_main]

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use isoline_vet::key_pair;
use rcgen::{CertificateParams, KeyPair, KeyUsagePurpose};
use rsa::pkcs8::EncodePrivateKey;

struct Sample {
    /// A leaf, a second certificate and the key.
    der: [Vec<u8>; 3],
    served_key: Vec<u8>,
}

static SAMPLES: LazyLock<[Sample; 4]> = LazyLock::new(|| {
    let rsa = rsa::PrivateKey::new(&mut getrandom::SysRng, 2048).unwrap();
    [
        KeyPair::try_from(rsa.to_pkcs8_der().unwrap().as_bytes()),
        KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256),
        KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384),
        KeyPair::generate_for(&rcgen::PKCS_ED25519),
    ]
    .map(|key| {
        let key = key.unwrap();
        let mut params = CertificateParams::new(["a.test".into(), "::1".into()]).unwrap();
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        let leaf = params.self_signed(&key).unwrap();
        let served = key_pair(leaf.pem().as_bytes(), key.serialize_pem().as_bytes()).unwrap();
        let der = [leaf.der().to_vec(), leaf.der().to_vec(), key.serialize_der()];
        Sample { der, served_key: served.private_key }
    })
});

fn pem(label: &str, der: &[u8]) -> Vec<u8> {
    let body = BASE64_STANDARD.encode(der);
    format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n").into_bytes()
}

fn edit(parts: &mut [Vec<u8>; 3], edits: &[u8]) {
    for &[action, high, low, byte] in edits.as_chunks().0 {
        let part = &mut parts[usize::from(action % 3)];
        let at = usize::from(u16::from_be_bytes([high, low])) % (part.len() + 1);
        match action / 3 % 4 {
            0 | 1 if at < part.len() => part[at] = byte,
            2 => drop(part.drain(at..part.len().min(at + usize::from(byte)))),
            _ => part.insert(at, byte),
        }
    }
}

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&SAMPLES); }, |bytes: &[u8]| {
    check(bytes);
});

fn check(bytes: &[u8]) {
    let Some((&choice, edits)) = bytes.split_first() else { return };
    let sample = &SAMPLES[usize::from(choice % 4)];
    let (der_edits, pem_edits) = if choice & 4 == 0 { (edits, &[][..]) } else { (&[][..], edits) };
    let mut der = sample.der.clone();
    edit(&mut der, der_edits);
    let mut text =
        [pem("CERTIFICATE", &der[0]), pem("CERTIFICATE", &der[1]), pem("PRIVATE KEY", &der[2])];
    edit(&mut text, pem_edits);

    let chain = text[..2].concat();
    let Ok(pair) = key_pair(&chain, &text[2]) else { return };
    assert!(pair.private_key == sample.served_key, "another key was accepted");
    assert_eq!(key_pair(&pair.chain, &pair.private_key).as_ref(), Ok(&pair));
    for marker in ["-----BEGIN", "-----END"] {
        let count = |pem| String::from_utf8_lossy(pem).matches(marker).count();
        assert_eq!(count(&pair.chain), count(&chain));
    }
}
