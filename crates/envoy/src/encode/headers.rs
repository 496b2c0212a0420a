//! Headers to set. Envoy reads their values as format strings.

use isoline_base::Str;
use isoline_model::{HeaderEdits, HeaderValue, ValuePart};
use isoline_proto::envoy::config::core::v3::header_value_option::HeaderAppendAction;
use isoline_proto::envoy::config::core::v3::{self as wire, HeaderValueOption};

pub fn to_set(headers: &[(Str, HeaderValue)]) -> Vec<HeaderValueOption> {
    headers.iter().map(|(name, value)| overwrite(name, format(value))).collect()
}

/// What `edits` sets, then what it adds.
pub fn to_add(edits: &HeaderEdits) -> Vec<HeaderValueOption> {
    let append = HeaderAppendAction::AppendIfExistsOrAdd;
    let mut options = to_set(&edits.set);
    options.extend(edits.add.iter().map(|(name, value)| option(name, format(value), append)));
    options
}

pub fn overwrite(name: &str, format: String) -> HeaderValueOption {
    option(name, format, HeaderAppendAction::OverwriteIfExistsOrAdd)
}

/// Lets a backend see how long a request has been under way.
pub fn request_start() -> HeaderValueOption {
    let append = HeaderAppendAction::AppendIfExistsOrAdd;
    option("x-request-start", "t=%START_TIME(%s.%3f)%".into(), append)
}

pub fn format(value: &HeaderValue) -> String {
    let part = |part: &ValuePart| match part {
        ValuePart::Literal(text) => text.replace('%', "%%"),
        ValuePart::Variable(name) => format!("%{name}%"),
    };
    value.0.iter().map(part).collect()
}

fn option(name: &str, value: String, action: HeaderAppendAction) -> HeaderValueOption {
    HeaderValueOption {
        header: Some(wire::HeaderValue { key: name.to_owned(), value }),
        append_action: action.into(),
    }
}
