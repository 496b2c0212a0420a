//! Envoy's overload manager.

use serde_json::{Value, json};

use super::{Error, Options, Size, typed};

const HEAP: &str = "envoy.resource_monitors.fixed_heap";
const CONNECTIONS: &str = "envoy.resource_monitors.global_downstream_max_connections";

/// What Envoy keeps resident beside its heap: code, stacks and the allocator's own records.
/// `docs/overload.md` has the measurements behind the figures here.
const BESIDE_HEAP: Size = Size::mebibytes(64);
/// An Envoy that has been busy keeps some 40Mi of heap, and has to fall below the threshold again.
pub const SMALLEST_LIMIT: Size = Size::mebibytes(160);

/// The largest heap that leaves enough headroom in a container with this memory limit.
///
/// Envoy was measured at up to 1.4 times its heap: it does not count the free pages that it keeps,
/// and requests that it has admitted go on growing. This allows for 1.5.
pub fn heap_within(limit: Size) -> Size {
    let mebibytes = limit.0.saturating_sub(BESIDE_HEAP.0) >> 20;
    Size::mebibytes(mebibytes * 2 / 3)
}

fn max_heap(options: &Options) -> Result<Size, Error> {
    match (options.overload_max_heap, options.overload_memory_limit) {
        (heap, Size(0)) => Ok(heap),
        (heap, limit) if heap > limit => Err(Error::HeapAboveLimit { heap, limit }),
        (Size(0), limit) if limit < SMALLEST_LIMIT => Err(Error::LimitTooSmall(limit)),
        (Size(0), limit) => Ok(heap_within(limit)),
        (heap, _) => Ok(heap),
    }
}

/// `None` if no limit is set.
pub fn manager(options: &Options) -> Result<Option<Value>, Error> {
    let (mut monitors, mut actions) = (Vec::new(), Vec::new());
    if let Size(bytes @ 1..) = max_heap(options)? {
        let limit = json!({"max_heap_size_bytes": bytes.to_string()});
        monitors.push(monitor(HEAP, "fixed_heap.v3.FixedHeapConfig", limit));
        actions.extend([on_heap("shrink_heap", 0.95), on_heap("stop_accepting_requests", 0.98)]);
    }
    if options.overload_downstream_max_conn > 0 {
        let most = options.overload_downstream_max_conn.to_string();
        let message = "downstream_connections.v3.DownstreamConnectionsConfig";
        let limit = json!({"max_active_downstream_connections": most});
        monitors.push(monitor(CONNECTIONS, message, limit));
    }
    Ok((!monitors.is_empty()).then(
        || json!({"refresh_interval": "0.250s", "resource_monitors": monitors, "actions": actions}),
    ))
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
