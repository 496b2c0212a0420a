//! Which gateway a connection belongs to. Only its TLS handshake has a say in that.

use std::io;
use std::sync::Arc;

use isoline_base::Str;
use rustls::pki_types::CertificateDer;
use rustls::server::Acceptor;
use rustls::{HandshakeKind, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::Options;

/// The first byte of a TLS handshake. That of HTTP/2's preface is a `P`.
const TLS_RECORD: u8 = 0x16;

/// How the Envoys of provisioned gateways prove which one is theirs.
#[derive(Clone)]
pub struct GatewayTls {
    /// The server name that they send, and that no other client does.
    pub server_name: &'static str,
    /// Asked once for each such connection. It must verify clients against the gateways' CA alone.
    /// `None` while that CA is unknown.
    pub config: Arc<dyn Fn() -> Option<Arc<ServerConfig>> + Send + Sync>,
    /// The UID that a certificate is bound to.
    pub uid_of: fn(&CertificateDer<'_>) -> Option<Str>,
}

/// What a client has proved.
pub(super) enum Identity {
    Default,
    Provisioned(Str),
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Unidentified {
    #[error("TLS: {0}")]
    Tls(#[from] io::Error),
    #[error("the client speaks TLS, and the default gateway is served with --insecure")]
    NoTls,
    #[error("the client is of a provisioned gateway, and this replica does not have their CA")]
    NoAuthority,
    #[error("the client's certificate names no Gateway")]
    NoUid,
    #[error("the client's certificate is that of a Gateway, and it asks for the default gateway")]
    NotDefault,
    #[error("the client resumed a session, and so showed no certificate")]
    Resumed,
}

pub(super) type Io = Either<TlsStream<TcpStream>, TcpStream>;

/// Runs the TLS handshake, if there is to be one, with a client that has sent `first_byte`.
pub(super) async fn establish(
    options: &Options,
    socket: TcpStream,
    first_byte: u8,
) -> Result<(Io, Identity), Unidentified> {
    if options.tls.is_none() && first_byte != TLS_RECORD {
        return Ok((Either::Right(socket), Identity::Default));
    }
    let hello = LazyConfigAcceptor::new(Acceptor::default(), socket).await?;
    let gateways = options.gateway_tls.as_ref();
    let chosen = gateways.filter(|it| hello.client_hello().server_name() == Some(it.server_name));
    let config = match chosen {
        Some(gateways) => (gateways.config)().ok_or(Unidentified::NoAuthority)?,
        None => options.tls.as_ref().ok_or(Unidentified::NoTls)?(),
    };
    let tls = hello.into_stream(config).await?;
    let (_, session) = tls.get_ref();
    // Its certificate was checked earlier, perhaps against the other CA.
    if session.handshake_kind() == Some(HandshakeKind::Resumed) {
        return Err(Unidentified::Resumed);
    }
    let certificate = session.peer_certificates().and_then(<[_]>::first);
    let uid = gateways.zip(certificate).and_then(|(it, certificate)| (it.uid_of)(certificate));
    let identity = match (chosen, uid) {
        (Some(_), Some(uid)) => Identity::Provisioned(uid),
        (Some(_), None) => return Err(Unidentified::NoUid),
        (None, None) => Identity::Default,
        // Even if the operator has put the gateways' CA among those of the default gateway.
        (None, Some(_)) => return Err(Unidentified::NotDefault),
    };
    Ok((Either::Left(tls), identity))
}
