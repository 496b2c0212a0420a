//! The regular expressions that the schema holds strings to.

macro_rules! duration_or {
    ($others:literal) => {
        concat!(r"^((\d*(\.\d*)?(h|m|s|ms|us|µs|ns))+", $others, ")$")
    };
}

macro_rules! dns_name_after {
    ($prefix:literal) => {
        concat!("^", $prefix, r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$")
    };
}

pub const DURATION: &str = duration_or!("");
pub const DURATION_OR_ZERO: &str = duration_or!("|0");
pub const TIMEOUT: &str = duration_or!("|infinity|infinite");
pub const DNS_NAME: &str = dns_name_after!("");
pub const DNS_NAME_OR_WILDCARD: &str = dns_name_after!(r"(\*\.)?");
pub const ABSOLUTE_PATH: &str = "^/.*$";
pub const DECIMAL: &str = "^([0-9]+([.][0-9]+)?|[.][0-9]+)$";
/// RFC 9110, section 5.6.2.
pub const TOKEN: &str = "^[a-zA-Z0-9!#$%&'*+.^_`|~-]+$";
/// RFC 6265, section 4.1.1: no separator and no control character.
pub const COOKIE_NAME: &str = r#"^[^()<>@,;:\\"/\[\]?={} \x00-\x1f\x7f]+$"#;
pub const COOKIE_PATH: &str = r"^[^;\x00-\x1f\x7f]+$";
