//! Keeps a client with its pod.

use isoline_model::Session;
use isoline_proto::envoy::extensions::filters::http::stateful_session::v3::stateful_session_per_route::Override;
use isoline_proto::envoy::extensions::filters::http::stateful_session::v3::{StatefulSession, StatefulSessionPerRoute};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::HttpFilter;
use isoline_proto::envoy::extensions::http::stateful_session::cookie::v3::CookieBasedSessionState;
use isoline_proto::envoy::extensions::http::stateful_session::header::v3::HeaderBasedSessionState;
use isoline_proto::envoy::r#type::http::v3::Cookie;
use isoline_proto::google::protobuf::Any;

use crate::encode::manager::dormant_filter;
use crate::encode::{duration, extension};

pub const FILTER: &str = "envoy.filters.http.stateful_session";

pub fn filter() -> HttpFilter {
    dormant_filter(FILTER, &StatefulSession::default())
}

pub fn policy(session: &Session) -> Any {
    // Envoy finds these by name, and not by type.
    let state = match session {
        Session::Cookie(name, lifetime) => {
            let (name, ttl) = (name.to_string(), lifetime.map(duration));
            let cookie = Some(Cookie { name, ttl, path: "/".into() });
            extension("envoy.http.stateful_session.cookie", &CookieBasedSessionState { cookie })
        }
        Session::Header(name) => extension(
            "envoy.http.stateful_session.header",
            &HeaderBasedSessionState { name: name.to_string() },
        ),
    };
    let own = StatefulSession { session_state: Some(state) };
    Any::pack(&StatefulSessionPerRoute { r#override: Some(Override::StatefulSession(own)) })
}
