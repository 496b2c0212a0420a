use std::time::Instant;

use isoline_resource::ResourceType::Endpoints;
use prost::Message;

use super::client::*;
use super::*;
use crate::Requirements;
use crate::server::requirements::Throttle;

const SOTW_ADS: &str = "discovery.v3.AggregatedDiscoveryService/StreamAggregatedResources";

#[derive(Clone, PartialEq, Message)]
struct SemanticVersion {
    #[prost(uint32, tag = "1")]
    major: u32,
    #[prost(uint32, tag = "2")]
    minor: u32,
    #[prost(uint32, tag = "3")]
    patch: u32,
}

#[derive(Clone, PartialEq, Message)]
struct BuildVersion {
    #[prost(message, optional, tag = "1")]
    version: Option<SemanticVersion>,
}

#[derive(Clone, PartialEq, Message)]
struct Node {
    #[prost(message, required, tag = "8")]
    build: BuildVersion,
}

/// Holds the node in the field of either kind of request.
#[derive(Clone, PartialEq, Message)]
struct Introduction {
    #[prost(message, optional, tag = "1")]
    delta: Option<Node>,
    #[prost(message, optional, tag = "2")]
    sotw: Option<Node>,
}

async fn join(server: &Running, method: &str, version: Option<(u32, u32)>) -> Call {
    let version = version.map(|(major, minor)| SemanticVersion { major, minor, patch: 3 });
    let node = Some(Node { build: BuildVersion { version } });
    let (introduction, request) = match method {
        DELTA_ADS => {
            (Introduction { delta: node, sotw: None }, delta(Endpoints, &["e1"]).encode_to_vec())
        }
        _ => (Introduction { delta: None, sotw: node }, sotw(Endpoints, "e1").encode_to_vec()),
    };
    let mut call = server.client().await.call(method).await;
    call.send_encoded(&[introduction.encode_to_vec(), request].concat());
    call
}

#[tokio::test]
async fn an_unfit_envoy_is_told_why_and_gets_nothing() {
    let reason = "100% sharded".into();
    let requirements =
        Requirements { oldest_envoy: Some((1, 38)), removable_secrets: true, reason };
    let server = Running::start(Options { requirements, ..Options::default() }, "e1").await;
    for (method, minor, status) in [
        (DELTA_ADS, 37, "1.37.3, and Envoy 1.38 or later"),
        (SOTW_EDS, 9, "1.9.3, and Envoy 1.38 or later"),
        (SOTW_ADS, 39, "1.39.3 on state-of-the-world ADS, and Envoy 1.38 or later on delta ADS"),
    ] {
        let mut call = join(&server, method, Some((1, minor))).await;
        let expected = format!("9 this is Envoy {status} is needed: 100%25 sharded");
        assert_eq!((call.status().await, call.received), (expected, 0));
    }
    server.until_metric("unfit_streams_total 3").await;
    assert_eq!(server.fleet.clients(), []);

    for version in [Some((1, 38)), Some((2, 0)), None] {
        let response: DeltaResponse = join(&server, DELTA_ADS, version).await.next().await;
        assert_eq!(response.resources.len(), 1);
    }
    for (method, version) in [(SOTW_EDS, Some((1, 38))), (SOTW_ADS, None)] {
        let response: SotwResponse = join(&server, method, version).await.next().await;
        assert_eq!(response.resources.len(), 1);
    }
}

#[test]
fn refusals_are_logged_once_a_minute() {
    let (throttle, start) = (Throttle::default(), Instant::now());
    let logged = (0..130).filter(|&second| throttle.admits(start + Duration::from_secs(second)));
    assert_eq!(Vec::from_iter(logged), [0, 60, 120]);
}
