//! The client's side of mutual TLS.

use std::path::Path;

use rustls::ClientConfig;

use crate::files::{Error, Paths, provider};

/// For a client of HTTP/2 that trusts `ca`, and presents `cert`.
pub fn client_tls(ca: &Path, cert: &Path, key: &Path) -> Result<ClientConfig, Error> {
    let paths = Paths { ca: Some(ca.into()), cert: cert.into(), key: key.into() };
    let contents = paths.read()?;
    let (roots, (chain, key)) = (paths.roots(&contents)?, paths.identity(&contents)?);
    let mut config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .and_then(|tls| tls.with_root_certificates(roots).with_client_auth_cert(chain, key))
        .map_err(|error| paths.refusal(error))?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(config)
}
