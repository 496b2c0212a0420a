//! The specification of a TLSCertificateDelegation.

use isoline_base::Str;

use crate::wire::objects;

objects! {
    /// Which of this namespace's Secrets other namespaces may use.
    #[schemars(extend("required" = ["delegations"]))]
    pub struct Spec {
        /// One entry for each Secret.
        pub delegations: Box<[Entry]>,
    }

    /// Lets other namespaces use a Secret.
    #[schemars(extend("required" = ["secretName", "targetNamespaces"]))]
    pub struct Entry {
        /// The Secret's name.
        pub secret_name: Str,
        /// The namespaces, or `*` alone for all.
        pub target_namespaces: Box<[Str]>,
    }
}
