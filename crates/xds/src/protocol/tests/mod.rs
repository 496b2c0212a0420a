mod needs;
mod order;
mod rejections;
mod resume;
pub mod rig;
mod separate;
mod sharing;
mod simulation;
mod world_state;
