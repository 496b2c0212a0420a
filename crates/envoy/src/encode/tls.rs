//! TLS toward clients and toward backends.

use bytes::Bytes;
use isoline_base::Str;
use isoline_model::{Certificate, TlsVersion};
use isoline_proto::envoy::config::core::v3::{
    DataSource, TransportSocket, data_source, transport_socket,
};
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::tls_parameters::TlsProtocol;
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::{
    CommonTlsContext, DownstreamTlsContext, SdsSecretConfig, Secret, TlsCertificate, TlsParameters,
    UpstreamTlsContext, secret,
};
use isoline_proto::google::protobuf::Any;
use isoline_resource::{Resource, ResourceType, Transport};

use super::listener::Termination;
use super::{resource, strings};
use crate::transport::config_source;

/// For TLS 1.2. The client chooses among the ciphers in one pair of brackets.
const CIPHERS: [&str; 4] = [
    "[ECDHE-ECDSA-AES128-GCM-SHA256|ECDHE-ECDSA-CHACHA20-POLY1305]",
    "[ECDHE-RSA-AES128-GCM-SHA256|ECDHE-RSA-CHACHA20-POLY1305]",
    "ECDHE-ECDSA-AES256-GCM-SHA384",
    "ECDHE-RSA-AES256-GCM-SHA384",
];

pub fn secret(name: Str, certificate: &Certificate) -> Resource {
    let inline = |bytes: &Bytes| {
        Some(DataSource { specifier: Some(data_source::Specifier::InlineBytes(bytes.clone())) })
    };
    let pair = TlsCertificate {
        certificate_chain: inline(&certificate.chain),
        private_key: inline(&certificate.private_key),
    };
    let secret =
        Secret { name: name.to_string(), r#type: Some(secret::Type::TlsCertificate(pair)) };
    resource(ResourceType::Secret, name, &secret)
}

pub fn downstream(termination: &Termination) -> TransportSocket {
    let common = CommonTlsContext {
        tls_params: Some(parameters(termination.min_version, termination.max_version)),
        tls_certificate_sds_secret_configs: vec![SdsSecretConfig {
            name: termination.secret.to_string(),
            sds_config: Some(config_source(Transport::Aggregated)),
        }],
        alpn_protocols: strings(["h2", "http/1.1"]),
    };
    socket(Any::pack(&DownstreamTlsContext { common_tls_context: Some(common) }))
}

pub fn upstream(sni: Option<&str>, alpn: &[&str]) -> TransportSocket {
    let common = CommonTlsContext {
        tls_params: Some(parameters(TlsVersion::V1_2, TlsVersion::V1_3)),
        alpn_protocols: strings(alpn),
        ..Default::default()
    };
    let sni = sni.unwrap_or_default().to_owned();
    socket(Any::pack(&UpstreamTlsContext { common_tls_context: Some(common), sni }))
}

fn parameters(min: TlsVersion, max: TlsVersion) -> TlsParameters {
    let protocol = |version| match version {
        TlsVersion::V1_2 => TlsProtocol::TlSv12,
        TlsVersion::V1_3 => TlsProtocol::TlSv13,
    };
    TlsParameters {
        tls_minimum_protocol_version: protocol(min).into(),
        tls_maximum_protocol_version: protocol(max).into(),
        cipher_suites: strings(CIPHERS),
    }
}

fn socket(context: Any) -> TransportSocket {
    TransportSocket {
        name: "envoy.transport_sockets.tls".into(),
        config_type: Some(transport_socket::ConfigType::TypedConfig(context)),
    }
}
