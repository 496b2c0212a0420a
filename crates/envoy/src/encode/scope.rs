//! Scoped routes: how a request finds its shard.

use isoline_base::Str;
use isoline_model::{Listener, ListenerProtocol};
use isoline_proto::envoy::config::common::mutation_rules::v3::{HeaderMutation, header_mutation};
use isoline_proto::envoy::config::core::v3::ConfigSource;
use isoline_proto::envoy::config::route::v3::scoped_route_configuration::{Key, key};
use isoline_proto::envoy::config::route::v3::{ScopedRouteConfiguration, VirtualHost};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::scoped_routes::scope_key_builder::fragment_builder::{self, HeaderValueExtractor, header_value_extractor};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::scoped_routes::{ConfigSpecifier, ScopeKeyBuilder, scope_key_builder};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::{
    HttpConnectionManager, ScopedRds, ScopedRoutes, http_connection_manager::RouteSpecifier,
};
use isoline_proto::envoy::extensions::http::early_header_mutation::header_mutation::v3 as early;
use isoline_resource::{Resource, ResourceId, ResourceType};

use super::route::Fragment;
use super::{extension, headers, resource, seconds};
use crate::names;
use crate::shard::Shard;

/// Envoy overwrites these before it routes, so a client cannot choose them.
pub const SHARD_HEADER: &str = "x-isoline-shard";
pub const SERVER_NAME_HEADER: &str = "x-isoline-server-name";

const TEN_YEARS: i64 = 10 * 365 * 24 * 60 * 60;

/// The headers that Envoy adds for its own use, and that no backend should see.
pub fn headers(protocol: ListenerProtocol) -> &'static [&'static str] {
    match protocol {
        ListenerProtocol::Http => &[SHARD_HEADER],
        ListenerProtocol::Https => &[SHARD_HEADER, SERVER_NAME_HEADER],
        ListenerProtocol::Tcp | ListenerProtocol::Udp => &[],
    }
}

/// Leads from the key `table` to the table of that name.
pub fn scope(table: Str) -> Resource {
    let fragment =
        key::Fragment { r#type: Some(key::fragment::Type::StringKey(table.to_string())) };
    let message = ScopedRouteConfiguration {
        name: table.to_string(),
        route_configuration_name: table.to_string(),
        key: Some(Key { fragments: vec![fragment] }),
    };
    Resource {
        needs: [ResourceId { kind: ResourceType::Routes, name: table.clone() }].into(),
        ..resource(ResourceType::Scopes, table, &message)
    }
}

/// The part of a connection manager that sends each request to its shard of `listener`.
///
/// A section's chain gives the `section`'s host as the server name. That has a `*` in it, as no
/// name on the shared chain has.
pub fn routing(
    listener: &Listener,
    section: Option<&str>,
    source: &ConfigSource,
) -> HttpConnectionManager {
    let key = names::shard_prefix(listener).replace('%', "%%") + &Shard::of_request();
    let name = section.map_or("%REQUESTED_SERVER_NAME%".into(), |it| it.replace('%', "%%"));
    let values = [key, name];
    let set = |(name, value): (&&str, _)| HeaderMutation {
        action: Some(header_mutation::Action::Append(headers::overwrite(name, value))),
    };
    let mutations = headers(listener.protocol).iter().zip(values).map(set).collect();
    let extractor = HeaderValueExtractor {
        name: SHARD_HEADER.into(),
        extract_type: Some(header_value_extractor::ExtractType::Index(0)),
    };
    let fragment = scope_key_builder::FragmentBuilder {
        r#type: Some(fragment_builder::Type::HeaderValueExtractor(extractor)),
    };
    // Listeners with equal sources share a subscription, and only the first waits for its scopes.
    // A timeout that never ends, and that differs by port, gives each its own.
    let never = seconds(TEN_YEARS + i64::from(listener.address.port()));
    let own_source = ConfigSource { initial_fetch_timeout: Some(never), ..source.clone() };
    let scopes = ScopedRds { scoped_rds_config_source: Some(own_source) };
    HttpConnectionManager {
        early_header_mutation_extensions: vec![extension(
            "isoline.shard",
            &early::HeaderMutation { mutations },
        )],
        route_specifier: Some(RouteSpecifier::ScopedRoutes(ScopedRoutes {
            name: "shards".into(),
            scope_key_builder: Some(ScopeKeyBuilder { fragments: vec![fragment] }),
            rds_config_source: Some(source.clone()),
            config_specifier: Some(ConfigSpecifier::ScopedRds(scopes)),
        })),
        ..Default::default()
    }
}

/// Has a host send its requests on with the key `table`.
pub fn marking(table: &str) -> Fragment {
    let request_headers_to_add = vec![headers::overwrite(SHARD_HEADER, table.replace('%', "%%"))];
    Fragment::of(&VirtualHost { request_headers_to_add, ..Default::default() })
}

/// Has a plain host send its requests on without a key.
pub fn hiding() -> Fragment {
    let request_headers_to_remove = vec![SHARD_HEADER.into()];
    Fragment::of(&VirtualHost { request_headers_to_remove, ..Default::default() })
}
