//! The resource cache and the xDS protocol.
