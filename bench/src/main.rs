//! Measures the release binary from outside.

fn main() {}
