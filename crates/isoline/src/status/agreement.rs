//! Tells a replica that is behind from a change that is merely on its way.
//!
//! Under churn replicas seldom match at one moment, so where they differ each is looked at twice.
//! One is behind if at the second look it has not read an event that another had at the first.
//! Resources show only that replicas differ: a late one has its stale version most recently.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use serde::Serialize;

use super::report::{Report, Versions, span};
use crate::replicas::{Replica, RequestError};
use crate::terminal::counted;

/// The time between the two looks.
const SETTLING: Duration = Duration::from_secs(2);
const MOST_EXAMPLES: usize = 3;

/// A gateway, and a type of resource.
type Part<'a> = (&'a str, &'a str);

/// How a replica stands apart from others that are not behind.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    /// Whether it is known to be the one that is out of date.
    pub behind: bool,
    /// Those that have yet to bring it events which another replica has had.
    pub watches: Vec<String>,
    pub resources: usize,
    pub examples: Vec<String>,
    /// For how long, at least, this has lasted.
    pub seconds: f64,
}

/// One replica at two moments, with its resources of each disputed part.
struct Looks<'a> {
    reports: (&'a Report, Report),
    resources: Vec<[Versions; 2]>,
}

/// For each of `members`, which are of one installation, its difference if it has one.
pub async fn compare(
    members: &[(&Replica, &Report)],
) -> Vec<Result<Option<Difference>, RequestError>> {
    let reports = || members.iter().map(|(_, report)| *report);
    let parts = disputed(reports());
    if parts.is_empty() && reports().all(|own| late_watches(own, reports()).is_empty()) {
        return members.iter().map(|_| Ok(None)).collect();
    }
    let first = join_all(members.iter().map(|(replica, _)| versions(replica, &parts))).await;
    tokio::time::sleep(SETTLING).await;
    let again = members.iter().zip(first).map(async |((replica, report), first)| {
        let (first, later) = (first?, replica.json("/debug/status").await?);
        let pairs = first.into_iter().zip(versions(replica, &parts).await?);
        Ok(Looks { reports: (report, later), resources: pairs.map(Into::into).collect() })
    });
    let looks: Vec<Result<_, RequestError>> = join_all(again).await;
    let mut judged = judge(&Vec::from_iter(looks.iter().flatten()), &parts).into_iter();
    looks.into_iter().map(|seen| seen.map(|_| judged.next().flatten())).collect()
}

async fn versions(replica: &Replica, parts: &[Part<'_>]) -> Result<Vec<Versions>, RequestError> {
    let mut all = Vec::new();
    for (gateway, kind) in parts {
        let mut query = form_urlencoded::Serializer::new(String::new());
        let query = query.extend_pairs([("gateway", gateway), ("type", kind)]).finish();
        all.push(replica.json(&format!("/debug/versions?{query}")).await?);
    }
    Ok(all)
}

/// The parts whose digests differ.
fn disputed<'a>(reports: impl Iterator<Item = &'a Report> + Clone) -> Vec<Part<'a>> {
    let mut digests = BTreeMap::<_, Vec<_>>::new();
    for holding in reports.clone().flat_map(|report| &report.holdings) {
        digests.entry((&*holding.gateway, &*holding.r#type)).or_default().push(&holding.digest);
    }
    let replicas = reports.count();
    digests.retain(|_, all| all.len() < replicas || all.iter().any(|digest| *digest != all[0]));
    digests.into_keys().collect()
}

/// The watches of `own` that have not reached an event which one of `others` has had.
fn late_watches<'a>(own: &Report, others: impl Iterator<Item = &'a Report> + Clone) -> Vec<String> {
    let latest = |name| others.clone().filter_map(|it| Some(it.watches.get(name)?.changed)).max();
    let late = own.watches.iter().filter(|(name, position)| Some(position.reached) < latest(*name));
    late.map(|(name, _)| name.clone()).collect()
}

fn judge(all: &[&Looks<'_>], parts: &[Part<'_>]) -> Vec<Option<Difference>> {
    let late = |own: &Looks<'_>| late_watches(&own.reports.1, all.iter().map(|it| it.reports.0));
    let is_behind = |own: &Looks<'_>| !late(own).is_empty() || own.reports.1.is_backlogged();
    let difference = |own: &&Looks<'_>| {
        let (behind, mut lasting) = (is_behind(own), BTreeMap::<_, f64>::new());
        for other in all.iter().filter(|other| behind || !is_behind(other)) {
            for (((_, kind), ours), theirs) in
                parts.iter().zip(&own.resources).zip(&other.resources)
            {
                for (name, age) in lasting_differences(ours, theirs) {
                    let known = lasting.entry((*kind, name)).or_default();
                    *known = known.max(age);
                }
            }
        }
        let examples = lasting.keys().take(MOST_EXAMPLES);
        (!late(own).is_empty() || !lasting.is_empty()).then(|| Difference {
            behind,
            watches: late(own),
            resources: lasting.len(),
            examples: examples.map(|(kind, name)| format!("{kind} {name}")).collect(),
            seconds: lasting.values().copied().fold(0.0, f64::max) + SETTLING.as_secs_f64(),
        })
    };
    all.iter().map(difference).collect()
}

/// The resources that differed all the while, each with how long it had before the first look.
fn lasting_differences<'a>(
    one: &'a [Versions; 2],
    other: &'a [Versions; 2],
) -> impl Iterator<Item = (&'a str, f64)> {
    let names: BTreeSet<_> = one[0].keys().chain(other[0].keys()).collect();
    names.into_iter().filter_map(move |name| {
        let ages = [one, other].map(|looks| looks[0].get(name).map(|(_, age)| *age));
        let [one, other] =
            [one, other].map(|looks| looks.each_ref().map(|it| it.get(name).map(|it| &it.0)));
        // A version that is kept, and is the newer one, may have been passed between the looks.
        let is_stuck =
            |[before, after]: [_; 2], theirs: [_; 2], own: Option<f64>, their_age: Option<f64>| {
                let is_older = their_age.is_some_and(|theirs| own.is_none_or(|own| own >= theirs));
                before == after && !theirs.contains(&before) && (theirs[0] == theirs[1] || is_older)
            };
        let lasts =
            is_stuck(one, other, ages[0], ages[1]) || is_stuck(other, one, ages[1], ages[0]);
        // What is absent has no age: it may have been removed just now.
        lasts.then(|| {
            (name.as_str(), ages[0].zip(ages[1]).map_or(0.0, |(one, other)| one.min(other)))
        })
    })
}

impl Difference {
    /// The rest of a sentence about the replica.
    pub fn describe(&self) -> String {
        let (time, resources) = (span(self.seconds), counted(self.resources, "resource"));
        let resources = format!("{resources}, such as {}", self.examples.join(", "));
        if !self.behind {
            return format!(
                "has read the same events as another, or reads files, and differs from it in {resources}"
            );
        }
        let events = (!self.watches.is_empty())
            .then(|| format!("lacks events of {}", self.watches.join(", ")));
        let resources = (self.resources > 0).then(|| format!("is out of date in {resources}"));
        let details: Vec<_> = events.into_iter().chain(resources).collect();
        format!("is at least {time} behind: it {}", details.join(", and "))
    }
}

#[cfg(test)]
mod tests {
    use isoline_kube::Position;

    use super::*;

    /// At each look, the one resource's version and the last event read. `-` stands for absent. Last,
    /// the resource's age at the first look.
    type Story = ([&'static str; 2], [u64; 2], f64);

    /// For each replica that differs, whether it is behind and in how many resources.
    fn verdicts(stories: [Story; 2]) -> Vec<Option<(bool, usize)>> {
        let report = |read| Report {
            watches: [("EndpointSlice".into(), Position { changed: read, reached: read })].into(),
            ..Report::default()
        };
        let first = stories.map(|(_, read, _)| report(read[0]));
        let looks = [0, 1].map(|index| {
            let (versions, read, age) = stories[index];
            let look = |it: &str| {
                Versions::from_iter((it != "-").then(|| ("web".into(), (it.into(), age))))
            };
            Looks { reports: (&first[index], report(read[1])), resources: vec![versions.map(look)] }
        });
        let judged = judge(&looks.each_ref(), &[("", "eds")]).into_iter();
        judged.map(|it| it.map(|it| (it.behind, it.resources))).collect()
    }

    #[test]
    fn a_change_on_its_way_is_no_difference() {
        for pair in [
            [(["a", "b"], [1, 2], 90.0), (["b", "b"], [2, 2], 0.01)],
            [(["a", "c"], [1, 3], 90.0), (["b", "b"], [2, 2], 0.01)],
            [(["a", "c"], [1, 3], 0.5), (["b", "d"], [2, 4], 0.01)],
            [(["-", "a"], [1, 2], 0.0), (["a", "a"], [2, 2], 0.01)],
            [(["-", "b"], [1, 3], 0.0), (["a", "a"], [2, 2], 0.01)],
            [(["a", "-"], [1, 2], 90.0), (["-", "-"], [2, 2], 0.0)],
        ] {
            assert_eq!(verdicts(pair), [None, None], "{pair:?}");
        }
    }

    #[test]
    fn only_the_replica_that_lacks_events_is_blamed_however_new_its_versions_look() {
        for (pair, resources) in [
            ([(["a", "a"], [1, 1], 90.0), (["b", "b"], [2, 2], 8.0)], 1),
            ([(["a", "a"], [1, 1], 90.0), (["g", "i"], [7, 9], 0.1)], 1),
            ([(["b", "b"], [2, 2], 1.0), (["c", "c"], [3, 3], 5.0)], 1),
            ([(["-", "-"], [1, 1], 0.0), (["a", "a"], [2, 2], 8.0)], 1),
            ([(["a", "a"], [1, 1], 1.0), (["-", "-"], [2, 2], 0.0)], 1),
            ([(["a", "c"], [1, 3], 0.1), (["x", "z"], [41, 43], 0.1)], 0),
        ] {
            assert_eq!(verdicts(pair), [Some((true, resources)), None], "{pair:?}");
        }
    }

    #[test]
    fn replicas_that_differ_after_the_same_events_are_both_named_and_neither_is_blamed() {
        let pair = [(["a", "a"], [2, 2], 90.0), (["b", "b"], [2, 2], 8.0)];
        assert_eq!(verdicts(pair), [Some((false, 1)); 2]);
    }
}
