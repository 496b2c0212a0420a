//! The hosts and their faults, searched on the server and shown a page at a time.

use maud::{Markup, html};

use super::{link, text};
use crate::admin::parameter;
use crate::pipeline::{Busy, Fault, Found, Host, Inquirer};
use crate::terminal::counted;

const PER_PAGE: usize = 50;

pub struct Search {
    text: String,
    /// From 0.
    page: usize,
    found: Result<Found, Busy>,
}

impl Search {
    /// `query` may have `q`, and `page` from 1.
    pub async fn run(inquirer: &Inquirer, query: &str) -> Self {
        let text = parameter(query, "q").trim().to_owned();
        let page = usize::from(parameter(query, "page").parse::<u16>().unwrap_or(1).max(1)) - 1;
        let found = inquirer.hosts(&text, (page + 1) * PER_PAGE).await;
        Self { text, page, found }
    }

    /// What can be said if there is no problem.
    pub fn all_clear(&self) -> &str {
        if self.text.is_empty() { "No faults." } else { "No faults on the hosts that match." }
    }

    pub fn problem(&self) -> Option<String> {
        match &self.found {
            Ok(Found { faulty: 0, .. }) => None,
            Ok(Found { faulty, .. }) => {
                let noun = if self.text.is_empty() { "host" } else { "matching host" };
                Some(format!("Faults on {}.", counted(*faulty, noun)))
            }
            Err(busy) => Some(format!("The hosts cannot be listed: {busy}.")),
        }
    }

    pub fn section(&self) -> Markup {
        html! {
            section #hosts {
                h2 { "Hosts" }
                form action="/#hosts" {
                    input name="q" type="search" value=(self.text) aria-label="Search the hosts"
                        placeholder="Part of a host, a namespace or an object's name";
                    button { "Search" }
                }
                @if let Ok(found) = &self.found { (self.results(found)) }
            }
        }
    }

    fn results(&self, Found { hosts, matching, faulty }: &Found) -> Markup {
        let first = self.page * PER_PAGE;
        let shown = hosts.get(first..).unwrap_or_default();
        let to =
            |page: usize| link([("q", &self.text), ("page", &(page + 1).to_string())], "hosts");
        html! {
            p.faint {
                span #tally { (counted(*matching, "host")) ", " (faulty) " with faults" }
                @if self.page > 0 { " · " a #previous href=(to(self.page - 1)) { "previous" } }
                @if first + PER_PAGE < *matching { " · " a #next href=(to(self.page + 1)) { "next" } }
            }
            @if !shown.is_empty() {
                table {
                    thead { tr { th { "Host" } th { "Listeners" } th.number { "Routes" } th { "From" } th { "Faults" } } }
                    tbody { @for host in shown { (row(host)) } }
                }
            }
        }
    }
}

fn row(host: &Host) -> Markup {
    let listeners = Vec::from_iter(host.listeners.iter().map(|name| name.as_str())).join(", ");
    html! {
        tr {
            td {
                @if host.name.is_empty() { span.faint { "no host" } } @else {
                    a href=(explanation_of(host)) { (text(&host.name)) }
                }
                @if let Some(gateway) = &host.gateway { div.faint { (text(gateway)) } }
            }
            td { @if listeners.is_empty() { span.bad { "not served" } } @else { (text(listeners)) } }
            td.number { (host.routes) }
            td { @for object in &host.objects.shown { div { (text(object)) } } (more(host.objects.more)) }
            td { @for it in &host.faults.shown { (fault(it)) } (more(host.faults.more)) }
        }
    }
}

fn explanation_of(host: &Host) -> String {
    let scheme = if host.is_plain || host.listeners.is_empty() { "http" } else { "https" };
    let url = format!("{scheme}://{}/", host.name.replace('*', "any"));
    link([("url", &url), ("gateway", host.gateway.as_deref().unwrap_or_default())], "explain")
}

fn fault(fault: &Fault) -> Markup {
    html! {
        div {
            @match fault {
                Fault::NoEndpoints(service) => { span.bad { "No endpoints" } " in " (text(service)) }
                Fault::Diagnosed(object, it) => {
                    span.(if it.is_warning() { "warning" } else { "bad" }) { (it.reason) }
                    " in " (text(object)) ": " (text(&it.message))
                }
            }
        }
    }
}

fn more(number: usize) -> Markup {
    html! { @if number > 0 { div.faint { "and " (number) " more" } } }
}
