//! Throwaway certificates, and the TLS settings that the lab's clients and servers use.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, DnType,
    ExtendedKeyUsagePurpose, IsCa, Issuer, KeyIdMethod, KeyPair, RevokedCertParams, SanType,
    date_time_ymd,
};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme};

use crate::TlsVersion;

/// The serial number of every certificate that [`Authority::revocations`] lists.
const REVOKED: u64 = 13;

/// A certificate and its ECDSA key.
#[derive(Clone)]
pub struct Certificate {
    /// The certificate as PEM.
    pub cert_pem: String,
    /// The private key as PEM.
    pub key_pem: String,
    /// The certificate as DER, to compare with [`Response::certificate`](crate::Response).
    pub der: Vec<u8>,
}

/// A certificate authority.
pub struct Authority {
    /// Its own certificate as PEM.
    pub cert_pem: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Certificate {
    /// A new certificate for these DNS names or IP addresses, signed by itself.
    pub fn self_signed(names: &[&str]) -> Result<Self> {
        let key = KeyPair::generate()?;
        Ok(Self::new(&leaf(names)?.self_signed(&key)?, &key))
    }

    fn new(certificate: &rcgen::Certificate, key: &KeyPair) -> Self {
        let der = certificate.der().to_vec();
        Self { cert_pem: certificate.pem(), key_pem: key.serialize_pem(), der }
    }

    fn chain_and_key(&self) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
        let chain = CertificateDer::pem_slice_iter(self.cert_pem.as_bytes());
        let key = PrivateKeyDer::from_pem_slice(self.key_pem.as_bytes())?;
        Ok((chain.collect::<Result<_, _>>()?, key))
    }

    /// With `clients`, the server asks for a certificate from that authority, but needs none.
    pub(crate) fn server_config(&self, clients: Option<&Authority>) -> Result<ServerConfig> {
        let mut verifier = WebPkiClientVerifier::no_client_auth();
        if let Some(authority) = clients {
            let mut roots = RootCertStore::empty();
            roots.add(CertificateDer::from_pem_slice(authority.cert_pem.as_bytes())?)?;
            let builder =
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider().into());
            verifier = builder.allow_unauthenticated().build()?;
        }
        let (chain, key) = self.chain_and_key()?;
        let mut config = ServerConfig::builder_with_provider(provider().into())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, key)?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(config)
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificate").field("cert_pem", &self.cert_pem).finish_non_exhaustive()
    }
}

impl Authority {
    /// A new authority with this common name.
    pub fn new(name: &str) -> Result<Self> {
        let (params, key) = (authority(name), KeyPair::generate()?);
        let cert_pem = params.self_signed(&key)?.pem();
        Ok(Self { cert_pem, issuer: Issuer::new(params, key) })
    }

    /// A new authority below this one.
    pub fn subordinate(&self, name: &str) -> Result<Self> {
        let (params, key) = (authority(name), KeyPair::generate()?);
        let cert_pem = params.signed_by(&key, &self.issuer)?.pem();
        Ok(Self { cert_pem, issuer: Issuer::new(params, key) })
    }

    /// A new server and client certificate for these DNS names, IP addresses or URIs.
    pub fn issue(&self, names: &[&str]) -> Result<Certificate> {
        self.sign(&leaf(names)?, &KeyPair::generate()?)
    }

    /// Like [`issue`](Self::issue), on the only curve that Envoy takes from a TLS 1.2 upstream.
    pub fn issue_p256(&self, names: &[&str]) -> Result<Certificate> {
        self.sign(&leaf(names)?, &KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
    }

    /// Like [`issue`](Self::issue), but [`revocations`](Self::revocations) lists the certificate.
    pub fn issue_revoked(&self, names: &[&str]) -> Result<Certificate> {
        let mut params = leaf(names)?;
        params.serial_number = Some(REVOKED.into());
        self.sign(&params, &KeyPair::generate()?)
    }

    /// Its certificate revocation list, as PEM.
    pub fn revocations(&self) -> Result<String> {
        let long_ago = date_time_ymd(2020, 1, 1);
        let list = CertificateRevocationListParams {
            this_update: long_ago,
            next_update: date_time_ymd(2120, 1, 1),
            crl_number: 1.into(),
            issuing_distribution_point: None,
            revoked_certs: vec![RevokedCertParams {
                serial_number: REVOKED.into(),
                revocation_time: long_ago,
                reason_code: None,
                invalidity_date: None,
            }],
            key_identifier_method: KeyIdMethod::Sha256,
        };
        Ok(list.signed_by(&self.issuer)?.pem()?)
    }

    fn sign(&self, params: &CertificateParams, key: &KeyPair) -> Result<Certificate> {
        Ok(Certificate::new(&params.signed_by(key, &self.issuer)?, key))
    }
}

fn authority(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

fn leaf(names: &[&str]) -> Result<CertificateParams> {
    let (uris, hosts): (Vec<_>, Vec<_>) =
        names.iter().map(|&name| name.to_owned()).partition(|name| name.contains("://"));
    let mut params = CertificateParams::new(hosts)?;
    for uri in uris {
        params.subject_alt_names.push(SanType::URI(uri.try_into()?));
    }
    if let Some(&first) = names.first() {
        params.distinguished_name.push(DnType::CommonName, first);
    }
    params.extended_key_usages =
        vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    Ok(params)
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, which tests do not need")]
fn provider() -> CryptoProvider {
    crypto::ring::default_provider()
}

/// What a client offers in a handshake.
#[derive(Clone, Debug, Default)]
pub(crate) struct ClientTls {
    pub identity: Option<Certificate>,
    pub version: Option<TlsVersion>,
}

/// Settings that accept any certificate whose key the server holds. Tests judge the certificate.
pub(crate) fn client_config(alpn: &[u8], offer: &ClientTls) -> Result<ClientConfig> {
    let versions = match offer.version {
        None => rustls::DEFAULT_VERSIONS.to_vec(),
        Some(TlsVersion::V1_2) => vec![&rustls::version::TLS12],
        Some(TlsVersion::V1_3) => vec![&rustls::version::TLS13],
    };
    let provider = provider();
    let verifier = AnyCertificate(provider.signature_verification_algorithms);
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_protocol_versions(&versions)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match offer.identity.as_ref().map(Certificate::chain_and_key).transpose()? {
        Some((chain, key)) => builder.with_client_auth_cert(chain, key)?,
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![alpn.into()];
    Ok(config)
}

#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _leaf: &CertificateDer<'_>,
        _chain: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, leaf, signed, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, leaf, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
