//! One route, encoded once.

use isoline_base::{ObjectRef, Str};
use isoline_model::{
    Action, Backend, Contribution, Forward, ForwardPolicy, HeaderEdits, HostRewrite, PrefixRewrite,
    Route,
};
use isoline_proto::envoy::config::core::v3::Metadata;
use isoline_proto::envoy::config::route::v3::route_action::{
    ClusterSpecifier, HostRewriteSpecifier, RequestMirrorPolicy, UpgradeConfig,
};
use isoline_proto::envoy::config::route::v3::weighted_cluster::{ClusterWeight, cluster_weight};
use isoline_proto::envoy::config::route::v3::{
    self as wire, DirectResponseAction, RouteAction, VirtualHost, WeightedCluster,
};
use isoline_proto::envoy::r#type::matcher::v3::RegexMatchAndSubstitute;
use isoline_proto::google::protobuf::Struct;
use prost::Message;
use smallvec::SmallVec;

use super::policy::{self, authorization, cookies, hash, rate_limit, redirect};
use super::{Globals, headers, inline, matching, retry, strings, text, timeout};
use crate::upstreams::clusters_of_route;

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
        if route.action == Action::RedirectToHttps && globals.authorization_policy().is_some() {
            per_filter.extend(policy::skipping(&[authorization::FILTER]));
        }
        Self { clusters, ..Self::of(&VirtualHost { routes: vec![message], ..Default::default() }) }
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
        response_headers_to_add: headers::to_set(&response.set),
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
        Some(PrefixRewrite::Strip(prefix)) => {
            let pattern = Some(matching::regex(prefix));
            (String::new(), Some(RegexMatchAndSubstitute { pattern, substitution: "/".into() }))
        }
    };
    let (of_backends, of_mirror) = clusters.split_at(forward.backends.len());
    let action = RouteAction {
        cluster_specifier: Some(destination(&forward.backends, of_backends)),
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
        request_mirror_policies: (policy.mirror.iter().zip(of_mirror))
            .map(|(mirror, cluster)| RequestMirrorPolicy {
                cluster: cluster.to_string(),
                runtime_fraction: Some(policy::percent(mirror.percent)),
            })
            .collect(),
        internal_redirect_policy: policy.internal_redirect.as_ref().map(redirect::following),
        rate_limits: route
            .access
            .iter()
            .flat_map(|it| rate_limit::descriptors(&it.rate_limits))
            .collect(),
    };
    wire::Route {
        request_headers_to_add: headers::to_set(&policy.headers.request.set),
        request_headers_to_remove: strings(&policy.headers.request.remove),
        typed_per_filter_config: cookies::rules(&policy.headers.cookies),
        ..editing(&policy.headers.response, wire::route::Action::Route(action))
    }
}

fn destination(backends: &[Backend], clusters: &[Str]) -> ClusterSpecifier {
    if let ([Backend { headers: None, .. }], [cluster]) = (backends, clusters) {
        return ClusterSpecifier::Cluster(cluster.to_string());
    }
    let clusters = backends.iter().zip(clusters).map(|(it, name)| weighted(it, name)).collect();
    ClusterSpecifier::WeightedClusters(WeightedCluster { clusters })
}

fn weighted(backend: &Backend, cluster: &str) -> ClusterWeight {
    let (name, weight) = (cluster.to_owned(), Some(backend.weight));
    let Some(edits) = &backend.headers else {
        return ClusterWeight { name, weight, ..Default::default() };
    };
    ClusterWeight {
        name,
        weight,
        request_headers_to_add: headers::to_set(&edits.request.set),
        request_headers_to_remove: strings(&edits.request.remove),
        response_headers_to_add: headers::to_set(&edits.response.set),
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
