//! What the Envoys of one Gateway show the control plane.

use std::time::{Duration, SystemTime};

use rcgen::ExtendedKeyUsagePurpose::ClientAuth;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::sign::CertifiedKey;

use super::authority::LEAF_LIFETIME;
use super::{Authority, DAY, Error};
use crate::files::provider;

/// Follows the UID in a certificate's one name.
const SUFFIX: &str = ".uid.isoline.internal";
/// An identity is replaced with this much of its life left, which is how long the control plane
/// may then be away.
const RESERVE: Duration = LEAF_LIFETIME.saturating_sub(DAY.saturating_mul(10));

/// A certificate and its key, as PEM.
#[derive(Clone, PartialEq)]
pub struct Identity {
    /// The certificate.
    pub certificate: String,
    /// The private key.
    pub key: String,
}

impl Identity {
    /// The certificate, if there is exactly one and the key is its own.
    pub(super) fn leaf(&self) -> Option<CertificateDer<'static>> {
        let chain = CertificateDer::pem_slice_iter(self.certificate.as_bytes());
        let [leaf] = <[_; 1]>::try_from(chain.collect::<Result<Vec<_>, _>>().ok()?).ok()?;
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).ok()?;
        CertifiedKey::from_der(vec![leaf.clone()], key, &provider()).ok()?;
        Some(leaf)
    }
}

/// The UID of the Gateway that `certificate` is for. Means something only once the certificate has
/// passed the checks of a [`GatewayTrust`](super::GatewayTrust).
pub fn uid_of(certificate: &CertificateDer<'_>) -> Option<String> {
    let parsed = webpki::EndEntityCert::try_from(certificate).ok()?;
    let mut names = parsed.valid_dns_names();
    let uid = names.next()?.strip_suffix(SUFFIX)?;
    (names.next().is_none() && is_uid(uid)).then(|| uid.into())
}

fn is_uid(text: &str) -> bool {
    !text.contains(['.', '*']) && isoline_vet::host(text).is_ok()
}

impl Authority {
    /// A new identity for the Gateway with this `uid`.
    pub fn issue(&self, uid: &str, now: SystemTime) -> Result<Identity, Error> {
        if !is_uid(uid) {
            return Err(Error::Uid(uid.into()));
        }
        let (certificate, key) = self.current.sign(&format!("{uid}{SUFFIX}"), ClientAuth, now)?;
        Ok(Identity { certificate: certificate.pem(), key: key.serialize_pem() })
    }

    /// Whether `identity` can stay: it is for `uid`, from the CA that now signs, with its own key,
    /// and far from its end.
    pub fn would_keep(&self, identity: &Identity, uid: &str, now: SystemTime) -> bool {
        let check = || {
            let leaf = identity.leaf()?;
            let lasts = [now, now + RESERVE].map(|at| self.current.vouches_for_client(&leaf, at));
            Some(lasts == [true; 2] && uid_of(&leaf)? == uid)
        };
        check().unwrap_or(false)
    }
}
