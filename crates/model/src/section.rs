//! Gateway API's listeners, several of which may share a port.
//!
//! A name belongs to the most specific section that matches it: an exact host, then the longest
//! wildcard, then `*`. Only routes under that section are served for the name.

use std::sync::Arc;

use isoline_base::{ObjectRef, Str};

use crate::{
    Certificate, ClientValidation, Contribution, HostPolicy, Listener, Rank, Route, TcpProxy,
    TlsVersion,
};

/// What a contribution has to do with a section.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// It opens one for its host.
    Opens(Box<Section>),
    /// It is served only while its host belongs to the section with this host.
    Under(Str),
}

/// What one section does with the connections that it takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Section {
    /// The only kind on a listener without TLS. Over TCP and UDP its host is `*`.
    Plain,
    /// Terminates TLS, and routes requests.
    Https(SectionTls),
    /// Terminates TLS, and passes the connection on by its server name.
    Terminate(SectionTls),
    /// Passes the connection on by its server name, TLS and all.
    Passthrough,
    /// Refuses connections, so that a section whose TLS settings are unusable leaves its names to
    /// no broader one.
    Closed,
}

/// How a section terminates TLS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SectionTls {
    /// Never empty. A client gets one that suits its server name and its ciphers, or the first.
    pub certificates: Box<[Arc<Certificate>]>,
    /// The oldest version accepted.
    pub min_version: TlsVersion,
    /// The newest version accepted.
    pub max_version: TlsVersion,
    /// Set if clients are asked for a certificate.
    pub client_validation: Option<ClientValidation>,
}

impl Section {
    /// Set if it terminates TLS.
    pub fn tls(&self) -> Option<&SectionTls> {
        match self {
            Self::Https(tls) | Self::Terminate(tls) => Some(tls),
            Self::Plain | Self::Passthrough | Self::Closed => None,
        }
    }
}

/// Where a section is. The contributions of a Gateway and of its routes meet here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SectionRef {
    /// Its port.
    pub listener: Arc<Listener>,
    /// In lower case: a name, `*.suffix` for one more label or several, or `*` for every name.
    pub host: Str,
}

impl SectionRef {
    /// The section itself. It keeps the listener open, with routes or without.
    pub fn open(&self, origin: ObjectRef, section: Section) -> Contribution {
        let role = Some(Box::new(Role::Opens(Box::new(section))));
        let empty = self.routes(origin, Rank(Box::default()), self.host.clone(), Box::default());
        Contribution { role, ..empty }
    }

    /// Routes for the requests to `host`, which is the section's or a narrower one.
    pub fn routes(
        &self,
        origin: ObjectRef,
        rank: Rank,
        host: Str,
        routes: Box<[Arc<Route>]>,
    ) -> Contribution {
        let role = Some(Box::new(Role::Under(self.host.clone())));
        let listener = self.listener.clone();
        Contribution { origin, rank, listener, host, role, tls: None, policy: None, routes }
    }

    /// Backends for the connections or datagrams to `host`. The highest rank takes them all. The
    /// section, and not `proxy`, says whether TLS is passed through.
    pub fn proxy(&self, origin: ObjectRef, rank: Rank, host: Str, proxy: TcpProxy) -> Contribution {
        let policy = Some(Arc::new(HostPolicy { tcp_proxy: Some(proxy), ..Default::default() }));
        Contribution { policy, ..self.routes(origin, rank, host, Box::default()) }
    }
}

impl Contribution {
    /// The section that it opens.
    pub fn section(&self) -> Option<&Section> {
        if let Role::Opens(section) = self.role.as_deref()? { Some(section) } else { None }
    }

    /// The host of the section that it is under.
    pub fn under(&self) -> Option<&Str> {
        if let Role::Under(host) = self.role.as_deref()? { Some(host) } else { None }
    }
}
