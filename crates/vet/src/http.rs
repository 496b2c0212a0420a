//! Header names and values, query parameter names and paths.

const MAX_HEADER: usize = 16_384;
const MAX_QUERY_NAME: usize = 1_024;

/// Why a text cannot be used in its part of a request or response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HttpError {
    /// A name is empty.
    #[error("the name cannot be empty")]
    Empty,
    /// The text is longer than this many bytes.
    #[error("longer than Envoy's limit of {0} bytes")]
    TooLong(usize),
    /// A header name is not an HTTP token.
    #[error("a header name cannot contain {0:?}: use letters, digits and !#$%&'*+-.^_`|~")]
    NameCharacter(char),
    /// A value or a path holds a control character.
    #[error("remove the control character {0:?}")]
    ControlCharacter(char),
    /// Envoy changes this header only through its rewrite settings.
    #[error("Host and headers that start with a colon cannot be set or removed")]
    Reserved,
}

/// Checks the name of a header to set or remove. `Host` is refused: it takes a host rewrite.
pub fn header_name(name: &str) -> Result<(), HttpError> {
    if name.starts_with(':') || name.eq_ignore_ascii_case("host") {
        return Err(HttpError::Reserved);
    }
    match_header_name(name)
}

/// Checks the name of a header to match, which may be a pseudo-header such as `:method`.
pub fn match_header_name(name: &str) -> Result<(), HttpError> {
    let token = name.strip_prefix(':').unwrap_or(name);
    match token.chars().find(|&c| !c.is_ascii_alphanumeric() && !"!#$%&'*+-.^_`|~".contains(c)) {
        Some(other) => Err(HttpError::NameCharacter(other)),
        None if token.is_empty() => Err(HttpError::Empty),
        None => at_most(name.len(), MAX_HEADER),
    }
}

/// Checks the value of a header to set. A `%` counts twice, since it reaches Envoy as `%%`.
pub fn header_value(value: &str) -> Result<(), HttpError> {
    forbid(value, |c| c.is_ascii_control() && c != '\t')?;
    at_most(value.len() + value.matches('%').count(), MAX_HEADER)
}

/// Checks the name of a query parameter to match.
pub fn query_name(name: &str) -> Result<(), HttpError> {
    if name.is_empty() { Err(HttpError::Empty) } else { at_most(name.len(), MAX_QUERY_NAME) }
}

/// Checks a literal path to match, rewrite to or redirect to.
///
/// Envoy's `path_separated_prefix` asks for more: two characters or more, no `?` or `#`, and no
/// slash at the end.
pub fn path(path: &str) -> Result<(), HttpError> {
    forbid(path, |c| c.is_ascii_control())
}

fn forbid(text: &str, forbidden: impl Fn(char) -> bool) -> Result<(), HttpError> {
    text.chars().find(|&c| forbidden(c)).map_or(Ok(()), |c| Err(HttpError::ControlCharacter(c)))
}

fn at_most(length: usize, limit: usize) -> Result<(), HttpError> {
    if length > limit { Err(HttpError::TooLong(limit)) } else { Ok(()) }
}
