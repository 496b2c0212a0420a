//! Contour's shortening of long cluster names.
//!
//! A state-of-the-world Envoy drops a cluster whose name its new control plane lacks before it has
//! the routes that replace it, so equal names are what makes a migration and its rollback seamless.
//! But six digits of hash let two services end up with one name. Those keep their full names.

use std::collections::BTreeSet;

use isoline_base::Str;
use ring::digest::{SHA256, digest};

const TOO_LONG: usize = 60;
const LONGEST_PART: usize = 15;
const KEPT: usize = 8;

/// The shortened names that more than one cluster would have.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Clashes(pub BTreeSet<Str>);

impl Clashes {
    /// What Envoy calls the cluster with the name `full`.
    pub fn resolve(&self, full: Str) -> Str {
        shortened(&full).filter(|short| !self.0.contains(short)).unwrap_or(full)
    }
}

/// `None` if the name is short enough.
pub fn shortened(full: &str) -> Option<Str> {
    if full.len() < TOO_LONG {
        return None;
    }
    let sum = digest(&SHA256, full.as_bytes());
    let hash: String = sum.as_ref()[..3].iter().map(|byte| format!("{byte:02x}")).collect();
    let cut = |part: &str| match part.get(..KEPT).filter(|_| part.len() > LONGEST_PART) {
        Some(start) => format!("{start}-{hash}"),
        None => part.to_owned(),
    };
    let (namespace, rest) = full.split_once('/')?;
    let (service, rest) = rest.split_once('/')?;
    let rest = format!("{}/{rest}", cut(service));
    let still_too_long = namespace.len() + 1 + rest.len() >= TOO_LONG;
    let namespace = if still_too_long { cut(namespace) } else { namespace.to_owned() };
    Some(format!("{namespace}/{rest}").into())
}
