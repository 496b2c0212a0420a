//! Changes to requests and responses on their way.

use isoline_base::Str;

use super::patterns;
use crate::wire::objects;

objects! {
    /// Changes to headers.
    pub struct HeadersPolicy {
        /// Headers to add or overwrite.
        pub set: Box<[HeaderValue]>,
        /// The names of headers to drop.
        pub remove: Box<[Str]>,
    }

    /// A header.
    #[schemars(extend("required" = ["name", "value"]))]
    pub struct HeaderValue {
        /// Its name.
        #[schemars(length(min = 1))]
        pub name: Str,
        /// Its value.
        #[schemars(length(min = 1))]
        pub value: Str,
    }

    /// Changes to the path that the backend sees.
    pub struct PathRewritePolicy {
        /// Replacements for the prefix that the route matched.
        pub replace_prefix: Box<[ReplacePrefix]>,
    }

    /// A replacement for a matched prefix.
    #[schemars(extend("required" = ["replacement"]))]
    pub struct ReplacePrefix {
        /// Applies only where the route's full prefix is this; if unset, wherever no other does.
        #[schemars(length(min = 1))]
        pub prefix: Str,
        /// What takes the prefix's place.
        #[schemars(length(min = 1))]
        pub replacement: Str,
    }

    /// Changes to the attributes of a cookie that a backend sets.
    #[schemars(extend("required" = ["name"]))]
    pub struct CookieRewritePolicy {
        /// The cookie's name.
        #[schemars(length(min = 1, max = 4096), regex(pattern = patterns::COOKIE_NAME))]
        pub name: Str,
        /// Sets its `Path`.
        pub path_rewrite: Option<Box<CookiePathRewrite>>,
        /// Sets its `Domain`.
        pub domain_rewrite: Option<Box<CookieDomainRewrite>>,
        /// Adds or removes `Secure`.
        pub secure: Option<bool>,
        /// Sets its `SameSite`.
        #[schemars(extend("enum" = ["Strict", "Lax", "None"]))]
        pub same_site: Str,
    }

    /// A cookie's new path.
    #[schemars(extend("required" = ["value"]))]
    pub struct CookiePathRewrite {
        /// The path.
        #[schemars(length(min = 1, max = 4096), regex(pattern = patterns::COOKIE_PATH))]
        pub value: Str,
    }

    /// A cookie's new domain.
    #[schemars(extend("required" = ["value"]))]
    pub struct CookieDomainRewrite {
        /// The domain.
        #[schemars(length(min = 1, max = 4096), regex(pattern = patterns::DNS_NAME))]
        pub value: Str,
    }
}
