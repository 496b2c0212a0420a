//! Which Gateways are served, and what their Envoys are made of.

use std::net::Ipv6Addr;

use isoline_base::{Key, Kind};
use isoline_compile::GatewaySettings;
use isoline_kube::{GatewayOptions, ProvisionOptions};

use crate::Error;
use crate::given::{Setting, choose};

/// The values of `--disable-feature`. The first five are Contour's.
const FEATURES: [(&str, Kind); 8] = [
    ("extensionservices", Kind::ExtensionService),
    ("tlsroutes", Kind::TlsRoute),
    ("grpcroutes", Kind::GrpcRoute),
    ("tcproutes", Kind::TcpRoute),
    ("backendtlspolicies", Kind::BackendTlsPolicy),
    ("udproutes", Kind::UdpRoute),
    ("listenersets", Kind::ListenerSet),
    ("gateways", Kind::Gateway),
];

/// The settings that matter only where Gateways get Envoys of their own.
const OF_FLEETS: [&str; 3] =
    ["isoline.gatewayEnvoyImage", "isoline.gatewayXdsAddress", "isoline.gatewayCaSecret"];

/// The kinds that are not to be read.
pub fn disabled(root: Setting<'_>) -> Result<Vec<Kind>, Error> {
    let features = root.at("process.disabledFeatures");
    let kind = |name| {
        choose(name, &FEATURES)
            .map_err(|advice| features.fault(format!("{name:?} is not valid: {advice}")))
    };
    features.names().into_iter().map(kind).collect()
}

pub fn settings(root: Setting<'_>) -> Result<GatewaySettings, Error> {
    let mut disabled = disabled(root)?;
    disabled.retain(|&kind| kind != Kind::ExtensionService);
    let reference = root.at("gateway.gatewayRef");
    let gateway_ref = reference.key()?;
    if gateway_ref.is_some() && disabled.contains(&Kind::Gateway) {
        return Err(reference.fault("cannot be served with --disable-feature=gateways"));
    }
    let name = root.at("isoline.gatewayControllerName").parse(controller_name)?;
    Ok(GatewaySettings { controller_name: name.unwrap_or_default().into(), gateway_ref, disabled })
}

/// `namespace` is the one that Isoline runs in.
pub fn options(
    root: Setting<'_>,
    settings: &GatewaySettings,
    namespace: &str,
    xds_port: u16,
    warnings: &mut Vec<String>,
) -> Result<Option<GatewayOptions>, Error> {
    let [image, address, secret] = OF_FLEETS.map(|path| root.at(path));
    let usual_host = || (format!("contour.{namespace}.svc"), None);
    let (xds_host, port) = address.parse(host_and_port)?.unwrap_or_else(usual_host);
    let provision = ProvisionOptions {
        envoy_image: image.parse(image_name)?.unwrap_or_default().into(),
        xds_host,
        xds_port: port.unwrap_or(xds_port),
        ca_secret: Key::new(namespace, secret.parse(secret_name)?.unwrap_or_default()),
        launch: isoline_envoy::bootstrap::launch,
    };
    let is_on = !settings.disabled.contains(&Kind::Gateway);
    let provisions = is_on && settings.gateway_ref.is_none();
    for idle in [image, address, secret].iter().filter(|it| !provisions && it.is_given()) {
        warnings.push(format!("{} is ignored: no Gateway gets Envoys of its own", idle.place()));
    }
    Ok(is_on.then(|| GatewayOptions {
        controller_name: settings.controller_name.to_string(),
        gateway_ref: settings.gateway_ref.clone(),
        disabled: settings.disabled.clone(),
        provision: provisions.then_some(provision),
    }))
}

/// The API server refuses any other in a GatewayClass, and in the status of a route.
fn controller_name(text: &str) -> Result<&str, &'static str> {
    let in_path = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~%!$&'()*+,;=:".contains(&byte);
    let is_valid = text.split_once('/').is_some_and(|(domain, path)| {
        is_domain(domain) && !path.is_empty() && path.bytes().all(in_path) && text.len() <= 253
    });
    is_valid.then_some(text).ok_or("expected a domain and a path, such as example.com/gateway")
}

fn is_domain(text: &str) -> bool {
    !text.contains('*') && isoline_vet::host(text).is_ok()
}

fn host_and_port(text: &str) -> Result<(String, Option<u16>), &'static str> {
    const ADVICE: &str = "expected HOST or HOST:PORT, with an IPv6 address in brackets";
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, Some(port.parse().ok().filter(|&it| it != 0).ok_or(ADVICE)?)),
        None => (text, None),
    };
    match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(ip) if ip.parse::<Ipv6Addr>().is_ok() => Ok((ip.into(), port)),
        None if is_domain(host.strip_suffix('.').unwrap_or(host)) => Ok((host.into(), port)),
        _ => Err(ADVICE),
    }
}

fn image_name(text: &str) -> Result<&str, &'static str> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"./:@_-[]".contains(&byte);
    text.bytes().all(allowed).then_some(text).ok_or("expected the name of a container image")
}

fn secret_name(text: &str) -> Result<&str, &'static str> {
    is_domain(text).then_some(text).ok_or("expected the name of a Secret, with no namespace")
}
