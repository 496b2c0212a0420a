//! The servers that the operator has every host consult.

use std::sync::Arc;

use isoline_api::httpproxy as wire;
use isoline_base::{Key, Str};
use isoline_model::{
    Authorization, AuthorizationPolicy, ClusterPolicy, Extension, GatewayPolicy, RateLimitService,
    TagValue, Timeout, Tracing, UpstreamProtocol,
};

use crate::extension::{self, Server};
use crate::policy::authorization::{self, Terms};
use crate::store::Context;
use crate::unit::Outcome;
use crate::{GlobalRateLimits, GlobalTracing};

const DEFAULT_DOMAIN: &str = "contour";
/// The tags that name Envoy's pod, and the variables that Contour's manifests put them in.
const POD_TAGS: [(&str, &str); 2] =
    [("podName", "HOSTNAME"), ("podNamespace", "CONTOUR_NAMESPACE")];

pub(crate) fn compile(context: &mut Context<'_>) -> Outcome {
    let globals = &context.settings().globals;
    let policy = GatewayPolicy {
        authorization: globals.authorization.as_ref().map(|it| authorization(context, it)),
        rate_limit_service: globals.rate_limit_service.as_ref().map(|it| rate_limits(context, it)),
        tracing: globals.tracing.as_ref().map(|it| tracing(context, it)),
    };
    Outcome { gateway: Some(Arc::new(policy)), ..Outcome::default() }
}

/// A server that cannot be used stays in place with no pods, so that nothing skips it.
fn server(context: &mut Context<'_>, key: &Key) -> Server {
    extension::server(context, key).unwrap_or_else(|_| Server {
        extension: Arc::new(Extension {
            key: key.clone(),
            services: Box::default(),
            protocol: UpstreamProtocol::H2c,
            sni: None,
            idle_timeout: Timeout::Default,
            limits: None,
            policy: ClusterPolicy::default(),
        }),
        timeout: Timeout::Default,
    })
}

fn authorization(
    context: &mut Context<'_>,
    written: &wire::Authorization,
) -> (Authorization, AuthorizationPolicy) {
    let server = server(context, &authorization::server_key(written, &Str::default()));
    // Bad terms stop the start. The default ones fail closed.
    let terms = Terms::read(written).unwrap_or_default();
    let policy = authorization::policy(&[], written.auth_policy.as_deref());
    (terms.with(server.extension, server.timeout), policy)
}

fn rate_limits(context: &mut Context<'_>, written: &GlobalRateLimits) -> RateLimitService {
    let Server { extension, timeout } = server(context, &written.extension);
    RateLimitService {
        extension,
        timeout,
        domain: if written.domain.is_empty() { DEFAULT_DOMAIN } else { &written.domain }.into(),
        fail_open: written.fail_open,
        response_headers: written.response_headers,
        resource_exhausted: written.resource_exhausted,
    }
}

fn tracing(context: &mut Context<'_>, written: &GlobalTracing) -> Tracing {
    let Server { extension, timeout } = server(context, &written.extension);
    let is_free = |name| written.tags.iter().all(|(taken, _)| *taken != name);
    let of_pod = (POD_TAGS.into_iter())
        .filter(|&(name, _)| written.include_pod_detail && is_free(name))
        .map(|(name, variable)| (name.into(), TagValue::Environment(variable.into())));
    Tracing {
        extension,
        timeout,
        service_name: written.service_name.clone(),
        sampling_bits: written.sampling.to_bits(),
        max_path_length: written.max_path_length,
        tags: of_pod.chain(written.tags.iter().cloned()).collect(),
    }
}
