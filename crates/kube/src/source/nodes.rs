//! The zone of each Node, where Isoline may read Nodes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hashbrown::HashMap;
use isoline_base::{Key, Str};
use parking_lot::RwLock;
use serde::Deserialize;
use tokio::sync::oneshot;

use super::{Consumer, Reader};

/// Node names and their zones.
#[derive(Default)]
pub(crate) struct Zones {
    by_node: RwLock<HashMap<Str, Str>>,
    /// Nodes are forbidden, and the log does not say so yet.
    owes_notice: AtomicBool,
}

impl Zones {
    pub(crate) fn of(&self, node: &str) -> Option<Str> {
        if self.owes_notice.swap(false, Ordering::Relaxed) {
            tracing::warn!(
                "the zones of Nodes stay unknown, since Isoline's role does not allow it to list \
                 and watch nodes; allow that and restart, or give --zone to serve and bootstrap"
            );
        }
        self.by_node.read().get(&Str::new(node)).cloned()
    }
}

/// Keeps [`Zones`] current.
pub(crate) struct Nodes {
    zones: Arc<Zones>,
    /// The list that is being read.
    listed: HashMap<Str, Str>,
    on_complete: Option<oneshot::Sender<()>>,
}

#[derive(Deserialize)]
struct Node {
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    name: Str,
    labels: Option<Labels>,
}

#[derive(Deserialize)]
struct Labels {
    #[serde(rename = "topology.kubernetes.io/zone")]
    zone: Option<Str>,
}

impl Nodes {
    /// The receiver hears when the first list is complete, or turns out to be forbidden.
    pub(crate) fn new(zones: Arc<Zones>) -> (Self, oneshot::Receiver<()>) {
        let (sender, complete) = oneshot::channel();
        (Self { zones, listed: HashMap::new(), on_complete: Some(sender) }, complete)
    }

    fn complete(&mut self) {
        if let Some(on_complete) = self.on_complete.take() {
            // Nobody listens after a shutdown.
            let _ = on_complete.send(());
        }
    }
}

fn record(by_node: &mut HashMap<Str, Str>, json: &[u8]) {
    let Ok(Node { metadata }) = serde_json::from_slice(json) else { return };
    match metadata.labels.and_then(|labels| labels.zone).filter(|zone| !zone.is_empty()) {
        Some(zone) => by_node.insert(metadata.name, zone),
        None => by_node.remove(&metadata.name),
    };
}

impl Reader for Nodes {
    fn begin_list(&mut self) {
        self.listed.clear();
    }

    fn listed(&mut self, json: &[u8]) {
        record(&mut self.listed, json);
    }
}

impl Consumer for Nodes {
    fn end_list(&mut self) {
        *self.zones.by_node.write() = std::mem::take(&mut self.listed);
        self.complete();
    }

    fn changed(&mut self, json: &[u8]) -> Option<String> {
        record(&mut self.zones.by_node.write(), json);
        None
    }

    fn deleted(&mut self, key: Key) {
        self.zones.by_node.write().remove(&key.name);
    }

    fn flush(&mut self) {}

    fn holds_objects(&self) -> bool {
        !self.zones.by_node.read().is_empty()
    }

    /// A list that no watch follows would go out of date, differently on each replica.
    fn does_without(&mut self) -> bool {
        *self.zones.by_node.write() = HashMap::new();
        self.zones.owes_notice.store(true, Ordering::Relaxed);
        self.complete();
        true
    }
}
