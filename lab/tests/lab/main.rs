//! The lab's own promises, checked without Isoline.

mod cluster;
mod isolation;
mod network;
mod node;
