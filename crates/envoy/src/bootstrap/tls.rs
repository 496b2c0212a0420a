//! Mutual TLS between Envoy and the control plane.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Error, Options, typed};

const PACKAGE: &str = "envoy.extensions.transport_sockets.tls.v3";
/// Envoy's defaults for TLS 1.3, and P-521, which they lack.
const SIGNATURES: [&str; 9] = [
    "ecdsa_secp256r1_sha256",
    "ecdsa_secp384r1_sha384",
    "ecdsa_secp521r1_sha512",
    "rsa_pss_rsae_sha256",
    "rsa_pss_rsae_sha384",
    "rsa_pss_rsae_sha512",
    "rsa_pkcs1_sha256",
    "rsa_pkcs1_sha384",
    "rsa_pkcs1_sha512",
];

/// How Envoy knows the control plane.
pub struct Peer<'a> {
    /// The name that its certificate must have, whatever its address.
    pub name: &'a str,
    /// Whether Envoy asks for that name, which makes the control plane choose the Gateways' CA.
    pub is_sent: bool,
    /// Where the SDS files go, within the folder for resources.
    pub subfolder: &'a str,
}

impl Peer<'_> {
    pub const DEFAULT_GATEWAY: Self = Self { name: "contour", is_sent: false, subfolder: "sds" };
}

pub struct Client {
    pub socket: Value,
    /// The SDS files that the socket names.
    pub files: Vec<(PathBuf, Value)>,
}

/// `None` if no certificate is given.
pub fn client(options: &Options, peer: &Peer) -> Result<Option<Client>, Error> {
    let (ca, chain, key) =
        match (&options.envoy_cafile, &options.envoy_cert_file, &options.envoy_key_file) {
            (None, None, None) => return Ok(None),
            (Some(ca), Some(chain), Some(key)) => (text(ca)?, text(chain)?, text(key)?),
            (None, _, _) => return Err(Error::PartialTls("--envoy-cafile")),
            (_, None, _) => return Err(Error::PartialTls("--envoy-cert-file")),
            (_, _, None) => return Err(Error::PartialTls("--envoy-key-file")),
        };
    let identity =
        json!({"certificate_chain": {"filename": chain}, "private_key": {"filename": key}});
    let trust = json!({
        "trusted_ca": {"filename": ca},
        "match_typed_subject_alt_names": [{"san_type": "DNS", "matcher": {"exact": peer.name}}],
    });

    let mut common = json!({
        "alpn_protocols": ["h2"],
        "tls_params": {"tls_maximum_protocol_version": "TLSv1_3", "signature_algorithms": SIGNATURES},
    });
    let mut files = Vec::new();
    if let Some(folder) = &options.resources_dir {
        let folder = folder.join(peer.subfolder);
        // Envoy watches the certificate files only if they are named through SDS.
        common["tls_certificate_sds_secret_configs"] = json!([through_sds(
            folder.join("xds-tls-certificate.json"),
            json!({"name": "contour_xds_tls_certificate", "tls_certificate": identity}),
            &mut files,
        )?]);
        common["validation_context_sds_secret_config"] = through_sds(
            folder.join("xds-validation-context.json"),
            json!({"name": "contour_xds_tls_validation_context", "validation_context": trust}),
            &mut files,
        )?;
    } else {
        common["tls_certificates"] = json!([identity]);
        common["validation_context"] = trust;
    }
    let mut context = json!({"common_tls_context": common});
    if peer.is_sent {
        context["sni"] = peer.name.into();
    }
    let socket = json!({
        "name": "envoy.transport_sockets.tls",
        "typed_config": typed(&format!("{PACKAGE}.UpstreamTlsContext"), context),
    });
    Ok(Some(Client { socket, files }))
}

/// Adds a file that holds `secret`, and returns a reference to it.
fn through_sds(
    path: PathBuf,
    secret: Value,
    files: &mut Vec<(PathBuf, Value)>,
) -> Result<Value, Error> {
    let reference = json!({
        "name": secret["name"],
        "sds_config": {"path_config_source": {"path": text(&path)?}, "resource_api_version": "V3"},
    });
    files.push((path, json!({"resources": [typed(&format!("{PACKAGE}.Secret"), secret)]})));
    Ok(reference)
}

fn text(path: &Path) -> Result<&str, Error> {
    path.to_str().ok_or_else(|| Error::PathNotUtf8(path.to_owned()))
}
