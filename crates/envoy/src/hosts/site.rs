//! One host of one listener, and where in Envoy's configuration it sits.

use std::cmp::Ordering;
use std::sync::Arc;

use isoline_base::Str;
use isoline_model::{Certificate, HostTls, Listener, ListenerProtocol};

use super::routes::{Round, Routes};
use crate::encode::tls::Termination;
use crate::{Layout, names};

/// A host, and what Envoy was last told of it.
#[derive(Default)]
pub struct Site {
    pub routes: Routes,
    /// Whether it had routes at the last flush, served or not.
    pub routed: bool,
    /// Set while it is served.
    pub seat: Option<Seat>,
    /// A hash of its routes, while it is served.
    digest: u64,
    pub routes_changed: Round,
    pub chain_changed: Round,
}

/// How a host is served.
#[derive(Clone, PartialEq, Eq)]
pub enum Seat {
    /// Plain, in the listener's one table.
    Table,
    /// Plain, in the shard of its name.
    Shard,
    /// Plain, in all the shards, since the names that a wildcard matches can be in any.
    EveryShard,
    /// Over TLS, in the shard of its name, with a certificate that goes by that name.
    SharedChain(Arc<Certificate>),
    /// Over TLS, with a filter chain and a table of its own.
    OwnChain(Termination),
}

impl Seat {
    pub fn termination(&self) -> Option<&Termination> {
        if let Self::OwnChain(termination) = self { Some(termination) } else { None }
    }

    pub fn certificate(&self) -> Option<&Certificate> {
        if let Self::SharedChain(certificate) = self { Some(certificate) } else { None }
    }
}

impl Site {
    /// Seats the host anew, and returns the seat that it had.
    pub fn refresh(
        &mut self,
        name: &str,
        listener: &Listener,
        layout: Layout,
        round: Round,
    ) -> Option<Seat> {
        let seat = self.routes.is_routed().then(|| self.seat_on(name, listener, layout)).flatten();
        let digest = if seat.is_some() { self.routes.encode() } else { 0 };
        let old = std::mem::replace(&mut self.seat, seat);
        let kind = |seat: &Option<Seat>| seat.as_ref().map(std::mem::discriminant);
        if digest != self.digest || kind(&old) != kind(&self.seat) {
            (self.digest, self.routes_changed) = (digest, round);
        }
        if old.as_ref().and_then(Seat::termination) != self.termination() {
            self.chain_changed = round;
        }
        old
    }

    pub fn termination(&self) -> Option<&Termination> {
        self.seat.as_ref()?.termination()
    }

    pub fn certificate(&self) -> Option<&Certificate> {
        self.seat.as_ref()?.certificate()
    }

    fn seat_on(&self, name: &str, listener: &Listener, layout: Layout) -> Option<Seat> {
        Some(match (listener.protocol, layout) {
            (ListenerProtocol::Http, Layout::Standard) => Seat::Table,
            (ListenerProtocol::Http, Layout::Sharded) if name.starts_with('*') => Seat::EveryShard,
            (ListenerProtocol::Http, Layout::Sharded) => Seat::Shard,
            (ListenerProtocol::Https, _) => {
                let tls = self.routes.tls_owner().filter(|_| name != "*")?.tls.as_ref()?;
                if shares_chain(layout, listener, name, tls) {
                    Seat::SharedChain(tls.certificate.clone())
                } else {
                    Seat::OwnChain(Termination::new(tls))
                }
            }
        })
    }
}

/// Envoy asks for a shared chain's certificate by server name alone, so a second listener with such
/// a chain could reach the first one's certificates.
pub fn may_share_chain(layout: Layout, listener: &Listener) -> bool {
    layout == Layout::Sharded && listener.name == names::HTTPS_LISTENER
}

/// Whether a host needs nothing of its chain but a certificate.
pub fn shares_chain(layout: Layout, listener: &Listener, host: &str, tls: &HostTls) -> bool {
    // No `..`, so that a new setting cannot be forgotten here.
    let HostTls { certificate: _, min_version, max_version, policy } = tls;
    may_share_chain(layout, listener)
        && !host.starts_with('*')
        && policy.is_none()
        && (*min_version, *max_version) == Termination::SHARED_VERSIONS
}

/// Ordered from the last character, which puts the hosts under a wildcard side by side.
#[derive(Clone, PartialEq, Eq)]
pub struct HostName(pub Str);

impl Ord for HostName {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other {
            Ordering::Equal
        } else {
            self.0.bytes().rev().cmp(other.0.bytes().rev())
        }
    }
}

impl PartialOrd for HostName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
