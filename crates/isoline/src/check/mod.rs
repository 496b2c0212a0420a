//! `isoline check`.
//!
//! ```text
//! World + Inventory ─┬─▶ written, probe, shadows, certificates ─▶ Findings ─▶ locate ─┐
//!                    └─▶ contour, memory ─────────────────────────────────────────────┴─▶ Report
//! ```
//!
//! The compiler judges. What is here finds its verdicts in the files, and adds what no status tells.

mod annotations;
mod certificates;
mod contour;
mod excerpt;
mod finding;
mod ingresses;
mod inventory;
mod lack;
mod locate;
mod memory;
mod print;
mod probe;
mod references;
mod report;
mod shadows;
mod spelling;
mod usage;
mod written;

use std::path::PathBuf;
use std::process::ExitCode;

use self::inventory::Inventory;
use self::references::Allowance;
use self::report::{Migration, Report};
use crate::terminal::{Output, PrintError, Progress};
use crate::world::{self, Flags, Sighting, World};

const EXAMPLES: &str = "\
Examples:
  isoline check routes/
  isoline check routes/ -c contour.yaml --strict -o json
  helm template shop chart/ | isoline check - -n shop --allow-missing Secret
  isoline check --cluster -c contour.yaml

Exit code: 0 if there is no error, 1 if there is one, 2 if some input cannot be read.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files or folders of manifests; `-` is standard input
    #[arg(
        value_name = "PATH",
        required_unless_present_any = ["cluster", "from"],
        conflicts_with_all = ["kubeconfig", "incluster"]
    )]
    paths: Vec<PathBuf>,

    /// Check a cluster, writing nothing to it; implies --migration
    #[arg(long, conflicts_with_all = ["paths", "from", "namespace"])]
    cluster: bool,

    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["paths", "from", "incluster"])]
    context: Option<String>,

    /// Also list what Contour does otherwise, and estimate memory
    #[arg(long)]
    migration: bool,

    /// Exit with 1 on a warning too
    #[arg(long)]
    strict: bool,

    /// What exists elsewhere, as in `Secret`, `Service/web` or `all`. May be repeated
    #[arg(long, value_name = "KIND[/NAME]", value_delimiter = ',')]
    allow_missing: Vec<Allowance>,

    /// The namespace of objects that name none [default: default]
    #[arg(short, long)]
    namespace: Option<String>,

    /// Warn of certificates that expire within this many days
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    expiry_days: u16,

    /// How the answer is written
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Output,

    #[command(flatten)]
    flags: Flags,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    World(#[from] world::Error),
    #[error("name the manifests to check, or pass --cluster")]
    NoInput,
    #[error("cannot make a stand-in for a missing Secret: {0}")]
    StandIn(#[from] isoline_pki::gateway::Error),
    #[error(transparent)]
    Print(#[from] PrintError),
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    let report = match examine(&args).await {
        Ok(report) => report,
        Err(error) if args.output == Output::Json => Report::of_failure(&error),
        Err(error) => return Err(error),
    };
    args.output.print(&report, |screen| print::report(&report, screen))?;
    Ok(report.result.exit_code())
}

async fn examine(args: &Args) -> Result<Report, Error> {
    let progress = Progress::start("Reading");
    let (mut world, inventory) = read(args, &progress).await?;
    progress.set(format_args!("Checking {} objects", inventory.len()));
    // Before the probe, which changes the world.
    let migration = (args.cluster || args.migration).then(|| Migration {
        differences: contour::differences(&world, &inventory),
        memory: memory::estimate(&world),
    });
    let heard = probe::run(&mut world, &inventory)?;
    let mut findings = written::findings(&world, &inventory);
    findings.extend(references::findings(&world, &inventory, heard.lacks, &args.allow_missing));
    findings.extend(probe::findings(&inventory, heard.faults));
    findings.extend(shadows::findings(&world, &inventory));
    findings.extend(ingresses::findings(&inventory));
    findings.extend(certificates::findings(&world, &inventory, args.expiry_days));
    findings.extend(annotations::findings(&world, &inventory));
    Ok(Report::new(&world, &inventory, findings, migration, args.strict))
}

async fn read(args: &Args, progress: &Progress) -> Result<(World, Inventory), Error> {
    let mut config = args.flags.load(args.context.as_deref()).await?;
    config.from.extend(args.paths.iter().cloned());
    if config.from.is_empty() && !args.cluster {
        return Err(Error::NoInput);
    }
    let mut inventory = Inventory::new(config.compile.clone());
    let mut witness = |sighting: Sighting<'_>| {
        inventory.note(&sighting);
        progress.set(format_args!("Reading: {} objects so far", inventory.len()));
    };
    let namespace = args.namespace.as_deref().map(Into::into);
    let options = world::Options { lenient: true, namespace };
    let world = World::read(config, &options, &mut witness).await?;
    Ok((world, inventory))
}
