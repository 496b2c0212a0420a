//! BackendTLSPolicy.

use std::collections::BTreeMap;

use isoline_base::Str;

use super::Reference;
use crate::wire::{choices, objects};

objects! {
    /// The specification of a BackendTLSPolicy.
    #[schemars(extend("required" = ["targetRefs", "validation"]))]
    pub struct BackendTlsSpec {
        /// The backends that speak TLS.
        #[schemars(length(min = 1, max = 16))]
        pub target_refs: Box<[PolicyTarget]>,
        /// How their certificates are checked.
        pub validation: BackendValidation,
        /// Implementations' own settings.
        pub options: BTreeMap<Str, Str>,
    }

    /// An object in the policy's namespace.
    #[derive(Eq, Hash)]
    #[schemars(extend("required" = ["kind", "name"]))]
    pub struct PolicyTarget {
        /// Empty for the core group.
        pub group: Str,
        /// Its kind.
        pub kind: Str,
        /// Its name.
        pub name: Str,
        /// The name of one port; empty for all.
        #[schemars(extend("format" = "name"))]
        pub section_name: Str,
    }

    /// How a backend's certificate is checked.
    #[schemars(extend("required" = ["hostname"]))]
    pub struct BackendValidation {
        /// Whom to trust, in the policy's namespace.
        #[schemars(length(max = 8))]
        pub ca_certificate_refs: Box<[Reference]>,
        /// `System`, or an implementation's own name, in place of `ca_certificate_refs`.
        #[serde(rename = "wellKnownCACertificates")]
        pub well_known_ca_certificates: Str,
        /// The SNI, and the name to expect unless `subject_alt_names` lists some.
        #[schemars(extend("format" = "name"))]
        pub hostname: Str,
        /// The certificate must have one of these.
        #[schemars(length(max = 5))]
        pub subject_alt_names: Box<[SubjectAltName]>,
    }

    /// A name in a certificate.
    #[schemars(extend("required" = ["type"]))]
    pub struct SubjectAltName {
        /// Which of the other fields is set.
        pub r#type: AltNameType,
        /// A DNS name.
        #[schemars(extend("format" = "wildcard"))]
        pub hostname: Str,
        /// A URI.
        #[schemars(extend("format" = "uri"))]
        pub uri: Str,
    }
}

choices! {
    /// A kind of name in a certificate.
    pub enum AltNameType = Unknown {
        Hostname = "Hostname",
        Uri = "URI",
    }
}
