//! One route, encoded once.

use isoline_base::{ObjectRef, Str};
use isoline_model::{
    Action, Backend, Contribution, Forward, ForwardPolicy, HeaderEdits, HostRewrite, PrefixRewrite,
    Refusal, Route,
};
use isoline_proto::envoy::config::core::v3::Metadata;
use isoline_proto::envoy::config::route::v3::route_action::{
    ClusterNotFoundResponseCode, ClusterSpecifier, HostRewriteSpecifier, UpgradeConfig,
};
use isoline_proto::envoy::config::route::v3::weighted_cluster::{ClusterWeight, cluster_weight};
use isoline_proto::envoy::config::route::v3::{
    self as wire, DirectResponseAction, RouteAction, VirtualHost, WeightedCluster,
};
use isoline_proto::google::protobuf::Struct;
use prost::Message;
use smallvec::SmallVec;

use super::policy::{
    self, authorization, cookies, cors, hash, mirror, rate_limit, redirect, route_authorization,
    session,
};
use super::{Globals, headers, inline, matching, retry, strings, text, timeout};
use crate::names;
use crate::upstreams::clusters_of_route;

/// Matches bytes, since a path need not be UTF-8.
const WHOLE_PATH: &str = r"^\C*$";

/// A part of a virtual host, ready to be appended to any.
pub struct Fragment {
    /// A `VirtualHost` that has this part and nothing else.
    pub bytes: Box<[u8]>,
    /// The clusters that it names.
    pub clusters: SmallVec<[Str; 2]>,
}

impl Fragment {
    pub fn new(route: &Route, owner: &Contribution, globals: &Globals) -> Self {
        let clusters: SmallVec<_> =
            clusters_of_route(route).map(|it| globals.cluster_name(it)).collect();
        let mut message = match &route.action {
            Action::Forward(it) => forward(it, route, &clusters),
            Action::RedirectToHttps => acting(wire::route::Action::Redirect(redirect::to_https())),
            Action::Respond(status) => respond(*status),
            Action::Redirect(it) => {
                editing(&it.headers, wire::route::Action::Redirect(redirect::action(it)))
            }
            Action::Direct(it) => {
                let body = (!it.body.is_empty()).then(|| inline(it.body.to_string().into()));
                let response = DirectResponseAction { status: it.status.into(), body };
                editing(&it.headers, wire::route::Action::DirectResponse(response))
            }
        };
        message.r#match = Some(matching::route_match(&route.matches));
        let is_logged = globals.settings.access_log.format.reads_route_metadata();
        message.metadata = is_logged.then(|| metadata(&owner.origin));
        let per_filter = &mut message.typed_per_filter_config;
        per_filter.extend(route.access.iter().flat_map(|it| policy::of_route(&owner.host, it)));
        let server = route.access.iter().flat_map(|it| &it.server).zip(clusters.last());
        per_filter.extend(server.map(|(it, cluster)| route_authorization::policy(it, cluster)));
        if route.action == Action::RedirectToHttps && globals.authorization_policy().is_some() {
            per_filter.extend(policy::skipping(&[authorization::FILTER]));
        }
        let routes =
            redirect::for_named_port(route, &message).into_iter().chain([message]).collect();
        Self { clusters, ..Self::of(&VirtualHost { routes, ..Default::default() }) }
    }

    /// For a part that names no cluster.
    pub fn of(part: &VirtualHost) -> Self {
        Self { bytes: part.encode_to_vec().into(), clusters: SmallVec::new() }
    }
}

/// A route, as yet without conditions, that answers by itself.
pub fn respond(status: u16) -> wire::Route {
    let response = DirectResponseAction { status: status.into(), body: None };
    acting(wire::route::Action::DirectResponse(response))
}

fn editing(response: &HeaderEdits, action: wire::route::Action) -> wire::Route {
    wire::Route {
        response_headers_to_add: headers::to_add(response),
        response_headers_to_remove: strings(&response.remove),
        ..acting(action)
    }
}

fn acting(action: wire::route::Action) -> wire::Route {
    wire::Route { action: Some(action), ..Default::default() }
}

/// Lets an access log name the object behind a request. It is two thirds of a simple route.
fn metadata(origin: &ObjectRef) -> Metadata {
    let fields = [
        ("io.projectcontour.kind".into(), text(origin.kind.into())),
        ("io.projectcontour.namespace".into(), text(&origin.key.namespace)),
        ("io.projectcontour.name".into(), text(&origin.key.name)),
    ];
    let fields = Struct { fields: fields.into() };
    Metadata { filter_metadata: [("envoy.access_loggers.file".into(), fields)].into() }
}

fn forward(forward: &Forward, route: &Route, clusters: &[Str]) -> wire::Route {
    let plain = ForwardPolicy::default();
    let policy = forward.policy.as_deref().unwrap_or(&plain);
    let websocket = policy.websockets.then(|| UpgradeConfig { upgrade_type: "websocket".into() });
    let (prefix_rewrite, regex_rewrite) = match &policy.prefix_rewrite {
        None => (String::new(), None),
        Some(PrefixRewrite::Replace(text)) => (text.to_string(), None),
        Some(PrefixRewrite::Strip(it)) => (String::new(), Some(matching::substitution(it, "/"))),
        Some(PrefixRewrite::Whole(path)) => {
            (String::new(), Some(matching::substitution(WHOLE_PATH, path)))
        }
    };
    let (of_backends, of_mirrors) = clusters.split_at(forward.backends.len());
    let not_found = match policy.refusal {
        Some(Refusal { status: 500, .. }) => ClusterNotFoundResponseCode::InternalServerError,
        _ => ClusterNotFoundResponseCode::ServiceUnavailable,
    };
    let action = RouteAction {
        cluster_specifier: Some(destination(&forward.backends, of_backends, policy.refusal)),
        cluster_not_found_response_code: not_found.into(),
        prefix_rewrite,
        regex_rewrite,
        host_rewrite_specifier: policy.headers.host_rewrite.as_ref().map(|host| match host {
            HostRewrite::Literal(it) => HostRewriteSpecifier::HostRewriteLiteral(it.to_string()),
            HostRewrite::FromHeader(it) => HostRewriteSpecifier::HostRewriteHeader(it.to_string()),
        }),
        timeout: timeout(policy.response_timeout),
        idle_timeout: timeout(policy.idle_timeout),
        retry_policy: retry::policy(policy.retry.as_ref(), &forward.backends),
        upgrade_configs: Vec::from_iter(websocket),
        hash_policy: policy.hash.iter().map(hash::policy).collect(),
        request_mirror_policies: (policy.mirrors.iter().zip(of_mirrors))
            .map(|(it, cluster)| mirror::policy(it, cluster))
            .collect(),
        internal_redirect_policy: policy.internal_redirect.as_ref().map(redirect::following),
        rate_limits: route
            .access
            .iter()
            .flat_map(|it| rate_limit::descriptors(&it.rate_limits))
            .collect(),
    };
    let mut per_filter = cookies::rules(&policy.headers.cookies);
    per_filter.extend(policy.cors.iter().map(|it| (cors::FILTER.into(), cors::policy(it))));
    per_filter
        .extend(policy.session.iter().map(|it| (session::FILTER.into(), session::policy(it))));
    wire::Route {
        request_headers_to_add: headers::to_add(&policy.headers.request),
        request_headers_to_remove: strings(&policy.headers.request.remove),
        typed_per_filter_config: per_filter,
        ..editing(&policy.headers.response, wire::route::Action::Route(action))
    }
}

fn destination(
    backends: &[Backend],
    clusters: &[Str],
    refusal: Option<Refusal>,
) -> ClusterSpecifier {
    if let ([Backend { headers: None, .. }], [cluster], None) = (backends, clusters, refusal) {
        return ClusterSpecifier::Cluster(cluster.to_string());
    }
    let refused = refusal.map(|it| ClusterWeight {
        name: names::NO_CLUSTER.into(),
        weight: Some(it.weight),
        ..Default::default()
    });
    let served = backends.iter().zip(clusters).map(|(it, name)| weighted(it, name));
    ClusterSpecifier::WeightedClusters(WeightedCluster {
        clusters: served.chain(refused).collect(),
    })
}

fn weighted(backend: &Backend, cluster: &str) -> ClusterWeight {
    let (name, weight) = (cluster.to_owned(), Some(backend.weight));
    let Some(edits) = &backend.headers else {
        return ClusterWeight { name, weight, ..Default::default() };
    };
    ClusterWeight {
        name,
        weight,
        request_headers_to_add: headers::to_add(&edits.request),
        request_headers_to_remove: strings(&edits.request.remove),
        response_headers_to_add: headers::to_add(&edits.response),
        typed_per_filter_config: cookies::rules(&edits.cookies),
        response_headers_to_remove: strings(&edits.response.remove),
        host_rewrite_specifier: match &edits.host_rewrite {
            Some(HostRewrite::Literal(host)) => {
                Some(cluster_weight::HostRewriteSpecifier::HostRewriteLiteral(host.to_string()))
            }
            Some(HostRewrite::FromHeader(_)) | None => None,
        },
    }
}
