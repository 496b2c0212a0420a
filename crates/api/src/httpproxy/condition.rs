//! Which requests a route or an include takes.

use isoline_base::Str;

use crate::wire::objects;

objects! {
    /// Something that a request must satisfy.
    pub struct Condition {
        /// The path starts with this.
        pub prefix: Str,
        /// The path is this. Not allowed on an include.
        pub exact: Str,
        /// The whole path matches this RE2 expression. Not allowed on an include.
        pub regex: Str,
        /// A test of one header.
        pub header: Option<Box<HeaderCondition>>,
        /// A test of one query parameter.
        pub query_parameter: Option<Box<QueryCondition>>,
    }

    /// A test of one header. Set one comparison.
    #[schemars(extend("required" = ["name"]))]
    pub struct HeaderCondition {
        /// The header's name, in any case.
        pub name: Str,
        /// It is there, with any value.
        pub present: bool,
        /// It is not there.
        pub notpresent: bool,
        /// Its value contains this.
        pub contains: Str,
        /// Its value does not contain this.
        pub notcontains: Str,
        /// Its value is this.
        pub exact: Str,
        /// Its value is not this.
        pub notexact: Str,
        /// Its value matches this RE2 expression.
        pub regex: Str,
        /// Compares values without regard to case, except with `regex`.
        pub ignore_case: bool,
        /// Lets `notcontains` and `notexact` match when the header is missing.
        pub treat_missing_as_empty: bool,
    }

    /// A test of one query parameter. Set one comparison.
    #[schemars(extend("required" = ["name"]))]
    pub struct QueryCondition {
        /// The parameter's name.
        pub name: Str,
        /// Its value is this.
        pub exact: Str,
        /// Its value starts with this.
        pub prefix: Str,
        /// Its value ends with this.
        pub suffix: Str,
        /// Its value matches this RE2 expression.
        pub regex: Str,
        /// Its value contains this.
        pub contains: Str,
        /// It is there, with any value.
        pub present: bool,
        /// Compares values without regard to case, except with `regex`.
        pub ignore_case: bool,
    }
}
