//! What came closest, where a host or a route did not match.

use std::cmp::Reverse;

use isoline_model::{Contribution, RouteMatch, host_fit};

use crate::conditions::{self, Trial, path_text};
use crate::{Gateway, Miss, NearHost, Request};

const MOST_MISSES: usize = 10;
const MOST_HOSTS: usize = 5;
/// More edits than this make another name, and not a slip.
const MOST_EDITS: usize = 3;
/// A short name allows fewer.
const LETTERS_FOR_AN_EDIT: usize = 4;
/// Comparing takes time in the product of two lengths.
const LETTERS_COMPARED: usize = 64;

/// A route that was tried in vain.
pub struct Failure<'a> {
    pub owner: &'a Contribution,
    pub matches: &'a RouteMatch,
    pub trial: Trial,
}

impl Failure<'_> {
    /// Whether the path would do but for its case or a slash at the end.
    fn is_slip(&self, path: &str) -> bool {
        let wanted = path_text(&self.matches.path).trim_end_matches('/');
        let start = path.get(..wanted.len()).filter(|start| start.eq_ignore_ascii_case(wanted));
        start.is_some_and(|start| start != wanted || matches!(&path[start.len()..], "" | "/"))
    }

    /// The lesser is closer.
    fn distance(&self, path: &str) -> impl Ord + use<> {
        let start = |text: &str| text.chars().take(LETTERS_COMPARED).collect::<String>();
        let likeness = match self.trial.path_fails {
            true => strsim::jaro_winkler(&start(path_text(&self.matches.path)), &start(path)),
            false => 1.0,
        };
        let is_far = self.trial.path_fails && !self.is_slip(path);
        (self.trial.path_fails, is_far, Reverse((likeness * 100.0) as u8), self.trial.others.len())
    }
}

/// The closest of `failures`. Where another route `matched`, only those that nearly did.
pub fn misses(mut failures: Vec<Failure<'_>>, request: &Request, matched: bool) -> Vec<Miss> {
    let path = &request.path;
    failures.retain(|it| !matched || !it.trial.path_fails || it.is_slip(path));
    failures.sort_by_cached_key(|failure| failure.distance(path));
    let miss = |Failure { owner, matches, trial }| {
        let of_path = trial.path_fails.then(|| format!("path is {path}"));
        Miss {
            conditions: conditions::in_words(matches),
            object: owner.origin.to_string(),
            failed: of_path.into_iter().chain(trial.others).collect::<Vec<_>>().join("; "),
        }
    };
    failures.into_iter().take(MOST_MISSES).map(miss).collect()
}

/// The hosts that would take `name` on any listener, then those spelt nearly alike.
pub fn hosts(gateways: &[Gateway<'_>], name: &str) -> Vec<NearHost> {
    let mut near = Vec::new();
    for gateway in gateways {
        for listener in gateway.renderer.listeners() {
            let hosts = gateway.renderer.hosts_of(listener);
            let place = (&gateway.name, &listener.name);
            near.extend(hosts.filter_map(|host| Some((edits(host, name)?, host, place))));
        }
    }
    near.sort_unstable();
    let named = near.into_iter().take(MOST_HOSTS).map(|(_, host, (gateway, listener))| NearHost {
        host: host.to_string(),
        gateway: gateway.clone(),
        listener: listener.to_string(),
    });
    named.collect()
}

fn edits(host: &str, name: &str) -> Option<usize> {
    if host_fit(host, name).is_some() {
        return (host != "*").then_some(0);
    }
    let is_under = |long: &str, short| long.split_once('.').is_some_and(|(_, rest)| rest == short);
    if is_under(host, name) || is_under(name, host) {
        return Some(MOST_EDITS);
    }
    let most = (name.len() / LETTERS_FOR_AN_EDIT).clamp(1, MOST_EDITS);
    let is_alike = host.len().abs_diff(name.len()) <= most;
    is_alike.then(|| distance(host, name)).filter(|edits| *edits <= most)
}

/// Most hosts share a long domain, which costs nothing to leave out.
fn distance(one: &str, other: &str) -> usize {
    let pairs = one.chars().rev().zip(other.chars().rev());
    let shared: usize = pairs.take_while(|(a, b)| a == b).map(|(it, _)| it.len_utf8()).sum();
    strsim::osa_distance(&one[..one.len() - shared], &other[..other.len() - shared])
}
