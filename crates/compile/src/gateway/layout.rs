//! What a Gateway and its ListenerSets come to together, before any Secret is read.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use isoline_api::record::{FieldFault, Gateway, GatewayClass, ListenerSet};
use isoline_base::{Key, Kind, ObjectRef, Str};
use isoline_model::{Cause, Fleet, FleetPlan, GatewayId, ListenerProtocol};

use super::ports::{Ports, mark_overlaps};
use super::rules::ClientCertificate;
use super::shared::SharedPorts;
use super::slot::{Door, Slot};
use super::tls::{self, Frontend};
use super::{Fault, attachment, class};
use crate::store::Context;

/// The listeners of one Gateway of Isoline's, with every conflict between them settled.
pub(crate) struct Layout {
    /// The Gateway, and each ListenerSet that names it.
    pub members: BTreeMap<ObjectRef, Member>,
    /// `None` under `gatewayRef`.
    pub fleet: Option<Arc<Fleet>>,
    /// Set under `gatewayRef`.
    pub shared: Option<SharedPorts>,
}

/// A Gateway's own part of its layout, or a ListenerSet's.
#[derive(PartialEq)]
pub(crate) struct Member {
    pub(super) site: Arc<Site>,
    pub(super) frontend: Arc<Frontend>,
    /// Why it is not accepted, whatever becomes of its listeners. What it has is served all the
    /// same, so that a mistake in a Gateway's parameters takes no traffic down.
    pub(super) refusal: Option<Fault>,
    /// One for each listener, unless the Gateway does not take this ListenerSet.
    pub(super) slots: Box<[Slot]>,
}

/// What routes know of a Gateway as a whole.
#[derive(PartialEq)]
pub(super) struct Site {
    pub gateway: Key,
    pub id: GatewayId,
    /// Whether it is the one that `gatewayRef` names.
    pub is_bound: bool,
    pub client_certificate: ClientCertificate,
}

/// All that a route sees of a [`Member`].
pub(crate) struct View<'a> {
    pub(super) site: &'a Site,
    pub(super) doors: Vec<&'a Door>,
}

impl Member {
    /// For a route that names `section`, which may be empty.
    pub fn view(&self, section: &str) -> View<'_> {
        View { site: &self.site, doors: self.doors(section).collect() }
    }

    /// The listeners that a route would find changed, by name. The empty name stands for all of
    /// them together, and `None` for a change to every route.
    pub fn changed_sections(&self, new: &Self) -> Option<BTreeSet<Str>> {
        let only_in = |one: &Self, other: &Self| {
            let is_kept = |door: &Door| one.doors(&door.name).eq(other.doors(&door.name));
            let doors = one.slots.iter().map(|slot| &slot.door);
            doors.filter(|door| !is_kept(door)).map(|door| door.name.clone()).collect::<Vec<_>>()
        };
        let mut names: BTreeSet<_> =
            [only_in(self, new), only_in(new, self)].concat().into_iter().collect();
        if !self.doors("").eq(new.doors("")) {
            names.insert(Str::default());
        }
        (self.site == new.site).then_some(names)
    }

    /// The listeners called `section`, or all if that is empty.
    fn doors(&self, section: &str) -> impl Iterator<Item = &Door> {
        let doors = self.slots.iter().map(|slot| &slot.door);
        doors.filter(move |door| section.is_empty() || door.name == section)
    }
}

/// `None` unless the Gateway exists and is Isoline's.
pub(crate) fn compile(context: &mut Context<'_>, key: &Key) -> Option<Layout> {
    let gateway = context.gateway(key)?;
    let settings = context.settings();
    let is_bound = settings.gateways.gateway_ref.as_ref() == Some(key);
    let class =
        if is_bound { None } else { Some(class::ours(context, &gateway.spec.gateway_class_name)?) };
    let id = if is_bound { GatewayId::default() } else { identify(context, key, gateway) };
    let client_certificate = tls::client_certificate(context, key, gateway);
    let site = Arc::new(Site { gateway: key.clone(), id, is_bound, client_certificate });
    let frontend = Arc::new(Frontend::of(gateway));

    let mut ports = Ports::new(settings, &site.id);
    let mut slots = Slot::all(&gateway.spec.listeners, &gateway.faults, is_bound);
    ports.claim(&mut slots);
    // Before any ListenerSet, whose author could otherwise take every HTTPProxy down.
    let shared = is_bound.then(|| SharedPorts {
        http: ports.sole(ListenerProtocol::Http),
        https: ports.sole(ListenerProtocol::Https),
    });
    let plan = check(gateway, &slots)
        .and_then(|()| class.map(|class| plan(context, class, key, gateway)).transpose());

    let member =
        |refusal, slots| Member { site: site.clone(), frontend: frontend.clone(), refusal, slots };
    let own = member(plan.as_ref().err().cloned(), slots);
    let mut members = BTreeMap::from([(ObjectRef::new(Kind::Gateway, key.clone()), own)]);
    for (set_key, set) in context.listener_sets(key) {
        let set = match admit(context, key, gateway, set_key, set) {
            Ok(()) => {
                let mut slots = Slot::all(&set.spec.listeners, &set.faults, is_bound);
                ports.claim(&mut slots);
                let orphaned = Fault::new(Cause::ParentNotAccepted, "the Gateway is not accepted");
                member(plan.is_err().then_some(orphaned), slots)
            }
            Err(fault) => member(Some(fault), Box::default()),
        };
        members.insert(ObjectRef::new(Kind::ListenerSet, set_key.clone()), set);
    }
    mark_overlaps(members.values_mut().flat_map(|member| &mut member.slots));
    for Slot { door, closed, .. } in members.values_mut().flat_map(|member| &mut member.slots) {
        closed.take_if(|section| !ports.is_open(section));
        let both = shared.as_ref().zip(door.section.as_ref());
        door.shared = both.is_some_and(|(shared, section)| shared.has(&section.listener));
    }

    // What a deletion has taken must not be created again.
    let plan = plan.ok().flatten().filter(|_| !gateway.deleting);
    let fleet = class.map(|_| Fleet {
        gateway: key.clone(),
        uid: site.id.0.clone(),
        class: gateway.spec.gateway_class_name.clone(),
        plan: plan.map(|plan| FleetPlan { ports: ports.of_fleet(), ..plan }),
    });
    Some(Layout { members, fleet: fleet.map(Arc::new), shared })
}

/// In a file, a UID may be missing or be anything at all.
fn identify(context: &mut Context<'_>, key: &Key, Gateway { uid, .. }: &Gateway) -> GatewayId {
    let id = GatewayId(uid.clone());
    if uid.is_empty() || uid.contains('.') || id == GatewayId::default() || context.shares_uid(uid)
    {
        return GatewayId(format!("{}.{}", key.namespace, key.name).into());
    }
    id
}

fn outside_listeners(faults: &[FieldFault]) -> Result<(), Fault> {
    let fault = faults.iter().find(|fault| fault.index_in("spec.listeners").is_none());
    fault.map_or(Ok(()), |fault| Err(Fault::new(Cause::Invalid, fault)))
}

fn check(gateway: &Gateway, slots: &[Slot]) -> Result<(), Fault> {
    outside_listeners(&gateway.faults)?;
    if slots.iter().all(|slot| slot.refusal.is_some()) {
        return Err(Fault::new(Cause::ListenersNotValid, "no listener is valid"));
    }
    Ok(())
}

/// All of it but the ports.
fn plan(
    context: &mut Context<'_>,
    class: &GatewayClass,
    key: &Key,
    gateway: &Gateway,
) -> Result<FleetPlan, Fault> {
    let parameters = class::parameters(context, class, key, gateway)?;
    let mut addresses: Vec<IpAddr> = Vec::new();
    for written in &gateway.spec.addresses {
        let (kind, value) = (&written.r#type, &written.value);
        let unsupported = |why: String| Fault::new(Cause::UnsupportedAddress, why);
        if *kind != "IPAddress" {
            return Err(unsupported(format!("an address must be an IPAddress, not a {kind}")));
        }
        if !value.is_empty() {
            let address = value.parse();
            addresses
                .push(address.map_err(|_| unsupported(format!("{value:?} is no IP address")))?);
        }
    }
    let infrastructure = &gateway.spec.infrastructure;
    Ok(FleetPlan {
        ports: Box::default(),
        labels: infrastructure.labels.clone(),
        annotations: infrastructure.annotations.clone(),
        addresses: addresses.into(),
        parameters,
    })
}

fn admit(
    context: &mut Context<'_>,
    key: &Key,
    gateway: &Gateway,
    set_key: &Key,
    set: &ListenerSet,
) -> Result<(), Fault> {
    // A selector that has lost a misspelt term would select more than was meant.
    let is_sound = gateway.faults.iter().all(|it| !it.path.starts_with("spec.allowedListeners"));
    let (allowed, from) = (&gateway.spec.allowed_listeners.namespaces, &set_key.namespace);
    if !is_sound || !attachment::admits(context, allowed, &key.namespace, from) {
        let message = format_args!("Gateway {key} allows no ListenerSet of namespace {from}");
        return Err(Fault::new(Cause::NotAllowed, message));
    }
    outside_listeners(&set.faults)
}
