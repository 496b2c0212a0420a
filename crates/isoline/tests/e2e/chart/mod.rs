//! The Helm chart, and the release archive.

mod helm;
mod monitoring;
mod pods;
mod shipped;
mod site;
mod values;
