//! What a running replica knows of a request.

use isoline_explain::{Error, Explanation, Gateway, Pods, Request, Subject};
use isoline_model::GatewayId;
use jiff::Timestamp;

use super::Pipeline;

impl Pipeline {
    /// What this replica's Envoys do with `request`. `None` until it has read every object.
    pub fn explain(&self, request: &Request) -> Option<Result<Explanation, Error>> {
        let gateways = self.fleets.iter().map(|(id, gateway)| {
            let rejections = gateway.cache.rejections().into_iter();
            let provisioned = gateway.key.as_ref().filter(|_| *id != GatewayId::default());
            Gateway {
                name: provisioned.map_or_else(|| id.0.to_string(), ToString::to_string),
                renderer: &gateway.renderer,
                rejections: rejections.map(|it| (it.id, it.message)).collect(),
            }
        });
        let pods = |port: &_| self.intake.lane.read(|index| Pods::of(index, port));
        let subject = Subject::new(&self.compiler, gateways, &pods, Timestamp::now());
        self.is_published().then(|| isoline_explain::explain(&subject, request))
    }
}
