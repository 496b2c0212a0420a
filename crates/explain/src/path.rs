//! What Envoy makes of a path before it routes.

use std::fmt::Write;

/// Envoy escapes these, beside all that is not printable ASCII.
const ESCAPED: &[u8] = b"\"<>^`{|}";

/// Dot segments are resolved first, and slashes merged afterwards.
pub fn normalized(path: &str, merges_slashes: bool) -> String {
    let mut kept = Vec::new();
    let mut written = path.split(['/', '\\']).skip(1).map(respelt).peekable();
    while let Some(segment) = written.next() {
        let dots = segment.to_ascii_lowercase().replace("%2e", ".");
        if dots != "." && dots != ".." {
            kept.push(segment);
            continue;
        }
        kept.truncate(kept.len().saturating_sub(dots.len() - 1));
        kept.extend(written.peek().is_none().then(String::new));
    }
    if merges_slashes && kept.len() > 1 && kept.iter().all(String::is_empty) {
        // Envoy keeps the first slash and the last, even with nothing between them.
        return "//".into();
    }
    if merges_slashes && let Some(last) = kept.pop() {
        kept.retain(|segment| !segment.is_empty());
        kept.push(last);
    }
    format!("/{}", kept.join("/"))
}

/// Decodes what needs no escape, and escapes what does.
fn respelt(segment: &str) -> String {
    let (mut out, mut rest) = (String::new(), segment.as_bytes());
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        if let Some(plain) = unreserved(after).filter(|_| byte == b'%') {
            out.push(plain.into());
            rest = &after[2..];
        } else if byte.is_ascii_graphic() && !ESCAPED.contains(&byte) {
            out.push(byte.into());
        } else {
            _ = write!(out, "%{byte:02X}");
        }
    }
    out
}

/// The character that two leading hexadecimal digits stand for, if RFC 3986 leaves it unreserved.
fn unreserved(digits: &[u8]) -> Option<u8> {
    let digit = |at: usize| char::from(*digits.get(at)?).to_digit(16);
    let byte = u8::try_from(digit(0)? * 16 + digit(1)?).ok()?;
    (byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)).then_some(byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slashes_are_merged_except_where_there_is_nothing_else() {
        for (written, merged) in
            [("/", "/"), ("///", "//"), ("//a//b//", "/a/b/"), ("/a//..", "/a/")]
        {
            assert_eq!(normalized(written, true), merged);
        }
        assert_eq!(normalized("///a", false), "///a");
    }
}
