//! What goes into the access logs.

use std::collections::BTreeMap;

use isoline_envoy::settings::{AccessLog, LogFormat, LogLevel};

use super::log_format;
use crate::Error;
use crate::error::{nearest, suggestion};
use crate::given::Setting;

/// Contour's names for what is not just an operator in lower case.
const NAMED_FIELDS: [(&str, &str); 14] = [
    ("@timestamp", "%START_TIME%"),
    ("ts", "%START_TIME%"),
    ("authority", "%REQ(:AUTHORITY)%"),
    ("method", "%REQ(:METHOD)%"),
    ("path", "%REQ(X-ENVOY-ORIGINAL-PATH?:PATH)%"),
    ("request_id", "%REQ(X-REQUEST-ID)%"),
    ("uber_trace_id", "%REQ(UBER-TRACE-ID)%"),
    ("upstream_service_time", "%RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)%"),
    ("user_agent", "%REQ(USER-AGENT)%"),
    ("x_forwarded_for", "%REQ(X-FORWARDED-FOR)%"),
    ("x_trace_id", "%REQ(X-TRACE-ID)%"),
    ("contour_config_kind", "%METADATA(ROUTE:envoy.access_loggers.file:io.projectcontour.kind)%"),
    ("contour_config_name", "%METADATA(ROUTE:envoy.access_loggers.file:io.projectcontour.name)%"),
    (
        "contour_config_namespace",
        "%METADATA(ROUTE:envoy.access_loggers.file:io.projectcontour.namespace)%",
    ),
];

const DEFAULT_FIELDS: &str = "@timestamp authority bytes_received bytes_sent \
    downstream_local_address downstream_remote_address duration grpc_status grpc_status_number \
    method path protocol request_id requested_server_name response_code response_flags \
    uber_trace_id upstream_cluster upstream_host upstream_local_address upstream_service_time \
    user_agent x_forwarded_for";

/// Both formats are checked, whichever is used.
pub fn settings(logging: Setting<'_>) -> Result<AccessLog, Error> {
    let line = line(logging.at("accessLogFormatString"))?;
    let fields = fields(logging.at("accessLogJSONFields"))?;
    let is_json = logging.at("accessLogFormat").choice(&[("envoy", false), ("json", true)])?;
    let level = logging.at("accessLogLevel").choice(&[
        ("info", LogLevel::Info),
        ("error", LogLevel::Error),
        ("critical", LogLevel::Critical),
        ("disabled", LogLevel::Disabled),
    ])?;
    let format = if is_json == Some(true) { fields } else { line };
    Ok(AccessLog { format, level: level.unwrap_or_default() })
}

fn line(setting: Setting<'_>) -> Result<LogFormat, Error> {
    let Some(format) = setting.some_text() else { return Ok(LogFormat::Default) };
    log_format::check(format).map_err(|problem| setting.fault(problem))?;
    if !format.ends_with('\n') {
        return Err(setting.fault(r#"must end with a newline, as in "...\n""#));
    }
    Ok(LogFormat::Text(format.into()))
}

fn fields(list: Setting<'_>) -> Result<LogFormat, Error> {
    let given = list.items().map(|item| (item.text(), item));
    let defaults = DEFAULT_FIELDS.split(' ').filter(|_| !list.is_given()).map(|name| (name, list));
    let fields: Result<BTreeMap<_, _>, _> = (given.chain(defaults))
        .map(|(text, setting)| field(text).map_err(|problem| setting.fault(problem)))
        .collect();
    Ok(LogFormat::Json(fields?.into_iter().collect()))
}

fn field(text: &str) -> Result<(String, String), String> {
    let (name, format) = match text.split_once('=') {
        Some(("", _) | (_, "")) => return Err(format!("expected name=format, not {text:?}")),
        Some((name, format)) => (name, format.into()),
        None => (text, format_of(text)?),
    };
    log_format::check(&format)?;
    Ok((name.into(), format))
}

fn format_of(name: &str) -> Result<String, String> {
    if let Some((_, format)) = NAMED_FIELDS.iter().find(|(known, _)| *known == name) {
        return Ok((*format).into());
    }
    if let Some(operator) = log_format::operators().find(|it| it.eq_ignore_ascii_case(name)) {
        return Ok(format!("%{operator}%"));
    }
    let known = NAMED_FIELDS.iter().map(|(name, _)| *name).chain(log_format::operators());
    let nearest = nearest(name, known).map(str::to_lowercase);
    Err(format!("there is no field {name:?}{}", suggestion(nearest.as_deref())))
}
