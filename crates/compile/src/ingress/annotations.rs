//! What an Ingress says through annotations. A bad value is a warning, and its default applies.

use isoline_api::record::Annotations;
use isoline_base::Str;
use isoline_model::{Diagnostic, ForwardPolicy, Retry, Timeout};

use crate::policy::{comma_list, ignored, retry, timeout};

const PREFIX: &str = "projectcontour.io/";
const KNOWN: [&str; 10] = [
    "ingress.class",
    "num-retries",
    "per-try-timeout",
    "request-timeout",
    "response-timeout",
    "retry-on",
    "tls-cert-namespace",
    "tls-maximum-protocol-version",
    "tls-minimum-protocol-version",
    "websocket-routes",
];

pub(super) struct Options<'a> {
    pub force_https: bool,
    pub allow_http: bool,
    pub certificate_namespace: &'a str,
    pub min_tls_version: &'a str,
    pub max_tls_version: &'a str,
    websocket_paths: &'a str,
    policy: ForwardPolicy,
}

impl<'a> Options<'a> {
    pub fn read(annotations: &'a Annotations, warnings: &mut Vec<Diagnostic>) -> Self {
        for (name, _) in &annotations.0 {
            if name.strip_prefix(PREFIX).is_some_and(|short| !KNOWN.contains(&short)) {
                warnings.push(ignored(name, "an Ingress has no such annotation"));
            }
        }
        let mut switch = |name, usual| match annotations.get(name).map(|value| &**value) {
            None => usual,
            Some(value) => value.parse().unwrap_or_else(|_| {
                warnings.push(ignored(
                    name,
                    format_args!("{value:?} is neither \"true\" nor \"false\""),
                ));
                usual
            }),
        };
        Self {
            force_https: switch("ingress.kubernetes.io/force-ssl-redirect", false),
            allow_http: switch("kubernetes.io/ingress.allow-http", true),
            certificate_namespace: ours(annotations, "tls-cert-namespace"),
            min_tls_version: ours(annotations, "tls-minimum-protocol-version"),
            max_tls_version: ours(annotations, "tls-maximum-protocol-version"),
            websocket_paths: ours(annotations, "websocket-routes"),
            policy: ForwardPolicy {
                response_timeout: response_timeout(annotations, warnings),
                retry: retries(annotations, warnings),
                ..ForwardPolicy::default()
            },
        }
    }

    pub fn policy_for(&self, path: &str) -> ForwardPolicy {
        let websockets = comma_list(self.websocket_paths).any(|listed| listed == path);
        ForwardPolicy { websockets, ..self.policy.clone() }
    }
}

/// The value of the annotation `short` under our prefix; empty if it is absent.
fn ours<'a>(annotations: &'a Annotations, short: &str) -> &'a str {
    let found = annotations.0.iter().find(|(name, _)| name.strip_prefix(PREFIX) == Some(short));
    found.map_or("", |(_, value)| value)
}

fn response_timeout(annotations: &Annotations, warnings: &mut Vec<Diagnostic>) -> Timeout {
    let name = match ours(annotations, "response-timeout") {
        "" => "request-timeout",
        _ => "response-timeout",
    };
    timeout::parse(ours(annotations, name)).unwrap_or_else(|error| {
        warnings.push(ignored(format_args!("{PREFIX}{name}"), error));
        Timeout::Default
    })
}

fn retries(annotations: &Annotations, warnings: &mut Vec<Diagnostic>) -> Option<Retry> {
    let on: Vec<Str> = comma_list(ours(annotations, "retry-on")).map(Str::new).collect();
    let count = ours(annotations, "num-retries");
    let per_try_timeout = ours(annotations, "per-try-timeout");
    if on.is_empty() {
        if !count.is_empty() || !per_try_timeout.is_empty() {
            warnings.push(ignored("the retry annotations", format_args!("add {PREFIX}retry-on")));
        }
        return None;
    }
    let count = match count.parse::<i32>() {
        Ok(count @ -1..) => count.into(),
        _ if count.is_empty() => 1,
        _ => {
            let why = format_args!("{count:?} is neither -1 nor a number of retries");
            warnings.push(ignored(format_args!("{PREFIX}num-retries"), why));
            1
        }
    };
    let written = retry::Written { on: &on, count, per_try_timeout, statuses: &[] };
    retry::compile(&written, warnings)
        .map_err(|error| warnings.push(ignored("the retry annotations", error)))
        .ok()
}
