//! Active health checks.

use std::time::Duration;

use isoline_model::{HealthCheck, HttpProbe, UpstreamProtocol};
use isoline_proto::envoy::config::core::v3::health_check::{
    HealthChecker, HttpHealthCheck, TcpHealthCheck,
};
use isoline_proto::envoy::config::core::v3::{self as wire};
use isoline_proto::envoy::r#type::v3::{CodecClientType, Int64Range};

use crate::encode::duration;

pub fn check(check: &HealthCheck, protocol: UpstreamProtocol) -> wire::HealthCheck {
    wire::HealthCheck {
        timeout: Some(duration(check.timeout.unwrap_or(Duration::from_secs(2)))),
        interval: Some(duration(check.interval.unwrap_or(Duration::from_secs(10)))),
        unhealthy_threshold: check.unhealthy_after.or(Some(3)),
        healthy_threshold: check.healthy_after.or(Some(2)),
        health_checker: Some(match &check.http {
            Some(probe) => HealthChecker::HttpHealthCheck(request(probe, protocol)),
            None => HealthChecker::TcpHealthCheck(TcpHealthCheck {}),
        }),
    }
}

fn request(probe: &HttpProbe, protocol: UpstreamProtocol) -> HttpHealthCheck {
    let ranges = probe.expected.iter();
    HttpHealthCheck {
        host: probe.host.as_deref().unwrap_or("contour-envoy-healthcheck").into(),
        path: probe.path.to_string(),
        expected_statuses: ranges
            .map(|range| Int64Range { start: range.start.into(), end: range.end.into() })
            .collect(),
        codec_client_type: match protocol {
            UpstreamProtocol::H2 | UpstreamProtocol::H2c => CodecClientType::Http2.into(),
            _ => CodecClientType::Http1.into(),
        },
    }
}
