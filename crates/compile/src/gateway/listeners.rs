//! The sections and the status of a Gateway or of a ListenerSet.

use isoline_api::gateway::{GatewaySpec, Listener};
use isoline_base::{Kind, ObjectRef};
use isoline_model::ConditionKind::{
    Accepted, Conflicted, InsecureFrontendValidationMode, OverlappingTLSConfig, Programmed,
    ResolvedRefs,
};
use isoline_model::{Cause, Condition, Conditions, ListenerStatus, Section, SectionTls};

use super::rules::summary;
use super::slot::{Protocol, Slot};
use super::{Fault, Member, Status, Tally, tls, unless};
use crate::policy::{ignored, ignored_fields};
use crate::store::Context;
use crate::unit::Outcome;

/// What became of one listener.
struct Opened<'a> {
    slot: &'a Slot,
    /// Why it is not accepted.
    refusal: Option<Fault>,
    unresolved: Option<Fault>,
    /// `None` if it opens none.
    section: Option<Section>,
}

pub(super) fn compile(context: &mut Context<'_>, object: &ObjectRef) -> Option<Outcome> {
    let (gateway, written) = if object.kind == Kind::Gateway {
        let spec = &context.gateway(&object.key)?.spec;
        (Some(spec), &spec.listeners)
    } else {
        (None, &context.own_listener_set(&object.key)?.spec.listeners)
    };
    let member = context.member(object)?;
    let opened: Vec<_> = (member.slots.iter().zip(written))
        .map(|(slot, written)| open(context, object, member, slot, written))
        .collect();

    // A name that is written twice is a fault of the second, and a status may list it only once.
    let is_first = |&(index, it): &(usize, &Opened<'_>)| {
        opened[..index].iter().all(|earlier| earlier.slot.door.name != it.slot.door.name)
    };
    let listeners = opened.iter().enumerate().filter(is_first).map(|(_, it)| it.status(member));
    let listeners = listeners.collect();
    let mut outcome = match gateway {
        Some(spec) => of_gateway(context, object, spec, member, &opened, listeners),
        None => of_set(member, &opened, listeners),
    };
    for (Opened { slot, section, .. }, written) in opened.into_iter().zip(written) {
        let closed = slot.closed.as_ref().map(|at| (at, Section::Closed));
        let both = slot.door.section.as_ref().zip(section).or(closed);
        outcome.contributions.extend(both.map(|(at, section)| at.open(object.clone(), section)));
        if written.tls.as_ref().is_some_and(|tls| !tls.options.is_empty()) {
            let what = format_args!("tls.options of listener {}", written.name);
            outcome.diagnostics.push(ignored(what, "Isoline has none"));
        }
    }
    Some(outcome)
}

fn open<'a>(
    context: &mut Context<'_>,
    owner: &ObjectRef,
    member: &Member,
    slot: &'a Slot,
    written: &Listener,
) -> Opened<'a> {
    let (mut refusal, mut unresolved) = (slot.refusal.clone(), Vec::new());
    let section = slot.accepted().and_then(|protocol| match protocol {
        Protocol::ContourHttps => None,
        Protocol::Http | Protocol::Tcp | Protocol::Udp => Some(Section::Plain),
        Protocol::Passthrough => Some(Section::Passthrough),
        Protocol::Https | Protocol::Terminate => {
            let tls = terminate(context, owner, written, &mut unresolved);
            if protocol == Protocol::Terminate {
                return Some(tls.map_or(Section::Closed, Section::Terminate));
            }
            let Member { frontend, site, .. } = member;
            let checked =
                frontend.validation(context, &site.gateway, written.port, &mut unresolved);
            let both = tls.zip(checked.map_err(|fault| refusal = Some(fault)).ok());
            Some(both.map_or(Section::Closed, |(tls, client_validation)| {
                Section::Https(SectionTls { client_validation, ..tls })
            }))
        }
    });
    unresolved.extend(slot.odd_kinds.clone());
    Opened { slot, refusal, unresolved: summary(&unresolved), section }
}

/// With those of its certificates that can be used, if any can.
fn terminate(
    context: &mut Context<'_>,
    owner: &ObjectRef,
    written: &Listener,
    unresolved: &mut Vec<Fault>,
) -> Option<SectionTls> {
    let references = written.tls.as_ref().map_or(&[][..], |tls| &tls.certificate_refs);
    if references.is_empty() {
        let message = "tls.certificateRefs must name a Secret";
        unresolved.push(Fault::new(Cause::InvalidCertificateRef, message));
    }
    let mut certificates = Vec::new();
    for reference in references {
        match tls::certificate(context, owner, reference, Cause::InvalidCertificateRef) {
            Ok(repeated) if certificates.contains(&repeated) => {}
            Ok(certificate) => certificates.push(certificate),
            Err(fault) => unresolved.push(fault),
        }
    }
    let globals = &context.settings().globals;
    (!certificates.is_empty()).then(|| SectionTls {
        certificates: certificates.into(),
        min_version: globals.min_tls_version,
        max_version: globals.max_tls_version,
        client_validation: None,
    })
}

impl Opened<'_> {
    fn is_served(&self) -> bool {
        self.refusal.is_none() && self.section != Some(Section::Closed)
    }

    fn status(&self, member: &Member) -> ListenerStatus {
        let is_conflict = |fault: &&Fault| {
            matches!(fault.cause, Cause::HostnameConflict | Cause::ProtocolConflict)
        };
        let conflict = self.refusal.as_ref().filter(is_conflict);
        let closure = self.unresolved.as_ref().filter(|_| !self.is_served());
        let obstacle = self.refusal.as_ref().or(closure).or(member.refusal.as_ref());
        let invalid = obstacle.map(|fault| Fault::new(Cause::Invalid, &fault.message));
        let mut conditions = vec![
            unless(Accepted, self.refusal.as_ref()),
            unless(Programmed, conflict.or(invalid.as_ref())),
            unless(ResolvedRefs, self.unresolved.as_ref()),
            match conflict {
                Some(fault) => Condition::yes(Conflicted, fault.cause, &fault.message),
                None => Condition::no(Conflicted, Cause::NoConflicts, "No conflicts"),
            },
        ];
        if self.slot.overlaps {
            let message = "another listener on its port matches some of the same names";
            conditions.push(Condition::yes(
                OverlappingTLSConfig,
                Cause::OverlappingHostnames,
                message,
            ));
        }
        ListenerStatus {
            name: self.slot.door.name.clone(),
            supported_kinds: self.slot.door.kinds.clone(),
            attached_routes: 0,
            conditions: conditions.into(),
        }
    }
}

/// The names of the listeners that `is_meant` picks, if there are any.
fn names(opened: &[Opened<'_>], is_meant: impl Fn(&Opened<'_>) -> bool) -> Option<String> {
    let meant = opened.iter().filter(|it| is_meant(it));
    let names: Vec<_> = meant.map(|it| it.slot.door.name.as_str()).collect();
    (!names.is_empty()).then(|| names.join(", "))
}

fn accepted(refusal: Option<&Fault>, opened: &[Opened<'_>]) -> Condition {
    match names(opened, |it| !it.is_served()).filter(|_| refusal.is_none()) {
        Some(names) => {
            let message = format_args!("Accepted, but these listeners are not valid: {names}");
            Condition::yes(Accepted, Cause::ListenersNotValid, message)
        }
        None => unless(Accepted, refusal),
    }
}

/// Why nothing of the object can be served.
fn obstacle(member: &Member, opened: &[Opened<'_>]) -> Option<Fault> {
    let none_valid = || Fault::new(Cause::ListenersNotValid, "no listener is valid");
    member.refusal.clone().or_else(|| (!opened.iter().any(Opened::is_served)).then(none_valid))
}

fn of_set(member: &Member, opened: &[Opened<'_>], listeners: Box<[ListenerStatus]>) -> Outcome {
    let refusal = obstacle(member, opened);
    let mut programmed = unless(Programmed, refusal.as_ref());
    if programmed.cause == Cause::ParentNotAccepted {
        programmed.cause = Cause::ParentNotProgrammed;
    }
    let conditions = [accepted(refusal.as_ref(), opened), programmed].into();
    let mut outcome =
        Outcome::saying(Status::Whole(Conditions::ListenerSet { conditions, listeners }));
    if refusal.is_none() {
        outcome.remarks.tallies.push(Tally::ListenerSet(member.site.gateway.clone()));
    }
    outcome
}

fn of_gateway(
    context: &mut Context<'_>,
    object: &ObjectRef,
    spec: &GatewaySpec,
    member: &Member,
    opened: &[Opened<'_>],
    listeners: Box<[ListenerStatus]>,
) -> Outcome {
    let own = spec.tls.backend.client_certificate_ref.as_ref().and_then(|written| {
        tls::certificate(context, object, written, Cause::InvalidClientCertificateRef).err()
    });
    let unresolved = own.or_else(|| {
        let names = names(opened, |it| it.unresolved.is_some())?;
        let message = format_args!("these listeners have unresolved references: {names}");
        Some(Fault::new(Cause::ListenersNotResolved, message))
    });
    let invalid = obstacle(member, opened).map(|fault| Fault::new(Cause::Invalid, fault.message));
    let mut conditions = vec![
        accepted(member.refusal.as_ref(), opened),
        unless(Programmed, invalid.as_ref()),
        unless(ResolvedRefs, unresolved.as_ref()),
    ];
    if member.frontend.is_lenient() {
        let (kind, message) = (InsecureFrontendValidationMode, "clients need no valid certificate");
        conditions.push(Condition::yes(kind, Cause::ConfigurationChanged, message));
    }
    let mut outcome = Outcome::saying(Status::Whole(Conditions::Gateway {
        fleet: Some(member.site.id.clone()),
        conditions: conditions.into(),
        listeners,
        attached_listener_sets: 0,
    }));
    if member.site.is_bound {
        let unused = [
            ("spec.addresses", !spec.addresses.is_empty()),
            ("spec.infrastructure", spec.infrastructure != Default::default()),
        ];
        outcome.diagnostics.extend(ignored_fields(unused, "nothing is provisioned for gatewayRef"));
    }
    outcome
}
