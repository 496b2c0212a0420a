//! The server's side, for Gateways' Envoys.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use rcgen::ExtendedKeyUsagePurpose::ServerAuth;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, pem::PemObject};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

use super::{Authority, DAY, Error, SERVER_NAME};
use crate::files::provider;
use crate::server::assemble;

/// A replica's view of the CA, and its own certificate from it. Clones share both.
#[derive(Clone, Default)]
pub struct GatewayTrust(Arc<Mutex<Option<State>>>);

struct State {
    authority: Authority,
    config: Arc<ServerConfig>,
    issued: SystemTime,
}

impl GatewayTrust {
    /// Uses `authority` from the next connection.
    pub fn follow(&self, authority: &Authority, now: SystemTime) -> Result<(), Error> {
        let mut state = self.0.lock();
        if state.as_ref().is_none_or(|state| state.authority != *authority) {
            let config = configure(authority, now)?;
            *state = Some(State { authority: authority.clone(), config, issued: now });
        }
        Ok(())
    }

    /// The configuration for one new connection, once there is a CA. It admits only clients with
    /// an [`Identity`](super::Identity).
    pub fn current(&self) -> Option<Arc<ServerConfig>> {
        self.at(SystemTime::now())
    }

    /// As [`current`](Self::current), at a given time.
    pub fn at(&self, now: SystemTime) -> Option<Arc<ServerConfig>> {
        let mut state = self.0.lock();
        let state = state.as_mut()?;
        // A clock that was set back counts too.
        if now.duration_since(state.issued).unwrap_or_else(|ahead| ahead.duration()) > DAY / 2 {
            match configure(&state.authority, now) {
                Ok(config) => (state.config, state.issued) = (config, now),
                Err(error) => tracing::warn!(%error, "keeping the certificate shown to Gateways"),
            }
        }
        Some(state.config.clone())
    }
}

impl fmt::Debug for GatewayTrust {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GatewayTrust").finish_non_exhaustive()
    }
}

fn configure(authority: &Authority, now: SystemTime) -> Result<Arc<ServerConfig>, Error> {
    let (mut roots, bundle) = (RootCertStore::empty(), authority.bundle());
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten());
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build();
    let verifier = verifier.map_err(|_| Error::Damaged("current.crt"))?;
    let (certificate, key) = authority.current.sign(SERVER_NAME, ServerAuth, now)?;
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    Ok(assemble(verifier, vec![certificate.der().clone()], key, b"h2")?)
}
