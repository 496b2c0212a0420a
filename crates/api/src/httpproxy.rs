//! The specification of an HTTPProxy.

/// `spec`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spec {}
