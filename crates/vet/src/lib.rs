//! Finds what Envoy would refuse before Envoy sees it.
//!
//! Envoy rejects a whole resource for one bad field, and a resource may serve many objects. Each
//! function here is pure, and errs on the side of refusing. An error says what to change and leaves
//! it to the caller to name the object and the field.

mod external;
mod host;
mod http;
mod key_pair;
mod regex;

pub use external::{ExternalError, remote_server, server};
pub use host::{HostError, host};
pub use http::{HttpError, header_name, header_value, match_header_name, path, query_name};
pub use key_pair::{
    BundleError, CertificateFacts, KeyPair, KeyPairError, PemError, authorities, certificate_facts,
    key_pair, revocation_lists,
};
pub use regex::{Regex, RegexError, escape, regex, regex_size};
