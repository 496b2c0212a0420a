//! The replicas and their Envoys. Of the other replicas it knows what they write on their Lease.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use isoline_balance::LAGGING;
use maud::{Markup, html};

use super::text;
use crate::admin::Outlook;
use crate::status::report::{Envoy, Report};
use crate::terminal::counted;

const MOST_ENVOYS: usize = 100;
const NO_ZONE: &str = "no zone";

pub struct Fleet<'a> {
    report: &'a Report,
    /// This one first.
    replicas: Vec<Replica>,
    knows_others: bool,
}

struct Replica {
    name: String,
    zone: String,
    envoys: usize,
    is_fresh: bool,
}

impl<'a> Fleet<'a> {
    pub fn new(report: &'a Report, outlook: &Outlook) -> Self {
        let own = Replica {
            name: outlook.election.as_ref().map_or("this replica", |it| pod(&it.identity)).into(),
            zone: report.zone.as_deref().unwrap_or(NO_ZONE).into(),
            envoys: report.envoys.len(),
            is_fresh: !report.is_lagging(),
        };
        let neighbours = outlook.neighbours.get();
        let others = neighbours.iter().flatten().map(|other| Replica {
            name: pod(&other.id).into(),
            zone: other.zone.as_deref().unwrap_or(NO_ZONE).into(),
            envoys: other.envoys as usize,
            is_fresh: other.is_fresh,
        });
        let replicas = [own].into_iter().chain(others).collect();
        Self { report, replicas, knows_others: neighbours.is_some() }
    }

    pub fn own_name(&self) -> &str {
        &self.replicas[0].name
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        let own = self.report.problems().map(|what| format!("This replica {what}."));
        let others =
            self.replicas[1..].iter().filter(|it| !it.is_fresh).map(|Replica { name, .. }| {
                let least = LAGGING.as_secs();
                format!("Replica {name} is lagging: a watch has been silent for over {least} s.")
            });
        own.chain(others)
    }

    pub fn section(&self) -> Markup {
        let mut zones = BTreeMap::<&str, Vec<(bool, &Replica)>>::new();
        for (index, replica) in self.replicas.iter().enumerate() {
            zones.entry(&replica.zone).or_default().push((index == 0, replica));
        }
        let most = self.replicas.iter().map(|it| it.envoys).max().unwrap_or(0).max(1);
        let mut own_zones = BTreeMap::<_, usize>::new();
        for envoy in &self.report.envoys {
            *own_zones.entry(envoy.zone.as_deref().unwrap_or(NO_ZONE)).or_default() += 1;
        }
        let own_zones =
            Vec::from_iter(own_zones.iter().map(|(zone, it)| format!("{it} in {zone}")));
        html! {
            section #balance {
                h2 { "Envoys by replica and zone" }
                table {
                    @for (zone, replicas) in &zones {
                        @let envoys = replicas.iter().map(|(_, it)| it.envoys).sum();
                        tr.zone { th colspan="4" { (text(zone)) " · " (counted(envoys, "Envoy")) } }
                        @for (is_own, replica) in replicas { (replica.row(*is_own, most)) }
                    }
                }
                @if !own_zones.is_empty() {
                    p.faint { "Envoys on this replica: " (text(own_zones.join(", "))) }
                }
                @if !self.knows_others {
                    p.faint { "Other replicas show here only while rebalancing works; " code { "isoline status" } " asks them all." }
                }
            }
        }
    }
}

/// An identity is the pod's name and a random suffix.
fn pod(identity: &str) -> &str {
    identity.rsplit_once('_').map_or(identity, |(pod, _)| pod)
}

impl Replica {
    fn row(&self, is_own: bool, most: usize) -> Markup {
        html! {
            tr.replica {
                td { @if is_own { strong { (text(&self.name)) } } @else { (text(&self.name)) } }
                td.bar { div.lagging[!self.is_fresh] style={ "width:" (self.envoys * 100 / most) "%" } {} }
                td.number { (self.envoys) }
                @if self.is_fresh { td.good { "current" } } @else { td.bad { "lagging" } }
            }
        }
    }
}

/// This replica's Envoys, those in trouble first.
pub fn envoys(report: &Report) -> Markup {
    let mut envoys: Vec<_> = report.envoys.iter().collect();
    envoys.sort_by_key(|envoy| Reverse((envoy.rejecting > 0, envoy.is_lagging())));
    let headings = ["Envoy", "Gateway", "Zone", "Version", "Protocol", "Lag", "Last rejection"];
    html! {
        section #envoys {
            h2 { "Envoys on this replica" }
            @if envoys.is_empty() { p.faint { "None is connected." } } @else {
                table {
                    thead { tr { @for heading in headings { th { (heading) } } } }
                    tbody { @for envoy in envoys.iter().take(MOST_ENVOYS) { (envoy_row(envoy)) } }
                }
            }
            @if envoys.len() > MOST_ENVOYS {
                p.faint { "and " (envoys.len() - MOST_ENVOYS) " more, which " code { "isoline status" } " lists" }
            }
        }
    }
}

fn envoy_row(envoy: &Envoy) -> Markup {
    html! {
        tr {
            td { (text(&envoy.node)) }
            td { (text(envoy.gateway.as_deref().unwrap_or("default"))) }
            td { (text(envoy.zone.as_deref().unwrap_or("–"))) }
            td { (text(envoy.version.as_deref().unwrap_or("–"))) }
            td { (envoy.protocol) }
            td.bad[envoy.is_lagging()] { (envoy.lag()) }
            td.bad[envoy.rejecting > 0] {
                (text(envoy.rejections().as_deref().unwrap_or("–")))
                @if let Some(last) = &envoy.last_rejection { ": " (text(&last.rejection.message)) }
            }
        }
    }
}
