//! Which objects are served, and the policies that hold for all of them.

use isoline_api::httpproxy::{Authorization, ExtensionRef, HeaderValue, HeadersPolicy};
use isoline_base::{Key, Kind};
use isoline_compile::{GlobalRateLimits, GlobalTracing, Globals, Settings};
use isoline_envoy::settings::Tls;
use isoline_model::{Limits, ListenerProtocol, TagValue};

use super::cluster::namespaces;
use super::gateway;
use super::ports::Ports;
use crate::Error;
use crate::given::Setting;
use crate::spec::SCHEMA;

const EXTENSION_VERSION: &str = "projectcontour.io/v1alpha1";

pub fn settings(
    root: Setting<'_>,
    ports: &Ports,
    tls: &Tls,
    warnings: &mut Vec<String>,
) -> Result<Settings, Error> {
    let log = |port| root.at("envoy").at(port).at("accessLog").text();
    let roots = root.at("httpproxy.rootNamespaces");
    let settings = Settings {
        classes: root.at("ingress.classNames").names().into_iter().map(Into::into).collect(),
        namespaces: namespaces(root.at("process.watchNamespaces"))?,
        root_namespaces: namespaces(roots)?,
        topology: root.at("isoline.topologyAwareRouting").flag()?,
        http: Settings::listener(ListenerProtocol::Http, ports.envoy_http, log("http")),
        https: Settings::listener(ListenerProtocol::Https, ports.envoy_https, log("https")),
        globals: globals(root, tls, warnings)?,
        gateways: gateway::settings(root)?,
    };
    let watched = &settings.namespaces;
    let unwatched = settings.root_namespaces.iter().find(|root| !watched.contains(root));
    if let Some(name) = unwatched.filter(|_| !watched.is_empty()) {
        let problem = format!("{name} would never be read; add it to --watch-namespaces");
        return Err(roots.fault(problem));
    }
    settings.validate().map_err(|error| root.at_file_key(error.key).fault(error.message))?;
    Ok(settings)
}

fn globals(root: Setting<'_>, tls: &Tls, warnings: &mut Vec<String>) -> Result<Globals, Error> {
    let mut server = |section, reference| {
        let section = root.at(section);
        let key = section.at(reference).key()?;
        // Charts write such a section with its defaults, and Contour passes over it.
        if key.is_none() && section.is_given() {
            warnings.push(format!("{} is ignored: it names no ExtensionService", section.place()));
        }
        Ok::<_, Error>(key.map(|key| (section, key)))
    };
    let authorization_server = server("globalExtAuth", "extensionRef")?;
    let rate_limit_server = server("rateLimitService", "extensionService")?;
    Ok(Globals {
        disable_permit_insecure: root.at("httpproxy.disablePermitInsecure").flag()?,
        enable_external_names: root.at("enableExternalNameService").flag()?,
        disable_extension_services: gateway::disabled(root)?.contains(&Kind::ExtensionService),
        min_tls_version: tls.min_version,
        max_tls_version: tls.max_version,
        fallback_certificate: root.at("httpproxy.fallbackCertificate").key()?,
        client_certificate: root.at("envoy.clientCertificate").key()?,
        request_headers: headers(root.at("policy.requestHeaders")),
        response_headers: headers(root.at("policy.responseHeaders")),
        headers_apply_to_ingress: root.at("policy.applyToIngress").flag()?,
        circuit_breakers: limits(root.at("envoy.cluster.circuitBreakers"))?,
        authorization: authorization_server.map(authorization).transpose()?,
        rate_limit_service: rate_limit_server.map(rate_limits).transpose()?,
        tracing: tracing(root.at("tracing"))?,
    })
}

fn headers(policy: Setting<'_>) -> HeadersPolicy {
    let header = |(name, value): (&str, Setting<'_>)| HeaderValue {
        name: name.into(),
        value: value.text().into(),
    };
    HeadersPolicy {
        set: policy.at("set").entries().map(header).collect(),
        remove: policy.at("remove").items().map(|name| name.text().into()).collect(),
    }
}

fn limits(breakers: Setting<'_>) -> Result<Limits, Error> {
    let limit = |name| {
        let limit = breakers.at(name).integer(0..=u32::MAX);
        limit.map(|limit| limit.filter(|limit| *limit > 0))
    };
    Ok(Limits {
        connections: limit("maxConnections")?,
        pending_requests: limit("maxPendingRequests")?,
        requests: limit("maxRequests")?,
        retries: limit("maxRetries")?,
        connections_per_endpoint: limit("perHostMaxConnections")?,
    })
}

fn authorization((section, server): (Setting<'_>, Key)) -> Result<Authorization, Error> {
    section.at("extensionRef.apiVersion").choice(&[(EXTENSION_VERSION, ())])?;
    let Key { namespace, name } = server;
    let reference = ExtensionRef { namespace, name, ..ExtensionRef::default() };
    let written = section.decode(&SCHEMA["properties"]["globalExtAuth"])?;
    Ok(Authorization { extension_ref: Some(reference.into()), ..written })
}

fn rate_limits((section, extension): (Setting<'_>, Key)) -> Result<GlobalRateLimits, Error> {
    const POLICY: &str = "defaultGlobalRateLimitPolicy";
    let (policy, schema) =
        (section.at(POLICY), &SCHEMA["properties"]["rateLimitService"]["properties"][POLICY]);
    Ok(GlobalRateLimits {
        extension,
        domain: section.at("domain").text().into(),
        fail_open: section.at("failOpen").flag()?,
        response_headers: section.at("enableXRateLimitHeaders").flag()?,
        resource_exhausted: section.at("enableResourceExhaustedCode").flag()?,
        default_policy: policy.exists().then(|| policy.decode(schema)).transpose()?,
    })
}

fn tracing(section: Setting<'_>) -> Result<Option<GlobalTracing>, Error> {
    if !section.exists() {
        return Ok(None);
    }
    let extension = section.at("extensionService").key()?;
    Ok(Some(GlobalTracing {
        extension: extension.ok_or_else(|| section.fault("needs an extensionService"))?,
        service_name: section.at("serviceName").some_text().unwrap_or("contour").into(),
        include_pod_detail: section.at("includePodDetail").flag_or(true)?,
        sampling: section.at("overallSampling").fraction(100.0)?.unwrap_or(100.0),
        max_path_length: section.at("maxPathTagLength").integer(0..=u32::MAX)?.unwrap_or(256),
        tags: (section.at("customTags").items())
            .map(|tag| Ok((tag.at("tagName").text().into(), tag_value(tag)?)))
            .collect::<Result<_, Error>>()?,
    }))
}

fn tag_value(tag: Setting<'_>) -> Result<TagValue, Error> {
    match (tag.at("literal").some_text(), tag.at("requestHeaderName").some_text()) {
        (Some(text), None) => Ok(TagValue::Literal(text.into())),
        (None, Some(name)) => Ok(TagValue::Header(name.into())),
        _ => Err(tag.fault("set either literal or requestHeaderName")),
    }
}
