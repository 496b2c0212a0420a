//! One host of one listener, and where in Envoy's configuration it sits.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use isoline_base::{Kind, Str};
use isoline_model::{Certificate, HostPolicy, HostTls, Listener, ListenerProtocol};

use super::routes::{Round, Routes};
use super::sections::Offer;
use crate::encode::Globals;
use crate::encode::chain::{self, Chain};
use crate::encode::policy::{self, authorization, cookies, redirect};
use crate::encode::route::Fragment;
use crate::{Layout, Settings, names};

/// A host, and what Envoy was last told of it.
#[derive(Default)]
pub struct Site {
    pub routes: Routes,
    pub claim: Claim,
    /// Whether the chain of a wildcard above it turns its requests away. So it does for a section,
    /// and for a host with routes or a TCP proxy, served or not, unless that is a guest.
    pub is_apart: bool,
    /// Set while it is served.
    pub seat: Option<Seat>,
    /// What its virtual host says besides its routes.
    pub head: Option<Box<Fragment>>,
    /// A hash of both, while it is in a table.
    digest: u64,
    pub routes_changed: Round,
    pub chain_changed: Round,
}

/// What HTTPProxy and Ingress make of a host, as far as a section must know.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Claim {
    /// Whether they give it routes or a TCP proxy.
    pub routed: bool,
    /// Whether an HTTPProxy has it. Its rules hold for the whole host and go when it is invalid, so
    /// no Gateway's routes may come to rely on them.
    pub exclusive: bool,
    /// Whether they would have it served over TLS.
    pub has_chain: bool,
    /// Whether that chain routes requests, and holds them to no rule of its own.
    pub takes_guests: bool,
}

impl Claim {
    pub fn on(name: &str, routes: &Routes) -> Self {
        let mut claim = Self::default();
        for owner in routes.owners().filter(|owner| owner.role.is_none()) {
            claim.routed |= !owner.routes.is_empty();
            claim.exclusive |= owner.origin.kind != Kind::Ingress;
        }
        let policy = routes.policy_owner_outside_sections().and_then(|it| it.policy.as_ref());
        let proxy = policy.and_then(|policy| policy.tcp_proxy.as_ref());
        let tls = routes.tls_owner().and_then(|owner| owner.tls.as_ref());
        claim.routed |= proxy.is_some();
        let can_shake_hands = tls.is_some() || proxy.is_some_and(|proxy| proxy.passthrough);
        claim.has_chain = claim.routed && can_shake_hands && name != "*";
        claim.takes_guests =
            proxy.is_none() && tls.is_some_and(|it| chain::own_policy(it).is_none());
        claim
    }
}

/// How a host is served.
#[derive(Clone, PartialEq, Eq)]
pub struct Seat {
    pub place: Place,
    /// Set if TLS is terminated, but not by a section.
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
    /// With a filter chain of its own. Unless that proxies TCP, it has a table too, or is a
    /// section that sits in every shard.
    OwnChain(Chain),
    /// Over TLS, behind the chain of this wildcard and in its table.
    Guest(Str),
    /// Over TLS, behind the chain of this section, and in the shards as a plain host would be.
    GuestInShards(Str),
}

impl Seat {
    fn at(place: Place) -> Self {
        Self { place, certificate: None, fallback: None, follows_redirects: false }
    }

    /// The wildcard whose chain it sits behind.
    pub fn carrier(&self) -> Option<&Str> {
        if let Place::Guest(it) | Place::GuestInShards(it) = &self.place { Some(it) } else { None }
    }

    pub fn is_in_shards(&self) -> bool {
        match &self.place {
            Place::Table | Place::Guest(_) => false,
            Place::OwnChain(chain) => chain.has_shards(),
            Place::Shard | Place::EveryShard | Place::SharedChain | Place::GuestInShards(_) => true,
        }
    }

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
        (std::mem::discriminant(&self.place), flags, self.is_in_shards(), self.carrier().cloned())
    }
}

impl Site {
    /// Seats the host anew, or nowhere without a `listener`, and returns the seat that it had.
    pub fn refresh(
        &mut self,
        name: &str,
        listener: Option<&Listener>,
        offer: Option<&Offer>,
        globals: &Globals,
        round: Round,
    ) -> Option<Seat> {
        let seat = listener.and_then(|listener| self.seat_on(name, listener, offer, globals));
        // What HTTPProxy and Ingress cannot serve themselves, a section's chain must not serve.
        let is_tls = listener.is_some_and(|it| it.protocol == ListenerProtocol::Https);
        let is_shut = is_tls && !self.claim.has_chain && offer.is_some_and(|offer| !offer.admits);
        if is_shut {
            self.routes.forget_encoding();
        }
        let in_table = seat.as_ref().filter(|seat| seat.has_routes() && !is_shut);
        self.head = in_table.and_then(|seat| self.encode_head(name, seat, globals));
        let head = self.head.as_deref();
        let digest = in_table.map_or(0, |_| self.routes.encode(head, globals));
        let is_guest = seat.as_ref().is_some_and(|seat| seat.carrier().is_some());
        let is_section = offer.is_some_and(|offer| offer.is_own);
        self.is_apart = listener.is_some() && !is_guest && (is_section || self.routes.is_routed());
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

    fn seat_on(
        &self,
        name: &str,
        listener: &Listener,
        offer: Option<&Offer>,
        globals: &Globals,
    ) -> Option<Seat> {
        match listener.protocol {
            ListenerProtocol::Http => {
                let place = match globals.settings.layout {
                    Layout::Standard => Place::Table,
                    Layout::Sharded if name.starts_with('*') => Place::EveryShard,
                    Layout::Sharded => Place::Shard,
                };
                let is_served = self.routes.has_any() || offer.is_some_and(|offer| offer.is_own);
                let follows_redirects = self.routes.all().any(redirect::are_followed);
                is_served.then(|| Seat { follows_redirects, ..Seat::at(place) })
            }
            ListenerProtocol::Https if self.claim.has_chain => {
                Some(self.claimed_seat(name, listener, globals))
            }
            ListenerProtocol::Https => self.offered_seat(offer?),
            ListenerProtocol::Tcp | ListenerProtocol::Udp => {
                self.offered_seat(offer.filter(|_| name == "*")?)
            }
        }
    }

    fn offered_seat(&self, offer: &Offer) -> Option<Seat> {
        let is_served = offer.is_own || (offer.admits && self.routes.is_routed());
        let place = match offer.place.as_ref().filter(|_| is_served)? {
            Place::OwnChain(chain) if offer.proxies => {
                Place::OwnChain(chain.proxying(self.routes.tcp_proxy().filter(|_| offer.admits)))
            }
            place => place.clone(),
        };
        Some(Seat::at(place))
    }

    /// For a TLS host of HTTPProxy or Ingress.
    fn claimed_seat(&self, name: &str, listener: &Listener, globals: &Globals) -> Seat {
        let any_route = |test: fn(&_) -> bool| self.routes.all().any(test);
        let proxy = self.routes.tcp_proxy();
        let tls = self.routes.tls_owner().and_then(|owner| owner.tls.as_ref());
        let tls = tls.filter(|_| !proxy.is_some_and(|proxy| proxy.passthrough));
        let certificate = tls.map(|tls| tls.certificate.clone());
        if proxy.is_some() {
            let place = Place::OwnChain(Chain::new(tls, self.routes.policy(), false));
            return Seat { certificate, ..Seat::at(place) };
        }
        let fallback = tls.and_then(|tls| tls.policy.as_ref()?.fallback_certificate.clone());
        let follows_redirects = any_route(redirect::are_followed);
        // A redirect may lead to any host, and on the shared chain would look in the wrong shard.
        let shares = may_share_chain(&globals.settings, listener)
            && !name.starts_with('*')
            && !follows_redirects
            && tls.is_some_and(|tls| is_ordinary(tls, globals));
        let place = if shares {
            Place::SharedChain
        } else {
            Place::OwnChain(Chain::new(tls, None, any_route(cookies::are_rewritten)))
        };
        Seat { place, certificate, fallback, follows_redirects }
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
/// a chain could reach the first one's certificates. These two only take over from each other.
pub fn may_share_chain(settings: &Settings, listener: &Listener) -> bool {
    let is_of_gateway =
        settings.serves_gateway_ref && listener.name == names::GATEWAY_HTTPS_LISTENER;
    settings.layout == Layout::Sharded
        && listener.protocol == ListenerProtocol::Https
        && (is_of_gateway || listener.name == names::HTTPS_LISTENER)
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

impl HostName {
    pub fn any() -> Self {
        Self(Str::new("*"))
    }

    /// The entries of the other hosts that it matches. None unless it is a wildcard.
    pub fn matches_in<'a, T>(
        &self,
        hosts: &'a BTreeMap<Self, T>,
    ) -> impl Iterator<Item = (&'a Self, &'a T)> + use<'a, T> {
        let (wildcard, suffix) = (self.clone(), self.0.strip_prefix('*').map(Str::from));
        let from_first = suffix.map(|suffix| {
            let from_first = hosts.range(Self(suffix.clone())..);
            from_first.take_while(move |(name, _)| name.0.ends_with(suffix.as_str()))
        });
        from_first.into_iter().flatten().filter(move |(name, _)| **name != wildcard)
    }

    /// Whether it is `other`, or a wildcard that matches all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || self.0.strip_prefix('*').is_some_and(|suffix| other.0.ends_with(suffix))
    }
}

/// `host` and the wildcards that match it, the most specific first, but for those that nothing names.
pub fn covering(host: &Str) -> impl Iterator<Item = HostName> {
    let suffixes = host.match_indices('.').map(|(dot, _)| &host[dot..]).chain([""]);
    let wildcards = suffixes.filter_map(|suffix| Str::existing(&format!("*{suffix}")));
    [host.clone()].into_iter().chain(wildcards.filter(move |it| it != host)).map(HostName)
}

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
