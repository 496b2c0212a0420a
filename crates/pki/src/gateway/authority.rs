//! The CA, and its rotation.
//!
//! Whoever checks a certificate learns of a new CA a week before it signs, and trusts the old one
//! for a week after. Each wait counts from when its step was taken, so no outage skips one.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rcgen::KeyUsagePurpose::{DigitalSignature, KeyCertSign};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, SanType,
};
use rustls::pki_types::{CertificateDer, UnixTime, pem::PemObject};

use super::{DAY, Error, SERVER_NAME};
use crate::files::provider;

/// Far longer than it signs, so that a control plane that was off for years can still rotate it.
const LIFETIME: Duration = DAY.saturating_mul(3650);
const SERVICE: Duration = DAY.saturating_mul(365);
const OVERLAP: Duration = DAY.saturating_mul(7);
/// Of the certificates for provisioned Gateways.
pub(super) const LEAF_LIFETIME: Duration = DAY.saturating_mul(30);

const CURRENT: [&str; 2] = ["current.crt", "current.key"];
const NEXT: [&str; 2] = ["next.crt", "next.key"];
const PREVIOUS: &str = "previous.crt";
const SINCE: &str = "since";

/// The CA that signs, and any that is trusted beside it.
#[derive(Clone, PartialEq)]
pub struct Authority {
    pub(super) current: Signer,
    phase: Phase,
    /// When the phase began, since the epoch.
    since: Duration,
}

#[derive(Clone, PartialEq)]
enum Phase {
    Steady,
    /// This one is about to sign.
    Announcing(Signer),
    /// This certificate has stopped signing.
    Retiring(String),
}

/// One CA, as PEM.
#[derive(Clone, PartialEq)]
pub(super) struct Signer {
    pub certificate: String,
    key: String,
}

impl Authority {
    /// A new CA.
    pub fn generate(now: SystemTime) -> Result<Self, Error> {
        Ok(Self { current: Signer::generate(now)?, phase: Phase::Steady, since: seconds(now) })
    }

    /// Reads the entries that [`entries`](Self::entries) gave, and checks that they can sign.
    pub fn read(entry: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let since = entry(SINCE).and_then(|text| text.trim().parse::<u32>().ok());
        let since = Duration::from_secs(since.ok_or(Error::Damaged(SINCE))?.into());
        let signer = |[certificate, key]: [&'static str; 2]| {
            let signer = Signer {
                certificate: entry(certificate).ok_or(Error::Damaged(certificate))?,
                key: entry(key).ok_or(Error::Damaged(key))?,
            };
            let then = UNIX_EPOCH + since;
            let trial = signer.sign(SERVER_NAME, ExtendedKeyUsagePurpose::ClientAuth, then);
            let (trial, _) = trial.map_err(|_| Error::Damaged(key))?;
            match signer.vouches_for_client(trial.der(), then) {
                true => Ok(signer),
                false => Err(Error::Damaged(certificate)),
            }
        };
        let phase = match (entry(NEXT[0]), entry(PREVIOUS)) {
            (Some(_), _) => Phase::Announcing(signer(NEXT)?),
            (None, Some(previous)) => {
                let der = CertificateDer::from_pem_slice(previous.as_bytes()).ok();
                let sound = der.is_some_and(|der| webpki::anchor_from_trusted_cert(&der).is_ok());
                Phase::Retiring(sound.then_some(previous).ok_or(Error::Damaged(PREVIOUS))?)
            }
            (None, None) => Phase::Steady,
        };
        Ok(Self { current: signer(CURRENT)?, phase, since })
    }

    /// The stored form, keys included.
    pub fn entries(&self) -> Vec<(&'static str, String)> {
        let pair = |names: [&'static str; 2], signer: &Signer| {
            [(names[0], signer.certificate.clone()), (names[1], signer.key.clone())]
        };
        let mut entries = vec![(SINCE, self.since.as_secs().to_string())];
        entries.extend(pair(CURRENT, &self.current));
        match &self.phase {
            Phase::Steady => {}
            Phase::Announcing(next) => entries.extend(pair(NEXT, next)),
            Phase::Retiring(previous) => entries.push((PREVIOUS, previous.clone())),
        }
        entries
    }

    /// When the next step of its rotation is due.
    pub fn due(&self) -> SystemTime {
        UNIX_EPOCH + self.since + if self.phase == Phase::Steady { SERVICE } else { OVERLAP }
    }

    /// What it becomes by the step that is due, if one is.
    pub fn advanced(&self, now: SystemTime) -> Result<Option<Self>, Error> {
        if now < self.due() {
            return Ok(None);
        }
        let current = self.current.clone();
        let (current, phase) = match &self.phase {
            Phase::Steady => (current, Phase::Announcing(Signer::generate(now)?)),
            Phase::Announcing(next) => (next.clone(), Phase::Retiring(current.certificate)),
            Phase::Retiring(_) => (current, Phase::Steady),
        };
        Ok(Some(Self { current, phase, since: seconds(now) }))
    }

    /// The certificates to trust, as PEM.
    pub fn bundle(&self) -> String {
        let other = match &self.phase {
            Phase::Steady => "",
            Phase::Announcing(next) => &next.certificate,
            Phase::Retiring(previous) => previous,
        };
        [&self.current.certificate, other].concat()
    }
}

impl Signer {
    fn generate(now: SystemTime) -> Result<Self, Error> {
        let key = KeyPair::generate()?;
        let certificate = dated(describe(&key), now, LIFETIME).self_signed(&key)?.pem();
        Ok(Self { certificate, key: key.serialize_pem() })
    }

    /// A new key, and a certificate for it that is good for one `name` and one `purpose`.
    pub fn sign(
        &self,
        name: &str,
        purpose: ExtendedKeyUsagePurpose,
        now: SystemTime,
    ) -> Result<(rcgen::Certificate, KeyPair), Error> {
        self.sign_for(name, purpose, now, LEAF_LIFETIME)
    }

    /// As [`sign`](Self::sign), with another lifetime.
    pub fn sign_for(
        &self,
        name: &str,
        purpose: ExtendedKeyUsagePurpose,
        now: SystemTime,
        lifetime: Duration,
    ) -> Result<(rcgen::Certificate, KeyPair), Error> {
        let own = KeyPair::from_pem(&self.key)?;
        let issuer = Issuer::new(describe(&own), own);
        let mut params = dated(CertificateParams::default(), now, lifetime);
        params.distinguished_name = named("Isoline xDS");
        params.subject_alt_names = vec![SanType::DnsName(name.try_into()?)];
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![DigitalSignature];
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok((params.signed_by(&key, &issuer)?, key))
    }

    /// Whether it signed `certificate`, which a client may show at `time`.
    pub fn vouches_for_client(&self, certificate: &CertificateDer<'_>, time: SystemTime) -> bool {
        self.vouches(certificate, &ExtendedKeyUsagePurpose::ClientAuth, time)
    }

    /// Whether it signed `certificate`, which is good for `purpose` at `time`.
    pub fn vouches(
        &self,
        certificate: &CertificateDer<'_>,
        purpose: &ExtendedKeyUsagePurpose,
        time: SystemTime,
    ) -> bool {
        let check = || {
            let own = CertificateDer::from_pem_slice(self.certificate.as_bytes()).ok()?;
            let anchors = [webpki::anchor_from_trusted_cert(&own).ok()?];
            let algorithms = provider().signature_verification_algorithms.all;
            let time = UnixTime::since_unix_epoch(seconds(time));
            let usage = match purpose {
                ExtendedKeyUsagePurpose::ServerAuth => webpki::KeyUsage::server_auth(),
                _ => webpki::KeyUsage::client_auth(),
            };
            let leaf = webpki::EndEntityCert::try_from(certificate).ok()?;
            Some(leaf.verify_for_usage(algorithms, &anchors, &[], time, usage, None, None).is_ok())
        };
        check().unwrap_or(false)
    }
}

/// A CA's certificate, but for its dates. It follows from the key, so signing parses none, and two
/// CAs in one bundle never share a subject.
fn describe(key: &KeyPair) -> CertificateParams {
    let mark = key.public_key_raw().iter().skip(1).take(8).map(|byte| format!("{byte:02x}"));
    let mut params = CertificateParams::default();
    params.distinguished_name = named(&format!("Isoline gateways {}", mark.collect::<String>()));
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![DigitalSignature, KeyCertSign];
    params
}

fn named(common_name: &str) -> DistinguishedName {
    let mut name = DistinguishedName::new();
    name.push(DnType::CommonName, common_name);
    name
}

/// Valid from a day ago, since clocks differ.
fn dated(mut params: CertificateParams, now: SystemTime, lifetime: Duration) -> CertificateParams {
    let epoch = rcgen::date_time_ymd(1970, 1, 1);
    params.not_before = epoch + seconds(now).saturating_sub(DAY);
    params.not_after = epoch + seconds(now) + lifetime;
    params
}

fn seconds(time: SystemTime) -> Duration {
    Duration::from_secs(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs())
}
