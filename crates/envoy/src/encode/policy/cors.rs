//! Cross-origin resource sharing.

use isoline_model::{Cors, Origin, Timeout};
use isoline_proto::envoy::extensions::filters::http::cors::v3::{self as wire, CorsPolicy};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::HttpFilter;
use isoline_proto::envoy::r#type::matcher::v3::StringMatcher;
use isoline_proto::envoy::r#type::matcher::v3::string_matcher::MatchPattern;
use isoline_proto::google::protobuf::Any;

use crate::encode::manager::http_filter;
use crate::encode::{matching, strings};

pub const FILTER: &str = "envoy.filters.http.cors";

pub fn filter() -> HttpFilter {
    http_filter(FILTER, &wire::Cors {})
}

pub fn policy(cors: &Cors) -> Any {
    Any::pack(&CorsPolicy {
        allow_origin_string_match: cors.origins.iter().map(origin).collect(),
        allow_methods: strings(&cors.methods).join(","),
        allow_headers: strings(&cors.allowed_headers).join(","),
        expose_headers: strings(&cors.exposed_headers).join(","),
        max_age: match cors.max_age {
            Timeout::Default => String::new(),
            Timeout::Disabled => "0".into(),
            Timeout::After(age) => format!("{:.0}", age.as_secs_f64()),
        },
        allow_credentials: Some(cors.allow_credentials),
        allow_private_network_access: Some(cors.allow_private_network),
        forward_not_matching_preflights: cors.answers_every_preflight.then_some(false),
    })
}

fn origin(origin: &Origin) -> StringMatcher {
    let (pattern, ignore_case) = match origin {
        Origin::Exact(text) => (MatchPattern::Exact(text.to_string()), true),
        Origin::Regex(text) => (MatchPattern::SafeRegex(matching::regex(text)), false),
    };
    StringMatcher { match_pattern: Some(pattern), ignore_case }
}
