//! TLS toward clients and toward backends.

use isoline_base::Str;
use isoline_model::{Bundle, Certificate, ClientValidation, TlsVersion, Trust, UpstreamValidation};
use isoline_proto::envoy::config::core::v3::{ConfigSource, DataSource, TransportSocket, data_source, transport_socket};
use isoline_proto::envoy::extensions::transport_sockets::tls::cert_mappers::sni::v3::Sni;
use isoline_proto::envoy::extensions::transport_sockets::tls::cert_selectors::on_demand_secret::v3::Config as OnDemand;
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::certificate_validation_context::TrustChainVerification;
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::common_tls_context::ValidationContextType;
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::downstream_tls_context::SessionTicketKeysType;
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::tls_parameters::TlsProtocol;
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::{
    CertificateValidationContext, CommonTlsContext, DownstreamTlsContext, SdsSecretConfig, Secret,
    SubjectAltNameMatcher, TlsCertificate, TlsParameters, UpstreamTlsContext, secret,
    subject_alt_name_matcher,
};
use isoline_proto::envoy::r#type::matcher::v3::{StringMatcher, string_matcher};
use isoline_proto::google::protobuf::Any;
use isoline_resource::{BodyBuilder, Resource, ResourceId, ResourceType, Transport};
use prost::Message;

use super::chain::Termination;
use super::{append_sharing, extension, inline, strings};
use crate::settings::{HttpVersions, Settings, Tls};
use crate::transport::config_source;

/// For TLS 1.2. The client chooses among the ciphers in one pair of brackets.
const CIPHERS: [&str; 4] = [
    "[ECDHE-ECDSA-AES128-GCM-SHA256|ECDHE-ECDSA-CHACHA20-POLY1305]",
    "[ECDHE-RSA-AES128-GCM-SHA256|ECDHE-RSA-CHACHA20-POLY1305]",
    "ECDHE-ECDSA-AES256-GCM-SHA384",
    "ECDHE-RSA-AES256-GCM-SHA384",
];

/// Where Envoy's official images keep the authorities of their operating system.
const SYSTEM_AUTHORITIES: &str = "/etc/ssl/certs/ca-certificates.crt";

pub const SOCKET_NAME: &str = "envoy.transport_sockets.tls";

/// Refers to the certificate's own bytes, of which many hosts may share one copy.
pub fn secret(name: Str, certificate: &Certificate) -> Resource {
    let Certificate { chain, private_key, .. } = certificate;
    let pair = TlsCertificate {
        certificate_chain: Some(inline(chain.clone())),
        private_key: Some(inline(private_key.clone())),
    };
    let secret =
        Secret { name: name.to_string(), r#type: Some(secret::Type::TlsCertificate(pair)) };
    let mut body = BodyBuilder::default();
    append_sharing(&mut body, &secret.encode_to_vec(), [chain, private_key]);
    let id = ResourceId { kind: ResourceType::Secret, name };
    Resource { id, body: body.finish(), needs: Box::default(), vary: None }
}

pub fn downstream(
    termination: &Termination,
    more_secrets: &[Str],
    clients: Option<&ClientValidation>,
    is_http: bool,
    settings: &Settings,
    source: &ConfigSource,
) -> TransportSocket {
    let Termination { secret, min_version, max_version } = termination;
    let secrets = [secret].into_iter().chain(more_secrets);
    let common = CommonTlsContext {
        tls_params: Some(parameters(*min_version, *max_version, &settings.tls)),
        tls_certificate_sds_secret_configs: secrets.map(|it| fetched(it, source)).collect(),
        alpn_protocols: if is_http { alpn(settings) } else { Vec::new() },
        validation_context_type: clients.map(of_clients),
        ..Default::default()
    };
    socket(Any::pack(&DownstreamTlsContext {
        common_tls_context: Some(common),
        require_client_certificate: clients.map(|clients| !clients.optional),
        ..Default::default()
    }))
}

/// Presents the secret that goes by the client's server name, and fetches `prefetched` ahead.
pub fn on_demand(prefetched: &[Str], settings: &Settings, transport: Transport) -> TransportSocket {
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
    let tls = &settings.tls;
    let common = CommonTlsContext {
        tls_params: Some(parameters(tls.min_version, tls.max_version, tls)),
        alpn_protocols: alpn(settings),
        custom_tls_certificate_selector: Some(extension("on-demand", &selector)),
        ..Default::default()
    };
    socket(Any::pack(&DownstreamTlsContext {
        common_tls_context: Some(common),
        // Envoy refuses the selector together with either kind of resumption.
        disable_stateful_session_resumption: true,
        session_ticket_keys_type: Some(SessionTicketKeysType::DisableStatelessSessionResumption(
            true,
        )),
        ..Default::default()
    }))
}

/// What a cluster says about TLS.
pub struct Upstream<'a> {
    pub sni: Option<&'a str>,
    pub is_http2: bool,
    pub validation: Option<&'a UpstreamValidation>,
    /// Envoy's own certificate.
    pub secret: Option<SdsSecretConfig>,
}

pub fn upstream(upstream: Upstream<'_>, tls: &Tls) -> TransportSocket {
    let common = CommonTlsContext {
        tls_params: Some(parameters(tls.min_version, tls.max_version, tls)),
        alpn_protocols: strings(upstream.is_http2.then_some("h2")),
        tls_certificate_sds_secret_configs: Vec::from_iter(upstream.secret),
        validation_context_type: upstream.validation.map(of_servers),
        ..Default::default()
    };
    let sni = upstream.sni.unwrap_or_default().to_owned();
    socket(Any::pack(&UpstreamTlsContext { common_tls_context: Some(common), sni }))
}

pub fn fetched(secret: &str, source: &ConfigSource) -> SdsSecretConfig {
    SdsSecretConfig { name: secret.into(), sds_config: Some(source.clone()) }
}

/// The ciphers as they are encoded in every chain.
pub fn encoded_ciphers(tls: &Tls) -> Vec<u8> {
    TlsParameters { cipher_suites: ciphers(tls), ..Default::default() }.encode_to_vec()
}

fn ciphers(tls: &Tls) -> Vec<String> {
    if tls.ciphers.is_empty() { strings(CIPHERS) } else { tls.ciphers.clone() }
}

fn alpn(settings: &Settings) -> Vec<String> {
    match settings.http.versions {
        HttpVersions::Both => strings(["h2", "http/1.1"]),
        HttpVersions::Http1 => strings(["http/1.1"]),
        HttpVersions::Http2 => strings(["h2"]),
    }
}

fn pem(bundle: &Bundle) -> DataSource {
    inline(bundle.pem.clone())
}

fn of_clients(clients: &ClientValidation) -> ValidationContextType {
    let verification = if clients.skip_verification {
        TrustChainVerification::AcceptUntrusted
    } else {
        TrustChainVerification::VerifyTrustChain
    };
    ValidationContextType::ValidationContext(CertificateValidationContext {
        trusted_ca: clients.authority.as_deref().map(pem),
        crl: clients.revocations.as_deref().map(pem),
        only_verify_leaf_cert_crl: clients.leaf_revocation_only,
        trust_chain_verification: verification.into(),
        ..Default::default()
    })
}

fn of_servers(validation: &UpstreamValidation) -> ValidationContextType {
    use subject_alt_name_matcher::SanType;
    let exactly = |kind: SanType, name: &Str| SubjectAltNameMatcher {
        san_type: kind.into(),
        matcher: Some(StringMatcher {
            match_pattern: Some(string_matcher::MatchPattern::Exact(name.to_string())),
            ignore_case: false,
        }),
    };
    let trusted = match &validation.authority {
        Trust::Secret(bundle) => pem(bundle),
        Trust::Policy(_, bundles) => {
            let each: Vec<&[u8]> = bundles.iter().map(|bundle| &*bundle.pem).collect();
            inline(each.join(&b'\n').into())
        }
        Trust::System => {
            let file = data_source::Specifier::Filename(SYSTEM_AUTHORITIES.into());
            DataSource { specifier: Some(file) }
        }
    };
    let names = validation.names.iter().map(|name| exactly(SanType::Dns, name));
    let uris = validation.uris.iter().map(|uri| exactly(SanType::Uri, uri));
    ValidationContextType::ValidationContext(CertificateValidationContext {
        trusted_ca: Some(trusted),
        match_typed_subject_alt_names: names.chain(uris).collect(),
        ..Default::default()
    })
}

pub fn parameters(min: TlsVersion, max: TlsVersion, tls: &Tls) -> TlsParameters {
    let protocol = |version| match version {
        TlsVersion::V1_2 => TlsProtocol::TlSv12,
        TlsVersion::V1_3 => TlsProtocol::TlSv13,
    };
    TlsParameters {
        tls_minimum_protocol_version: protocol(min).into(),
        tls_maximum_protocol_version: protocol(max).into(),
        cipher_suites: ciphers(tls),
    }
}

pub fn socket(context: Any) -> TransportSocket {
    TransportSocket {
        name: SOCKET_NAME.into(),
        config_type: Some(transport_socket::ConfigType::TypedConfig(context)),
    }
}
