//! The forms of text that the CRDs give as patterns.

const METHODS: [&str; 9] =
    ["GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"];

/// What `text` must be, if it is not of the `format` that its field's schema names.
pub fn expectation(format: &str, text: &str) -> Option<&'static str> {
    let (fits, expected) = match format {
        "label" => (text.len() <= 63 && is_label(text), "a DNS label in lower case"),
        "name" => (is_name(text), "a DNS name in lower case"),
        "wildcard" => (is_wildcard(text), "a DNS name in lower case, which may start with *."),
        "token" => (is_token(text), "a name that HTTP allows"),
        "text" => (text.chars().all(is_printable), "free of control characters"),
        "method" => (METHODS.contains(&text), "an HTTP method in capitals"),
        "methods" => (text == "*" || METHODS.contains(&text), "an HTTP method in capitals, or *"),
        "duration" => (is_duration(text), "a duration in h, m, s or ms, such as 1m30s"),
        "path" => (is_path(text), "made of the characters of a URL's path"),
        "origin" => (is_origin(text), "* or an origin, such as https://*.example.com:8443"),
        "uri" => (is_uri(text), "an absolute URI, such as spiffe://example.com/web"),
        _ => return None,
    };
    (!fits).then_some(expected)
}

fn is_label(label: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !label.is_empty() && label.bytes().all(allowed) && label.trim_matches('-') == label
}

fn is_name(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_label)
}

pub fn is_wildcard(name: &str) -> bool {
    name.len() <= 253 && is_name(name.strip_prefix("*.").unwrap_or(name))
}

fn is_token(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !name.is_empty() && name.bytes().all(allowed)
}

fn is_printable(character: char) -> bool {
    character == '\t' || !character.is_ascii_control()
}

/// One to four numbers of up to five digits, each with a unit.
fn is_duration(mut text: &str) -> bool {
    for _ in 0..4 {
        let unit = text.trim_start_matches(|it: char| it.is_ascii_digit());
        let rest = ["ms", "h", "m", "s"].iter().find_map(|known| unit.strip_prefix(known));
        match rest.filter(|_| (1..=5).contains(&(text.len() - unit.len()))) {
            Some("") => return true,
            Some(rest) => text = rest,
            None => return false,
        }
    }
    false
}

pub fn is_path(path: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-/._~!$&'()*+,;=:@%".contains(&byte);
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    path.bytes().all(allowed) && path.split('%').skip(1).all(is_escape)
}

fn is_origin(origin: &str) -> bool {
    let Some((scheme, authority)) = origin.split_once("://") else { return origin == "*" };
    let (host, port) = authority.split_once(':').unwrap_or((authority, "0"));
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    is_word(scheme)
        && (host == "*" || host.strip_prefix("*.").unwrap_or(host).split('.').all(is_word))
        && (1..=5).contains(&port.len())
        && port.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_uri(uri: &str) -> bool {
    let is_scheme = |scheme: &str| !scheme.is_empty() && !scheme.contains([':', '/', '?', '#']);
    uri.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
        && uri.chars().all(is_printable)
}

/// A name in Protocol Buffers, without its package.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
