use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use isoline_pki::certgen::Pair;
use isoline_pki::{Error, ServerTls};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{
    ClientConfig, ClientConnection, Connection, RootCertStore, ServerConnection,
    SupportedProtocolVersion,
};

/// The server's three files.
pub struct Mount(tempfile::TempDir);

impl Mount {
    pub fn new(ca: &str, pair: &Pair) -> Self {
        let mount = Self(tempfile::tempdir().unwrap());
        mount.put("ca.crt", ca);
        mount.put("tls.crt", &pair.certificate);
        mount.put("tls.key", &pair.key);
        mount
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn put(&self, name: &str, content: &str) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn load(&self) -> Result<ServerTls, Error> {
        ServerTls::load(&self.path("ca.crt"), &self.path("tls.crt"), &self.path("tls.key"))
    }
}

#[allow(deprecated, reason = "the server runs on ring too")]
pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub fn client(ca: &str, pair: Option<&Pair>) -> Arc<ClientConfig> {
    client_with(&rustls::version::TLS13, ca, pair)
}

pub fn client_with(
    version: &'static SupportedProtocolVersion,
    ca: &str,
    pair: Option<&Pair>,
) -> Arc<ClientConfig> {
    let parse = |pem: &str| -> Vec<_> {
        CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::unwrap).collect()
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(parse(ca));
    let builder = ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[version])
        .unwrap()
        .with_root_certificates(roots);
    let mut config = match pair {
        Some(pair) => {
            let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).unwrap();
            builder.with_client_auth_cert(parse(&pair.certificate), key).unwrap()
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"h2".to_vec()];
    Arc::new(config)
}

pub fn connect(tls: &ServerTls, client: &Arc<ClientConfig>) -> Result<Connection, rustls::Error> {
    connect_to("contour", tls, client)
}

pub fn connect_to(
    name: &'static str,
    tls: &ServerTls,
    client: &Arc<ClientConfig>,
) -> Result<Connection, rustls::Error> {
    let client = ClientConnection::new(client.clone(), name.try_into().unwrap())?;
    shake_hands(client, ServerConnection::new(tls.current())?)
}

/// Goes on until both ends are silent, and returns the server's end.
pub fn shake_hands(
    client: ClientConnection,
    server: ServerConnection,
) -> Result<Connection, rustls::Error> {
    let (mut client, mut server) = (client.into(), server.into());
    while deliver(&mut client, &mut server)? | deliver(&mut server, &mut client)? {}
    assert!(!server.is_handshaking());
    Ok(server)
}

fn deliver(from: &mut Connection, to: &mut Connection) -> Result<bool, rustls::Error> {
    let mut wire = Vec::new();
    while from.wants_write() {
        from.write_tls(&mut wire).unwrap();
    }
    let mut rest = &wire[..];
    while !rest.is_empty() {
        to.read_tls(&mut rest).unwrap();
        to.process_new_packets()?;
    }
    Ok(!wire.is_empty())
}
