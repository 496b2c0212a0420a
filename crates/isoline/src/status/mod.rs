//! `isoline status`.

mod agreement;
mod follow;
pub mod report;
mod text;

use std::collections::BTreeMap;
use std::process::ExitCode;

use futures_util::future::join_all;
use isoline_base::Key;
use serde::Serialize;

use self::agreement::Difference;
use self::report::{Envoy, Report};
use crate::replicas::{self, Replica, RequestError};
use crate::terminal::{Output, PrintError, Progress};

const EXAMPLES: &str = "\
Examples:
  isoline status
  isoline status --namespace projectcontour -o json
  isoline status --watch shop/web
  isoline status --replica http://127.0.0.1:6060

Exits with 0 if all is well, 1 if something is behind, rejected or silent, and 2 if no replica answers.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Follow the objects of this name, from each event to each Envoy's answer, until interrupted.
    #[arg(short, long, value_name = "NAMESPACE/NAME", value_parser = parse_key)]
    watch: Option<Key>,
    /// How the answer is printed.
    #[arg(short, long, value_enum, default_value_t)]
    output: Output,
    #[command(flatten)]
    replicas: replicas::Flags,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Replicas(#[from] replicas::Error),
    #[error("no replica answers: {}", .0.join("; "))]
    Unanswered(Vec<String>),
    #[error("no replica is left to watch")]
    AllGone,
    #[error(transparent)]
    Print(#[from] PrintError),
}

/// What `-o json` prints.
#[derive(Serialize)]
struct Status {
    /// Whether those that answered serve the same.
    agree: bool,
    problems: Vec<String>,
    replicas: Vec<Member>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Member {
    name: String,
    terminating: bool,
    /// Why it gave no answer.
    error: Option<String>,
    /// How many other replicas it was held against.
    compared_with: usize,
    difference: Option<Difference>,
    #[serde(flatten)]
    report: Option<Report>,
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    let progress = Progress::start("Asking the replicas");
    let replicas = args.replicas.find().await?;
    if let Some(object) = &args.watch {
        drop(progress);
        return follow::run(&replicas, object, args.output).await.map(|()| ExitCode::SUCCESS);
    }
    let status = survey(&replicas).await?;
    drop(progress);
    args.output.print(&status, |screen| text::describe(&status, screen))?;
    Ok(if status.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Reads `NAMESPACE/NAME`.
pub fn parse_key(text: &str) -> Result<Key, &'static str> {
    let is_name = |name: &str| !name.is_empty() && !name.contains('/');
    let parts =
        text.split_once('/').filter(|(namespace, name)| is_name(namespace) && is_name(name));
    parts.map(|(namespace, name)| Key::new(namespace, name)).ok_or("expected NAMESPACE/NAME")
}

async fn survey(replicas: &[Replica]) -> Result<Status, Error> {
    let reports = join_all(replicas.iter().map(|replica| replica.json("/debug/status"))).await;
    let mut members: Vec<_> = replicas.iter().zip(reports).map(Member::new).collect();
    if members.iter().all(|member| member.report.is_none()) {
        let causes =
            members.into_iter().filter_map(|it| Some(format!("{}: {}", it.name, it.error?)));
        return Err(Error::Unanswered(causes.collect()));
    }
    for (indexes, outcomes) in compare_installations(replicas, &members).await {
        let others = outcomes.iter().flatten().count().saturating_sub(1);
        for (index, outcome) in indexes.into_iter().zip(outcomes) {
            let member = &mut members[index];
            match outcome {
                Ok(difference) => (member.difference, member.compared_with) = (difference, others),
                Err(cause) => member.error = Some(cause.to_string()),
            }
        }
    }
    let envoys = members.iter().flat_map(Member::envoys);
    let problems =
        members.iter().flat_map(Member::problems).chain(envoys.flat_map(Envoy::problems));
    Ok(Status {
        agree: members.iter().all(|member| member.difference.is_none()),
        problems: problems.collect(),
        replicas: members,
    })
}

/// Each installation's members, by index, with their outcomes. Those still starting are left out.
async fn compare_installations(
    replicas: &[Replica],
    members: &[Member],
) -> Vec<(Vec<usize>, Vec<Result<Option<Difference>, RequestError>>)> {
    let mut installations = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for (index, (replica, member)) in replicas.iter().zip(members).enumerate() {
        if let Some(report) = member.report.as_ref().filter(|it| !it.holdings.is_empty()) {
            let namespace = || replica.pod().map(|pod| &*pod.namespace);
            let name = report.installation.as_deref().or_else(namespace);
            let (indexes, peers) = installations.entry(name).or_default();
            indexes.push(index);
            peers.push((replica, report));
        }
    }
    let compare = async |(indexes, peers): (_, Vec<_>)| (indexes, agreement::compare(&peers).await);
    join_all(installations.into_values().map(compare)).await
}

impl Member {
    fn new((replica, answer): (&Replica, Result<Report, RequestError>)) -> Self {
        Self {
            name: replica.name.clone(),
            terminating: replica.is_terminating(),
            error: answer.as_ref().err().map(ToString::to_string),
            compared_with: 0,
            difference: None,
            report: answer.ok(),
        }
    }

    fn envoys(&self) -> &[Envoy] {
        self.report.as_ref().map_or(&[], |report| &report.envoys)
    }

    /// A replica on its way out may well be silent or unready.
    fn problems(&self) -> impl Iterator<Item = String> {
        let silence = self.error.iter().map(|cause| format!("gives no answer: {cause}"));
        let own = silence.chain(self.report.iter().flat_map(Report::problems));
        let all = self
            .difference
            .iter()
            .map(Difference::describe)
            .chain(own.filter(|_| !self.terminating));
        all.map(|what| format!("Replica {} {what}.", self.name))
    }
}
