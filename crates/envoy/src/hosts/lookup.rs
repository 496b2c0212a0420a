//! Follows a request through one listener's chains and tables, as Envoy does.

use std::sync::Arc;

use isoline_base::Str;
use isoline_model::{
    Certificate, ChainPolicy, Contribution, IpFilter, ListenerProtocol, Section, TcpProxy,
    TlsVersion, host_fit,
};
use isoline_resource::{ResourceId, ResourceType};

use super::site::{HostName, Seat, Site, covering};
use super::{Hosts, Table};
use crate::shard::Shard;

/// How far a request gets before any route's conditions are tested.
pub struct Arrival {
    /// Set if TLS is terminated.
    pub handshake: Option<Handshake>,
    /// What takes it.
    pub destination: Destination,
    /// The listener, the table and the secrets on its way.
    pub resources: Vec<ResourceId>,
}

/// How a chain terminates TLS.
pub struct Handshake {
    /// The host that the chain goes by, or `None` for the fallback chain.
    pub host: Option<Str>,
    /// What gives the chain its settings.
    pub owner: Option<Arc<Contribution>>,
    /// What it can present.
    pub certificates: Vec<Arc<Certificate>>,
    /// The oldest and the newest version that it accepts.
    pub versions: (TlsVersion, TlsVersion),
    /// Its own rules.
    pub policy: Option<ChainPolicy>,
}

/// What takes a request.
pub enum Destination {
    /// No chain takes its connection.
    NoChain,
    /// Its table has no such host, and answers 404.
    NoHost,
    /// Its table answers 421.
    Misdirected,
    /// Its connection is passed on unread.
    Proxy {
        /// The host that the chain goes by.
        host: Str,
        /// What gives the proxy, or else what leaves the host without one.
        owner: Option<Arc<Contribution>>,
        /// Without backends it refuses the connection.
        proxy: TcpProxy,
        /// Which clients are let in.
        ip_filter: Option<IpFilter>,
    },
    /// A host's routes are tried.
    Routes {
        /// The host.
        host: Str,
        /// What gives its policy.
        policy_owner: Option<Arc<Contribution>>,
        /// In order, each as its contribution and its index there.
        routes: Vec<(Arc<Contribution>, usize)>,
    },
}

impl Hosts {
    pub fn look_up(&self, server_name: Option<&str>, host: &str) -> Arrival {
        let listener =
            ResourceId { kind: ResourceType::Listener, name: self.listener.name.clone() };
        let mut arrival = Arrival {
            handshake: None,
            destination: Destination::NoChain,
            resources: vec![listener],
        };
        let shard = Table::Shard(Shard::of(host));
        if self.listener.protocol == ListenerProtocol::Http {
            let table = if self.has_shards() { shard } else { Table::Whole };
            self.enter(&table, None, host, &mut arrival);
        } else if let Some((name, site, seat)) = self.chain_for(server_name) {
            arrival.handshake = self.handshake(name, site, seat);
            let secrets: Vec<_> = match seat.chain() {
                Some(chain) => chain.secrets().cloned().collect(),
                None => vec![name.clone()],
            };
            arrival.resources.extend(secrets.into_iter().map(secret));
            if let Some((chain, proxy)) = seat.chain().and_then(|it| Some((it, it.tcp_proxy()?))) {
                let routes = &site.routes;
                arrival.destination = Destination::Proxy {
                    host: name.clone(),
                    owner: routes.share(routes.policy_owner().or(routes.section_owner())),
                    proxy: proxy.clone(),
                    ip_filter: chain.ip_filter().cloned(),
                };
            } else if seat.is_in_shards() {
                self.enter(&shard, Some(name), host, &mut arrival);
            } else {
                self.enter(&Table::Host(HostName(name.clone())), None, host, &mut arrival);
            }
        } else if let Some(name) = self.fallback_secret() {
            arrival.handshake = Some(self.fallback_handshake());
            arrival.resources.push(secret(name));
            self.enter(&Table::Fallback, None, host, &mut arrival);
        }
        arrival
    }

    /// The most specific host that has a chain of its own, or a certificate on the shared one.
    fn chain_for(&self, server_name: Option<&str>) -> Option<(&Str, &Site, &Seat)> {
        let server_name = Str::new(server_name.unwrap_or("*"));
        covering(&server_name).find_map(|name| {
            let (name, site) = self.sites.get_key_value(&name)?;
            let has_chain = site.chain().is_some() || site.is_on_shared_chain();
            Some((&name.0, &**site, site.seat.as_ref().filter(|_| has_chain)?))
        })
    }

    fn handshake(&self, name: &Str, site: &Site, seat: &Seat) -> Option<Handshake> {
        let routes = &site.routes;
        let (owner, certificates) = match &seat.certificate {
            Some(own) => (routes.share(routes.tls_owner()), vec![own.clone()]),
            None => {
                let section = self.section_over(name);
                let tls = section.as_ref().and_then(|it| it.section()).and_then(Section::tls);
                (section.clone(), tls?.certificates.to_vec())
            }
        };
        let versions = match seat.chain() {
            Some(chain) => chain.termination.as_ref().map(|it| (it.min_version, it.max_version))?,
            None => self.usual_versions(),
        };
        let policy = seat.chain().and_then(|chain| chain.policy()).cloned();
        Some(Handshake { host: Some(name.clone()), owner, certificates, versions, policy })
    }

    fn section_over(&self, host: &Str) -> Option<Arc<Contribution>> {
        let mut sites = covering(host).filter_map(|name| self.sites.get(&name));
        sites.find_map(|site| site.routes.share(site.routes.section_owner()))
    }

    fn fallback_handshake(&self) -> Handshake {
        let seats = self.members(&Table::Fallback).filter_map(|(_, site)| site.seat.as_ref());
        let certificates = seats.filter_map(|seat| seat.fallback.clone()).take(1).collect();
        let versions = self.usual_versions();
        Handshake { host: None, owner: None, certificates, versions, policy: None }
    }

    fn usual_versions(&self) -> (TlsVersion, TlsVersion) {
        let tls = &self.globals.settings.tls;
        (tls.min_version, tls.max_version)
    }

    /// Finds the table's most specific name for `host`. In a TLS shard, a host serves only the
    /// requests that came through its own `chain`.
    fn enter(&self, table: &Table, chain: Option<&Str>, host: &str, arrival: &mut Arrival) {
        arrival
            .resources
            .push(ResourceId { kind: ResourceType::Routes, name: self.name_of(table) });
        let served = self.members(table).filter_map(|it| Some((host_fit(it.0, host)?, it)));
        let served = served.max_by_key(|(fit, _)| *fit);
        let fit = |name| host_fit(name, host);
        let refused = match table {
            Table::Host(name) => self.refused_by_own(name).filter_map(fit).max(),
            Table::Shard(it) if chain.is_some() => self.refused_by_shard(*it).filter_map(fit).max(),
            _ => None,
        };
        arrival.destination = match served {
            _ if refused > served.map(|(fit, _)| fit) => Destination::Misdirected,
            None => Destination::NoHost,
            Some((_, (name, site))) => {
                let carrier = site.seat.as_ref().and_then(Seat::carrier).unwrap_or(name);
                if chain.is_some_and(|chain| chain != carrier) {
                    Destination::Misdirected
                } else {
                    let policy_owner = site.routes.share(site.routes.policy_owner());
                    let routes = site.routes.tried().collect();
                    Destination::Routes { host: name.clone(), policy_owner, routes }
                }
            }
        };
    }
}

fn secret(name: Str) -> ResourceId {
    ResourceId { kind: ResourceType::Secret, name }
}
