//! What units have made of a host, as far as an Ingress on it must know.

use isoline_base::{Kind, Str, Table};
use isoline_model::{Contribution, ListenerProtocol};

use crate::unit::Tier;

/// Counts of a host's contributions. A unit may ask only whether each is zero.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct HostFacts {
    /// The Ingresses that give it a usable certificate.
    pub ingress_certificates: u32,
    /// The HTTPProxies that close it in plain text.
    pub plain_closures: u32,
    /// Those that close it over TLS.
    pub secure_closures: u32,
}

#[derive(Default)]
pub(super) struct Hosts(Table<Str, HostFacts>);

impl Hosts {
    pub fn get(&self, host: &Str) -> HostFacts {
        self.0.get(host).copied().unwrap_or_default()
    }

    /// Notes that a contribution came (+1) or went (-1), and returns whether a count left or
    /// reached zero.
    pub fn count(&mut self, contribution: &Contribution, step: i32) -> bool {
        let Contribution { origin, host, tls, rank, listener, .. } = contribution;
        let closes = Tier::ClosedHost.holds(rank);
        if !closes && (origin.kind != Kind::Ingress || tls.is_none()) {
            return false;
        }
        let mut facts = self.get(host);
        let count = match listener.protocol {
            ListenerProtocol::Http => &mut facts.plain_closures,
            ListenerProtocol::Https if closes => &mut facts.secure_closures,
            ListenerProtocol::Https => &mut facts.ingress_certificates,
            ListenerProtocol::Tcp | ListenerProtocol::Udp => return false,
        };
        let before = *count;
        *count = before.saturating_add_signed(step);
        let changed = before == 0 || *count == 0;
        self.0.set(host, (facts != HostFacts::default()).then_some(facts));
        changed
    }
}
