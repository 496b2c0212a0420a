use prost::{Message, Name};
use serde_json::json;

use crate::envoy::config::core::v3::{DataSource, data_source};
use crate::envoy::extensions::transport_sockets::tls::v3::{Secret, TlsCertificate, secret};
use crate::envoy::service::discovery::v3::DiscoveryResponse;
use crate::google::protobuf::Any;
use crate::{JsonError, to_json};

fn secret(private_key: &'static str) -> Secret {
    let inline = |text: &'static str| DataSource {
        specifier: Some(data_source::Specifier::InlineBytes(text.into())),
    };
    let pair = TlsCertificate {
        certificate_chain: Some(inline("chain")),
        private_key: Some(inline(private_key)),
    };
    Secret { name: "shop/tls".into(), r#type: Some(secret::Type::TlsCertificate(pair)) }
}

#[test]
fn json_expands_any_and_redacts_the_key_inside() {
    let response =
        DiscoveryResponse { resources: vec![Any::pack(&secret("key"))], ..Default::default() };
    assert_eq!(
        to_json(&DiscoveryResponse::type_url(), &response.encode_to_vec()).unwrap(),
        json!({"resources": [{
            "@type": "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret",
            "name": "shop/tls",
            "tls_certificate": {
                "certificate_chain": {"inline_bytes": "Y2hhaW4="},
                "private_key": {"inline_string": "[redacted]"},
            },
        }]})
    );
}

#[test]
fn debug_output_does_not_depend_on_the_key() {
    let shown = |key| format!("{:?} {:?}", secret(key), Any::pack(&secret(key)));
    assert_eq!(shown("one"), shown("two"));
}

#[test]
fn any_unpacks_only_as_its_own_type() {
    let packed = Any::pack(&secret("key"));
    assert_eq!(packed.unpack(), Some(secret("key")));
    assert_eq!(packed.unpack::<DiscoveryResponse>(), None);
}

#[test]
fn unknown_types_and_broken_bytes_are_errors() {
    assert!(matches!(to_json("example.test/Nope", &[]), Err(JsonError::UnknownType(_))));
    assert!(matches!(to_json(&Secret::type_url(), &[0x0a, 0x05]), Err(JsonError::Decode(_))));
}
