//! Durations as Go writes them, such as `1m30s`.
