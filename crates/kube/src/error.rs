//! What stops Isoline from using a cluster. Anything that may pass is retried instead.

use std::path::PathBuf;

/// A mistake that no retry can mend. Displays as one line that says what to do.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The kubeconfig is missing or unusable.
    #[error(
        "cannot use the kubeconfig {}: {cause}; name a working one with --kubeconfig, \
         or pass --incluster in a pod",
        path.display()
    )]
    Kubeconfig {
        /// The file.
        path: PathBuf,
        /// What is wrong with it. Never quotes a credential.
        cause: String,
    },
    /// The pod's service account is missing or unusable.
    #[error(
        "cannot use the pod's service account: {cause}; mount its token, \
         or pass --kubeconfig in place of --incluster outside a cluster"
    )]
    InCluster {
        /// What is wrong with it.
        cause: String,
    },
    /// An option has a value that cannot work.
    #[error("{flag} {rule}")]
    Option {
        /// The flag that sets it.
        flag: &'static str,
        /// What its value must be.
        rule: String,
    },
    /// A background task panicked, which is a bug.
    #[error("a task that talks to the cluster failed: {0}")]
    Task(#[from] tokio::task::JoinError),
}
