//! How many requests are let through.

use isoline_base::Str;

use super::{HeaderCondition, HeaderValue};
use crate::wire::objects;

objects! {
    /// Limits on the rate of requests.
    pub struct RateLimitPolicy {
        /// Counted by each Envoy on its own.
        pub local: Option<Box<LocalRateLimit>>,
        /// Counted by an external server.
        pub global: Option<Box<GlobalRateLimit>>,
    }

    /// A limit that each Envoy keeps on its own.
    #[schemars(extend("required" = ["requests", "unit"]))]
    pub struct LocalRateLimit {
        /// How many requests each `unit` of time allows.
        #[schemars(range(min = 1), extend("format" = "int32"))]
        pub requests: i64,
        /// The period that `requests` refers to.
        #[schemars(extend("enum" = ["second", "minute", "hour"]))]
        pub unit: Str,
        /// How many more may come at once.
        #[schemars(extend("format" = "int32"))]
        pub burst: i64,
        /// The status of a refusal; 429 if unset.
        #[schemars(range(min = 400, max = 599), extend("format" = "int32"))]
        pub response_status_code: i64,
        /// Headers to put on a refusal.
        pub response_headers_to_add: Box<[HeaderValue]>,
    }

    /// A limit that an external server keeps.
    pub struct GlobalRateLimit {
        /// Opts out of the default global limit.
        pub disabled: bool,
        /// What the server is told about each request.
        #[schemars(length(min = 1))]
        pub descriptors: Box<[Descriptor]>,
    }

    /// One way to describe a request to the rate limit server.
    #[schemars(extend("required" = ["entries"]))]
    pub struct Descriptor {
        /// Its keys and values.
        #[schemars(length(min = 1))]
        pub entries: Box<[DescriptorEntry]>,
    }

    /// One key and value of a descriptor. Set one field.
    pub struct DescriptorEntry {
        /// A fixed key and value.
        pub generic_key: Option<Box<GenericKeyEntry>>,
        /// The value of a header.
        pub request_header: Option<Box<HeaderEntry>>,
        /// A fixed value, depending on the headers.
        pub request_header_value_match: Option<Box<HeaderMatchEntry>>,
        /// The client's address.
        pub remote_address: Option<Box<RemoteAddressEntry>>,
    }

    /// A fixed key and value.
    #[schemars(extend("required" = ["value"]))]
    pub struct GenericKeyEntry {
        /// The key; `generic_key` if unset.
        pub key: Str,
        /// The value.
        #[schemars(length(min = 1))]
        pub value: Str,
    }

    /// An entry that holds the value of a header.
    #[schemars(extend("required" = ["descriptorKey", "headerName"]))]
    pub struct HeaderEntry {
        /// The header's name.
        #[schemars(length(min = 1))]
        pub header_name: Str,
        /// The entry's key.
        #[schemars(length(min = 1))]
        pub descriptor_key: Str,
    }

    /// An entry with the key `header_match`, sent only for some requests.
    #[schemars(extend("required" = ["value"]))]
    pub struct HeaderMatchEntry {
        /// The tests of the request's headers.
        #[schemars(length(min = 1))]
        pub headers: Box<[HeaderCondition]>,
        /// Whether the entry is sent when they pass, or when they fail.
        #[serde(default = "yes")]
        pub expect_match: bool,
        /// The entry's value.
        #[schemars(length(min = 1))]
        pub value: Str,
    }

    /// An entry with the key `remote_address`.
    pub struct RemoteAddressEntry {}
}

fn yes() -> bool {
    true
}
