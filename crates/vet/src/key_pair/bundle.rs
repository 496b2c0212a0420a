//! Certificates of authorities, and their revocation lists.

use super::certificate::{self, algorithm, name, time};
use super::der::*;
use super::pem::{self, PemError};

const CERTIFICATE: &str = "CERTIFICATE";
const LIST: &str = "X509 CRL";

const ISSUING_DISTRIBUTION_POINT: &[u8] = &[0x55, 0x1d, 0x1c];
const AUTHORITY_KEY_ID: &[u8] = &[0x55, 0x1d, 0x23];

/// Why Envoy could not load a bundle. Holds no byte of the input; positions start at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BundleError {
    /// It is not PEM.
    #[error("it is not valid PEM: {0}")]
    Pem(#[from] PemError),
    /// It has no block with this label.
    #[error("it has no PEM block of type {0}")]
    Empty(&'static str),
    /// A bundle of authorities holds something else.
    #[error("PEM block {0} is not a CERTIFICATE: remove it")]
    NotACertificate(usize),
    /// A block does not parse.
    #[error("PEM block {0} is not valid X.509: have it issued again")]
    Malformed(usize),
}

/// Checks certificates to trust, and returns them as plain PEM.
pub fn authorities(text: &[u8]) -> Result<Vec<u8>, BundleError> {
    let mut plain = Vec::new();
    for (block, position) in pem::decode(text)?.iter().zip(1..) {
        if block.label != CERTIFICATE.as_bytes() {
            return Err(BundleError::NotACertificate(position));
        }
        certificate::parse(&block.der).ok_or(BundleError::Malformed(position))?;
        pem::encode(CERTIFICATE, &block.der, &mut plain);
    }
    if plain.is_empty() { Err(BundleError::Empty(CERTIFICATE)) } else { Ok(plain) }
}

/// Checks revocation lists, and returns them as plain PEM, without blocks of any other type.
pub fn revocation_lists(text: &[u8]) -> Result<Vec<u8>, BundleError> {
    let mut plain = Vec::new();
    for (block, position) in pem::decode(text)?.iter().zip(1..) {
        if block.label == LIST.as_bytes() {
            list(&block.der).ok_or(BundleError::Malformed(position))?;
            pem::encode(LIST, &block.der, &mut plain);
        }
    }
    if plain.is_empty() { Err(BundleError::Empty(LIST)) } else { Ok(plain) }
}

/// Reads the structure of RFC 5280, section 5.1.
fn list(der: &[u8]) -> Option<()> {
    let mut outer = Reader(der).only(SEQUENCE)?;
    let mut fields = outer.enter(SEQUENCE)?;
    algorithm(&mut outer)?;
    outer.only(BIT_STRING)?;

    let may_extend = match fields.take(INTEGER) {
        None | Some([0]) => false,
        Some([1]) => true,
        Some(_) => return None,
    };
    algorithm(&mut fields)?;
    name(&mut fields)?;
    time(&mut fields)?;
    if matches!(fields.0.first(), Some(&(UTC_TIME | GENERALIZED_TIME))) {
        time(&mut fields)?;
    }
    let mut revoked = fields.enter(SEQUENCE).unwrap_or(Reader(&[]));
    while !revoked.is_empty() {
        let mut entry = revoked.enter(SEQUENCE)?;
        entry.take(INTEGER)?;
        time(&mut entry)?;
        if !entry.is_empty() {
            require(may_extend)?;
            extensions(entry)?;
        }
    }
    if let Some(wrapper) = fields.enter(CONTEXT) {
        require(may_extend)?;
        extensions(wrapper)?;
    }
    require(fields.is_empty())
}

/// Reads a list of extensions that ends `holder`. BoringSSL looks inside two of them.
fn extensions(holder: Reader) -> Option<()> {
    let mut list = holder.only(SEQUENCE).filter(|list| !list.is_empty())?;
    let mut seen = Vec::new();
    while !list.is_empty() {
        let mut extension = list.enter(SEQUENCE)?;
        let id = extension.take(OID)?;
        extension.take(BOOLEAN);
        let value = extension.only(OCTET_STRING)?;
        let field_tags: &[u8] = match id {
            ISSUING_DISTRIBUTION_POINT => &[CONTEXT, 0x81, 0x82, 0x83, 0x84, 0x85],
            AUTHORITY_KEY_ID => &[0x80, CONTEXT + 1, 0x82],
            _ => continue,
        };
        require(!seen.contains(&id))?;
        seen.push(id);
        let mut fields = value.only(SEQUENCE)?;
        for &tag in field_tags {
            fields.take(tag);
        }
        require(fields.is_empty())?;
    }
    Some(())
}
