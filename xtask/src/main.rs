//! Project commands: demo, test and bench.

fn main() {}
