//! The answer 421, which tells a client to ask again on a connection made for that host.

use isoline_base::Str;
use isoline_model::{HeaderMatch, PathMatch, RouteMatch, Text, ValueMatch};
use isoline_proto::envoy::config::route::v3::{Route, VirtualHost};

use super::policy::{authorization, cors, ip_filter, rate_limit, skipping};
use super::route::{Fragment, respond};
use super::scope::{SERVER_NAME_HEADER, SHARD_HEADER};
use super::{matching, strings};

/// For `hosts`, among which `*` stands for any that the table lacks. `None` if there are none.
///
/// Where the table's host `follows_redirects`, one to another host must find no route, so that the
/// client gets it.
pub fn other_hosts<'a>(
    hosts: impl Iterator<Item = &'a str>,
    authorizes: bool,
    follows_redirects: bool,
) -> Option<VirtualHost> {
    let from_client = follows_redirects.then(|| unless(SHARD_HEADER, ValueMatch::Present));
    let rules: &[_] = if authorizes { &[authorization::FILTER] } else { &[] };
    let domains = strings(hosts);
    (!domains.is_empty()).then(|| VirtualHost {
        name: "misdirected".into(),
        domains,
        routes: vec![route(from_client, rules)],
        ..Default::default()
    })
}

/// The first route of a TLS host in a shard, for connections that were not made for `host`.
pub fn other_server_name(host: &Str, has_rules: bool) -> Fragment {
    let name = ValueMatch::Exact(Text { text: host.clone(), ignore_case: false });
    let other = HeaderMatch { missing_as_empty: true, ..unless(SERVER_NAME_HEADER, name) };
    let rules = [cors::FILTER, rate_limit::LOCAL, ip_filter::FILTER, authorization::FILTER];
    let routes = vec![route(Some(other), if has_rules { &rules } else { &[] })];
    Fragment::of(&VirtualHost { routes, ..Default::default() })
}

fn unless(name: &str, value: ValueMatch) -> HeaderMatch {
    HeaderMatch { name: name.into(), value, invert: true, missing_as_empty: false }
}

fn route(condition: Option<HeaderMatch>, skipped: &[&str]) -> Route {
    let matches =
        RouteMatch::new(PathMatch::Prefix("/".into()), Vec::from_iter(condition), Vec::new());
    Route {
        r#match: Some(matching::route_match(&matches)),
        typed_per_filter_config: skipping(skipped),
        ..respond(421)
    }
}
