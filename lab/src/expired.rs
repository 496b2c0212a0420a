//! A certificate that somebody forgot to renew.

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, date_time_ymd};

use crate::Certificate;

impl Certificate {
    /// A chain of an expired certificate for `name`, and then its issuer's, which is still valid.
    pub fn expired(name: &str) -> Result<Self> {
        let (issuer_key, key) = (KeyPair::generate()?, KeyPair::generate()?);
        let mut issuer = CertificateParams::default();
        issuer.distinguished_name.push(DnType::CommonName, "intermediate");
        issuer.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer_pem = issuer.self_signed(&issuer_key)?.pem();
        let mut leaf = CertificateParams::new([name.to_owned()])?;
        leaf.not_after = date_time_ymd(2001, 1, 1);
        let leaf = leaf.signed_by(&key, &Issuer::new(issuer, issuer_key))?;
        let der = leaf.der().to_vec();
        Ok(Self { cert_pem: leaf.pem() + &issuer_pem, key_pem: key.serialize_pem(), der })
    }
}
