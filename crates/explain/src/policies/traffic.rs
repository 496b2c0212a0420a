//! The rules on how a request is sent on.

use isoline_base::Str;
use isoline_model::{
    Backend, Balancing, ClusterPolicy, ForwardPolicy, HashSource, HeaderEdits, HeaderPolicies,
    HeaderValue, HostRewrite, Limits, Mirror, Session, Timeout, Trust, ValuePart,
};

use super::{Policies, clauses, list};

impl Policies {
    pub fn of_forwarding(&mut self, policy: &ForwardPolicy) {
        // Named in full, so that a new policy cannot be left out.
        let ForwardPolicy {
            websockets,
            response_timeout,
            idle_timeout,
            retry,
            headers,
            hash,
            mirrors,
            internal_redirect,
            session,
            prefix_rewrite: _,
            cors: _,
            refusal: _,
        } = policy;
        let mut note = |name, detail: Option<String>| {
            detail.into_iter().for_each(|detail| self.note("route", name, detail));
        };
        note("timeout", limit(*response_timeout).or(Some("15s, the default".into())));
        note("idle timeout", limit(*idle_timeout));
        note(
            "retries",
            retry.as_ref().map(|retry| {
                clauses([
                    Some(format!("{} on {}", retry.count, list(&retry.on))),
                    (!retry.statuses.is_empty())
                        .then(|| format!("statuses {}", list(&retry.statuses))),
                    limit(retry.per_try_timeout).map(|limit| format!("{limit} for each try")),
                ])
            }),
        );
        note("WebSockets", websockets.then(|| "allowed".into()));
        note("hash", (!hash.is_empty()).then(|| list(hash.iter().map(|it| hashed(&it.source)))));
        note(
            "session",
            session.as_deref().map(|session| match session {
                Session::Cookie(name, _) => format!("stays with its pod by the cookie {name}"),
                Session::Header(name) => format!("stays with its pod by the header {name}"),
            }),
        );
        for Mirror { cluster, per_million, .. } in mirrors {
            let percent = f64::from(*per_million) / f64::from(Mirror::PERCENT);
            note("mirror", Some(format!("{percent}% to Service {}", cluster.target.service)));
        }
        let followed = internal_redirect.as_ref().map(|it| it.limit.unwrap_or(1));
        note("redirects", followed.map(|most| format!("Envoy follows up to {most}")));
        self.of_headers("route", "", headers);
    }

    pub fn of_backend(&mut self, Backend { cluster, headers, .. }: &Backend) {
        let whose = format!("{}: ", cluster.target.service);
        headers.iter().for_each(|headers| self.of_headers("backend", &whose, headers));
        let mut note = |name, detail: Option<String>| {
            detail
                .into_iter()
                .for_each(|detail| self.note("backend", name, whose.clone() + &detail));
        };
        note("circuit breakers", cluster.limits.as_deref().map(breakers));
        note("locality", cluster.prefers_near.then(|| "pods near each Envoy come first".into()));
        let Some(policy) = cluster.policy.as_deref() else { return };
        let ClusterPolicy {
            balancing,
            slow_start,
            health_check,
            validation,
            client_certificate,
            ..
        } = policy;
        note(
            "balancing",
            match balancing {
                Balancing::RoundRobin => None,
                Balancing::LeastRequest => Some("the less busy pod".into()),
                Balancing::Random => Some("at random".into()),
                Balancing::Cookie | Balancing::RequestHash => Some("by the hash".into()),
            },
        );
        note("slow start", slow_start.as_ref().map(|it| format!("over {:?}", it.window)));
        note(
            "health check",
            health_check.as_ref().map(|check| match &check.http {
                Some(probe) => format!("Envoy leaves out pods that fail GET {}", probe.path),
                None => "Envoy leaves out pods that refuse a connection".into(),
            }),
        );
        note(
            "upstream validation",
            validation.as_ref().map(|it| {
                let signer = match &it.authority {
                    Trust::Secret(bundle) => format!("the CA in {}", bundle.secret),
                    Trust::Policy(key, _) => format!("a CA of BackendTLSPolicy {key}"),
                    Trust::System => "a CA of the system".into(),
                };
                format!("{}, signed by {signer}", list(it.names.iter().chain(&it.uris)))
            }),
        );
        note(
            "upstream identity",
            client_certificate.as_ref().map(|it| format!("Secret {}", it.secret)),
        );
    }

    pub fn of_response(&mut self, headers: &HeaderEdits) {
        edits(headers)
            .into_iter()
            .for_each(|detail| self.note("route", "response headers", detail));
    }

    fn of_headers(&mut self, scope: &str, whose: &str, headers: &HeaderPolicies) {
        let HeaderPolicies { request, response, host_rewrite, cookies } = headers;
        let host = host_rewrite.as_ref().map(|rewrite| match rewrite {
            HostRewrite::Literal(host) => format!("becomes {host}"),
            HostRewrite::FromHeader(name) => format!("becomes the value of {name}"),
        });
        let cookies = (!cookies.is_empty())
            .then(|| format!("rewrites {}", list(cookies.iter().map(|cookie| &cookie.name))));
        for (name, detail) in [
            ("Host", host),
            ("request headers", edits(request)),
            ("response headers", edits(response)),
            ("cookies", cookies),
        ] {
            detail
                .into_iter()
                .for_each(|detail| self.note(scope, name, format_args!("{whose}{detail}")));
        }
    }
}

fn limit(timeout: Timeout) -> Option<String> {
    match timeout {
        Timeout::Default => None,
        Timeout::Disabled => Some("no limit".into()),
        Timeout::After(duration) => Some(format!("{duration:?}")),
    }
}

fn hashed(source: &HashSource) -> String {
    match source {
        HashSource::Header(name) => format!("header {name}"),
        HashSource::Query(name) => format!("parameter {name}"),
        HashSource::Cookie(name) => format!("cookie {name}"),
        HashSource::SourceIp => "the client's address".into(),
    }
}

fn breakers(limits: &Limits) -> String {
    let Limits { connections, pending_requests, requests, retries, connections_per_endpoint } =
        limits;
    let named = [
        (connections, "connections"),
        (pending_requests, "waiting requests"),
        (requests, "requests"),
        (retries, "retries"),
        (connections_per_endpoint, "connections to a pod"),
    ];
    list(named.iter().filter_map(|(most, noun)| Some(format!("{} {noun}", most.as_ref()?))))
}

fn edits(HeaderEdits { set, add, remove }: &HeaderEdits) -> Option<String> {
    let pair = |(name, HeaderValue(parts)): &(Str, HeaderValue)| {
        let parts = parts.iter().map(|part| match part {
            ValuePart::Literal(text) => text.to_string(),
            ValuePart::Variable(name) => format!("%{name}%"),
        });
        format!("{name}: {}", parts.collect::<String>())
    };
    let detail = clauses([
        (!set.is_empty()).then(|| format!("sets {}", list(set.iter().map(pair)))),
        (!add.is_empty()).then(|| format!("adds {}", list(add.iter().map(pair)))),
        (!remove.is_empty()).then(|| format!("removes {}", list(remove))),
    ]);
    (!detail.is_empty()).then_some(detail)
}
