//! Private keys, checked as BoringSSL checks them: a key must be whole, and must be the leaf's.

use num_bigint::BigUint;
use ring::signature::Ed25519KeyPair;

use super::KeyPairError::{self, MalformedKey, Mismatch};
use super::curve::Curve;
use super::der::*;
use super::pem::{self, Block, PemError};

const RSA: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 0x01, 0x01, 0x01];
const EC: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x02, 0x01];
const ED25519: &[u8] = &[0x2b, 0x65, 0x70];

/// A public key that Envoy can serve.
pub(super) enum PublicKey {
    Rsa { modulus: BigUint, exponent: BigUint },
    Ec { curve: Curve, point: Vec<u8> },
    Ed25519(Vec<u8>),
}

impl PublicKey {
    /// Reads the two halves of a `SubjectPublicKeyInfo`.
    pub fn new(mut algorithm: Reader, bits: &[u8]) -> Result<Self, KeyPairError> {
        let malformed = KeyPairError::MalformedCertificate(1);
        let bytes = bits.strip_prefix(&[0]).ok_or(malformed)?;
        match (algorithm.take(OID), algorithm.any()) {
            (Some(RSA), Some((NULL, _))) => {
                let (modulus, exponent) = rsa_public_numbers(bytes).ok_or(malformed)?;
                match modulus.bits() {
                    2048..=16384 => Ok(Self::Rsa { modulus, exponent }),
                    bits => Err(KeyPairError::RsaSize(bits)),
                }
            }
            (Some(EC), Some((OID, id))) => {
                let curve = Curve::from_oid(id).ok_or(KeyPairError::KeyType)?;
                Ok(Self::Ec { curve, point: bytes.to_vec() })
            }
            (Some(ED25519), None) => Ok(Self::Ed25519(bytes.to_vec())),
            _ => Err(KeyPairError::KeyType),
        }
    }
}

fn rsa_public_numbers(der: &[u8]) -> Option<(BigUint, BigUint)> {
    let mut numbers = Reader(der).only(SEQUENCE)?;
    let (modulus, exponent) = (numbers.unsigned()?, numbers.unsigned()?);
    let usable = modulus.bit(0) && exponent.bit(0) && (2..=33).contains(&exponent.bits());
    (usable && numbers.is_empty()).then_some((modulus, exponent))
}

/// Finds the one key in `text`, checks it against `public`, and returns it as PEM.
pub(super) fn matching(text: &[u8], public: &PublicKey) -> Result<Vec<u8>, KeyPairError> {
    let block = only_key(text)?;
    let (algorithm, der) = match block.label {
        b"RSA PRIVATE KEY" => (RSA, &block.der[..]),
        b"EC PRIVATE KEY" => (EC, &block.der[..]),
        _ => unwrap_pkcs8(&block.der).ok_or(MalformedKey)?,
    };
    let mut out = Vec::new();
    match (algorithm, public) {
        (RSA, PublicKey::Rsa { modulus, exponent }) => {
            check_rsa(der, modulus, exponent)?;
            pem::encode("RSA PRIVATE KEY", der, &mut out);
        }
        (EC, PublicKey::Ec { curve, point }) => {
            pem::encode("EC PRIVATE KEY", &rebuild_ec(der, *curve, point)?, &mut out);
        }
        (ED25519, PublicKey::Ed25519(point)) => {
            pem::encode("PRIVATE KEY", &rebuild_ed25519(der, point)?, &mut out);
        }
        _ => return Err(Mismatch),
    }
    Ok(out)
}

fn only_key(text: &[u8]) -> Result<Block<'_>, KeyPairError> {
    let blocks = pem::decode(text).map_err(|error| match error {
        PemError::Encrypted(_) => KeyPairError::EncryptedKey,
        other => KeyPairError::KeyPem(other),
    })?;
    let mut key = None;
    for (block, position) in blocks.into_iter().zip(1..) {
        match block.label {
            b"PRIVATE KEY" | b"RSA PRIVATE KEY" | b"EC PRIVATE KEY" => {
                if key.replace(block).is_some() {
                    return Err(KeyPairError::SeveralKeys);
                }
            }
            b"EC PARAMETERS" => {}
            b"ENCRYPTED PRIVATE KEY" => return Err(KeyPairError::EncryptedKey),
            _ => return Err(KeyPairError::NotAKey(position)),
        }
    }
    key.ok_or(KeyPairError::NoKey)
}

/// Returns the algorithm's identifier and the key inside.
fn unwrap_pkcs8(der: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut fields = Reader(der).enter(SEQUENCE)?;
    fields.take(INTEGER)?;
    Some((fields.enter(SEQUENCE)?.take(OID)?, fields.take(OCTET_STRING)?))
}

fn check_rsa(der: &[u8], modulus: &BigUint, exponent: &BigUint) -> Result<(), KeyPairError> {
    let mut fields = Reader(der).only(SEQUENCE).ok_or(MalformedKey)?;
    let mut next = || fields.unsigned().ok_or(MalformedKey);
    let (version, n, e) = (next()?, next()?, next()?);
    if (&n, &e) != (modulus, exponent) {
        return Err(Mismatch);
    }
    let (d, p, q, dp, dq, q_inverse) = (next()?, next()?, next()?, next()?, next()?, next()?);
    let one = BigUint::from(1_u8);
    let inverts = |a: &BigUint, b: &BigUint, modulo: &BigUint| a * b % modulo == one;
    let fits = |prime: &BigUint, reduced: &BigUint| {
        let order = prime - &one;
        *reduced < order && inverts(reduced, &e, &order) && inverts(&d, &e, &order)
    };
    // The sizes come first: they bound the cost of the rest, and rule out a division by zero.
    let whole = version == BigUint::ZERO
        && fields.is_empty()
        && [&d, &p, &q].into_iter().all(|number| one < *number && *number < n)
        && &p * &q == n
        && fits(&p, &dp)
        && fits(&q, &dq)
        && q_inverse < p
        && inverts(&q_inverse, &q, &p);
    if whole { Ok(()) } else { Err(MalformedKey) }
}

/// Keeps only the scalar, so that parameters and public points in odd forms never reach Envoy.
fn rebuild_ec(der: &[u8], curve: Curve, point: &[u8]) -> Result<Vec<u8>, KeyPairError> {
    let mut fields = Reader(der).enter(SEQUENCE).ok_or(MalformedKey)?;
    let scalar =
        fields.take(INTEGER).and_then(|_| fields.take(OCTET_STRING)).ok_or(MalformedKey)?;
    // Some tools drop the scalar's leading zeros, and some add one.
    let digits = &scalar[scalar.iter().take_while(|&&byte| byte == 0).count()..];
    let mut scalar = vec![0; curve.scalar_bytes().checked_sub(digits.len()).ok_or(Mismatch)?];
    scalar.extend_from_slice(digits);
    if !curve.is_pair(&scalar, point) {
        return Err(Mismatch);
    }
    let fields = [
        short_element(INTEGER, &[1]),
        short_element(OCTET_STRING, &scalar),
        short_element(CONTEXT, &short_element(OID, curve.oid())),
    ];
    Ok(short_element(SEQUENCE, &fields.concat()))
}

/// Returns version 1 of PKCS#8, the only one that BoringSSL reads.
fn rebuild_ed25519(der: &[u8], point: &[u8]) -> Result<Vec<u8>, KeyPairError> {
    let seed = Reader(der).only(OCTET_STRING).ok_or(MalformedKey)?.0;
    Ed25519KeyPair::from_seed_and_public_key(seed, point).map_err(|_| Mismatch)?;
    let fields = [
        short_element(INTEGER, &[0]),
        short_element(SEQUENCE, &short_element(OID, ED25519)),
        short_element(OCTET_STRING, der),
    ];
    Ok(short_element(SEQUENCE, &fields.concat()))
}
