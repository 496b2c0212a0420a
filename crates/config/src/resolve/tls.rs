//! Versions, ciphers and the files of certificates.

use isoline_envoy::settings::Tls;
use isoline_model::TlsVersion;

use crate::error::{nearest, suggestion};
use crate::given::Setting;
use crate::{Error, TlsFiles};

/// The ciphers of TLS 1.2 that Contour allows.
pub const CIPHERS: [&str; 14] = [
    "AES128-GCM-SHA256",
    "AES128-SHA",
    "AES256-GCM-SHA384",
    "AES256-SHA",
    "ECDHE-ECDSA-AES128-GCM-SHA256",
    "ECDHE-ECDSA-AES128-SHA",
    "ECDHE-ECDSA-AES256-GCM-SHA384",
    "ECDHE-ECDSA-AES256-SHA",
    "ECDHE-ECDSA-CHACHA20-POLY1305",
    "ECDHE-RSA-AES128-GCM-SHA256",
    "ECDHE-RSA-AES128-SHA",
    "ECDHE-RSA-AES256-GCM-SHA384",
    "ECDHE-RSA-AES256-SHA",
    "ECDHE-RSA-CHACHA20-POLY1305",
];

pub fn parameters(tls: Setting<'_>) -> Result<Tls, Error> {
    let versions = [("1.2", TlsVersion::V1_2), ("1.3", TlsVersion::V1_3)];
    let (minimum, maximum) = (tls.at("minimumProtocolVersion"), tls.at("maximumProtocolVersion"));
    let mut chosen = Tls::default();
    chosen.min_version = minimum.choice(&versions)?.unwrap_or(chosen.min_version);
    chosen.max_version = maximum.choice(&versions)?.unwrap_or(chosen.max_version);
    if chosen.min_version > chosen.max_version {
        return Err(minimum.fault("is above the maximum version"));
    }
    for suite in tls.at("cipherSuites").items() {
        let text = suite.text();
        let group = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let names = group.map_or(vec![text], |group| group.split('|').collect());
        if let Some(unknown) = names.into_iter().find(|name| !CIPHERS.contains(name)) {
            let advice = suggestion(nearest(unknown, CIPHERS));
            return Err(suite.fault(format!("there is no cipher {unknown:?}{advice}")));
        }
        if !chosen.ciphers.iter().any(|earlier| earlier == text) {
            chosen.ciphers.push(text.into());
        }
    }
    Ok(chosen)
}

pub fn files(tls: Setting<'_>) -> TlsFiles {
    TlsFiles {
        certificate: tls.at("certFile").text().into(),
        key: tls.at("keyFile").text().into(),
        authority: tls.at("caFile").some_text().map(Into::into),
    }
}

pub fn metrics_files(tls: Setting<'_>) -> Result<Option<TlsFiles>, Error> {
    let all = ["certFile", "keyFile", "caFile"].map(|name| tls.at(name));
    match all.iter().find(|file| file.is_given()) {
        None => Ok(None),
        Some(_) if all[0].is_given() && all[1].is_given() => Ok(Some(files(tls))),
        Some(given) => Err(given.fault("TLS needs both the server's certificate and its key")),
    }
}
