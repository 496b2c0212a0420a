//! `isoline certgen`: makes the certificates for the xDS connection.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use isoline_kube::{Access, NewSecret, SecretsError, Stored, store_secrets};
use isoline_pki::certgen::{self, Certificates, Format, Secret};

const DEFAULT_DAYS: u32 = 365;

/// Make a CA, and certificates for both ends of the xDS connection
#[derive(clap::Args)]
#[group(id = "certgen")]
#[command(group = clap::ArgGroup::new("output").required(true).multiple(true))]
pub struct Args {
    /// The folder for --pem and --yaml
    #[arg(default_value = "certs")]
    dir: PathBuf,
    /// Store Secrets in the cluster
    #[arg(long, group = "output")]
    kube: bool,
    /// Write Secrets as YAML files
    #[arg(long, group = "output")]
    yaml: bool,
    /// Write PEM files
    #[arg(long, group = "output")]
    pem: bool,
    /// Reach the cluster with the pod's service account
    #[arg(long)]
    incluster: bool,
    /// Reach the cluster with this file [default: ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The namespace of the Secrets, also used in the certificates' names
    #[arg(long, env = "CONTOUR_NAMESPACE", default_value = "projectcontour")]
    namespace: String,
    /// Replace existing files and Secrets
    #[arg(long)]
    overwrite: bool,
    /// How long the certificates last; 0 is the default
    #[arg(long, value_name = "DAYS", default_value_t = DEFAULT_DAYS)]
    certificate_lifetime: u32,
    /// Where the CA's certificate goes
    #[arg(long, value_name = "FORMAT", default_value = "legacy")]
    secrets_format: SecretsFormat,
    /// Text to add to the name of each Secret
    #[arg(long, value_name = "SUFFIX", allow_hyphen_values = true)]
    secrets_name_suffix: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SecretsFormat {
    /// In a Secret of its own
    Legacy,
    /// Beside each key, as ca.crt
    Compact,
}

/// Why the certificates were not delivered.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Making them or writing files failed.
    #[error(transparent)]
    Certificates(#[from] certgen::Error),
    /// Storing them in the cluster failed.
    #[error(transparent)]
    Cluster(#[from] SecretsError),
    /// The files would not match what the cluster has.
    #[error(
        "the cluster keeps its Secrets, so the files just written belong to another CA: \
         pass --overwrite to replace both"
    )]
    Diverged,
}

/// Makes one set of certificates and delivers it to every output asked for.
pub async fn run(args: Args) -> Result<(), Error> {
    let days =
        if args.certificate_lifetime == 0 { DEFAULT_DAYS } else { args.certificate_lifetime };
    let certificates = Certificates::generate(&args.namespace, days, SystemTime::now())?;
    let format = match args.secrets_format {
        SecretsFormat::Legacy => Format::Legacy,
        SecretsFormat::Compact => Format::Compact,
    };
    let secrets =
        certificates.secrets(format, args.secrets_name_suffix.as_deref().unwrap_or(""))?;

    let mut files = Vec::new();
    if args.pem {
        files.extend(certificates.pem_files());
    }
    if args.yaml {
        files.extend(secrets.iter().map(Secret::yaml_file));
    }
    if !files.is_empty() {
        certgen::write(&args.dir, &files, args.overwrite)?;
    }
    for file in &files {
        say(&format!("{} written", args.dir.join(&file.name).display()));
    }
    if args.kube && store(&args, &secrets).await?.contains(&Stored::Kept) && !files.is_empty() {
        return Err(Error::Diverged);
    }
    Ok(())
}

async fn store(args: &Args, secrets: &[Secret<'_>]) -> Result<Vec<Stored>, SecretsError> {
    let access = match &args.kubeconfig {
        _ if args.incluster => Access::InCluster,
        Some(path) => Access::Kubeconfig(path.clone()),
        None => Access::Kubeconfig(std::env::home_dir().unwrap_or_default().join(".kube/config")),
    };
    let secrets: Vec<_> = secrets
        .iter()
        .map(|Secret { namespace, name, kind, data }| NewSecret {
            namespace,
            name,
            kind,
            labels: &[Secret::LABEL],
            data,
        })
        .collect();
    let outcomes = store_secrets(access, &secrets, args.overwrite).await?;
    for (secret, outcome) in secrets.iter().zip(&outcomes) {
        let verb = match outcome {
            Stored::Created => "created",
            Stored::Replaced => "updated",
            Stored::Kept => "already exists",
        };
        say(&format!("secret/{} {verb}", secret.name));
    }
    Ok(outcomes)
}

/// A closed pipe must not stop the work halfway.
fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}
