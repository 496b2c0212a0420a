//! `isoline explain`.

mod live;
mod offline;
mod text;

use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgGroup};
use isoline_explain::Question;

pub use self::text::describe;
use crate::terminal::{Output, PrintError};
use crate::{replicas, world};

const EXAMPLES: &str = "\
Examples:
  isoline explain https://shop.example/cart
  isoline explain -X POST -H 'x-canary: yes' shop.example/cart --from manifests/
  isoline explain tcp://db.example:5432 --cluster --gateway data/edge -o json

It asks every running replica that the kubeconfig leads to, unless --from or --cluster is given.
Exits with 0 if the request is served, 1 if it is not, and 2 if there is no answer.";

const NAMESPACE: &str = "Where to look for them; with --from, that of objects which name none";
const COMPILED: &str = "compiled";
const LIVE: [&str; 4] = ["replica", "selector", "debug_port", "timeout"];

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_args = only_when_compiled)]
#[command(mut_arg("context", |flag| flag.conflicts_with("from")))]
#[command(mut_arg("namespace", |flag| flag.help(NAMESPACE)))]
#[command(group = ArgGroup::new(COMPILED).args(["from", "cluster"]).conflicts_with_all(LIVE))]
pub struct Args {
    /// Such as https://shop.example/cart?id=1, or tcp://db.example:5432.
    url: String,
    /// The method [default: GET].
    #[arg(short = 'X', long = "request", value_name = "METHOD")]
    method: Option<String>,
    /// A header, as `Name: value`. May be repeated.
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    headers: Vec<String>,
    /// Makes the method HEAD.
    #[arg(short = 'I', long)]
    head: bool,
    /// Makes the method POST. No route looks at the data.
    #[arg(short, long)]
    data: Option<String>,
    /// The `User-Agent` header.
    #[arg(short = 'A', long, value_name = "NAME", hide = true)]
    user_agent: Option<String>,
    /// These of curl's do not change the request, so that its command line can be pasted.
    #[arg(short = 'k', short_aliases = ['s', 'S', 'v', 'i', 'L', 'f'], action = ArgAction::Count, hide = true)]
    _curl: u8,
    /// `default` or a Gateway's NAMESPACE/NAME [default: whichever serves the host].
    #[arg(long)]
    gateway: Option<String>,
    /// How the answer is printed.
    #[arg(short, long, value_enum, default_value_t)]
    output: Output,
    /// Read the cluster and compile it here, as before a migration.
    #[arg(long, conflicts_with = "namespace")]
    cluster: bool,
    #[command(flatten)]
    live: live::Flags,
    #[command(flatten)]
    world: world::Flags,
}

/// A running replica has settings of its own, and would ignore these in silence.
fn only_when_compiled(flag: Arg) -> Arg {
    let is_setting = flag.get_help_heading().is_some_and(|heading| heading != live::HEADING)
        && !["from", "kubeconfig"].contains(&flag.get_id().as_str());
    // A variable may be set for other reasons.
    if is_setting && flag.get_env().is_none() { flag.requires(COMPILED) } else { flag }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Question(#[from] isoline_explain::Error),
    #[error(transparent)]
    World(#[from] world::Error),
    #[error("{0}; or compile the cluster's objects here with --cluster, or files with --from")]
    Replicas(#[from] replicas::Error),
    #[error("{0}")]
    Unanswered(String),
    #[error(transparent)]
    Print(#[from] PrintError),
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    let question = args.question();
    let request = question.parse()?;
    let replicas::Flags { context, namespace, .. } = &args.live.0;
    let config = args.world.load(context.as_deref()).await?;
    let answer = match args.cluster || !config.from.is_empty() {
        true => offline::explain(config, namespace.as_deref(), &request).await?,
        false => live::explain(&args.live, &question).await?,
    };
    args.output.print(&answer, |screen| describe(&answer, screen))?;
    Ok(if answer.is_served() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Args {
    fn question(&self) -> Question {
        let agent = self.user_agent.as_ref().map(|name| format!("User-Agent: {name}"));
        let implied = self.head.then_some("HEAD").or(self.data.as_ref().map(|_| "POST"));
        Question {
            url: self.url.clone(),
            method: self.method.as_deref().or(implied).unwrap_or_default().into(),
            headers: self.headers.iter().cloned().chain(agent).collect(),
            gateway: self.gateway.clone().unwrap_or_default(),
        }
    }
}
