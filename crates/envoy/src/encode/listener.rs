//! Listeners, put together chain by chain.

use std::sync::Arc;

use bytes::Bytes;
use isoline_base::Str;
use isoline_model::{Listener, ListenerProtocol};
use isoline_proto::envoy::config::core::v3::ConfigSource;
use isoline_proto::envoy::config::listener::v3::{self as wire, FilterChain, FilterChainMatch};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::{
    HttpConnectionManager, Rds, http_connection_manager::RouteSpecifier,
};
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::DownstreamTlsContext;
use isoline_resource::{Body, BodyBuilder, Resource, ResourceId, ResourceType, Transport};
use prost::{Message, Name};

use super::chain::{Chain, Termination};
use super::chain_matcher::{self, FALLBACK_CHAIN, SHARED_CHAIN};
use super::manager::{self, Manager};
use super::{Globals, append_sharing, scope, seconds, socket, tcp, tls, udp};
use crate::names;
use crate::shard::Shard;
use crate::transport::{ByTransport, config_source};

/// All that a listener is made from.
pub struct Plan {
    pub listener: Arc<Listener>,
    pub globals: Globals,
    /// Whether any chain has shards.
    pub has_shards: bool,
    /// Whether it has a shared TLS chain.
    pub shares_chain: bool,
    /// The hosts that have a chain to themselves. Over TCP and UDP that is `*` alone.
    pub own: Box<[(Str, Chain)]>,
    /// The shared chain's hosts that a wildcard's chain or the fallback would otherwise take.
    pub named: Box<[Str]>,
    /// The secret for clients that name no known host.
    pub fallback: Option<Str>,
}

impl Plan {
    pub fn resource(self) -> Resource {
        Resource {
            id: ResourceId { kind: ResourceType::Listener, name: self.listener.name.clone() },
            body: self.encode(Transport::Aggregated),
            needs: self.needs(),
            vary: Some(Arc::new(ByTransport(move |transport| self.encode(transport)))),
        }
    }

    fn needs(&self) -> Box<[ResourceId]> {
        use ResourceType::{Cluster, Routes, Scopes, Secret};
        let listener = &*self.listener;
        let mut needs = Vec::new();
        let mut need = |kind, name| needs.push(ResourceId { kind, name });
        if self.has_shards {
            for name in Shard::all().map(|shard| names::shard_table(listener, shard)) {
                need(Scopes, name.clone());
                need(Routes, name);
            }
        } else if listener.protocol == ListenerProtocol::Http {
            need(Routes, listener.name.clone());
        }
        for (host, chain) in &self.own {
            if chain.has_table() {
                need(Routes, names::host_table(listener, host));
            }
            chain.secrets().for_each(|name| need(Secret, name.clone()));
            chain.clusters(&self.globals).for_each(|name| need(Cluster, name));
        }
        if let Some(secret) = &self.fallback {
            need(Routes, names::fallback_table(listener));
            need(Secret, secret.clone());
        }
        self.globals.extensions().for_each(|it| need(Cluster, names::extension(&it.key)));
        needs.into()
    }

    fn encode(&self, transport: Transport) -> Body {
        let protocol = self.listener.protocol;
        if protocol == ListenerProtocol::Udp
            && let Some(proxy) = self.own.first().and_then(|(_, chain)| chain.tcp_proxy())
        {
            return udp::listener(&self.listener, proxy, &self.globals).encode_to_vec().into();
        }
        let mut head = socket::serving(&self.listener, &self.globals.settings.sockets);
        if self.shares_chain {
            let own = self.own.iter().map(|(host, _)| host);
            let matcher = chain_matcher::matcher(own, &self.named, self.fallback.is_some());
            head.filter_chain_matcher = Some(matcher);
        }
        let mut writer = Writer::new(self, transport, &head);
        for (host, chain) in &self.own {
            writer.own(host, chain);
        }
        if protocol == ListenerProtocol::Http {
            writer.plain();
        } else if self.shares_chain {
            writer.shared();
        }
        if let Some(secret) = &self.fallback {
            writer.fallback(secret);
        }
        writer.body.finish()
    }
}

/// Holds once what every chain repeats, which is nine tenths of a listener with many.
struct Writer<'a> {
    plan: &'a Plan,
    transport: Transport,
    source: ConfigSource,
    manager: Manager,
    /// In the order in which a chain has them.
    repeated: Vec<Bytes>,
    body: BodyBuilder,
}

impl<'a> Writer<'a> {
    fn new(plan: &'a Plan, transport: Transport, head: &wire::Listener) -> Self {
        let manager = Manager::new(&plan.listener, &plan.globals);
        let mut repeated =
            vec![manager::FILTER_NAME.into(), HttpConnectionManager::type_url().into()];
        repeated.extend(manager.pieces().into_iter().filter(|piece| !piece.is_empty()).cloned());
        repeated.extend([
            tls::SOCKET_NAME.into(),
            DownstreamTlsContext::type_url().into(),
            tls::encoded_ciphers(&plan.globals.settings.tls).into(),
        ]);
        let mut body = BodyBuilder::default();
        body.copy(&head.encode_to_vec());
        Self { plan, transport, source: config_source(transport), manager, repeated, body }
    }

    fn plain(&mut self) {
        let listener = &self.plan.listener;
        let routing = if self.plan.has_shards {
            scope::routing(listener, None, &self.source)
        } else {
            self.one_table(&listener.name)
        };
        let filters = vec![self.manager.filter(&routing, true, None)];
        self.append(FilterChain { filters, ..Default::default() }, []);
    }

    fn own(&mut self, host: &Str, chain: &Chain) {
        let Plan { listener, globals, shares_chain, .. } = self.plan;
        let settings = &globals.settings;
        let filters = match chain.tcp_proxy() {
            Some(proxy) => tcp::filters(proxy, chain.ip_filter(), listener, globals),
            None => {
                let routing = if chain.has_shards() {
                    scope::routing(listener, Some(host), &self.source)
                } else {
                    self.one_table(&names::host_table(listener, host))
                };
                vec![self.manager.filter(&routing, chain.rewrites_cookies(), chain.policy())]
            }
        };
        let clients = chain.policy().and_then(|policy| policy.client_validation.as_ref());
        let is_http = chain.tcp_proxy().is_none();
        let more = chain.more_secrets();
        let terminate = |it| tls::downstream(it, more, clients, is_http, settings, &self.source);
        let mut message = FilterChain {
            filters,
            transport_socket: chain.termination.as_ref().map(terminate),
            ..Default::default()
        };
        if *shares_chain {
            message.name = host.to_string();
        } else if *host == "*" {
            message.filter_chain_match =
                (listener.protocol == ListenerProtocol::Https).then(any_tls);
        } else {
            let server_names = vec![host.to_string()];
            message.filter_chain_match =
                Some(FilterChainMatch { server_names, ..Default::default() });
        }
        let bundles = clients.into_iter().flat_map(|it| it.authority.iter().chain(&it.revocations));
        self.append(message, bundles.map(|bundle| &bundle.pem));
    }

    fn shared(&mut self) {
        let settings = &self.plan.globals.settings;
        let routing = scope::routing(&self.plan.listener, None, &self.source);
        let chain = FilterChain {
            name: SHARED_CHAIN.into(),
            filters: vec![self.manager.filter(&routing, true, None)],
            transport_socket: Some(tls::on_demand(&[], settings, self.transport)),
            // Without a control plane, a handshake for an unknown name would wait forever.
            transport_socket_connect_timeout: Some(seconds(10)),
            ..Default::default()
        };
        self.append(chain, []);
    }

    fn fallback(&mut self, secret: &Str) {
        let settings = &self.plan.globals.settings;
        let routing = self.one_table(&names::fallback_table(&self.plan.listener));
        let termination = Termination {
            secret: secret.clone(),
            min_version: settings.tls.min_version,
            max_version: settings.tls.max_version,
        };
        let chain = FilterChain {
            name: FALLBACK_CHAIN.into(),
            filter_chain_match: (!self.plan.shares_chain).then(any_tls),
            filters: vec![self.manager.filter(&routing, true, None)],
            transport_socket: Some(tls::downstream(
                &termination,
                &[],
                None,
                true,
                settings,
                &self.source,
            )),
            ..Default::default()
        };
        self.append(chain, []);
    }

    fn one_table(&self, table: &str) -> HttpConnectionManager {
        let rds = Rds { config_source: Some(self.source.clone()), route_config_name: table.into() };
        HttpConnectionManager {
            route_specifier: Some(RouteSpecifier::Rds(rds)),
            ..Default::default()
        }
    }

    fn append<'b>(&mut self, chain: FilterChain, bundles: impl IntoIterator<Item = &'b Bytes>) {
        let listener = wire::Listener { filter_chains: vec![chain], ..Default::default() };
        let bundles: Vec<_> = bundles.into_iter().cloned().collect();
        let pieces = self.repeated.iter().chain(&bundles);
        append_sharing(&mut self.body, &listener.encode_to_vec(), pieces);
    }
}

fn any_tls() -> FilterChainMatch {
    FilterChainMatch { transport_protocol: "tls".into(), ..Default::default() }
}
