//! One host of one listener, and where in Envoy's configuration it sits.

use std::cmp::Ordering;
use std::sync::Arc;

use isoline_base::Str;
use isoline_model::{Certificate, HostPolicy, HostTls, Listener, ListenerProtocol};

use super::routes::{Round, Routes};
use crate::encode::Globals;
use crate::encode::chain::{self, Chain};
use crate::encode::policy::{self, authorization, cookies, redirect};
use crate::encode::route::Fragment;
use crate::{Layout, names};

/// A host, and what Envoy was last told of it.
#[derive(Default)]
pub struct Site {
    pub routes: Routes,
    /// Whether it had routes or a TCP proxy at the last flush, served or not.
    pub routed: bool,
    /// Set while it is served.
    pub seat: Option<Seat>,
    /// What its virtual host says besides its routes.
    pub head: Option<Box<Fragment>>,
    /// A hash of both, while it is in a table.
    digest: u64,
    pub routes_changed: Round,
    pub chain_changed: Round,
}

/// How a host is served.
#[derive(Clone, PartialEq, Eq)]
pub struct Seat {
    pub place: Place,
    /// Set if TLS is terminated.
    pub certificate: Option<Arc<Certificate>>,
    /// Set if it is in the fallback table too.
    pub fallback: Option<Arc<Certificate>>,
    /// Whether Envoy follows redirects for some route of it.
    pub follows_redirects: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Place {
    /// Plain, in the listener's one table.
    Table,
    /// Plain, in the shard of its name.
    Shard,
    /// Plain, in all the shards, since the names that a wildcard matches can be in any.
    EveryShard,
    /// Over TLS, in the shard of its name, with a certificate that goes by that name.
    SharedChain,
    /// Over TLS, with a filter chain of its own, and a table unless that chain proxies TCP.
    OwnChain(Chain),
}

impl Seat {
    pub fn chain(&self) -> Option<&Chain> {
        if let Place::OwnChain(chain) = &self.place { Some(chain) } else { None }
    }

    pub fn has_routes(&self) -> bool {
        self.chain().is_none_or(|chain| chain.tcp_proxy().is_none())
    }

    /// The certificates that it needs in Envoy, by their names there.
    pub fn secrets(&self, host: &Str) -> impl Iterator<Item = (Str, &Arc<Certificate>)> {
        let by_host = (self.place == Place::SharedChain).then(|| host.clone());
        let own = (self.certificate.as_ref())
            .map(|it| (by_host.unwrap_or_else(|| names::secret(&it.secret)), it));
        own.into_iter().chain(self.fallback.iter().map(|it| (names::secret(&it.secret), it)))
    }

    /// All that decides which tables the host is in, and how.
    fn footing(&self) -> impl PartialEq + use<> {
        let has_server =
            self.chain().and_then(Chain::policy).is_some_and(|it| it.authorization.is_some());
        let flags =
            [self.has_routes(), self.fallback.is_some(), self.follows_redirects, has_server];
        (std::mem::discriminant(&self.place), flags)
    }
}

impl Site {
    /// Seats the host anew, or nowhere without a `listener`, and returns the seat that it had.
    pub fn refresh(
        &mut self,
        name: &str,
        listener: Option<&Listener>,
        globals: &Globals,
        round: Round,
    ) -> Option<Seat> {
        let seat = listener.and_then(|listener| self.seat_on(name, listener, globals));
        let in_table = seat.as_ref().filter(|seat| seat.has_routes());
        self.head = in_table.and_then(|seat| self.encode_head(name, seat, globals));
        let head = self.head.as_deref();
        let digest = in_table.map_or(0, |_| self.routes.encode(head, globals));
        let old = std::mem::replace(&mut self.seat, seat);
        let footing = |seat: &Option<Seat>| seat.as_ref().map(Seat::footing);
        if digest != self.digest || footing(&old) != footing(&self.seat) {
            (self.digest, self.routes_changed) = (digest, round);
        }
        if old.as_ref().and_then(Seat::chain) != self.chain() {
            self.chain_changed = round;
        }
        old
    }

    pub fn chain(&self) -> Option<&Chain> {
        self.seat.as_ref()?.chain()
    }

    /// Its virtual host, with `first` before its routes.
    pub fn fragments<'a>(
        &'a self,
        first: Option<&'a Fragment>,
    ) -> impl Iterator<Item = &'a Fragment> + Clone {
        first.into_iter().chain(self.routes.fragments()).chain(self.head.as_deref())
    }

    pub fn is_on_shared_chain(&self) -> bool {
        self.seat.as_ref().is_some_and(|seat| seat.place == Place::SharedChain)
    }

    pub fn follows_redirects(&self) -> bool {
        self.seat.as_ref().is_some_and(|seat| seat.follows_redirects)
    }

    fn seat_on(&self, name: &str, listener: &Listener, globals: &Globals) -> Option<Seat> {
        let any_route = |test: fn(&_) -> bool| self.routes.all().any(test);
        let layout = globals.settings.layout;
        let mut seat = Seat {
            place: match layout {
                Layout::Standard => Place::Table,
                Layout::Sharded if name.starts_with('*') => Place::EveryShard,
                Layout::Sharded => Place::Shard,
            },
            certificate: None,
            fallback: None,
            follows_redirects: any_route(redirect::are_followed),
        };
        if listener.protocol == ListenerProtocol::Http {
            return self.routes.has_any().then_some(seat);
        }

        let tls = self.routes.tls_owner().and_then(|owner| owner.tls.as_ref());
        let proxy = self.routes.tcp_proxy();
        let passes_through = proxy.is_some_and(|proxy| proxy.passthrough);
        let tls = tls.filter(|_| !passes_through);
        if name == "*" || !self.routes.is_routed() || (tls.is_none() && !passes_through) {
            return None;
        }
        seat.certificate = tls.map(|tls| tls.certificate.clone());
        if proxy.is_some() {
            let place = Place::OwnChain(Chain::new(tls, self.routes.policy(), false));
            return Some(Seat { place, follows_redirects: false, ..seat });
        }
        seat.fallback = tls.and_then(|tls| tls.policy.as_ref()?.fallback_certificate.clone());
        // A redirect may lead to any host, and on the shared chain would look in the wrong shard.
        let shares = may_share_chain(layout, listener)
            && !name.starts_with('*')
            && !seat.follows_redirects
            && tls.is_some_and(|tls| is_ordinary(tls, globals));
        seat.place = if shares {
            Place::SharedChain
        } else {
            Place::OwnChain(Chain::new(tls, None, any_route(cookies::are_rewritten)))
        };
        Some(seat)
    }

    fn encode_head(&self, name: &str, seat: &Seat, globals: &Globals) -> Option<Box<Fragment>> {
        let (own, chain) = (self.routes.policy(), seat.chain().and_then(Chain::policy));
        let has_server = chain.is_some_and(|chain| chain.authorization.is_some());
        let of_gateway = globals.authorization_policy().filter(|_| !has_server);
        if own.is_none() && chain.is_none() && of_gateway.is_none() {
            return None;
        }
        let none = HostPolicy::default();
        let own = own.unwrap_or(&none);
        let authorization = authorization::of_host(own.authorization.as_ref(), of_gateway);
        let providers = chain.map_or(&[][..], |chain| &chain.jwt_providers);
        let head = Fragment::of(&policy::of_host(name, own, authorization, providers));
        (!head.bytes.is_empty()).then(|| Box::new(head))
    }
}

/// Envoy asks for a shared chain's certificate by server name alone, so a second listener with such
/// a chain could reach the first one's certificates.
pub fn may_share_chain(layout: Layout, listener: &Listener) -> bool {
    layout == Layout::Sharded && listener.name == names::HTTPS_LISTENER
}

/// Whether a host needs nothing of its chain but a certificate.
fn is_ordinary(tls: &HostTls, globals: &Globals) -> bool {
    // No `..`, so that a new setting cannot be forgotten here.
    let HostTls { certificate: _, min_version, max_version, policy: _ } = *tls;
    let shared = &globals.settings.tls;
    (min_version, max_version) == (shared.min_version, shared.max_version)
        && chain::own_policy(tls).is_none()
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
