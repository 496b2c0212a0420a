//! An explanation, for people.

use isoline_explain::{Backend, Certificate, Explanation, Fault, Miss, Outcome, Route};

use crate::terminal::{Line, Screen, Style, Table, listed};

/// `-o json` has all.
const MOST_ADDRESSES: usize = 8;

/// Writes `answer` as the command prints it. [`Screen::plain`] makes that plain text.
pub fn describe(answer: &Explanation, screen: &mut Screen) {
    screen.line(Style::Strong.of(match answer.url.starts_with("http") {
        true => format!("{} {}", answer.method, answer.url),
        false => answer.url.trim_end_matches('/').into(),
    }));
    let style = match answer.outcome {
        _ if answer.is_served() => Style::Good,
        Outcome::PartlyForwarded => Style::Warning,
        _ => Style::Bad,
    };
    let status = answer.status.map(|status| format!("{status}: ")).unwrap_or_default();
    screen.line(style.of(status + &answer.summary));
    if !answer.dissent.is_empty() {
        screen
            .line(Style::Bad.of(
                "The replicas disagree. If that lasts, `isoline status` says which is behind.",
            ));
    }
    screen.gap();

    let mut page = Page { answer, table: Table::default() };
    page.way();
    page.troubles();
    screen.table(page.table);
}

struct Page<'a> {
    answer: &'a Explanation,
    table: Table,
}

impl Page<'_> {
    /// The steps that the request takes.
    fn way(&mut self) {
        let answer = self.answer;
        self.add("Gateway", [answer.gateway.as_str().into()]);
        let listener = answer.listener.as_ref();
        self.add("Listener", listener.map(|it| format!("{} on {}", it.name, it.address).into()));
        if let Some(tls) = &answer.tls {
            let whose = Line::from(format!("{} for {}, from ", tls.versions, tls.server_name));
            self.add("TLS", [whose.then(self.object(&tls.object))]);
            self.add("Certificate", tls.certificates.iter().map(certificate));
        }
        self.add("Host", answer.host.as_deref().map(Line::from));
        self.add("Route", answer.route.as_ref().map(|route| self.route(route)).unwrap_or_default());
        self.add(
            "Policies",
            answer.policies.iter().map(|policy| {
                let line =
                    Style::Strong.of(&policy.name).plain(format_args!(": {}", policy.detail));
                line.with(Style::Faint, format_args!(" ({})", policy.scope))
            }),
        );
        self.add("Backends", answer.backends.iter().flat_map(backend));
    }

    fn troubles(&mut self) {
        let answer = self.answer;
        let label = if answer.route.is_some() { "Passed over" } else { "Closest" };
        let mut misses: Vec<_> = answer.passed_over.iter().flat_map(|it| self.miss(it)).collect();
        let unshown = answer.passed_over_count.saturating_sub(answer.passed_over.len());
        if answer.route.is_none() && unshown > 0 {
            misses.push(Style::Faint.of(format_args!("and {unshown} more")));
        }
        self.add(label, misses);
        self.add(
            "Near hosts",
            answer.near_hosts.iter().map(|near| {
                let place = format_args!(" on {} of the gateway {}", near.listener, near.gateway);
                Style::Accent.of(&near.host).plain(place)
            }),
        );
        let faults: Vec<_> = answer.faults.iter().flat_map(|fault| self.fault(fault)).collect();
        self.add("Faults", faults);
        self.add(
            "Rejected",
            answer
                .rejections
                .iter()
                .map(|it| Style::Bad.of(&it.resource).plain(format_args!(": {}", it.message))),
        );
        self.add("Replicas", (!answer.replicas.is_empty()).then(|| some(&answer.replicas).into()));
        self.add(
            "Otherwise",
            answer
                .dissent
                .iter()
                .map(|it| Style::Bad.of(&it.replica).plain(format_args!(": {}", it.difference))),
        );
        self.add("Notes", answer.notes.iter().map(|note| Style::Warning.of(note)));
    }

    /// Only the first line has the label, and with no lines nothing is shown.
    fn add(&mut self, mut label: &str, lines: impl IntoIterator<Item = Line>) {
        for line in lines {
            self.table.row([Style::Faint.of(std::mem::take(&mut label)), line]);
        }
    }

    fn object(&self, object: &str) -> Line {
        let source = self.answer.sources.get(object).map(|place| format!(" ({place})"));
        Style::Accent.of(object).with(Style::Faint, source.unwrap_or_default())
    }

    fn route(&self, route: &Route) -> Vec<Line> {
        let conditions =
            (!route.conditions.is_empty()).then(|| route.conditions.join(", and ").into());
        let includers = route.included_by.iter().rev();
        (conditions.into_iter().chain([route.action.as_str().into()]))
            .chain([Line::from("from ").then(self.object(&route.object))])
            .chain(includers.map(|object| Line::from("included by ").then(self.object(object))))
            .collect()
    }

    fn miss(&self, Miss { conditions, object, failed }: &Miss) -> [Line; 2] {
        [
            Line::from(conditions.join(", and ")).plain(", from ").then(self.object(object)),
            Style::Warning.of(format_args!("  but {failed}")),
        ]
    }

    fn fault(&self, Fault { object, reason, message, warning }: &Fault) -> [Line; 2] {
        let style = if *warning { Style::Warning } else { Style::Bad };
        [
            self.object(object),
            style.of(format_args!("  {reason}")).plain(format_args!(": {message}")),
        ]
    }
}

fn certificate(Certificate { secret, names, expires, expired, .. }: &Certificate) -> Line {
    let day = expires.split('T').next().unwrap_or(expires);
    let (style, verb) = if *expired { (Style::Bad, "expired") } else { (Style::Plain, "expires") };
    (Style::Accent.of(format_args!("Secret {secret}")))
        .plain(format_args!(" for {}; ", some(names)))
        .with(style, format_args!("{verb} {day}"))
}

fn backend(backend: &Backend) -> [Line; 2] {
    let Backend { service, port, percent, protocol, addresses, external_name, problem, .. } =
        backend;
    let pods = match (problem, external_name) {
        (Some(problem), _) => Style::Bad.of(format_args!("  no endpoints: {problem}")),
        (None, Some(name)) => format!("  the addresses of {name}").into(),
        (None, None) => format!("  {}", some(addresses)).into(),
    };
    let share = Line::from(format!("{}% to ", (percent * 10.0).round() / 10.0));
    let service = share.with(Style::Accent, format_args!("Service {service}"));
    [service.plain(format_args!(", port {port}, {protocol}")), pods]
}

pub fn some(items: &[String]) -> String {
    listed(items, MOST_ADDRESSES)
}
