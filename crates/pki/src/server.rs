//! The server's side of TLS.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};

use crate::files::{Contents, Error, Paths, provider};

/// TLS 1.3, from files that may change at any time.
pub struct ServerTls {
    paths: Paths,
    purpose: Purpose,
    state: Mutex<State>,
}

struct Purpose {
    name: &'static str,
    protocol: &'static [u8],
}

struct State {
    config: Arc<ServerConfig>,
    /// What `config` was built from.
    contents: Contents,
    /// The problem that the log already has.
    reported: Option<String>,
}

impl ServerTls {
    /// For xDS. Reads the CA that clients must chain to, and the server's own chain and key.
    pub fn load(ca: &Path, cert: &Path, key: &Path) -> Result<Self, Error> {
        Self::new(Some(ca), cert, key, Purpose { name: "xDS", protocol: b"h2" })
    }

    /// For metrics, whose clients need a certificate only if there is a `ca`.
    pub fn load_for_metrics(ca: Option<&Path>, cert: &Path, key: &Path) -> Result<Self, Error> {
        Self::new(ca, cert, key, Purpose { name: "metrics", protocol: b"http/1.1" })
    }

    fn new(ca: Option<&Path>, cert: &Path, key: &Path, purpose: Purpose) -> Result<Self, Error> {
        let paths = Paths { ca: ca.map(Into::into), cert: cert.into(), key: key.into() };
        let contents = paths.read()?;
        let config = configure(&paths, &contents, &purpose)?;
        Ok(Self { paths, purpose, state: Mutex::new(State { config, contents, reported: None }) })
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
            tracing::warn!(%error, "keeping the previous {} certificates", self.purpose.name);
        }
        state.reported = problem;
        state.config.clone()
    }

    fn refresh(&self, state: &mut State) -> Result<(), Error> {
        let contents = self.paths.read()?;
        if contents != state.contents {
            state.config = configure(&self.paths, &contents, &self.purpose)?;
            state.contents = contents;
            tracing::info!("reloaded the {} certificates", self.purpose.name);
        }
        Ok(())
    }
}

impl fmt::Debug for ServerTls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerTls").field("paths", &self.paths).finish_non_exhaustive()
    }
}

fn configure(
    paths: &Paths,
    contents: &Contents,
    purpose: &Purpose,
) -> Result<Arc<ServerConfig>, Error> {
    let verifier = match &paths.ca {
        Some(ca) => {
            WebPkiClientVerifier::builder_with_provider(paths.roots(contents)?.into(), provider())
                .build()
                .map_err(|_| Error::Certificates(ca.clone()))?
        }
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let (chain, key) = paths.identity(contents)?;
    assemble(verifier, chain, key, purpose.protocol).map_err(|error| paths.refusal(error))
}

pub(crate) fn assemble(
    verifier: Arc<dyn ClientCertVerifier>,
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
    protocol: &[u8],
) -> Result<Arc<ServerConfig>, rustls::Error> {
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_client_cert_verifier(verifier)
        .with_single_cert(chain, key)?;
    config.alpn_protocols = vec![protocol.to_vec()];
    // A resumed session skips the check of the client's certificate, which may since have
    // expired or lost its CA. Connections last for hours, so resuming would save nothing.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config))
}
