//! One of the `services` of a route or of a TCP proxy.

use isoline_api::httpproxy as wire;
use isoline_api::record::PortRef;
use isoline_base::{Key, Str};
use isoline_model::{
    Backend, Balancing, Diagnostic, HeaderPolicies, HealthCheck, HostRewrite, Limits, Mirror,
    Reason, Timeout, Topic, UpstreamProtocol,
};

use crate::policy::secret::Blame;
use crate::policy::service::{self, Draft, Wanted};
use crate::policy::{
    at, balancing, cookies, headers, ignored, ignored_fields, unless_default, upstream_tls,
};
use crate::store::Context;

const BLAME: Blame = Blame {
    not_delegated: (Topic::TLSError, Reason::CACertificateNotDelegated),
    not_valid: (Topic::ServiceError, Reason::TLSUpstreamValidation),
};
const EVERY_REQUEST: u32 = 100;

/// What all the services of a list take from their route or TCP proxy.
pub(super) struct Shared<'a> {
    pub namespace: &'a Str,
    pub balancing: Balancing,
    pub health_check: Option<HealthCheck>,
    pub idle_timeout: Timeout,
    pub default_limits: &'a Limits,
}

/// The backends and the mirror of a route. A missing Service goes to `notes`, and the other
/// backends make up for it.
pub(super) fn of_route(
    context: &mut Context<'_>,
    services: &[wire::Service],
    shared: &Shared<'_>,
    route_headers: &HeaderPolicies,
    notes: &mut Vec<Diagnostic>,
) -> Result<(Vec<Backend>, Option<Mirror>), Diagnostic> {
    if services.iter().filter(|service| service.mirror).count() > 1 {
        let message = "at most one service of a route can be a mirror";
        return Err(Diagnostic::new(Topic::ServiceError, Reason::OnlyOneMirror, message));
    }
    let (mut backends, mut mirror) = (Vec::new(), None);
    for written in services {
        match for_requests(context, written, shared, route_headers, notes) {
            Ok(backend) if written.mirror => mirror = Some(as_mirror(backend, written, notes)),
            Ok(backend) => backends.push(backend),
            Err(fault) if is_unresolved(&fault) => notes.push(fault),
            Err(fault) => return Err(naming(written, fault)),
        }
    }
    balancing::share(&mut backends, |backend| &mut backend.weight)?;
    Ok((backends, mirror))
}

/// The backends of a TCP proxy, less those that have no share.
pub(super) fn of_tcp_proxy(
    context: &mut Context<'_>,
    services: &[wire::Service],
    shared: &Shared<'_>,
    notes: &mut Vec<Diagnostic>,
) -> Result<Box<[Backend]>, Diagnostic> {
    let mut backends = Vec::new();
    for written in services {
        let unused =
            [("mirror", written.mirror), ("slowStartPolicy", written.slow_start_policy.is_some())];
        let why = "it does not apply to a TCP proxy";
        let warnings = ignored_fields(unused, why).chain(ignored_fields(edits(written), why));
        notes.extend(warnings.map(|warning| naming(written, warning)));
        let backend = draft(context, written, shared, notes).and_then(|draft| {
            let weight = balancing::weight(written.weight)?;
            Ok(Backend {
                cluster: draft.named_after(None).finish(context, None)?,
                weight,
                headers: None,
            })
        });
        backends.push(backend.map_err(|fault| match is_unresolved(&fault) {
            true => Diagnostic { topic: Topic::TCPProxyError, ..fault },
            false => naming(written, fault),
        })?);
    }
    balancing::share(&mut backends, |backend| &mut backend.weight)?;
    Ok(backends.into_iter().filter(|backend| backend.weight > 0).collect())
}

fn for_requests(
    context: &mut Context<'_>,
    written: &wire::Service,
    shared: &Shared<'_>,
    route_headers: &HeaderPolicies,
    notes: &mut Vec<Diagnostic>,
) -> Result<Backend, Diagnostic> {
    let weight = balancing::weight(written.weight)?;
    let mut headers = headers::of_backend(
        [written.request_headers_policy.as_deref(), written.response_headers_policy.as_deref()],
        Some(&context.settings().globals),
        &Key::new(shared.namespace.clone(), written.name.clone()),
        service::port_number("port", written.port)?,
    )?;
    if headers.host_rewrite.take_if(|host| matches!(host, HostRewrite::FromHeader(_))).is_some() {
        let why = "only a route can take Host from another header";
        notes.push(ignored(format_args!("the Host of service {:?}", written.name), why));
    }
    if !written.cookie_rewrite_policies.is_empty() {
        let own = cookies::compile(&written.cookie_rewrite_policies)?;
        headers.cookies = cookies::overlay(&route_headers.cookies, own);
    }
    let mut draft = draft(context, written, shared, notes)?;
    draft.policy.slow_start =
        balancing::slow_start(written.slow_start_policy.as_deref(), shared.balancing, notes)?;
    let host = match headers.host_rewrite.as_ref().or(route_headers.host_rewrite.as_ref()) {
        Some(HostRewrite::Literal(host)) => Some(host),
        _ => None,
    };
    Ok(Backend {
        cluster: draft.named_after(host).finish(context, host)?,
        weight,
        headers: unless_default(headers),
    })
}

fn draft(
    context: &mut Context<'_>,
    written: &wire::Service,
    shared: &Shared<'_>,
    notes: &mut Vec<Diagnostic>,
) -> Result<Draft, Diagnostic> {
    let port = PortRef::Number(service::port_number("port", written.port)?);
    let protocol = match written.protocol.as_str() {
        "" => None,
        "tls" => Some(UpstreamProtocol::Tls),
        "h2" => Some(UpstreamProtocol::H2),
        "h2c" => Some(UpstreamProtocol::H2c),
        _ => {
            let message = "its protocol must be h2, h2c or tls";
            return Err(Diagnostic::new(Topic::ServiceError, Reason::UnsupportedProtocol, message));
        }
    };
    let health_port = match (written.health_port, &shared.health_check) {
        (0, _) => None,
        (number, Some(_)) => Some(service::port_number("healthPort", number)?),
        (_, None) => {
            notes.push(naming(written, ignored("healthPort", "there is no healthCheckPolicy")));
            None
        }
    };
    let service = Key::new(shared.namespace.clone(), written.name.clone());
    let wanted =
        Wanted { service, port: &port, health_port, default_limits: shared.default_limits };
    let Draft { mut cluster, mut policy } = service::resolve(context, wanted, notes)?;
    cluster.protocol = protocol.unwrap_or(cluster.protocol);
    cluster.idle_timeout = shared.idle_timeout;
    policy.balancing = shared.balancing;
    policy.health_check.clone_from(&shared.health_check);
    match written.validation.as_deref() {
        Some(validation) if upstream_tls::is_used_by(cluster.protocol) => {
            policy.validation =
                Some(upstream_tls::validation(context, shared.namespace, validation, BLAME)?);
        }
        Some(_) => {
            let why = "the service is reached without TLS; set its protocol to tls or h2";
            notes.push(naming(written, ignored("validation", why)));
        }
        None => {}
    }
    Ok(Draft { cluster, policy })
}

fn as_mirror(backend: Backend, written: &wire::Service, notes: &mut Vec<Diagnostic>) -> Mirror {
    let unused = ignored_fields(edits(written), "a mirror gets a copy, and gives no response");
    let excess = ignored_fields(
        [("weight", backend.weight > EVERY_REQUEST)],
        "a mirror's weight is a percentage, so every request is copied",
    );
    notes.extend(unused.chain(excess).map(|warning| naming(written, warning)));
    let percent = Some(backend.weight).filter(|percent| (1..EVERY_REQUEST).contains(percent));
    let per_million = percent.unwrap_or(EVERY_REQUEST) * Mirror::PERCENT;
    Mirror { cluster: backend.cluster, per_million, keeps_host: false }
}

/// The fields that change messages, and whether each is used.
fn edits(written: &wire::Service) -> [(&'static str, bool); 3] {
    [
        ("requestHeadersPolicy", written.request_headers_policy.is_some()),
        ("responseHeadersPolicy", written.response_headers_policy.is_some()),
        ("cookieRewritePolicies", !written.cookie_rewrite_policies.is_empty()),
    ]
}

fn is_unresolved(fault: &Diagnostic) -> bool {
    fault.reason == Reason::ServiceUnresolvedReference
}

fn naming(written: &wire::Service, found: Diagnostic) -> Diagnostic {
    at(format_args!("service {:?}", written.name), found)
}
