//! The server's side of mutual TLS.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

use parking_lot::Mutex;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::{RootCertStore, ServerConfig};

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
        "cannot serve {0} with its key (it takes X.509 v3 with RSA of 2048 to 4096 bits, P-256, \
         P-384 or Ed25519): {1}"
    )]
    Unsupported(PathBuf, rustls::Error),
}

/// TLS 1.3 that requires a client certificate, from three files that may change at any time.
pub struct ServerTls {
    paths: Paths,
    state: Mutex<State>,
}

#[derive(Debug)]
struct Paths {
    ca: PathBuf,
    cert: PathBuf,
    key: PathBuf,
}

#[derive(PartialEq)]
struct Contents {
    ca: Vec<u8>,
    cert: Vec<u8>,
    key: Vec<u8>,
}

struct State {
    config: Arc<ServerConfig>,
    /// What `config` was built from.
    contents: Contents,
    /// The problem that the log already has.
    reported: Option<String>,
}

impl ServerTls {
    /// Reads the CA that clients must chain to, and the server's own chain and key.
    pub fn load(ca: &Path, cert: &Path, key: &Path) -> Result<Self, Error> {
        let paths = Paths { ca: ca.into(), cert: cert.into(), key: key.into() };
        let contents = paths.read()?;
        let config = paths.configure(&contents)?;
        Ok(Self { paths, state: Mutex::new(State { config, contents, reported: None }) })
    }

    /// The configuration for one new connection: that of the files, or the last good one.
    ///
    /// Reads the files each time. That costs far less than the handshake, and unlike timestamps or
    /// notifications it cannot miss a change.
    pub fn current(&self) -> Arc<ServerConfig> {
        let mut state = self.state.lock();
        let problem = self.refresh(&mut state).err().map(|error| error.to_string());
        if let Some(error) = &problem
            && problem != state.reported
        {
            tracing::warn!(%error, "keeping the previous xDS certificates");
        }
        state.reported = problem;
        state.config.clone()
    }

    fn refresh(&self, state: &mut State) -> Result<(), Error> {
        let contents = self.paths.read()?;
        if contents != state.contents {
            state.config = self.paths.configure(&contents)?;
            state.contents = contents;
            tracing::info!("reloaded the xDS certificates");
        }
        Ok(())
    }
}

impl fmt::Debug for ServerTls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerTls").field("paths", &self.paths).finish_non_exhaustive()
    }
}

impl Paths {
    fn read(&self) -> Result<Contents, Error> {
        let read = |path: &PathBuf| fs::read(path).map_err(|e| Error::Read(path.clone(), e));
        Ok(Contents { ca: read(&self.ca)?, cert: read(&self.cert)?, key: read(&self.key)? })
    }

    fn configure(&self, contents: &Contents) -> Result<Arc<ServerConfig>, Error> {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(&self.ca, &contents.ca)?);
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
            .build()
            .map_err(|_| Error::Certificates(self.ca.clone()))?;
        let chain = certificates(&self.cert, &contents.cert)?;
        let key = PrivateKeyDer::from_pem_slice(&contents.key)
            .map_err(|_| Error::Key(self.key.clone()))?;

        let mut config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&rustls::version::TLS13])
            .and_then(|tls| tls.with_client_cert_verifier(verifier).with_single_cert(chain, key))
            .map_err(|error| match error {
                rustls::Error::InconsistentKeys(_) => {
                    Error::Mismatch(self.cert.clone(), self.key.clone())
                }
                other => Error::Unsupported(self.cert.clone(), other),
            })?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        // A resumed session skips the check of the client's certificate, which may since have
        // expired or lost its CA. Connections last for hours, so resuming would save nothing.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config))
    }
}

fn certificates(path: &Path, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(all) if !all.is_empty() => Ok(all),
        _ => Err(Error::Certificates(path.into())),
    }
}
