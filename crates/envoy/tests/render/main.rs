//! The renderer and the bootstrap, through their public interface.

#![expect(clippy::unwrap_used, reason = "helpers fail as the tests that call them do")]

mod blame;
mod bootstrap;
mod changes;
mod history;
mod names;
mod protection;
mod sections;
mod sharded;
mod support;
mod wire;
