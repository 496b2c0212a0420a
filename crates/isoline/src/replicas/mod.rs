//! Finds running replicas, and reads their debug pages.
