//! An answer from the running replicas, which may not all give the same.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use futures_util::future::join_all;
use isoline_explain::{Dissent, Explanation, Question};

use super::Error;
use crate::replicas;
use crate::terminal::Progress;

pub const HEADING: &str = "Which replicas are asked";

/// Those of `isoline status`, but for `--kubeconfig`, which the command has already.
pub struct Flags(pub replicas::Flags);

impl Args for Flags {
    fn augment_args(command: Command) -> Command {
        let all = replicas::Flags::augment_args(Command::new("replicas"));
        let own = all.get_arguments().filter(|flag| flag.get_id() != "kubeconfig");
        command.args(own.map(|flag| flag.clone().help_heading(HEADING)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(replicas::Flags {
            replica: matches.get_many("replica").into_iter().flatten().cloned().collect(),
            kubeconfig: matches.get_one::<String>("kubeconfig").map(PathBuf::from),
            context: matches.get_one("context").cloned(),
            namespace: matches.get_one("namespace").cloned(),
            selector: matches.get_one("selector").cloned(),
            debug_port: matches.get_one("debug_port").copied(),
            timeout: matches.get_one("timeout").copied().unwrap_or_default(),
        }))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

pub async fn explain(flags: &Flags, question: &Question) -> Result<Explanation, Error> {
    let _progress = Progress::start("Asking the replicas");
    let (replicas, path) = (flags.0.find().await?, path(question));
    let replies = join_all(replicas.iter().map(|replica| replica.json::<Explanation>(&path))).await;
    let (mut answers, mut silences) = (Vec::new(), Vec::new());
    for (replica, reply) in replicas.iter().zip(replies) {
        match reply {
            Ok(answer) => answers.push((replica.name.clone(), answer)),
            Err(cause) => {
                silences.push(format!("replica {} gave no answer: {cause}", replica.name))
            }
        }
    }
    let mut answer = reconcile(answers).ok_or_else(|| Error::Unanswered(silences.join("; ")))?;
    answer.notes.extend(silences.iter().map(|silence| format!("The {silence}.")));
    Ok(answer)
}

fn path(Question { url, method, headers, gateway }: &Question) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.extend_pairs([("url", url), ("method", method), ("gateway", gateway)]);
    query.extend_pairs(headers.iter().map(|header| ("header", header)));
    format!("/debug/explain?{}", query.finish())
}

/// The answer of the most replicas, with what the others say and what any Envoy has rejected.
fn reconcile(mut answers: Vec<(String, Explanation)>) -> Option<Explanation> {
    let votes =
        |answer| answers.iter().filter(|(_, other)| difference(answer, other).is_none()).count();
    // Of two that differ, the one that fails is what the user came for.
    let rank = |answer| (Reverse(votes(answer)), Explanation::is_served(answer));
    let best = (0..answers.len()).min_by_key(|&index| rank(&answers[index].1))?;
    let (name, mut answer) = answers.remove(best);
    answer.replicas.push(name);
    for (name, other) in answers {
        match difference(&answer, &other) {
            Some(difference) => answer.dissent.push(Dissent { replica: name, difference }),
            None => answer.replicas.push(name),
        }
        other.rejections.into_iter().for_each(|rejection| answer.note_rejection(rejection));
    }
    Some(answer)
}

/// What `other` says that `answer` does not, if they would treat the request differently.
fn difference(answer: &Explanation, other: &Explanation) -> Option<String> {
    let pods = |answer: &Explanation| -> BTreeSet<String> {
        answer.backends.iter().flat_map(|backend| backend.addresses.clone()).collect()
    };
    let (usual, own) = (pods(answer), pods(other));
    let shares = |answer: &Explanation| -> Vec<_> {
        answer.backends.iter().map(|it| (it.cluster.clone(), it.percent)).collect()
    };
    if (answer.outcome, answer.status, &answer.route, shares(answer))
        != (other.outcome, other.status, &other.route, shares(other))
    {
        let status = other.status.map(|status| format!("{status}: ")).unwrap_or_default();
        Some(status + &other.summary)
    } else if usual != own {
        let list = |verb, addresses: Vec<String>| {
            (!addresses.is_empty()).then(|| format!("{verb} {}", super::text::some(&addresses)))
        };
        let extra = list("has", own.difference(&usual).cloned().collect());
        let missing = list("lacks", usual.difference(&own).cloned().collect());
        Some(format!("It {}.", extra.into_iter().chain(missing).collect::<Vec<_>>().join(", and ")))
    } else if (&answer.tls, &answer.policies) != (&other.tls, &other.policies) {
        Some("It has another certificate, or other policies.".into())
    } else {
        None
    }
}
