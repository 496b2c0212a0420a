//! The status, for people.

use super::report::{Envoy, span};
use super::{Member, Status};
use crate::terminal::{Line, Screen, Style, Table, counted};

/// A whole fleet may have the same fault. `-o json` has all.
const MOST_PROBLEMS: usize = 10;

pub fn describe(status: &Status, screen: &mut Screen) {
    let members = &status.replicas;
    let headings = ["REPLICA", "ZONE", "VERSION", "ROLE", "ENVOYS", "WATCH AGE", "STATE"];
    let mut replicas = Table::new(headings).right(4).right(5);
    members.iter().for_each(|member| replicas.row(replica_row(member)));
    screen.table(replicas);
    screen.gap();

    let envoy_count = members.iter().map(|member| member.envoys().len()).sum();
    if envoy_count > 0 {
        screen.table(envoys(members));
        screen.gap();
    }

    for problem in status.problems.iter().take(MOST_PROBLEMS) {
        screen.line(Style::Bad.of(problem));
    }
    if let Some(more @ 1..) = status.problems.len().checked_sub(MOST_PROBLEMS) {
        screen.line(Style::Faint.of(format_args!("and {more} more")));
    }
    agreement(status, screen);
    match envoy_count {
        0 => screen.line(Style::Warning.of("No Envoy is connected.")),
        _ if status.problems.is_empty() => {
            screen.line(
                Style::Good.of(format_args!("{} up to date.", counted(envoy_count, "Envoy"))),
            );
        }
        _ => {}
    }
}

fn agreement(status: &Status, screen: &mut Screen) {
    let answered = status.replicas.iter().filter(|it| it.report.is_some() && it.error.is_none());
    let (compared, alone): (Vec<_>, Vec<_>) = answered.partition(|it| it.compared_with > 0);
    if !status.agree {
        screen.line(Style::Bad.of("The replicas disagree."));
    } else if let Some(first) = compared.first() {
        let scope = if first.compared_with + 1 < compared.len() {
            ", each with its own installation"
        } else {
            ""
        };
        screen.line(Style::Good.of(format_args!("{} replicas agree{scope}.", compared.len())));
    }
    if status.replicas.len() > 1 {
        for Member { name, .. } in alone {
            screen.line(
                Style::Warning.of(format_args!("Replica {name} was compared with no other.")),
            );
        }
    }
}

fn replica_row(member: &Member) -> Vec<Line> {
    let state = match (&member.report, &member.difference) {
        (_, Some(difference)) if difference.behind => Style::Bad.of("behind"),
        (_, Some(_)) => Style::Bad.of("differs"),
        _ if member.terminating => Style::Faint.of("stopping"),
        (Some(report), _) if member.error.is_none() => match report.ready {
            _ if report.is_lagging() => Style::Bad.of("lagging"),
            true => Style::Good.of("current"),
            false if report.holdings.is_empty() => Style::Warning.of("starting"),
            false => Style::Warning.of("not ready"),
        },
        _ => Style::Bad.of("no answer"),
    };
    let facts = member.report.as_ref().map_or([const { None }; 5], |report| {
        let role = if report.leader { "leader" } else { "follower" };
        [
            report.zone.clone(),
            Some(report.version.clone()),
            report.watch_age_seconds.map(|_| role.into()),
            Some(report.envoys.len().to_string()),
            report.watch_age_seconds.map(span),
        ]
    });
    [Style::Accent.of(&member.name)].into_iter().chain(facts.map(known)).chain([state]).collect()
}

fn envoys(members: &[Member]) -> Table {
    let headings =
        ["ENVOY", "REPLICA", "GATEWAY", "ZONE", "VERSION", "PROTOCOL", "LAG", "LAST REJECTION"];
    let mut table = Table::new(headings).right(6);
    for member in members {
        for envoy in member.envoys() {
            table.row([
                Style::Accent.of(&envoy.node),
                member.name.as_str().into(),
                envoy.gateway.as_deref().unwrap_or("default").into(),
                known(envoy.zone.clone()),
                known(envoy.version.clone()),
                envoy.protocol.as_str().into(),
                lag(envoy),
                rejection(envoy),
            ]);
        }
    }
    table
}

fn lag(envoy: &Envoy) -> Line {
    let style = if envoy.is_lagging() { Style::Bad } else { Style::Plain };
    style.of(envoy.lag())
}

fn rejection(envoy: &Envoy) -> Line {
    let style = if envoy.rejecting > 0 { Style::Bad } else { Style::Plain };
    envoy.rejections().map_or_else(|| known(None), |text| style.of(text))
}

fn known(fact: Option<String>) -> Line {
    fact.map_or_else(|| Style::Faint.of("-"), Line::from)
}
