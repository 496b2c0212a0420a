//! Copies of requests.

use isoline_model::Mirror;
use isoline_proto::envoy::config::core::v3::RuntimeFractionalPercent;
use isoline_proto::envoy::config::route::v3::route_action::RequestMirrorPolicy;
use isoline_proto::envoy::r#type::v3::FractionalPercent;
use isoline_proto::envoy::r#type::v3::fractional_percent::DenominatorType;

pub fn policy(mirror: &Mirror, cluster: &str) -> RequestMirrorPolicy {
    let share = if mirror.per_million.is_multiple_of(Mirror::PERCENT) {
        super::percent(mirror.per_million / Mirror::PERCENT)
    } else {
        let (numerator, denominator) = (mirror.per_million, DenominatorType::Million.into());
        RuntimeFractionalPercent {
            default_value: Some(FractionalPercent { numerator, denominator }),
        }
    };
    RequestMirrorPolicy {
        cluster: cluster.into(),
        runtime_fraction: Some(share),
        disable_shadow_host_suffix_append: mirror.keeps_host,
    }
}
