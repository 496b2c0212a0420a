//! What BoringSSL asks of every certificate, and what Envoy asks of the leaf.

use std::collections::HashSet;
use std::net::IpAddr;

use super::KeyPairError;
use super::der::*;
use super::key::PublicKey;

const COMMON_NAME: &[u8] = &[0x55, 0x04, 0x03];
const KEY_USAGE: &[u8] = &[0x55, 0x1d, 0x0f];
const SUBJECT_ALT_NAME: &[u8] = &[0x55, 0x1d, 0x11];
const TLS_FEATURE: &[u8] = &[0x2b, 0x06, 0x01, 0x05, 0x05, 0x07, 0x01, 0x18];

/// The parts of a certificate that Envoy looks at.
pub(super) struct Certificate<'a> {
    has_common_name: bool,
    /// Starts with the time at which it expires.
    not_after: Reader<'a>,
    key_algorithm: Reader<'a>,
    key_bits: &'a [u8],
    /// Identifiers and values.
    extensions: Vec<(&'a [u8], Reader<'a>)>,
}

/// Reads the structure of RFC 5280, section 4.1.
pub(super) fn parse(der: &[u8]) -> Option<Certificate<'_>> {
    let mut outer = Reader(der).only(SEQUENCE)?;
    let mut fields = outer.enter(SEQUENCE)?;
    algorithm(&mut outer)?;
    outer.only(BIT_STRING)?;

    let version = match fields.enter(CONTEXT) {
        Some(version) => version.only(INTEGER)?.0,
        None => &[0],
    };
    require(matches!(version, [0..=2]))?;
    fields.take(INTEGER)?;
    algorithm(&mut fields)?;
    name(&mut fields)?;
    let mut validity = fields.enter(SEQUENCE)?;
    time(&mut validity)?;
    let not_after = validity;
    time(&mut validity)?;
    let has_common_name = name(&mut fields)?;
    let mut key = fields.enter(SEQUENCE)?;
    let key_algorithm = algorithm(&mut key)?;
    let key_bits = key.only(BIT_STRING)?.0;
    for unique_id in [0x81, 0x82] {
        if let Some(bits) = fields.take(unique_id) {
            require(version != [0] && well_formed(BIT_STRING, bits))?;
        }
    }
    let mut extensions = Vec::new();
    if let Some(wrapper) = fields.enter(CONTEXT + 3) {
        let mut list = wrapper.only(SEQUENCE).filter(|list| version == [2] && !list.is_empty())?;
        while !list.is_empty() {
            let mut extension = list.enter(SEQUENCE)?;
            let id = extension.take(OID)?;
            extension.take(BOOLEAN);
            extensions.push((id, extension.only(OCTET_STRING)?));
        }
    }
    require(validity.is_empty() && fields.is_empty())?;
    Some(Certificate { has_common_name, not_after, key_algorithm, key_bits, extensions })
}

impl Certificate<'_> {
    /// Its DNS names and IP addresses.
    pub fn names(&self) -> Vec<String> {
        let listed = self.extensions.iter().find(|(id, _)| *id == SUBJECT_ALT_NAME);
        let mut list = listed.and_then(|(_, value)| value.only(SEQUENCE)).unwrap_or(Reader(&[]));
        let spell = |(tag, name): (u8, &[u8])| match tag {
            0x82 => Some(String::from_utf8_lossy(name).to_ascii_lowercase()),
            0x87 => (<[u8; 4]>::try_from(name).map(IpAddr::from))
                .or_else(|_| <[u8; 16]>::try_from(name).map(IpAddr::from))
                .ok()
                .map(|address| address.to_string()),
            _ => None,
        };
        std::iter::from_fn(|| list.any()).filter_map(spell).collect()
    }

    /// Its last moment, in RFC 3339.
    pub fn expiry(&self) -> Option<String> {
        let (tag, text) = { self.not_after }.any()?;
        let century = match (tag, text.first()?) {
            (UTC_TIME, b'5'..) => "19",
            (UTC_TIME, _) => "20",
            _ => "",
        };
        let text = format!("{century}{}", str::from_utf8(text).ok()?);
        let [month, day, hour, minute, second] = [4, 6, 8, 10, 12].map(|at| &text[at..at + 2]);
        Some(format!("{}-{month}-{day}T{hour}:{minute}:{second}Z", &text[..4]))
    }
}

/// Checks that a certificate can be served, and returns its key.
pub(super) fn leaf_key(leaf: &Certificate) -> Result<PublicKey, KeyPairError> {
    let malformed = KeyPairError::MalformedCertificate(1);
    let key = PublicKey::new(leaf.key_algorithm, leaf.key_bits)?;
    let mut named = leaf.has_common_name;
    let mut seen = HashSet::new();
    for &(id, value) in &leaf.extensions {
        match id {
            _ if !seen.insert(id) => return Err(malformed),
            SUBJECT_ALT_NAME => named |= names_a_host(value).ok_or(malformed)?,
            KEY_USAGE => {
                let bits = value.only(BIT_STRING).ok_or(malformed)?.0;
                let signs = bits.get(1).is_some_and(|first| first & 0x80 != 0);
                // BoringSSL holds only elliptic-curve keys to their usage.
                if !signs && matches!(key, PublicKey::Ec { .. }) {
                    return Err(KeyPairError::KeyUsage);
                }
            }
            // The list that holds only `status_request`, which is all that Envoy recognises.
            TLS_FEATURE if value.0 == [SEQUENCE, 3, INTEGER, 1, 5] => {
                return Err(KeyPairError::MustStaple);
            }
            _ => {}
        }
    }
    if named { Ok(key) } else { Err(KeyPairError::Nameless) }
}

/// Whether a list of alternative names has a DNS name or an IP address.
fn names_a_host(value: Reader) -> Option<bool> {
    let mut names = value.only(SEQUENCE)?;
    let mut found = false;
    while !names.is_empty() {
        match names.any()? {
            (0x82, dns) if dns.is_ascii() => found = true,
            (0x87, ip) if matches!(ip.len(), 4 | 16) => found = true,
            // An e-mail address or a URI.
            (0x81 | 0x86, _) => {}
            (0x88, id) => require(well_formed(OID, id))?,
            (0xa0, other_name) => {
                let mut parts = Reader(other_name);
                parts.take(OID)?;
                let mut value = parts.only(CONTEXT)?;
                let (tag, content) = value.any()?;
                let known =
                    matches!(tag, SEQUENCE | OCTET_STRING) || is_attribute_value(tag, content);
                require(known && value.is_empty())?;
            }
            (0xa4, directory_name) => {
                let mut parts = Reader(directory_name);
                name(&mut parts).filter(|_| parts.is_empty())?;
            }
            _ => return None,
        }
    }
    Some(found)
}

pub(super) fn algorithm<'a>(fields: &mut Reader<'a>) -> Option<Reader<'a>> {
    let algorithm = fields.enter(SEQUENCE)?;
    let mut parts = algorithm;
    parts.take(OID)?;
    if !parts.is_empty() {
        require(matches!(parts.any()?, (NULL, []) | (OID | SEQUENCE, _)))?;
    }
    parts.is_empty().then_some(algorithm)
}

/// Consumes a distinguished name, and returns whether it has a common name.
pub(super) fn name(fields: &mut Reader) -> Option<bool> {
    let mut sets = fields.enter(SEQUENCE)?;
    let mut has_common_name = false;
    while !sets.is_empty() {
        let mut set = sets.enter(SET).filter(|set| !set.is_empty())?;
        while !set.is_empty() {
            let mut attribute = set.enter(SEQUENCE)?;
            let id = attribute.take(OID)?;
            let (tag, value) = attribute.any()?;
            require(attribute.is_empty() && is_attribute_value(tag, value))?;
            has_common_name |= id == COMMON_NAME && !value.trim_ascii().is_empty();
        }
    }
    Some(has_common_name)
}

fn is_attribute_value(tag: u8, value: &[u8]) -> bool {
    let wide = |width: usize| {
        let code = |unit: &[u8]| unit.iter().fold(0, |sum, &byte| sum << 8 | u32::from(byte));
        let is_character = |code: u32| {
            char::from_u32(code).is_some()
                && code & 0xfffe != 0xfffe
                && !(0xfdd0..=0xfdef).contains(&code)
        };
        value.chunks(width).all(|unit| unit.len() == width && is_character(code(unit)))
    };
    match tag {
        UTF8_STRING => str::from_utf8(value).is_ok_and(|text| {
            text.chars().all(|c| is_attribute_value(UNIVERSAL_STRING, &u32::from(c).to_be_bytes()))
        }),
        BMP_STRING => wide(2),
        UNIVERSAL_STRING => wide(4),
        NUMERIC_STRING | PRINTABLE_STRING | IA5_STRING => value.is_ascii(),
        T61_STRING | BIT_STRING => true,
        _ => false,
    }
}

/// Consumes a time, which must be a real date, in UTC, with seconds.
pub(super) fn time(fields: &mut Reader) -> Option<()> {
    let (tag, text) = fields.any()?;
    let digits = text.strip_suffix(b"Z").filter(|digits| digits.iter().all(u8::is_ascii_digit))?;
    let pair =
        |i: usize| u32::from(digits[2 * i] - b'0') * 10 + u32::from(digits[2 * i + 1] - b'0');
    let (year, at) = match (tag, digits.len()) {
        // Only leap years matter here, and 1950 to 2049 has the same ones as 2000 to 2099.
        (UTC_TIME, 12) => (2000 + pair(0), 1),
        (GENERALIZED_TIME, 14) => (pair(0) * 100 + pair(1), 2),
        _ => return None,
    };
    let days = match pair(at) {
        2 => 28 + u32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => return None,
    };
    require((1..=days).contains(&pair(at + 1)))?;
    require(pair(at + 2) < 24 && pair(at + 3) < 60 && pair(at + 4) < 60)
}
