//! Closing client connections by chance and by age.

use isoline_model::Timeout;
use isoline_proto::envoy::extensions::filters::http::lua::v3::Lua;
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::HttpConnectionManager;
use isoline_proto::envoy::r#type::v3::Percent;

use super::{inline, manager, timeout};
use crate::Turnover;

/// Every worker has an interpreter for every filter chain, and unseeded they all draw the same
/// numbers. The clocks tell processes apart, and the address of `_G` the interpreters of one.
/// Close seeds give close first draws, so those are thrown away.
const SEED: &str = r#"
math.randomseed(os.time() + os.clock() * 1e6 + tonumber(("%p"):format(_G)))
for _ = 1, 32 do math.random() end
"#;

/// Adds nothing for a setting that is off.
pub fn apply(turnover: &Turnover, manager: &mut HttpConnectionManager) {
    let &Turnover { goaway_chance, max_duration, jitter_percent } = turnover;
    if goaway_chance > 0.0 {
        // First, so that a request that another filter answers still draws.
        let filter = manager::http_filter("isoline.goaway_chance", &goaway(goaway_chance));
        manager.http_filters.insert(0, filter);
    }
    if !max_duration.is_zero() {
        let options = manager.common_http_protocol_options.get_or_insert_default();
        options.max_connection_duration = timeout(Timeout::After(max_duration));
        // Envoy 1.38 does not know this field, and ignores it with a warning.
        options.max_connection_duration_jitter =
            (jitter_percent > 0.0).then_some(Percent { value: jitter_percent });
        // Closing an idle HTTP/1.1 connection could cross with the client's next request.
        manager.http1_safe_max_connection_duration = true;
    }
}

fn goaway(chance: f64) -> Lua {
    let script = format!(
        "{SEED}\
function envoy_on_request(request)
  if math.random() < {chance:?} then request:streamInfo():drainConnectionUponCompletion() end
end
"
    );
    Lua { default_source_code: Some(inline(script.into())), ..Default::default() }
}
