//! Checks the format strings of access logs. Envoy would refuse every listener over a bad one.

use crate::error::{nearest, suggestion};
use crate::given::choose;

/// Operators that take no argument.
const PLAIN: &str = "BYTES_RECEIVED BYTES_SENT CONNECTION_ID CONNECTION_TERMINATION_DETAILS \
    DOWNSTREAM_DIRECT_REMOTE_ADDRESS DOWNSTREAM_DIRECT_REMOTE_PORT \
    DOWNSTREAM_HEADER_BYTES_RECEIVED DOWNSTREAM_HEADER_BYTES_SENT DOWNSTREAM_LOCAL_ADDRESS \
    DOWNSTREAM_LOCAL_PORT DOWNSTREAM_LOCAL_SUBJECT DOWNSTREAM_LOCAL_URI_SAN DOWNSTREAM_PEER_CERT \
    DOWNSTREAM_PEER_FINGERPRINT_1 DOWNSTREAM_PEER_FINGERPRINT_256 DOWNSTREAM_PEER_ISSUER \
    DOWNSTREAM_PEER_SERIAL DOWNSTREAM_PEER_SUBJECT DOWNSTREAM_PEER_URI_SAN \
    DOWNSTREAM_REMOTE_ADDRESS DOWNSTREAM_REMOTE_PORT DOWNSTREAM_TLS_CIPHER \
    DOWNSTREAM_TLS_SESSION_ID DOWNSTREAM_TLS_VERSION DOWNSTREAM_WIRE_BYTES_RECEIVED \
    DOWNSTREAM_WIRE_BYTES_SENT DURATION FILTER_CHAIN_NAME GRPC_STATUS_NUMBER HOSTNAME \
    LOCAL_REPLY_BODY PROTOCOL REQUEST_DURATION REQUEST_HEADERS_BYTES REQUEST_TX_DURATION \
    RESPONSE_CODE RESPONSE_DURATION RESPONSE_FLAGS RESPONSE_HEADERS_BYTES RESPONSE_TRAILERS_BYTES \
    RESPONSE_TX_DURATION ROUTE_NAME UPSTREAM_CLUSTER UPSTREAM_HEADER_BYTES_RECEIVED \
    UPSTREAM_HEADER_BYTES_SENT UPSTREAM_HOST UPSTREAM_LOCAL_ADDRESS UPSTREAM_LOCAL_PORT \
    UPSTREAM_PEER_CERT UPSTREAM_PEER_ISSUER UPSTREAM_PEER_SUBJECT UPSTREAM_PROTOCOL \
    UPSTREAM_REMOTE_ADDRESS UPSTREAM_REMOTE_PORT UPSTREAM_REQUEST_ATTEMPT_COUNT \
    UPSTREAM_TLS_CIPHER UPSTREAM_TLS_SESSION_ID UPSTREAM_TLS_VERSION \
    UPSTREAM_TRANSPORT_FAILURE_REASON UPSTREAM_WIRE_BYTES_RECEIVED UPSTREAM_WIRE_BYTES_SENT \
    VIRTUAL_CLUSTER_NAME";

type Check = fn(&str) -> Result<(), String>;

/// Operators that may have an argument, but no length.
const OPTIONAL: [(&str, Check); 13] = [
    ("START_TIME", time),
    ("DOWNSTREAM_PEER_CERT_V_START", time),
    ("DOWNSTREAM_PEER_CERT_V_END", time),
    ("UPSTREAM_PEER_CERT_V_START", time),
    ("UPSTREAM_PEER_CERT_V_END", time),
    ("DOWNSTREAM_DIRECT_REMOTE_ADDRESS_WITHOUT_PORT", mask),
    ("DOWNSTREAM_LOCAL_ADDRESS_WITHOUT_PORT", mask),
    ("DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT", mask),
    ("UPSTREAM_LOCAL_ADDRESS_WITHOUT_PORT", mask),
    ("UPSTREAM_REMOTE_ADDRESS_WITHOUT_PORT", mask),
    ("GRPC_STATUS", |style| one_of(style, "CAMEL_STRING SNAKE_STRING NUMBER")),
    ("RESPONSE_CODE_DETAILS", |option| one_of(option, "ALLOW_WHITESPACES")),
    ("REQUESTED_SERVER_NAME", server_name),
];

/// Operators that need an argument, and may have a length.
const REQUIRED: [(&str, Check); 7] = [
    ("REQ", headers),
    ("REQ_WITHOUT_QUERY", headers),
    ("RESP", headers),
    ("TRAILER", headers),
    ("ENVIRONMENT", |_| Ok(())),
    ("METADATA", metadata),
    ("UPSTREAM_FILTER_STATE", filter_state),
];

/// The operators that an access log may use, which are Contour's.
pub fn operators<'a>() -> impl Iterator<Item = &'a str> {
    PLAIN.split(' ').chain(OPTIONAL.iter().chain(&REQUIRED).map(|(name, _)| *name))
}

/// Checks each `%NAME%`, `%NAME(argument)%` and `%NAME(argument):length%`.
pub fn check(format: &str) -> Result<(), String> {
    let mut rest = format;
    while let Some((_, after)) = rest.split_once('%') {
        rest = match after.strip_prefix('%') {
            Some(after_percent_sign) => after_percent_sign,
            None => command(after)?,
        };
    }
    Ok(())
}

/// Checks the command that starts `text`, and returns what follows it.
fn command(text: &str) -> Result<&str, String> {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
    let (name, rest) = text.split_at(end);
    let (argument, rest) = (rest.strip_prefix('(').and_then(|rest| rest.split_once(')')))
        .map_or((None, rest), |(argument, rest)| (Some(argument), rest));
    let (length, rest) = (rest.split_once('%'))
        .filter(|(length, _)| !name.is_empty() && is_length(length))
        .ok_or_else(|| {
            let start: String = text.chars().take(40).flat_map(char::escape_debug).collect();
            format!("expected %NAME% or %NAME(argument)% at `%{start}`; %% is a percent sign")
        })?;
    if !operators().any(|known| known == name) {
        let advice = suggestion(nearest(name, operators()));
        return Err(format!("there is no operator %{name}%{advice}"));
    }
    let find = |among: &[(&str, Check)]| among.iter().find(|it| it.0 == name).map(|it| it.1);
    let checked = match (find(&REQUIRED), find(&OPTIONAL), argument) {
        (Some(_), _, None | Some("")) => Err("it needs an argument in parentheses".into()),
        (None, ..) if !length.is_empty() => Err("it takes no length".into()),
        (Some(check), _, Some(argument)) | (_, Some(check), Some(argument)) => check(argument),
        (None, None, Some(_)) => Err("it takes no argument".into()),
        (None, _, None) => Ok(()),
    };
    checked.map(|()| rest).map_err(|problem| format!("%{name}%: {problem}"))
}

fn is_length(text: &str) -> bool {
    let is_number = |digits: &str| !digits.starts_with('+') && digits.parse::<u32>().is_ok();
    text.is_empty() || text.strip_prefix(':').is_some_and(is_number)
}

fn one_of(text: &str, names: &str) -> Result<(), String> {
    choose(text, &names.split(' ').map(|name| (name, ())).collect::<Vec<_>>())
}

fn time(format: &str) -> Result<(), String> {
    let is_modifier = |c: char| c.is_ascii_digit() || "-_^#EO".contains(c);
    let is_newline = |code: &str| code.trim_start_matches(is_modifier).starts_with('n');
    if format.split('%').skip(1).any(is_newline) { Err("remove the %n".into()) } else { Ok(()) }
}

fn mask(bits: &str) -> Result<(), String> {
    let bits = bits.parse().ok().filter(|bits: &u8| *bits <= 128);
    bits.map(drop).ok_or("expected the length of a prefix, from 0 to 128".into())
}

fn server_name(options: &str) -> Result<(), String> {
    let (source, host) = options.split_once(':').unwrap_or((options, "HOST"));
    one_of(source, "SNI_ONLY SNI_FIRST HOST_FIRST").and(one_of(host, "ORIG_OR_HOST HOST ORIG"))
}

fn headers(names: &str) -> Result<(), String> {
    if names.matches('?').count() > 1 {
        return Err("expected a header's name, or two with ? between them".into());
    }
    let mut names = names.split('?').filter(|name| !name.is_empty());
    names.try_for_each(isoline_vet::match_header_name).map_err(|error| error.to_string())
}

fn metadata(path: &str) -> Result<(), String> {
    let kinds = "DYNAMIC CLUSTER ROUTE UPSTREAM_HOST LISTENER LISTENER_FILTER_CHAIN VIRTUAL_HOST";
    one_of(path.split(':').next().unwrap_or_default(), kinds)
}

fn filter_state(argument: &str) -> Result<(), String> {
    match argument.split(':').collect::<Vec<_>>()[..] {
        [key] | [key, "PLAIN" | "TYPED"] if !key.is_empty() => Ok(()),
        [key, "FIELD", field] if !key.is_empty() && !field.is_empty() => Ok(()),
        _ => Err("expected KEY, KEY:PLAIN, KEY:TYPED or KEY:FIELD:NAME".into()),
    }
}
