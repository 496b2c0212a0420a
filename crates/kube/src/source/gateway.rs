//! Which kinds of Gateway API are read, and in what order.
//!
//! Until there is something to serve, only GatewayClasses are. The other watches then start, and
//! last as long as the process: statuses must still be cleared when the last class has gone.

use std::convert::Infallible;

use isoline_base::{Key, Kind};
use serde::Deserialize;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;

use super::{Consumer, Mirror, Need, Reader, Sources, Watcher, complete, first_failure};
use crate::{Error, GatewayOptions};

/// What decides how a Gateway's traffic is routed.
const BESIDE_GATEWAYS: [Kind; 11] = [
    Kind::ListenerSet,
    Kind::HttpRoute,
    Kind::GrpcRoute,
    Kind::TlsRoute,
    Kind::TcpRoute,
    Kind::UdpRoute,
    Kind::ReferenceGrant,
    Kind::BackendTlsPolicy,
    Kind::GatewayParameters,
    Kind::Namespace,
    Kind::ConfigMap,
];

pub(super) fn need_of(kind: Kind) -> Need {
    match kind {
        // Without the policies, traffic that must be encrypted would be sent in the clear.
        Kind::Gateway | Kind::HttpRoute | Kind::BackendTlsPolicy => Need::IfInstalled,
        // What depends on one of these is refused without it.
        _ if BESIDE_GATEWAYS.contains(&kind) => Need::Optional,
        _ => Need::Always,
    }
}

/// Reads Gateway API. `listed` hears when the lists that the start must wait for are complete.
pub(crate) async fn follow_gateways(
    sources: Sources,
    options: GatewayOptions,
    listed: oneshot::Sender<()>,
) -> Infallible {
    let mut tasks = JoinSet::new();
    let failure = match start(&sources, &options, listed, &mut tasks).await {
        Ok(()) => first_failure(&mut tasks).await,
        Err(failure) => failure,
    };
    // Only a panic ends a watch, and whoever awaits this task reports that.
    std::panic::resume_unwind(Box::new(failure.to_string()))
}

async fn start(
    sources: &Sources,
    options: &GatewayOptions,
    listed: oneshot::Sender<()>,
    tasks: &mut JoinSet<Infallible>,
) -> Result<(), Error> {
    let (mirror, classes_listed) = sources.mirror(Kind::GatewayClass);
    let (in_use, mut use_begins) = watch::channel(false);
    let classes = Classes { mirror, options: options.clone(), found: false, in_use };
    let is_bound = options.gateway_ref.is_some();
    let need = if is_bound { Need::IfInstalled } else { Need::Unlikely };
    tasks.spawn(Watcher::all(&sources.api, Kind::GatewayClass, None, need, classes).run());
    complete(vec![classes_listed], tasks).await?;

    let mut others = Vec::from(BESIDE_GATEWAYS);
    others.retain(|kind| !options.disabled.contains(kind));
    others.retain(|kind| !(is_bound && *kind == Kind::GatewayParameters));
    if *use_begins.borrow() {
        // Nothing is served yet. The board learns from the Gateway which entries of routes are ours.
        complete(sources.follow(&[Kind::Gateway], tasks), tasks).await?;
        complete(sources.follow(&others, tasks), tasks).await?;
        // Nobody listens after a shutdown.
        let _ = listed.send(());
        return Ok(());
    }
    let _ = listed.send(());
    if use_begins.wait_for(|in_use| *in_use).await.is_ok() {
        tracing::info!("now reading Gateway API");
        // A Gateway is served as soon as it arrives, so it comes last.
        complete(sources.follow(&others, tasks), tasks).await?;
        sources.follow(&[Kind::Gateway], tasks);
    }
    Ok(())
}

/// Mirrors GatewayClasses, and tells when the other kinds become worth reading.
struct Classes {
    mirror: Mirror,
    options: GatewayOptions,
    /// Whether a class of our controller has been seen.
    found: bool,
    in_use: watch::Sender<bool>,
}

impl Classes {
    fn look_at(&mut self, json: &[u8]) {
        #[derive(Deserialize)]
        struct Class {
            spec: Spec,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Spec {
            controller_name: String,
        }
        let is_ours = |class: Class| class.spec.controller_name == self.options.controller_name;
        self.found |= serde_json::from_slice(json).is_ok_and(is_ours);
    }
}

impl Reader for Classes {
    fn begin_list(&mut self) {
        self.mirror.begin_list();
    }

    fn listed(&mut self, json: &[u8]) {
        self.look_at(json);
        self.mirror.listed(json);
    }
}

impl Consumer for Classes {
    fn end_list(&mut self) {
        if self.found || self.options.gateway_ref.is_some() {
            self.in_use.send_replace(true);
        }
        self.mirror.end_list();
    }

    fn unavailable(&mut self) {
        if let Some(gateway) = &self.options.gateway_ref {
            tracing::warn!(
                "gatewayRef names {gateway}, which waits until Gateway API's CRDs are installed"
            );
        }
        self.mirror.unavailable();
    }

    fn changed(&mut self, json: &[u8]) -> Option<String> {
        self.look_at(json);
        if self.found {
            self.in_use.send_replace(true);
        }
        self.mirror.changed(json)
    }

    fn deleted(&mut self, key: Key) {
        self.mirror.deleted(key);
    }

    fn flush(&mut self) {
        self.mirror.flush();
    }

    fn holds_objects(&self) -> bool {
        self.mirror.holds_objects()
    }

    fn cut_short(&mut self) {
        self.mirror.cut_short();
    }
}
