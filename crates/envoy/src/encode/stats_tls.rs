//! TLS on the statistics listener, from files in Envoy's container.
//!
//! They go through SDS, because Envoy then reads them again when they are replaced.

use isoline_model::TlsVersion;
use isoline_proto::envoy::config::core::v3::{DataSource, TransportSocket, data_source};
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::common_tls_context::ValidationContextType;
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::{
    CertificateValidationContext, CommonTlsContext, DownstreamTlsContext, Secret, TlsCertificate,
    secret,
};
use isoline_proto::google::protobuf::Any;
use isoline_resource::{Resource, ResourceType, Transport};

use super::{resource, tls};
use crate::settings::{StatsTls, Tls};
use crate::transport::config_source;

/// Neither a host nor a Secret can have these names.
const CERTIFICATE: &str = "(metrics)/certificate";
const AUTHORITY: &str = "(metrics)/authority";

pub fn secrets(files: &StatsTls) -> impl Iterator<Item = Resource> {
    let file = |path: &str| {
        Some(DataSource { specifier: Some(data_source::Specifier::Filename(path.into())) })
    };
    let pair = TlsCertificate {
        certificate_chain: file(&files.certificate),
        private_key: file(&files.key),
    };
    let authority = files.authority.as_deref().map(|path| {
        let context = CertificateValidationContext { trusted_ca: file(path), ..Default::default() };
        (AUTHORITY, secret::Type::ValidationContext(context))
    });
    [(CERTIFICATE, secret::Type::TlsCertificate(pair))].into_iter().chain(authority).map(
        |(name, content)| {
            resource(
                ResourceType::Secret,
                name.into(),
                &Secret { name: name.into(), r#type: Some(content) },
            )
        },
    )
}

pub fn socket(checks_clients: bool, transport: Transport) -> TransportSocket {
    let source = config_source(transport);
    let authority =
        ValidationContextType::ValidationContextSdsSecretConfig(tls::fetched(AUTHORITY, &source));
    let common = CommonTlsContext {
        tls_params: Some(tls::parameters(TlsVersion::V1_3, TlsVersion::V1_3, &Tls::default())),
        tls_certificate_sds_secret_configs: vec![tls::fetched(CERTIFICATE, &source)],
        validation_context_type: checks_clients.then_some(authority),
        ..Default::default()
    };
    tls::socket(Any::pack(&DownstreamTlsContext {
        common_tls_context: Some(common),
        require_client_certificate: checks_clients.then_some(true),
        ..Default::default()
    }))
}
