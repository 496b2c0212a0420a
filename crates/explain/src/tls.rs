//! How a connection's TLS is terminated.

use isoline_envoy::Handshake;
use isoline_model::TlsVersion;
use jiff::Timestamp;

use crate::{Certificate, Tls};

pub fn describe(handshake: &Handshake, server_name: Option<&str>, now: Timestamp) -> Tls {
    let certificates = handshake.certificates.iter().filter_map(|certificate| {
        let facts = isoline_vet::certificate_facts(&certificate.chain)?;
        let covers = |name| facts.names.iter().any(|listed| covers(listed, name));
        Some(Certificate {
            secret: certificate.secret.to_string(),
            expired: facts.expires.parse().is_ok_and(|last: Timestamp| last < now),
            covers_host: server_name.is_some_and(covers),
            names: facts.names,
            expires: facts.expires,
        })
    });
    let mut certificates: Vec<_> = certificates.collect();
    certificates.sort_by_key(|certificate| !certificate.covers_host);
    let number = |version| if version == TlsVersion::V1_2 { "1.2" } else { "1.3" };
    Tls {
        server_name: handshake.host.as_deref().unwrap_or("fallback").into(),
        object: (handshake.owner.as_ref())
            .map_or_else(|| "the configuration".into(), |owner| owner.origin.to_string()),
        versions: match handshake.versions {
            (oldest, newest) if oldest == newest => number(oldest).into(),
            (oldest, newest) => format!("{} to {}", number(oldest), number(newest)),
        },
        certificates,
    }
}

/// Whether a name `listed` in a certificate is good for `name`. Both are in lower case, and a
/// wildcard stands for one label.
pub fn covers(listed: &str, name: &str) -> bool {
    match listed.strip_prefix("*.") {
        Some(suffix) => name.split_once('.').is_some_and(|(_, rest)| rest == suffix),
        None => listed == name,
    }
}

/// Why a client would refuse the certificate that it is shown.
pub fn objection(tls: &Tls, server_name: Option<&str>) -> Option<String> {
    let Certificate { secret, expires, expired, covers_host, .. } = tls.certificates.first()?;
    let fault = match server_name {
        _ if *expired => format!("expired at {expires}"),
        Some(name) if !covers_host => format!("does not name {name}"),
        _ => return None,
    };
    Some(format!("Clients will refuse the certificate in Secret {secret}: it {fault}."))
}
