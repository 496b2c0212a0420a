//! Checks what was given, and makes each crate's settings of it.

mod access_log;
mod cluster;
mod envoy;
mod gateway;
mod log_format;
mod ports;
mod routing;
mod tls;

pub use self::cluster::access;
pub use self::log_format::{check as check_log_format, operators as log_operators};
use self::ports::Ports;
pub use self::tls::CIPHERS;
use crate::given::Setting;
use crate::{Balance, Config, Error, Given, Metrics, Xds};

pub fn config(given: &Given) -> Result<Config, Error> {
    let root = given.root();
    let mut warnings = given.warnings.clone();
    for flag in root.at("featureFlags").items() {
        warnings.push(format!("{} is ignored: there are no feature flags", flag.place()));
    }
    let ports = Ports::read(root)?;
    let envoy = envoy::settings(root, &ports)?;
    let compile = routing::settings(root, &ports, &envoy.tls, &mut warnings)?;
    let (namespace, xds_port) = (&given.namespace, ports.xds.port());
    let gateway = gateway::options(root, &compile.gateways, namespace, xds_port, &mut warnings)?;
    Ok(Config {
        debug: root.at("process.debug").flag()?,
        log_requests: root.at("process.kubernetesDebug").integer(0..=u32::MAX)? > Some(0),
        from: given.from.clone(),
        cluster: cluster::options(root, gateway)?,
        xds: Xds { address: ports.xds, tls: xds_tls(root.at("xdsServer.tls"))? },
        balance: balance(root)?,
        metrics: Metrics {
            address: ports.metrics,
            tls: tls::metrics_files(root.at("metrics.tls"))?,
            per_host: root.at("isoline.perHostMetrics").flag()?,
        },
        health_address: ports.health,
        debug_address: ports.debug,
        compile,
        envoy,
        warnings,
    })
}

fn xds_tls(tls: Setting<'_>) -> Result<Option<crate::TlsFiles>, Error> {
    Ok((!tls.at("insecure").flag()?).then(|| tls::files(tls)))
}

fn balance(root: Setting<'_>) -> Result<Balance, Error> {
    let zone = |name: &str| match name.len() {
        0..=63 => Ok(name.into()),
        _ => Err("a zone has at most 63 characters"),
    };
    Ok(Balance {
        rebalance: root.at("isoline.xdsRebalance").flag()?,
        chance: root.at("isoline.goawayChance").parse(str::parse)?.unwrap_or_default(),
        zone: root.at("process.zone").parse(zone)?,
        node_name: root.at("process.nodeName").some_text().map(Into::into),
    })
}
