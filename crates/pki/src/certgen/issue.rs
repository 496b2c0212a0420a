//! Keys and certificates.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rcgen::KeyUsagePurpose::{DigitalSignature, KeyCertSign, KeyEncipherment};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair,
};
use rsa::pkcs1::{EncodeRsaPrivateKey, LineEnding};
use rsa::pkcs8::EncodePrivateKey;

use super::Error;

const KEY_BITS: usize = 2048;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// The end of the year 9999.
const LATEST: Duration = Duration::from_secs(253_402_300_799);
const SERIAL_NUMBER_ATTRIBUTE: [u64; 4] = [2, 5, 4, 5];

/// Everything that both ends need, as PEM.
pub struct Certificates {
    /// The namespace in the certificates' names.
    pub namespace: String,
    /// The CA's certificate.
    pub ca: String,
    /// The server's pair. Envoy's bootstrap expects the name `contour`.
    pub contour: Pair,
    /// The client's pair.
    pub envoy: Pair,
}

/// A certificate and its PKCS#1 key.
pub struct Pair {
    /// The certificate.
    pub certificate: String,
    /// The private key.
    pub key: String,
}

impl Certificates {
    /// Makes new keys, and certificates valid from a day before `now` (clocks differ) until `days`
    /// after it.
    pub fn generate(namespace: &str, days: u32, now: SystemTime) -> Result<Self, Error> {
        if namespace.contains('.') || isoline_vet::host(namespace).is_err() {
            return Err(Error::Namespace(namespace.into()));
        }
        let now = now.duration_since(UNIX_EPOCH).unwrap_or_default();
        let end = now.checked_add(DAY * days).filter(|&end| end <= LATEST);
        let epoch = rcgen::date_time_ymd(1970, 1, 1);
        let mut template = CertificateParams::default();
        template.not_after = epoch + end.ok_or(Error::Lifetime(days))?;
        template.not_before = epoch + now.saturating_sub(DAY);
        template.distinguished_name = DistinguishedName::new();

        let (ca_key, _) = new_key()?;
        let mut ca = template.clone();
        ca.distinguished_name.push(DnType::CommonName, "Isoline");
        // Two generations in one bundle, as during a rotation, should not share a subject.
        let generation = rcgen::DnValue::PrintableString(now.as_nanos().to_string().try_into()?);
        ca.distinguished_name.push(DnType::from_oid(&SERIAL_NUMBER_ATTRIBUTE), generation);
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.key_usages = vec![DigitalSignature, KeyCertSign];
        let issuer = Issuer::from_params(&ca, &ca_key);
        Ok(Self {
            namespace: namespace.into(),
            ca: ca.self_signed(&ca_key)?.pem(),
            contour: issue("contour", namespace, template.clone(), &issuer)?,
            envoy: issue("envoy", namespace, template, &issuer)?,
        })
    }
}

/// Leaves out extended key usage, as Contour does: tools use either pair as a client.
fn issue(
    service: &str,
    namespace: &str,
    mut params: CertificateParams,
    issuer: &Issuer<'_, &KeyPair>,
) -> Result<Pair, Error> {
    let qualified = ["", ".svc", ".svc.cluster.local"].map(|s| format!("{service}.{namespace}{s}"));
    for name in [service.to_owned()].into_iter().chain(qualified) {
        params.subject_alt_names.push(rcgen::SanType::DnsName(name.try_into()?));
    }
    params.distinguished_name.push(DnType::CommonName, service);
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![DigitalSignature, KeyEncipherment];
    params.use_authority_key_identifier_extension = true;
    let (public, key) = new_key()?;
    Ok(Pair { certificate: params.signed_by(&public, issuer)?.pem(), key })
}

/// Returns one key twice: for ring to sign with, and as PEM.
fn new_key() -> Result<(KeyPair, String), Error> {
    let key = rsa::PrivateKey::new(&mut getrandom::SysRng, KEY_BITS)?;
    let pkcs8 = key.to_pkcs8_der().map_err(rsa::Error::from)?;
    let pem = key.to_pkcs1_pem(LineEnding::LF).map_err(rsa::Error::from)?;
    Ok((KeyPair::try_from(pkcs8.as_bytes())?, pem.to_string()))
}
