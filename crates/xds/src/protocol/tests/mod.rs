mod order;
mod rejections;
mod resume;
pub mod rig;
mod sharing;
mod simulation;
mod world_state;
