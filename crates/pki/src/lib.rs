//! Certificates for the xDS connection.
