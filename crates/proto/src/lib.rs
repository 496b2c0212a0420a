//! The Envoy messages that Isoline uses.
