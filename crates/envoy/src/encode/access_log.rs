//! Access logs.

use isoline_proto::envoy::config::accesslog::v3::access_log_filter::FilterSpecifier;
use isoline_proto::envoy::config::accesslog::v3::{
    self as wire, AccessLogFilter, ComparisonFilter, OrFilter, ResponseFlagFilter,
    StatusCodeFilter, access_log, comparison_filter,
};
use isoline_proto::envoy::config::core::v3::substitution_format_string::Format;
use isoline_proto::envoy::config::core::v3::{RuntimeUInt32, SubstitutionFormatString};
use isoline_proto::envoy::extensions::access_loggers::file::v3::{FileAccessLog, file_access_log};
use isoline_proto::envoy::extensions::formatter::req_without_query::v3::ReqWithoutQuery;
use isoline_proto::google::protobuf::{Any, Struct};

use super::{extension, inline, text};
use crate::settings::{AccessLog, LogFormat, LogLevel};

pub fn to_file(path: &str, settings: &AccessLog) -> Vec<wire::AccessLog> {
    let filter = match settings.level {
        LogLevel::Info => None,
        LogLevel::Error => Some(failures_from(300)),
        LogLevel::Critical => Some(failures_from(500)),
        LogLevel::Disabled => return Vec::new(),
    };
    let access_log_format =
        format(&settings.format).map(file_access_log::AccessLogFormat::LogFormat);
    let file = FileAccessLog { path: path.into(), access_log_format };
    vec![wire::AccessLog {
        name: "envoy.access_loggers.file".into(),
        filter,
        config_type: Some(access_log::ConfigType::TypedConfig(Any::pack(&file))),
    }]
}

fn format(format: &LogFormat) -> Option<SubstitutionFormatString> {
    let (encoded, strings) = match format {
        LogFormat::Default => return None,
        LogFormat::Text(line) => {
            (Format::TextFormatSource(inline(line.clone().into())), vec![line])
        }
        LogFormat::Json(keys) => {
            let fields = keys.iter().map(|(key, value)| (key.clone(), text(value))).collect();
            (Format::JsonFormat(Struct { fields }), keys.iter().map(|(_, value)| value).collect())
        }
    };
    let needs_extension = strings.iter().any(|string| string.contains("%REQ_WITHOUT_QUERY"));
    let extension = || extension("envoy.formatter.req_without_query", &ReqWithoutQuery {});
    Some(SubstitutionFormatString {
        format: Some(encoded),
        omit_empty_values: matches!(format, LogFormat::Json(_)),
        formatters: Vec::from_iter(needs_extension.then(extension)),
    })
}

fn failures_from(status: u32) -> AccessLogFilter {
    let filter = |specifier| AccessLogFilter { filter_specifier: Some(specifier) };
    let runtime_key = "contour.accesslog.filter.status_code".into();
    let comparison = Some(ComparisonFilter {
        op: comparison_filter::Op::Ge.into(),
        value: Some(RuntimeUInt32 { default_value: status, runtime_key }),
    });
    let filters = vec![
        filter(FilterSpecifier::StatusCodeFilter(StatusCodeFilter { comparison })),
        filter(FilterSpecifier::ResponseFlagFilter(ResponseFlagFilter {})),
    ];
    filter(FilterSpecifier::OrFilter(OrFilter { filters }))
}
