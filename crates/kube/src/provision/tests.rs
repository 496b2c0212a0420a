//! Manifests, repairs and identities, with no cluster.
