//! Tells a replica that is behind from a change that is merely on its way.
//!
//! Under churn the replicas' digests seldom match, so where they differ each resource is looked at
//! twice. A difference counts only if a replica has kept the older version all the while.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use serde::Serialize;

use super::report::{Holding, Report, Versions};
use crate::replicas::{Replica, RequestError};

/// The time between the two looks.
const SETTLING: Duration = Duration::from_secs(2);
const MOST_EXAMPLES: usize = 3;

/// What a replica lacks that another has.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Arrears {
    pub resources: usize,
    /// For how long, at least, another replica has had the oldest of those changes.
    pub seconds: f64,
    pub examples: Vec<String>,
}

/// One replica's resources of one gateway and type, at two moments.
struct Looks {
    first: Versions,
    second: Versions,
    /// Before the first look.
    unchanged_seconds: f64,
}

/// For each of `members`, which are of one installation, its arrears if it has any.
pub async fn compare(
    members: &[(&Replica, &Report)],
) -> Vec<Result<Option<Arrears>, RequestError>> {
    let disputed = disputed(members);
    let look = async |replica: &Replica| -> Result<Vec<Versions>, RequestError> {
        let mut all = Vec::new();
        for (gateway, kind) in &disputed {
            let mut query = form_urlencoded::Serializer::new(String::new());
            let query = query.extend_pairs([("gateway", gateway), ("type", kind)]).finish();
            all.push(replica.json(&format!("/debug/versions?{query}")).await?);
        }
        Ok(all)
    };
    let first = join_all(members.iter().map(|(replica, _)| look(replica))).await;
    if !disputed.is_empty() {
        tokio::time::sleep(SETTLING).await;
    }
    let second = join_all(members.iter().map(|(replica, _)| look(replica))).await;

    let mut looks = Vec::<Result<Vec<_>, RequestError>>::new();
    for ((first, second), (_, report)) in first.into_iter().zip(second).zip(members) {
        let pair = |((first, second), part)| {
            let unchanged_seconds = holding(report, part).map_or(0.0, |it| it.unchanged_seconds);
            Looks { first, second, unchanged_seconds }
        };
        let both = first.and_then(|first| Ok(first.into_iter().zip(second?)));
        looks.push(both.map(|both| both.zip(&disputed).map(pair).collect()));
    }
    let seen: Vec<_> = looks.iter().flatten().collect();
    let judge = |own: &Vec<Looks>| {
        let mut arrears = Arrears::default();
        for (index, (_, kind)) in disputed.iter().enumerate() {
            arrears.add(kind, owed(&own[index], seen.iter().map(|other| &other[index])));
        }
        (arrears.resources > 0).then_some(arrears)
    };
    let judged: Vec<_> = looks.iter().map(|own| own.as_ref().ok().and_then(judge)).collect();
    looks.into_iter().zip(judged).map(|(looks, arrears)| looks.map(|_| arrears)).collect()
}

/// The gateways and types whose digests differ.
fn disputed<'a>(members: &[(&Replica, &'a Report)]) -> BTreeSet<(&'a str, &'a str)> {
    let holdings = members.iter().flat_map(|(_, report)| &report.holdings);
    let mut parts: BTreeSet<_> = holdings.map(|it| (&*it.gateway, &*it.r#type)).collect();
    parts.retain(|part| {
        let digests = members.iter().map(|(_, it)| holding(it, part).map(|it| &it.digest));
        digests.collect::<BTreeSet<_>>().len() > 1
    });
    parts
}

fn holding<'a>(report: &'a Report, (gateway, kind): &(&str, &str)) -> Option<&'a Holding> {
    report.holdings.iter().find(|it| it.gateway == *gateway && it.r#type == *kind)
}

/// The resources in which `own` trails one of `others`, each with the age of the change it lacks.
fn owed<'a>(own: &'a Looks, others: impl Iterator<Item = &'a Looks>) -> BTreeMap<&'a str, f64> {
    let mut owed = BTreeMap::<&str, f64>::new();
    for other in others {
        for name in own.first.keys().chain(other.first.keys()) {
            if let Some(seconds) = own.trails(other, name) {
                let known = owed.entry(name).or_default();
                *known = known.max(seconds + SETTLING.as_secs_f64());
            }
        }
    }
    owed
}

impl Looks {
    fn versions(&self, name: &str) -> [Option<&str>; 2] {
        [&self.first, &self.second].map(|look| look.get(name).map(|(version, _)| &**version))
    }

    /// The age of the change to `name` that `other` had at the first look, if this still lacks it.
    fn trails(&self, other: &Self, name: &str) -> Option<f64> {
        let ([before, after], theirs) = (self.versions(name), other.versions(name));
        if before != after || theirs.contains(&before) {
            return None;
        }
        let [own_age, their_age] = match (self.first.get(name), other.first.get(name)) {
            (Some((_, own)), Some((_, theirs))) => [*own, *theirs],
            // What is absent has no age: a missed addition looks like the other's missed removal.
            _ => [self.unchanged_seconds, other.unchanged_seconds],
        };
        (own_age >= their_age).then(|| other.first.get(name).map_or(their_age, |(_, age)| *age))
    }
}

impl Arrears {
    fn add(&mut self, kind: &str, owed: BTreeMap<&str, f64>) {
        self.resources += owed.len();
        self.seconds = owed.values().copied().fold(self.seconds, f64::max);
        let room = MOST_EXAMPLES - self.examples.len();
        self.examples.extend(owed.keys().take(room).map(|name| format!("{kind} {name}")));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The one resource's version at each look, and its age at the first. `-` stands for absent.
    fn looks(first: &str, second: &str, age: f64) -> Looks {
        let look = |version: &str| {
            Versions::from_iter((version != "-").then(|| ("web".into(), (version.into(), age))))
        };
        Looks { first: look(first), second: look(second), unchanged_seconds: age }
    }

    fn behind(pair: [Looks; 2]) -> [Option<f64>; 2] {
        [0, 1].map(|own| owed(&pair[own], pair.iter()).get("web").copied())
    }

    #[test]
    fn a_change_on_its_way_is_no_difference() {
        for pair in [
            [looks("1", "2", 90.0), looks("2", "2", 0.01)],
            [looks("1", "3", 90.0), looks("2", "2", 0.01)],
            [looks("1", "3", 0.5), looks("2", "4", 0.01)],
            [looks("-", "1", 90.0), looks("1", "1", 0.01)],
            [looks("1", "-", 90.0), looks("-", "-", 0.01)],
            [looks("1", "1", 90.0), looks("1", "2", 90.0)],
        ] {
            assert_eq!(behind(pair), [None, None]);
        }
    }

    #[test]
    fn the_replica_that_keeps_the_older_state_is_behind() {
        for pair in [
            [looks("1", "1", 90.0), looks("2", "2", 8.0)],
            [looks("1", "1", 90.0), looks("7", "9", 8.0)],
            [looks("-", "-", 90.0), looks("1", "1", 8.0)],
            [looks("1", "1", 90.0), looks("-", "-", 8.0)],
        ] {
            assert_eq!(behind(pair), [Some(10.0), None]);
        }
    }
}
