//! The Helm chart, and the release archive.
