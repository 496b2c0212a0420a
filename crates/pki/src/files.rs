//! The PEM files of one end of a connection.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

/// Why the files do not make a TLS configuration. PEM errors are left out: they quote the file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file cannot be read.
    #[error("cannot read {0}: {1}")]
    Read(PathBuf, io::Error),
    /// The CA file or the certificate file has no certificate, or a damaged one.
    #[error("{0} must hold one or more intact PEM certificates")]
    Certificates(PathBuf),
    /// The key file has no key.
    #[error("{0} must hold an unencrypted PEM private key")]
    Key(PathBuf),
    /// The key is not that of the certificate.
    #[error("the key in {1} does not match the first certificate in {0}")]
    Mismatch(PathBuf, PathBuf),
    /// rustls refuses the certificate or the key.
    #[error(
        "cannot use {0} with its key (it takes X.509 v3 with RSA of 2048 to 4096 bits, P-256, \
         P-384 or Ed25519): {1}"
    )]
    Unsupported(PathBuf, rustls::Error),
}

#[derive(Debug)]
pub struct Paths {
    /// Absent if the other end is not checked.
    pub ca: Option<PathBuf>,
    pub cert: PathBuf,
    pub key: PathBuf,
}

#[derive(PartialEq)]
pub struct Contents {
    ca: Vec<u8>,
    cert: Vec<u8>,
    key: Vec<u8>,
}

pub fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
    Arc::new(rustls::crypto::ring::default_provider())
}

impl Paths {
    pub fn read(&self) -> Result<Contents, Error> {
        let read = |path: &PathBuf| fs::read(path).map_err(|e| Error::Read(path.clone(), e));
        let ca = self.ca.as_ref().map(read).transpose()?.unwrap_or_default();
        Ok(Contents { ca, cert: read(&self.cert)?, key: read(&self.key)? })
    }

    pub fn roots(&self, contents: &Contents) -> Result<RootCertStore, Error> {
        let mut roots = RootCertStore::empty();
        if let Some(ca) = &self.ca {
            roots.add_parsable_certificates(certificates(ca, &contents.ca)?);
        }
        Ok(roots)
    }

    pub fn identity(
        &self,
        contents: &Contents,
    ) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>), Error> {
        let chain = certificates(&self.cert, &contents.cert)?;
        let key = PrivateKeyDer::from_pem_slice(&contents.key);
        Ok((chain, key.map_err(|_| Error::Key(self.key.clone()))?))
    }

    pub fn refusal(&self, error: rustls::Error) -> Error {
        match error {
            rustls::Error::InconsistentKeys(_) => {
                Error::Mismatch(self.cert.clone(), self.key.clone())
            }
            other => Error::Unsupported(self.cert.clone(), other),
        }
    }
}

fn certificates(path: &Path, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(all) if !all.is_empty() => Ok(all),
        _ => Err(Error::Certificates(path.into())),
    }
}
