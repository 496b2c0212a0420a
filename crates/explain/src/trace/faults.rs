//! What is wrong with the objects behind an answer.

use isoline_base::{Kind, ObjectRef};
use isoline_model::host_fit;

use super::Trace;
use crate::{Fault, Outcome};

const MOST_FAULTS: usize = 20;

impl Trace<'_> {
    /// Returns a sentence on the fault that most likely causes a failure.
    pub(super) fn gather_faults(&mut self) -> Option<String> {
        let compiler = self.subject.compiler;
        let route_owner = self.answer.route.as_ref().map(|route| &route.object);
        let mut suspects = compiler.faulty_objects();
        suspects.retain(|object| self.objects.contains(object) || self.claims_host(object));
        let mut faults = Vec::new();
        for object in suspects {
            let diagnostics = compiler.verdict(&object).into_iter().flat_map(|it| it.diagnostics);
            faults.extend(diagnostics.map(|diagnostic| Fault {
                object: object.to_string(),
                reason: diagnostic.reason.to_string(),
                warning: diagnostic.is_warning(),
                message: diagnostic.message.into(),
            }));
        }
        faults.sort_by_key(|fault| (fault.warning, Some(&fault.object) != route_owner));
        faults.truncate(MOST_FAULTS);
        let culprit = faults.first().filter(|fault| !fault.warning);
        let sentence = culprit.and_then(|fault| self.accusation(fault));
        self.answer.faults = faults;
        sentence
    }

    /// A host may have faults that do not bear on this request, so they get no more blame than is sure.
    fn accusation(&self, Fault { object, reason, .. }: &Fault) -> Option<String> {
        let sure = format!(" {object} is at fault ({reason}).");
        match self.answer.outcome {
            Outcome::Closed | Outcome::NoHost => Some(sure),
            Outcome::NoEndpoints | Outcome::PartlyForwarded => {
                self.has_unusable_backend.then_some(sure)
            }
            Outcome::NoRoute | Outcome::NoTlsChain | Outcome::NoListener => {
                Some(format!(" A fault of {object} may be the cause ({reason})."))
            }
            Outcome::Forwarded
            | Outcome::Redirected
            | Outcome::Answered
            | Outcome::UpgradeRefused
            | Outcome::Misdirected => None,
        }
    }

    /// Whether `object` might serve the request if it were mended.
    fn claims_host(&self, object: &ObjectRef) -> bool {
        if object.kind == Kind::Gateway {
            let is_ours = self.gateway.name == object.key.to_string() || self.gateway.is_default();
            return is_ours && self.answer.host.is_none();
        }
        let name = self.request.host();
        let served = self.answer.host.as_ref().and_then(|host| host_fit(host, &name));
        let claims = self.subject.compiler.hosts_claimed_by(object);
        claims.iter().filter_map(|host| host_fit(host, &name)).any(|fit| Some(fit) >= served)
    }
}
