//! What a message of the compiler says: where the fault is, and what is missing.
//!
//! Messages are the compiler's only account of a fault, as they are in a status. Whatever is not
//! understood here is still reported, in the compiler's words.

use isoline_base::{Key, Kind, ObjectRef, Str};
use isoline_model::{Cause, Diagnostic, Reason};

/// Something that an object refers to, and that is not there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lack {
    pub target: ObjectRef,
    pub need: Need,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// The target itself.
    Object,
    /// A port of it, by number or by name.
    Port { udp: bool, port: Str },
    /// A TLSCertificateDelegation of it to this namespace.
    Delegation(Str),
    /// A ReferenceGrant of it to this kind in this namespace.
    Grant(Kind, Str),
}

impl Lack {
    /// What a [piece](pieces) of a diagnostic of `object` says is missing.
    pub fn read(object: &ObjectRef, message: &str) -> Option<Self> {
        let home = &object.key.namespace;
        if message.starts_with("it does not exist") {
            return Some(Self { target: object.clone(), need: Need::Object });
        }
        let clause = message.rsplit(": ").next()?;
        if let Some(rest) = clause.strip_prefix("no ReferenceGrant in namespace ") {
            let (kind, name) = rest.rsplit_once(" use ")?.1.split_once(' ')?;
            let target =
                ObjectRef::new(kind.parse().ok()?, Key::new(rest.split(' ').next()?, name));
            return Some(Self { target, need: Need::Grant(object.kind, home.clone()) });
        }
        let mut words = clause.splitn(3, ' ');
        let (kind, name, rest) = (words.next()?.parse().ok()?, words.next()?, words.next()?);
        let (namespace, name) = name.split_once('/').unwrap_or((home, name));
        let port = |protocol| {
            let port = rest.strip_prefix(&format!("has no {protocol} port "))?;
            let port = port.trim_start_matches("named ").trim_matches('"').into();
            Some(Need::Port { udp: protocol == "UDP", port })
        };
        let need = match rest.strip_prefix("is not delegated to namespace ") {
            Some(rest) => Need::Delegation(rest.split(';').next()?.into()),
            None if rest.starts_with("does not exist") => Need::Object,
            None => port("TCP").or_else(|| port("UDP"))?,
        };
        Some(Self { target: ObjectRef::new(kind, Key::new(namespace, name)), need })
    }

    /// The kind of object that would have to be added, unless it is only a port.
    pub fn missing_kind(&self) -> Option<Kind> {
        match self.need {
            Need::Object => Some(self.target.kind),
            Need::Port { .. } => None,
            Need::Delegation(_) => Some(Kind::Delegation),
            Need::Grant(..) => Some(Kind::ReferenceGrant),
        }
    }
}

/// The path that starts `message`, as in `spec.routes[0]: ...`, and the rest of it.
pub fn split_path(message: &str) -> (&str, &str) {
    let is_path = |start: &str| start.starts_with("spec.") && !start.contains(' ');
    message.split_once(": ").filter(|(start, _)| is_path(start)).unwrap_or(("", message))
}

/// Each fault that `diagnostic` tells of. A condition of Gateway API sums up several.
pub fn pieces(diagnostic: &Diagnostic) -> Vec<Diagnostic> {
    use Cause::{NoMatchingListenerHostname, NoMatchingParent, NotAllowedByListeners};
    const OPENINGS: [&str; 6] = ["rule ", "no ", "backend ", "port ", "the ", "and "];
    let Reason::Condition(cause) = diagnostic.reason else { return vec![diagnostic.clone()] };
    let mut message = &*diagnostic.message;
    // Other faults are the same under every parent.
    if !matches!(cause, NoMatchingParent | NoMatchingListenerHostname | NotAllowedByListeners) {
        let after_parent = message.strip_prefix("on ").and_then(|rest| rest.split_once(": "));
        message = after_parent.map_or(message, |(_, rest)| rest);
    }
    message = message.trim_start_matches("Dropped Rule(s), whose traffic is refused: ");
    let mut all: Vec<String> = Vec::new();
    for part in message.split("; ") {
        let is_new = part.starts_with(char::is_uppercase)
            || OPENINGS.iter().any(|opening| part.starts_with(opening));
        match all.last_mut() {
            Some(last) if !is_new => last.extend(["; ", part]),
            _ => all.push(part.into()),
        }
    }
    all.iter().map(|piece| Diagnostic::new(diagnostic.topic, diagnostic.reason, piece)).collect()
}
