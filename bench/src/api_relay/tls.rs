//! The relay's two TLS ends.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use isoline_lab::{Certificate, Value};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// Makes a kubeconfig trust `identity`, and returns the authority that it trusted before.
pub fn swap_authority(
    kubeconfig: &Path,
    identity: &Certificate,
) -> Result<CertificateDer<'static>> {
    let mut config: Value = serde_json::from_slice(&fs::read(kubeconfig)?)?;
    let setting = config.pointer_mut("/clusters/0/cluster/certificate-authority");
    let setting = setting.context("the kubeconfig names no certificate authority")?;
    let before = CertificateDer::from_pem_file(setting.as_str().unwrap_or_default())?;
    let path = kubeconfig.with_extension("crt");
    fs::write(&path, &identity.cert_pem)?;
    *setting = path.to_string_lossy().into();
    fs::write(kubeconfig, config.to_string())?;
    Ok(before)
}

pub fn acceptor(identity: Certificate) -> Result<TlsAcceptor> {
    let key = PrivateKeyDer::from_pem_slice(identity.key_pem.as_bytes())?;
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![identity.der.into()], key)?;
    Ok(Arc::new(config).into())
}

pub fn connector(authority: CertificateDer<'_>) -> Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add(authority)?;
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, which loopback does not need")]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
