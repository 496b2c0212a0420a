//! What the server counts.

use std::time::Duration;

use isoline_resource::ResourceType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use strum::{EnumCount, VariantArray};

use super::Propagation;
use crate::protocol::Shape;

type Label = [(&'static str, &'static str); 1];
/// Resolved once, so that counting takes no lock.
type ByType = [Counter; ResourceType::COUNT];

const SECONDS: [f64; 16] = [
    0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0,
    60.0,
];

pub struct Metrics {
    pub connections: Gauge,
    pub gateways: Gauge,
    pub turned_away: Counter,
    pub refused: Counter,
    pub unfit: Counter,
    pub history: Propagation,
    propagation: [Histogram; ResourceType::COUNT],
    streams: [Gauge; Shape::VARIANTS.len()],
    responses: ByType,
    resources: ByType,
    bytes: ByType,
    rejections: ByType,
    stuck: Gauge,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let registry = registry.sub_registry_with_prefix("isoline_xds");
        let (connections, stuck) = (Gauge::default(), Gauge::default());
        let (refused, unfit) = (Counter::default(), Counter::default());
        let streams = Family::<Label, Gauge>::default();
        registry.register("connections", "Open xDS connections", connections.clone());
        registry.register("streams", "Open xDS streams", streams.clone());
        registry.register("refused_streams", "Streams ended with an error", refused.clone());
        let help = "Clusters that do not finish warming, summed over Envoys";
        registry.register("stuck_clusters", help, stuck.clone());
        let help = "Streams refused because their Envoy cannot use what is served";
        registry.register("unfit_streams", help, unfit.clone());
        let (gateways, turned_away) = (Gauge::default(), Counter::default());
        registry.register("gateways", "Provisioned gateways that are served", gateways.clone());
        let help = "Connections whose gateway is not served here, or has too many";
        registry.register("turned_away", help, turned_away.clone());
        let times = Family::<Label, Histogram>::new_with_constructor(|| Histogram::new(SECONDS));
        let help = "Time from the event behind a change to an Envoy's ACK";
        registry.register("propagation_seconds", help, times.clone());
        Self {
            connections,
            gateways,
            turned_away,
            refused,
            unfit,
            history: Propagation::new(),
            propagation: std::array::from_fn(|at| times.get_or_create(&type_label(at)).clone()),
            streams: Shape::VARIANTS
                .map(|name| streams.get_or_create(&[("variant", name)]).clone()),
            responses: by_type(registry, "responses", "Responses sent"),
            resources: by_type(registry, "sent_resources", "Resources sent"),
            bytes: by_type(registry, "sent_bytes", "Bytes of responses sent"),
            rejections: by_type(registry, "rejections", "Responses that an Envoy rejected"),
            stuck,
        }
    }

    pub fn streams(&self, shape: Shape) -> &Gauge {
        &self.streams[shape.index()]
    }

    pub fn sent(&self, kind: ResourceType, resources: usize, bytes: usize) {
        self.responses[kind as usize].inc();
        self.resources[kind as usize].inc_by(resources as u64);
        self.bytes[kind as usize].inc_by(bytes as u64);
    }

    pub fn rejected(&self, kind: ResourceType) {
        self.rejections[kind as usize].inc();
    }

    pub fn delivered(&self, kind: ResourceType, took: Duration) {
        self.propagation[kind as usize].observe(took.as_secs_f64());
        self.history.note(took);
    }

    pub fn set_stuck(&self, clusters: usize) {
        self.stuck.set(clusters as i64);
    }
}

fn by_type(registry: &mut Registry, name: &str, help: &str) -> ByType {
    let family = Family::<Label, Counter>::default();
    registry.register(name, help, family.clone());
    std::array::from_fn(|at| family.get_or_create(&type_label(at)).clone())
}

fn type_label(index: usize) -> Label {
    [("type", ResourceType::VARIANTS[index].into())]
}
