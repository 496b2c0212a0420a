//! The command line of a Gateway's own Envoy, whose pod has nothing but Envoy's image.

use std::path::Path;

use isoline_model::{Fleet, Launch, LaunchOrder};
use serde_json::{Value, json};

use super::{Options, Size, build, tls, typed};
use crate::names::ADMIN_CLUSTER;

/// How long load balancers get to stop sending new connections.
const DRAIN_DELAY_SECONDS: u32 = 10;
/// Each worker costs memory, so Envoy's default of one for each of the node's cores is too many.
const DEFAULT_WORKERS: u64 = 2;

/// How to start and drain an Envoy, or why it cannot be started.
pub fn launch(order: &LaunchOrder<'_>) -> Result<Launch, String> {
    let LaunchOrder { gateway, parameters, .. } = order;
    let identity = Path::new(Launch::IDENTITY_FOLDER);
    let options = Options {
        admin_address: format!("{}/admin.sock", Launch::SCRATCH_FOLDER),
        xds_address: order.xds_host.into(),
        xds_port: order.xds_port,
        node_name: "$(NODE_NAME)".into(),
        resources_dir: Some(identity.into()),
        overload_memory_limit: Size(parameters.memory_limit),
        overload_downstream_max_conn: parameters.max_connections.into(),
        envoy_cafile: Some(identity.join("ca.crt")),
        envoy_cert_file: Some(identity.join("tls.crt")),
        envoy_key_file: Some(identity.join("tls.key")),
        ..Options::default()
    };
    let peer = tls::Peer { name: order.server_name, is_sent: true, subfolder: "" };
    let (mut bootstrap, files) = build(&options, &peer).map_err(|error| error.to_string())?;
    bootstrap["static_resources"]["listeners"] = json!([drain_listener()]);
    bootstrap.sort_all_objects();

    let workers = match parameters.cpu_limit {
        Some(limit) => limit.div_ceil(1000),
        None => parameters.cpu_request.div_ceil(1000).max(DEFAULT_WORKERS),
    };
    let flags = [
        ("--service-cluster", gateway.to_string()),
        ("--service-node", "$(POD_NAME)".into()),
        ("--concurrency", workers.to_string()),
        ("--log-level", parameters.log_level.to_string()),
        ("--config-yaml", bootstrap.to_string()),
    ];
    let flags = flags.into_iter().flat_map(|(flag, value)| [flag.into(), value]);
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Launch {
        args: ["--disable-hot-restart".into()].into_iter().chain(flags).collect(),
        drain: vec!["bash".into(), "-c".into(), drain_script()],
        files: files.into_iter().map(|(path, content)| (name(&path), content)).collect(),
    })
}

/// The image has no HTTP client and nothing that opens a Unix socket, but bash speaks TCP. This
/// lets it, and nothing outside the pod, make the two requests of a drain.
fn drain_listener() -> Value {
    const MANAGER: &str =
        "envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager";
    let routes = ["/healthcheck/fail", "/stats"]
        .map(|path| json!({"match": {"path": path}, "route": {"cluster": ADMIN_CLUSTER}}));
    let router = typed("envoy.extensions.filters.http.router.v3.Router", json!({}));
    let manager = json!({
        "stat_prefix": "drain",
        // The script reads until the connection closes, which these would put off by 6 s.
        "drain_timeout": "0.010s",
        "delayed_close_timeout": "0s",
        "route_config": {"virtual_hosts": [{"name": "drain", "domains": ["drain"], "routes": routes}]},
        "http_filters": [{"name": "router", "typed_config": router}],
    });
    json!({
        "name": "drain",
        "address": {"socket_address": {"address": "127.0.0.1", "port_value": Fleet::DRAIN_PORT}},
        "ignore_global_conn_limit": true,
        "bypass_overload_manager": true,
        "filter_chains": [{"filters": [{"name": "http", "typed_config": typed(MANAGER, manager)}]}],
    })
}

/// Fails the health check, which makes Envoy close each connection with its next response, and
/// waits until only its own listeners have any. An Envoy that was never ready has no clients, and
/// gets no wait.
fn drain_script() -> String {
    let (drain, health) = (Fleet::DRAIN_PORT, Fleet::HEALTH_PORT);
    format!(
        r#"ask() {{
  exec 3<>/dev/tcp/127.0.0.1/{drain} || return
  printf '%s HTTP/1.1\r\nhost: drain\r\ncontent-length: 0\r\nconnection: close\r\n\r\n' "$1" >&3
  cat <&3
}}
ask 'POST /healthcheck/fail' >/dev/null || exit 0
sleep {DRAIN_DELAY_SECONDS}
while ask 'GET /stats?filter=^listener.*downstream_cx_active' |
  grep -Ev '^listener\.(admin|127\.0\.0\.1_|.*_{health}\.)' | grep -q 'cx_active: [1-9]'
do sleep 1; done
"#
    )
}
