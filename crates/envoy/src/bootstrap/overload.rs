//! Envoy's overload manager.

use serde_json::{Value, json};

use super::{Options, typed};

const HEAP: &str = "envoy.resource_monitors.fixed_heap";
const CONNECTIONS: &str = "envoy.resource_monitors.global_downstream_max_connections";

/// `None` if no limit is set.
pub fn manager(options: &Options) -> Option<Value> {
    let (mut monitors, mut actions) = (Vec::new(), Vec::new());
    if options.overload_max_heap > 0 {
        let limit = json!({"max_heap_size_bytes": options.overload_max_heap.to_string()});
        monitors.push(monitor(HEAP, "fixed_heap.v3.FixedHeapConfig", limit));
        actions.extend([on_heap("shrink_heap", 0.95), on_heap("stop_accepting_requests", 0.98)]);
    }
    if options.overload_downstream_max_conn > 0 {
        let most = options.overload_downstream_max_conn.to_string();
        let message = "downstream_connections.v3.DownstreamConnectionsConfig";
        let limit = json!({"max_active_downstream_connections": most});
        monitors.push(monitor(CONNECTIONS, message, limit));
    }
    (!monitors.is_empty()).then(
        || json!({"refresh_interval": "0.250s", "resource_monitors": monitors, "actions": actions}),
    )
}

fn monitor(name: &str, message: &str, fields: Value) -> Value {
    let message = format!("envoy.extensions.resource_monitors.{message}");
    json!({"name": name, "typed_config": typed(&message, fields)})
}

fn on_heap(action: &str, share: f64) -> Value {
    json!({
        "name": format!("envoy.overload_actions.{action}"),
        "triggers": [{"name": HEAP, "threshold": {"value": share}}],
    })
}
