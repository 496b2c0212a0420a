//! Host names.

const MAX_NAME: usize = 253;
const MAX_LABEL: usize = 63;

/// Why a text is not a host name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostError {
    /// The name or one of its labels is empty.
    #[error("a host name cannot be empty, start or end with a dot, or have two dots in a row")]
    EmptyLabel,
    /// The name or one of its labels is longer than DNS allows.
    #[error("a host name can have at most {MAX_NAME} characters, and {MAX_LABEL} between dots")]
    TooLong,
    /// A `*` is not the whole first label of a longer name.
    #[error("a wildcard must be the whole first label, as in *.example.com")]
    Wildcard,
    /// A label starts or ends with a hyphen.
    #[error("a label of a host name cannot start or end with a hyphen")]
    Hyphen,
    /// A character that DNS names do not have.
    #[error("a host name cannot contain {0:?}: use lower-case letters, digits, hyphens and dots")]
    Character(char),
}

/// Checks a lower-case DNS name, which may start with `*.`.
pub fn host(name: &str) -> Result<(), HostError> {
    name.strip_prefix("*.").unwrap_or(name).split('.').try_for_each(label)?;
    if name.len() > MAX_NAME { Err(HostError::TooLong) } else { Ok(()) }
}

fn label(label: &str) -> Result<(), HostError> {
    match label.chars().find(|c| !matches!(c, 'a'..='z' | '0'..='9' | '-')) {
        Some('*') => Err(HostError::Wildcard),
        Some(other) => Err(HostError::Character(other)),
        None if label.is_empty() => Err(HostError::EmptyLabel),
        None if label.len() > MAX_LABEL => Err(HostError::TooLong),
        None if label.starts_with('-') || label.ends_with('-') => Err(HostError::Hyphen),
        None => Ok(()),
    }
}
