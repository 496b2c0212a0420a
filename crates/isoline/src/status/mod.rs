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

use self::agreement::Arrears;
use self::report::{Envoy, Report, count, span};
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
struct Member {
    name: String,
    terminating: bool,
    /// Why it gave no answer.
    error: Option<String>,
    behind: Option<Arrears>,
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
    for (index, outcome) in compare_installations(replicas, &members).await {
        match outcome {
            Ok(arrears) => members[index].behind = arrears,
            Err(cause) => members[index].error = Some(cause.to_string()),
        }
    }
    let envoys = members.iter().flat_map(Member::envoys);
    let problems =
        members.iter().flat_map(Member::problems).chain(envoys.flat_map(Envoy::problems));
    Ok(Status {
        agree: members.iter().all(|member| member.behind.is_none()),
        problems: problems.collect(),
        replicas: members,
    })
}

/// By the index of each member that has read every object.
async fn compare_installations(
    replicas: &[Replica],
    members: &[Member],
) -> impl Iterator<Item = (usize, Result<Option<Arrears>, RequestError>)> + use<> {
    let mut installations = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for (index, (replica, member)) in replicas.iter().zip(members).enumerate() {
        if let Some(report) = member.report.as_ref().filter(|it| !it.holdings.is_empty()) {
            let namespace = replica.pod().map(|pod| &pod.namespace);
            let (indexes, peers) =
                installations.entry((namespace, &report.installation)).or_default();
            indexes.push(index);
            peers.push((replica, report));
        }
    }
    let compare = async |(indexes, peers): (Vec<usize>, Vec<_>)| {
        indexes.into_iter().zip(agreement::compare(&peers).await)
    };
    join_all(installations.into_values().map(compare)).await.into_iter().flatten()
}

impl Member {
    fn new((replica, answer): (&Replica, Result<Report, RequestError>)) -> Self {
        Self {
            name: replica.name.clone(),
            terminating: replica.is_terminating(),
            error: answer.as_ref().err().map(ToString::to_string),
            behind: None,
            report: answer.ok(),
        }
    }

    fn envoys(&self) -> &[Envoy] {
        self.report.as_ref().map_or(&[], |report| &report.envoys)
    }

    /// A replica on its way out may well be silent or unready.
    fn problems(&self) -> impl Iterator<Item = String> {
        let stays = !self.terminating;
        let silence =
            self.error.as_ref().filter(|_| stays).map(|it| format!("gives no answer: {it}"));
        let arrears = self.behind.as_ref().map(|Arrears { resources, seconds, examples }| {
            let (time, owed) = (span(*seconds), count(*resources, "resource"));
            format!("is {time} behind the others in {owed}, such as {}", examples.join(", "))
        });
        let watches = self.report.as_ref().and_then(Report::watch_lag);
        let watches =
            watches.map(|age| format!("is lagging: a watch has been silent for {}", span(age)));
        let unready =
            self.report.as_ref().filter(|it| stays && !it.ready).map(|report| {
                match report.holdings.is_empty() {
                    true => "has not read every object yet".to_owned(),
                    false => "takes no Envoys".to_owned(),
                }
            });
        let all = [silence, arrears, watches, unready].into_iter().flatten();
        all.map(|what| format!("Replica {} {what}.", self.name))
    }
}
