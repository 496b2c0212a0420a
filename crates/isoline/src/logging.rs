//! Log lines on standard error.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Registry, reload};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Sets how much is logged, which is known only once the configuration has been read.
pub struct Verbosity(reload::Handle<Targets, Registry>);

impl Verbosity {
    pub fn set(&self, debug: bool, requests: bool) {
        let requests = requests.then_some((isoline_kube::REQUEST_LOG, Level::TRACE));
        let level = if debug { Level::DEBUG } else { Level::INFO };
        // This fails only if nothing is logged any more.
        _ = self.0.reload(ours(level).with_targets(requests));
    }
}

/// Other crates stay silent: they repeat our errors on each retry, and may quote a Secret.
fn ours(level: Level) -> Targets {
    Targets::new().with_target("isoline", level)
}

pub fn start(format: LogFormat) -> Verbosity {
    let (ours, handle) = reload::Layer::new(ours(Level::INFO));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let registry = tracing_subscriber::registry().with(ours);
    match format {
        LogFormat::Text => registry.with(lines).init(),
        LogFormat::Json => registry.with(lines.json().flatten_event(true)).init(),
    }
    Verbosity(handle)
}
