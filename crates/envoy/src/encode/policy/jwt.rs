//! JSON web tokens.

use isoline_model::{JwtProvider, JwtRequirement};
use isoline_proto::envoy::config::core::v3::{HttpUri, http_uri};
use isoline_proto::envoy::extensions::filters::http::jwt_authn::v3::per_route_config::RequirementSpecifier;
use isoline_proto::envoy::extensions::filters::http::jwt_authn::v3::{
    self as wire, JwtAuthentication, PerRouteConfig, RemoteJwks, jwt_provider, jwt_requirement,
};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::HttpFilter;
use isoline_proto::google::protobuf::Any;

use crate::encode::manager::http_filter;
use crate::encode::{duration, strings};
use crate::names;

pub const FILTER: &str = "envoy.filters.http.jwt_authn";

/// Has a requirement for each provider, under the provider's name.
pub fn filter(providers: &[JwtProvider]) -> HttpFilter {
    let mut config = JwtAuthentication::default();
    for each in providers {
        let name = each.name.to_string();
        let requires_type = Some(jwt_requirement::RequiresType::ProviderName(name.clone()));
        config.requirement_map.insert(name.clone(), wire::JwtRequirement { requires_type });
        config.providers.insert(name, provider(each));
    }
    http_filter(FILTER, &config)
}

pub fn default_requirement(providers: &[JwtProvider]) -> Option<Any> {
    let default = providers.iter().find(|provider| provider.is_default)?;
    Some(requirement(&JwtRequirement::Provider(default.name.clone())))
}

pub fn requirement(requirement: &JwtRequirement) -> Any {
    let specifier = match requirement {
        JwtRequirement::Skip => RequirementSpecifier::Disabled(true),
        JwtRequirement::Provider(name) => RequirementSpecifier::RequirementName(name.to_string()),
    };
    Any::pack(&PerRouteConfig { requirement_specifier: Some(specifier) })
}

fn provider(provider: &JwtProvider) -> wire::JwtProvider {
    let cluster = names::key_server(&provider.keys_server).to_string();
    let keys = RemoteJwks {
        http_uri: Some(HttpUri {
            uri: provider.keys_uri.to_string(),
            http_upstream_type: Some(http_uri::HttpUpstreamType::Cluster(cluster)),
            timeout: Some(duration(provider.timeout)),
        }),
        cache_duration: provider.cache_duration.map(duration),
    };
    wire::JwtProvider {
        issuer: provider.issuer.to_string(),
        audiences: strings(&provider.audiences),
        forward: provider.forward,
        jwks_source_specifier: Some(jwt_provider::JwksSourceSpecifier::RemoteJwks(keys)),
    }
}
