//! Routes that no request can reach, because another is always tried first.
//!
//! Only what is certain is reported: the other route has the same conditions, or is a regex of the
//! form `/text.*` with no further ones; and that holds on every host and listener that has the route.

mod place;

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};
use isoline_base::{Kind, ObjectRef};
use isoline_model::{Action, Contribution, PathMatch, RouteMatch, route_order};

use self::place::{Place, Places};
use super::finding::{Finding, Severity, Spot};
use super::inventory::Inventory;
use super::probe;
use crate::world::World;

/// How many regexes with one literal start are compared with a route.
const MOST_RIVALS: usize = 16;

/// A route by its contribution and its index there, or with no index, a TCP proxy.
type Slot<'a> = (&'a Contribution, Option<usize>);
/// The winner for each slot that loses.
type Losses<'a> = HashMap<(*const Contribution, Option<usize>), Slot<'a>>;

/// One route as it is written, and the one that takes its requests.
pub struct Shadow<'a> {
    pub loser: (&'a ObjectRef, Place),
    pub winner: (&'a ObjectRef, Place),
    /// A host on which that happens.
    host: Option<&'a str>,
    has_same_conditions: bool,
}

pub fn findings(world: &World, inventory: &Inventory) -> Vec<Finding> {
    shadows(world, inventory).into_iter().map(finding).collect()
}

fn finding(shadow: Shadow<'_>) -> Finding {
    let Shadow { loser: (loser, place), winner: (winner, winning_place), host, .. } = shadow;
    let other = if winner == loser { "another of its routes".into() } else { winner.to_string() };
    let host = host.filter(|host| *host != "*" && !probe::is_made_up(host));
    let on_host = host.map(|host| format!(" for {host}")).unwrap_or_default();
    let (why, help) = match shadow.has_same_conditions {
        true => ("has the same conditions", "remove one of them, or change its conditions"),
        false => (
            "has a regex that covers it",
            "regexes are tried before prefixes; make that one a prefix",
        ),
    };
    let message = format_args!("no request reaches this route: {other} {why}{on_host}");
    Finding::new(
        Severity::Error,
        "ShadowedRoute",
        Spot::Within(loser.clone(), place.clue()),
        message,
    )
    .related("shadowed by", Spot::Within(winner.clone(), winning_place.clue()))
    .help(help)
}

pub fn shadows<'a>(world: &'a World, inventory: &'a Inventory) -> Vec<Shadow<'a>> {
    // What a field that cannot be read would have changed is unknown. The probe moves such routes
    // of an HTTPProxy out of the way.
    let is_sure = |it: &&Contribution| {
        let entry = inventory.get(&it.origin);
        entry.is_some_and(|entry| entry.faults.is_empty() || it.origin.kind == Kind::HttpProxy)
    };
    let sure: Vec<_> = world.contributions.iter().map(|it| &**it).filter(is_sure).collect();
    let mut by_host = HashMap::<_, Vec<_>>::new();
    for &it in &sure {
        by_host.entry((&it.listener, &it.host, it.under())).or_default().push(it);
    }
    let mut losses = Losses::new();
    for rivals in by_host.values() {
        note_routes(rivals, &mut losses);
        note_proxies(rivals, &mut losses);
    }
    let mut found = as_written(&sure, &losses, inventory);
    for (object, entry) in inventory.admitted().filter(|(it, _)| world.verdicts.contains_key(*it)) {
        found.extend(place::repeated_matches(entry).into_iter().map(|(later, earlier)| Shadow {
            loser: (object, later),
            winner: (object, earlier),
            host: None,
            has_same_conditions: true,
        }));
    }
    found
}

/// The written routes that lose wherever they are served.
fn as_written<'a>(
    all: &[&'a Contribution],
    losses: &Losses<'a>,
    inventory: &'a Inventory,
) -> Vec<Shadow<'a>> {
    let losing: HashSet<_> = losses.keys().map(|(contribution, _)| *contribution).collect();
    let is_losing = |it: &&&Contribution| losing.contains(&std::ptr::from_ref(**it));
    let suspects: HashSet<_> = all.iter().filter(is_losing).map(|it| &it.origin).collect();
    let mut suspected: Vec<_> = all.iter().filter(|it| suspects.contains(&it.origin)).collect();
    suspected.sort_by_key(|it| (&it.host, &it.listener.name, &it.rank));
    let mut places = Places::new(inventory);
    let mut fates = BTreeMap::<_, Option<(Slot, Slot)>>::new();
    for &&owner in &suspected {
        for index in (0..owner.routes.len()).map(Some).chain(has_proxy(owner).then_some(None)) {
            let Some(place) = places.of(owner, index) else { continue };
            let loss = losses.get(&(std::ptr::from_ref(owner), index));
            let loss = loss.map(|winner| ((owner, index), *winner));
            let fate = fates.entry((&owner.origin, place)).or_insert(loss);
            *fate = fate.filter(|_| loss.is_some());
        }
    }
    let shadow = |(loser, fate): ((&'a ObjectRef, Place), Option<(Slot<'a>, Slot<'a>)>)| {
        let ((owner, index), (rival, rival_index)) = fate?;
        let winner = (&rival.origin, places.of(rival, rival_index)?);
        // A default backend is meant for what no rule takes, be that nothing.
        if loser.1 == Place::DefaultBackend && winner.1 != loser.1 {
            return None;
        }
        let matches = |it: &'a Contribution, index: Option<usize>| Some(&it.routes[index?].matches);
        let has_same_conditions = matches(owner, index) == matches(rival, rival_index);
        Some(Shadow { loser, winner, host: Some(&owner.host), has_same_conditions })
    };
    fates.into_iter().filter_map(shadow).collect()
}

fn has_proxy(contribution: &Contribution) -> bool {
    contribution.under().is_some() && contribution.policy.iter().any(|it| it.tcp_proxy.is_some())
}

fn note_proxies<'a>(rivals: &[&'a Contribution], losses: &mut Losses<'a>) {
    let proxies = || rivals.iter().copied().filter(|it| has_proxy(it));
    let Some(winner) = proxies().max_by_key(|it| it.precedence()) else { return };
    let losers = proxies().filter(|it| it.origin != winner.origin);
    losses.extend(losers.map(|it| ((std::ptr::from_ref(it), None), (winner, None))));
}

fn note_routes<'a>(rivals: &[&'a Contribution], losses: &mut Losses<'a>) {
    let slots = rivals.iter().flat_map(|&it| (0..it.routes.len()).map(move |index| (it, index)));
    // Such an answer stands for a fault, which is reported as that.
    let is_meant = |(it, index): &(&Contribution, usize)| {
        !matches!(it.routes[*index].action, Action::Respond(_))
    };
    let mut slots: Vec<_> = slots.filter(is_meant).collect();
    slots.sort_by(|a, b| route_order(*a, *b));
    let mut by_conditions = HashMap::<&RouteMatch, Slot>::new();
    let mut by_start = HashMap::<&str, Vec<(&RouteMatch, Slot)>>::new();
    for (owner, index) in slots {
        let matches = &owner.routes[index].matches;
        let winner = by_conditions.get(matches).copied().or_else(|| covering(matches, &by_start));
        if let Some(winner) = winner {
            losses.insert((std::ptr::from_ref(owner), Some(index)), winner);
            continue;
        }
        by_conditions.insert(matches, (owner, Some(index)));
        if let Some(start) = literal_start(&matches.path) {
            by_start.entry(start).or_default().push((matches, (owner, Some(index))));
        }
    }
}

/// One of the earlier regexes that takes every request that `later` would.
fn covering<'a>(
    later: &RouteMatch,
    by_start: &HashMap<&str, Vec<(&RouteMatch, Slot<'a>)>>,
) -> Option<Slot<'a>> {
    let (PathMatch::Prefix(path) | PathMatch::Segments(path)) = &later.path else { return None };
    if by_start.is_empty() {
        return None;
    }
    let starts = (0..=path.len()).filter_map(|end| by_start.get(path.get(..end)?));
    let asks_no_more = |(earlier, _): &&(&RouteMatch, Slot)| {
        earlier.headers.iter().all(|it| later.headers.contains(it))
            && earlier.query.iter().all(|it| later.query.contains(it))
    };
    starts.flat_map(|all| all.iter().take(MOST_RIVALS)).find(asks_no_more).map(|(_, slot)| *slot)
}

/// The text of a regex that takes every path that starts with that text.
fn literal_start(path: &PathMatch) -> Option<&str> {
    let PathMatch::Regex(pattern) = path else { return None };
    let pattern = pattern.strip_prefix('^').unwrap_or(pattern);
    let pattern = pattern.strip_suffix('$').unwrap_or(pattern);
    let start = pattern.strip_suffix(".*").or_else(|| pattern.strip_suffix("(.*)"))?;
    // A dot takes a dot too.
    (!start.contains(|letter| r"\+*?()|[]{}^$".contains(letter))).then_some(start)
}
