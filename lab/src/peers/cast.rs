//! The certificates that fixtures name, made anew for each run.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::ServerConfig;

use crate::{Authority, Certificate};

/// Authorities and certificates, by name.
///
/// | Name | Is |
/// |---|---|
/// | `ca`, `other-ca` | Unrelated root authorities |
/// | `intermediate` | An authority below `ca` |
/// | `cert`, `shared`, `fallback` | Self-signed, for hosts |
/// | `backend` | From `ca`, for `backend.test` and `spiffe://lab/backend`; the pods present it |
/// | `envoy` | From `ca`, for Envoy as a client |
/// | `client` | From `ca`, for `client.test` and `spiffe://lab/client` |
/// | `revoked` | From `ca`, and on its revocation list |
/// | `chained` | From `intermediate`, with that in its chain |
/// | `stranger` | From `other-ca` |
pub struct Cast {
    authorities: BTreeMap<&'static str, Authority>,
    certificates: BTreeMap<&'static str, Certificate>,
}

impl Cast {
    /// Makes all the keys.
    pub fn new() -> Result<Self> {
        let (ca, other) = (Authority::new("ca")?, Authority::new("other-ca")?);
        let intermediate = ca.subordinate("intermediate")?;
        let mut chained = intermediate.issue(&["chained.test"])?;
        chained.cert_pem += &intermediate.cert_pem;
        let certificates = [
            ("cert", Certificate::self_signed(&["cert.test"])?),
            ("shared", Certificate::self_signed(&["shared.test"])?),
            ("fallback", Certificate::self_signed(&["fallback.test"])?),
            ("backend", ca.issue_p256(&["backend.test", "spiffe://lab/backend"])?),
            ("envoy", ca.issue_p256(&["envoy.test"])?),
            ("client", ca.issue(&["client.test", "spiffe://lab/client"])?),
            ("revoked", ca.issue_revoked(&["revoked.test"])?),
            ("chained", chained),
            ("stranger", other.issue(&["stranger.test"])?),
        ];
        let authorities = [("ca", ca), ("other-ca", other), ("intermediate", intermediate)];
        Ok(Self { authorities: authorities.into(), certificates: certificates.into() })
    }

    /// The certificate of that name.
    pub fn certificate(&self, name: &str) -> Result<&Certificate> {
        self.certificates.get(name).with_context(|| format!("there is no certificate {name}"))
    }

    /// Replaces each `${NAME.crt}`, `${NAME.key}` and `${NAME.crl}` with that PEM, in base64.
    pub fn fill(&self, text: &str) -> Result<String> {
        let mut parts = text.split("${");
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (placeholder, rest) = part.split_once('}').context("a ${ is not closed")?;
            filled += &BASE64_STANDARD.encode(self.pem(placeholder)?);
            filled += rest;
        }
        Ok(filled)
    }

    fn pem(&self, placeholder: &str) -> Result<String> {
        let unknown = || format!("there is no placeholder {placeholder}");
        let (name, form) = placeholder.split_once('.').with_context(unknown)?;
        match (self.authorities.get(name), form) {
            (Some(authority), "crt") => Ok(authority.cert_pem.clone()),
            (Some(authority), "crl") => authority.revocations(),
            (None, "crt") => Ok(self.certificate(name)?.cert_pem.clone()),
            (None, "key") => Ok(self.certificate(name)?.key_pem.clone()),
            _ => anyhow::bail!(unknown()),
        }
    }

    pub(crate) fn name_of(&self, der: &[u8]) -> &'static str {
        let known = self.certificates.iter().find(|(_, certificate)| certificate.der == der);
        known.map_or("unknown", |(name, _)| name)
    }

    pub(super) fn backend_config(&self) -> Result<ServerConfig> {
        self.certificate("backend")?.server_config(self.authorities.get("ca"))
    }
}
