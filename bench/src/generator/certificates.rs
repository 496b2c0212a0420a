//! The contents of TLS Secrets.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use isoline_lab::Authority;
use rcgen::{
    BasicConstraints, CertificateParams, CustomExtension, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair,
};
use rsa::pkcs8::EncodePrivateKey;
use serde_json::{Value, json};

/// Under the enterprise number that RFC 5612 reserves for examples.
const FILLER_OID: [u64; 8] = [1, 3, 6, 1, 4, 1, 32473, 1];
/// A public authority adds about this much in policies, URLs and transparency proofs.
const FILLER_BYTES: usize = 500;

static ECDSA: LazyLock<Result<Authority>> = LazyLock::new(|| Authority::new("Benchmark CA"));
static RSA: LazyLock<Result<RsaChain>> = LazyLock::new(RsaChain::new);

/// The sort of certificate that a host has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    /// A P-256 leaf alone, with a key of its own.
    Ecdsa,
    /// An RSA 2048 leaf and two intermediates. Making RSA keys is slow, so all share one.
    RsaChain,
}

impl Keys {
    /// The `data` of a Secret with a new certificate for `name`.
    pub fn secret_data(self, name: &str) -> Result<Value> {
        let failed = |error: &anyhow::Error| anyhow!("cannot make an authority: {error:#}");
        let (chain, key) = match self {
            Self::Ecdsa => {
                let issued = ECDSA.as_ref().map_err(failed)?.issue(&[name])?;
                (issued.cert_pem, issued.key_pem)
            }
            Self::RsaChain => RSA.as_ref().map_err(failed)?.issue(name)?,
        };
        Ok(
            json!({"tls.crt": BASE64_STANDARD.encode(chain), "tls.key": BASE64_STANDARD.encode(key)}),
        )
    }
}

struct RsaChain {
    issuer: Issuer<'static, KeyPair>,
    intermediates: String,
}

impl RsaChain {
    fn new() -> Result<Self> {
        let pkcs8 = rsa::PrivateKey::new(&mut getrandom::SysRng, 2048)?.to_pkcs8_der()?;
        let key = || KeyPair::try_from(pkcs8.as_bytes());
        let authority = |name| {
            let is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            let mut params = params(name, Vec::new())?;
            params.is_ca = is_ca;
            anyhow::Ok(params)
        };
        let mut issuer = Issuer::new(authority("Benchmark root")?, key()?);
        let mut intermediates = String::new();
        for name in ["Benchmark cross-signed CA", "Benchmark issuing CA"] {
            let params = authority(name)?;
            intermediates.insert_str(0, &params.signed_by(&key()?, &issuer)?.pem());
            issuer = Issuer::new(params, key()?);
        }
        Ok(Self { issuer, intermediates })
    }

    /// A chain and its key, as PEM.
    fn issue(&self, name: &str) -> Result<(String, String)> {
        let mut params = params(name, vec![name.into()])?;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = self.issuer.key();
        Ok((params.signed_by(key, &self.issuer)?.pem() + &self.intermediates, key.serialize_pem()))
    }
}

fn params(common_name: &str, hosts: Vec<String>) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    let filler = std::iter::repeat_with(|| fastrand::u8(..)).take(FILLER_BYTES).collect();
    params.custom_extensions.push(CustomExtension::from_oid_content(&FILLER_OID, filler));
    Ok(params)
}
