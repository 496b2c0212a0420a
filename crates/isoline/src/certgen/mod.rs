//! `isoline certgen`: makes the certificates for the xDS connection.

mod renew;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use isoline_kube::{Access, NewSecret, SecretsError, Stored, VisitError, store_secrets};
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
    /// Keep a CA in the cluster too, and replace only what is missing or old. Run this daily
    #[arg(long, requires = "kube", conflicts_with_all = ["pem", "yaml", "overwrite", "secrets_format"])]
    renew: bool,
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

impl Args {
    fn days(&self) -> u32 {
        if self.certificate_lifetime == 0 { DEFAULT_DAYS } else { self.certificate_lifetime }
    }

    fn access(&self) -> Access {
        match &self.kubeconfig {
            _ if self.incluster => Access::InCluster,
            Some(path) => Access::Kubeconfig(path.clone()),
            None => {
                Access::Kubeconfig(std::env::home_dir().unwrap_or_default().join(".kube/config"))
            }
        }
    }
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
    /// Reading the Secrets to renew failed.
    #[error(transparent)]
    Read(#[from] VisitError),
    /// The API server's answer is not a Secret.
    #[error("the API server's answer for secret/{0} is not a Secret")]
    Garbled(String),
    /// The stored CA cannot sign.
    #[error("cannot use the CA in secret/{0}: {1}; delete that Secret to start with a new CA")]
    Authority(String, #[source] isoline_pki::gateway::Error),
    /// A Secret appeared between the read and the write.
    #[error("another run has just made secret/{0}: run this again")]
    Overtaken(String),
    /// The lifetime is too long for a stored CA.
    #[error("with --renew, --certificate-lifetime is at most {0} days")]
    OutlivesCa(u32),
}

/// Makes one set of certificates and delivers it to every output asked for.
pub async fn run(args: Args) -> Result<(), Error> {
    if args.renew && args.kube {
        return renew::run(&args).await;
    }
    let certificates = Certificates::generate(&args.namespace, args.days(), SystemTime::now())?;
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
    let outcomes = store_secrets(args.access(), &secrets, args.overwrite).await?;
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
