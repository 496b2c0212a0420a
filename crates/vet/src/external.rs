//! Servers outside the cluster, which Envoy finds by name.

use std::net::IpAddr;

use crate::{HostError, host};

/// Names that are known to resolve to the loopback address, as do all under `.localhost`.
const LOOPBACK_NAMES: [&str; 3] = ["localhost", "localhost.localdomain", "local.projectcontour.io"];

/// Why Envoy must not be sent to a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExternalError {
    /// It is neither an address nor a name.
    #[error(transparent)]
    Name(#[from] HostError),
    /// It is a wildcard, or a number that some resolvers read as an address.
    #[error("give a DNS name, or an IP address in its usual form")]
    Ambiguous,
    /// It is Envoy's own pod or node.
    #[error("a loopback, link-local or unspecified address is not allowed")]
    Local,
}

/// Checks an IP address, or a lower-case DNS name that may end with a dot.
pub fn server(name: &str) -> Result<(), ExternalError> {
    if name.parse::<IpAddr>().is_ok() {
        return Ok(());
    }
    let name = name.strip_suffix('.').unwrap_or(name);
    host(name)?;
    let last = name.rsplit('.').next().unwrap_or(name);
    let numeric = match last.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => last.bytes().all(|byte| byte.is_ascii_digit()),
    };
    if numeric || name.starts_with('*') { Err(ExternalError::Ambiguous) } else { Ok(()) }
}

/// As [`server`], but also refuses what plainly leads to Envoy's own pod or node.
pub fn remote_server(name: &str) -> Result<(), ExternalError> {
    server(name)?;
    let name = name.strip_suffix('.').unwrap_or(name);
    let local = match name.parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(IpAddr::V4(v4)) => v4.is_loopback() || v4.is_link_local() || v4.is_unspecified(),
        Ok(IpAddr::V6(v6)) => v6.is_loopback() || v6.is_unicast_link_local() || v6.is_unspecified(),
        Err(_) => LOOPBACK_NAMES.contains(&name) || name.ends_with(".localhost"),
    };
    if local { Err(ExternalError::Local) } else { Ok(()) }
}
