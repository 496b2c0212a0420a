//! HTTPProxy and Ingress under `gatewayRef`. As in Contour, they are served on the Gateway's only
//! HTTP port and its only TLS port, and on the operator's while it does not exist.

use std::sync::Arc;

use isoline_model::{Diagnostic, Listener, ListenerProtocol, Reason, Topic};

use crate::store::Context;
use crate::unit::Outcome;

/// Each is the Gateway's only port of its protocol, or else says how many there are.
#[derive(PartialEq)]
pub(crate) struct SharedPorts {
    pub(super) http: Result<Arc<Listener>, usize>,
    pub(super) https: Result<Arc<Listener>, usize>,
}

impl SharedPorts {
    pub(super) fn has(&self, listener: &Arc<Listener>) -> bool {
        self.http.iter().chain(&self.https).any(|shared| shared == listener)
    }
}

/// Moves what an HTTPProxy or an Ingress gives the operator's listeners to the Gateway's.
pub(crate) fn relocate(context: &mut Context<'_>, mut outcome: Outcome) -> Outcome {
    let Some(gateway) = &context.settings().gateways.gateway_ref else { return outcome };
    let Some(shared) = context.shared_ports() else {
        return outcome;
    };
    let Outcome { contributions, diagnostics, .. } = &mut outcome;
    contributions.retain_mut(|contribution| {
        let (name, port) = match contribution.listener.protocol {
            ListenerProtocol::Http => ("HTTP", &shared.http),
            _ => ("HTTPS or TLS", &shared.https),
        };
        match port {
            Ok(listener) => contribution.listener = listener.clone(),
            Err(count) => {
                let message =
                    format_args!("Gateway {gateway} needs one port for {name}, and has {count}");
                let reason = Reason::ErrorIdentifyingListener;
                diagnostics.push(Diagnostic::new(Topic::ListenerError, reason, message));
            }
        }
        port.is_ok()
    });
    outcome
}
