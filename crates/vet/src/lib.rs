//! Finds what Envoy would refuse before Envoy sees it.
