//! One route, encoded once.

use isoline_base::{ObjectRef, Str};
use isoline_model::{Action, Backend, Forward, ForwardPolicy, HostRewrite, PrefixRewrite, Route};
use isoline_proto::envoy::config::core::v3::Metadata;
use isoline_proto::envoy::config::route::v3::redirect_action::SchemeRewriteSpecifier;
use isoline_proto::envoy::config::route::v3::route_action::{
    ClusterSpecifier, HostRewriteSpecifier, UpgradeConfig,
};
use isoline_proto::envoy::config::route::v3::weighted_cluster::{ClusterWeight, cluster_weight};
use isoline_proto::envoy::config::route::v3::{
    self as wire, DirectResponseAction, RedirectAction, RouteAction, VirtualHost, WeightedCluster,
};
use isoline_proto::envoy::r#type::matcher::v3::RegexMatchAndSubstitute;
use isoline_proto::google::protobuf::{Struct, Value, value};
use prost::Message;
use smallvec::SmallVec;

use super::{headers, matching, retry, strings, timeout};
use crate::names;
use crate::renderer::clusters_of;

/// A route, ready to be appended to any virtual host.
pub struct Fragment {
    /// A `VirtualHost` that has this route and nothing else.
    pub bytes: Box<[u8]>,
    /// The clusters that it names, one for each backend.
    pub clusters: SmallVec<[Str; 2]>,
}

impl Fragment {
    pub fn new(route: &Route, origin: &ObjectRef) -> Self {
        let clusters: SmallVec<_> = clusters_of(route).map(|it| names::cluster(it)).collect();
        let mut message = match &route.action {
            Action::Forward(it) => forward(it, &clusters),
            Action::RedirectToHttps => acting(wire::route::Action::Redirect(RedirectAction {
                scheme_rewrite_specifier: Some(SchemeRewriteSpecifier::HttpsRedirect(true)),
            })),
            Action::Respond(status) => respond(*status),
            Action::Redirect(it) => respond(it.status),
            Action::Direct(it) => respond(it.status),
        };
        message.r#match = Some(matching::route_match(&route.matches));
        message.metadata = Some(metadata(origin));
        Self { clusters, ..Self::bare(message) }
    }

    /// For a route that names no cluster.
    pub fn bare(route: wire::Route) -> Self {
        let host = VirtualHost { routes: vec![route], ..Default::default() };
        Self { bytes: host.encode_to_vec().into(), clusters: SmallVec::new() }
    }
}

/// A route, as yet without conditions, that answers by itself.
pub fn respond(status: u16) -> wire::Route {
    acting(wire::route::Action::DirectResponse(DirectResponseAction { status: status.into() }))
}

fn acting(action: wire::route::Action) -> wire::Route {
    wire::Route { action: Some(action), ..Default::default() }
}

/// Lets an access log name the object behind a request.
fn metadata(origin: &ObjectRef) -> Metadata {
    let text = |text: &str| Value { kind: Some(value::Kind::StringValue(text.to_owned())) };
    let fields = [
        ("io.projectcontour.kind".into(), text(origin.kind.into())),
        ("io.projectcontour.namespace".into(), text(&origin.key.namespace)),
        ("io.projectcontour.name".into(), text(&origin.key.name)),
    ];
    let fields = Struct { fields: fields.into() };
    Metadata { filter_metadata: [("envoy.access_loggers.file".into(), fields)].into() }
}

fn forward(forward: &Forward, clusters: &[Str]) -> wire::Route {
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
    let action = RouteAction {
        cluster_specifier: Some(destination(&forward.backends, clusters)),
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
    };
    wire::Route {
        request_headers_to_add: headers::to_set(&policy.headers.request),
        request_headers_to_remove: strings(&policy.headers.request.remove),
        response_headers_to_add: headers::to_set(&policy.headers.response),
        response_headers_to_remove: strings(&policy.headers.response.remove),
        ..acting(wire::route::Action::Route(action))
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
        request_headers_to_add: headers::to_set(&edits.request),
        request_headers_to_remove: strings(&edits.request.remove),
        response_headers_to_add: headers::to_set(&edits.response),
        response_headers_to_remove: strings(&edits.response.remove),
        host_rewrite_specifier: match &edits.host_rewrite {
            Some(HostRewrite::Literal(host)) => {
                Some(cluster_weight::HostRewriteSpecifier::HostRewriteLiteral(host.to_string()))
            }
            Some(HostRewrite::FromHeader(_)) | None => None,
        },
    }
}
