//! TLS toward clients and toward backends.

use bytes::Bytes;
use isoline_base::Str;
use isoline_model::{Certificate, HostTls, TlsVersion};
use isoline_proto::envoy::config::core::v3::{
    ConfigSource, DataSource, TransportSocket, data_source, transport_socket,
};
use isoline_proto::envoy::extensions::transport_sockets::tls::cert_mappers::sni::v3::Sni;
use isoline_proto::envoy::extensions::transport_sockets::tls::cert_selectors::on_demand_secret::v3::Config as OnDemand;
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::downstream_tls_context::SessionTicketKeysType;
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::tls_parameters::TlsProtocol;
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::{
    CommonTlsContext, DownstreamTlsContext, SdsSecretConfig, Secret, TlsCertificate, TlsParameters,
    UpstreamTlsContext, secret,
};
use isoline_proto::google::protobuf::Any;
use isoline_resource::{BodyBuilder, Resource, ResourceId, ResourceType, Transport};
use prost::Message;

use super::{append_sharing, extension, strings};
use crate::names;
use crate::transport::config_source;

/// For TLS 1.2. The client chooses among the ciphers in one pair of brackets.
const CIPHERS: [&str; 4] = [
    "[ECDHE-ECDSA-AES128-GCM-SHA256|ECDHE-ECDSA-CHACHA20-POLY1305]",
    "[ECDHE-RSA-AES128-GCM-SHA256|ECDHE-RSA-CHACHA20-POLY1305]",
    "ECDHE-ECDSA-AES256-GCM-SHA384",
    "ECDHE-RSA-AES256-GCM-SHA384",
];

pub const SOCKET_NAME: &str = "envoy.transport_sockets.tls";

/// What a host's own filter chain says about TLS. It holds no certificate, so rotation leaves it
/// equal.
#[derive(Clone, PartialEq, Eq)]
pub struct Termination {
    pub secret: Str,
    pub min_version: TlsVersion,
    pub max_version: TlsVersion,
}

impl Termination {
    /// The oldest and the newest version that the shared chain accepts.
    pub const SHARED_VERSIONS: (TlsVersion, TlsVersion) = (TlsVersion::V1_2, TlsVersion::V1_3);

    pub fn new(tls: &HostTls) -> Self {
        let secret = names::secret(&tls.certificate.secret);
        Self { secret, min_version: tls.min_version, max_version: tls.max_version }
    }
}

/// Refers to the certificate's own bytes, of which many hosts may share one copy.
pub fn secret(name: Str, certificate: &Certificate) -> Resource {
    let Certificate { chain, private_key, .. } = certificate;
    let inline = |bytes: &Bytes| {
        Some(DataSource { specifier: Some(data_source::Specifier::InlineBytes(bytes.clone())) })
    };
    let pair =
        TlsCertificate { certificate_chain: inline(chain), private_key: inline(private_key) };
    let secret =
        Secret { name: name.to_string(), r#type: Some(secret::Type::TlsCertificate(pair)) };
    let mut body = BodyBuilder::default();
    append_sharing(&mut body, &secret.encode_to_vec(), [chain, private_key]);
    let id = ResourceId { kind: ResourceType::Secret, name };
    Resource { id, body: body.finish(), needs: Box::default(), vary: None }
}

pub fn downstream(termination: &Termination, source: &ConfigSource) -> TransportSocket {
    let secret =
        SdsSecretConfig { name: termination.secret.to_string(), sds_config: Some(source.clone()) };
    let common = CommonTlsContext {
        tls_certificate_sds_secret_configs: vec![secret],
        ..toward_clients(termination.min_version, termination.max_version)
    };
    let context = DownstreamTlsContext { common_tls_context: Some(common), ..Default::default() };
    socket(Any::pack(&context))
}

/// Presents the secret that goes by the client's server name, and fetches `prefetched` ahead.
pub fn on_demand(prefetched: &[Str], transport: Transport) -> TransportSocket {
    // Only delta can say that a name is unknown, which fails the handshake and frees the name.
    let transport = match transport {
        Transport::Aggregated => Transport::Aggregated,
        Transport::Streams | Transport::DeltaStreams => Transport::DeltaStreams,
    };
    let selector = OnDemand {
        config_source: Some(config_source(transport)),
        // The value is required, though no connection without a name gets this far.
        certificate_mapper: Some(extension("server-name", &Sni { default_value: "(none)".into() })),
        prefetch_secret_names: strings(prefetched),
    };
    let (min, max) = Termination::SHARED_VERSIONS;
    let common = CommonTlsContext {
        custom_tls_certificate_selector: Some(extension("on-demand", &selector)),
        ..toward_clients(min, max)
    };
    socket(Any::pack(&DownstreamTlsContext {
        common_tls_context: Some(common),
        // Envoy refuses the selector together with either kind of resumption.
        disable_stateful_session_resumption: true,
        session_ticket_keys_type: Some(SessionTicketKeysType::DisableStatelessSessionResumption(
            true,
        )),
    }))
}

/// The ciphers as they are encoded in every chain.
pub fn encoded_ciphers() -> Vec<u8> {
    TlsParameters { cipher_suites: strings(CIPHERS), ..Default::default() }.encode_to_vec()
}

fn toward_clients(min: TlsVersion, max: TlsVersion) -> CommonTlsContext {
    CommonTlsContext {
        tls_params: Some(parameters(min, max)),
        alpn_protocols: strings(["h2", "http/1.1"]),
        ..Default::default()
    }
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
        name: SOCKET_NAME.into(),
        config_type: Some(transport_socket::ConfigType::TypedConfig(context)),
    }
}
