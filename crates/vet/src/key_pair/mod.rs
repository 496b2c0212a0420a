//! Certificate chains and their private keys, and the bundles that vouch for them.

mod bundle;
mod certificate;
mod curve;
mod der;
mod key;
mod pem;

use std::fmt;

pub use bundle::{BundleError, authorities, revocation_lists};
pub use pem::PemError;

/// A chain and its key, as plain PEM with nothing between the blocks.
#[derive(Clone, PartialEq, Eq)]
pub struct KeyPair {
    /// Every certificate of the input, in the same order.
    pub chain: Vec<u8>,
    /// One key. The same key gives the same bytes in whichever format it came.
    pub private_key: Vec<u8>,
}

impl fmt::Debug for KeyPair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyPair").finish_non_exhaustive()
    }
}

/// Why Envoy could not serve a chain with a key. Holds no byte of the input; positions start at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyPairError {
    /// The chain is not PEM.
    #[error("the certificate chain is not valid PEM: {0}")]
    ChainPem(PemError),
    /// The key is not PEM.
    #[error("the private key is not valid PEM: {0}")]
    KeyPem(PemError),
    /// The chain has no PEM block.
    #[error("no certificate found: expected a PEM block of type CERTIFICATE")]
    NoCertificate,
    /// The chain holds something else.
    #[error("PEM block {0} of the certificate chain is not a CERTIFICATE: remove it")]
    NotACertificate(usize),
    /// A certificate does not parse.
    #[error("certificate {0} of the chain is not valid X.509: have it issued again")]
    MalformedCertificate(usize),
    /// The leaf names nobody.
    #[error("the first certificate needs a common name or a DNS or IP subject alternative name")]
    Nameless,
    /// The leaf's key usage rules out TLS handshakes.
    #[error("the key usage of the first certificate must include digitalSignature")]
    KeyUsage,
    /// The leaf demands an OCSP response.
    #[error("the first certificate requires OCSP stapling: have it issued without Must-Staple")]
    MustStaple,
    /// The leaf's key is of a type that Envoy does not serve.
    #[error("the first certificate's key must be RSA, Ed25519, or ECDSA on P-256, P-384 or P-521")]
    KeyType,
    /// The leaf's RSA modulus has this many bits.
    #[error("the first certificate's RSA key has {0} bits: use 2048 to 16384")]
    RsaSize(u64),
    /// There is no key.
    #[error(
        "no private key found: expected a PRIVATE KEY, RSA PRIVATE KEY or EC PRIVATE KEY block"
    )]
    NoKey,
    /// There is more than one key.
    #[error("found more than one private key: keep only that of the first certificate")]
    SeveralKeys,
    /// The key's PEM holds something else.
    #[error("PEM block {0} of the private key is not a PKCS#8, PKCS#1 or SEC1 key: remove it")]
    NotAKey(usize),
    /// The key needs a passphrase.
    #[error("the private key is encrypted: store it without a passphrase")]
    EncryptedKey,
    /// The key does not parse, or its numbers do not fit together.
    #[error("the private key is damaged, or not in the format that its PEM label names")]
    MalformedKey,
    /// The key is not the leaf's.
    #[error("the private key does not match the first certificate, which must be the leaf")]
    Mismatch,
}

/// Checks that Envoy can serve a chain with a key.
///
/// Dates and signatures are left to clients: an expired certificate is served as it is.
pub fn key_pair(chain_pem: &[u8], key_pem: &[u8]) -> Result<KeyPair, KeyPairError> {
    let blocks = pem::decode(chain_pem).map_err(KeyPairError::ChainPem)?;
    let mut chain = Vec::with_capacity(chain_pem.len());
    let mut public_key = None;
    for (block, position) in blocks.iter().zip(1..) {
        if block.label != b"CERTIFICATE" {
            return Err(KeyPairError::NotACertificate(position));
        }
        let parsed =
            certificate::parse(&block.der).ok_or(KeyPairError::MalformedCertificate(position))?;
        if position == 1 {
            public_key = Some(certificate::leaf_key(&parsed)?);
        }
        pem::encode("CERTIFICATE", &block.der, &mut chain);
    }
    let private_key = key::matching(key_pem, &public_key.ok_or(KeyPairError::NoCertificate)?)?;
    Ok(KeyPair { chain, private_key })
}

/// What clients hold a certificate to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CertificateFacts {
    /// Its DNS names, in lower case, and its IP addresses.
    pub names: Vec<String>,
    /// Its last moment, in RFC 3339.
    pub expires: String,
}

/// Those of the first certificate in `chain_pem`, if it has one.
pub fn certificate_facts(chain_pem: &[u8]) -> Option<CertificateFacts> {
    let blocks = pem::decode(chain_pem).ok()?;
    let leaf = certificate::parse(&blocks.first()?.der)?;
    Some(CertificateFacts { names: leaf.names(), expires: leaf.expiry()? })
}
