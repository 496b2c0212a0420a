//! The `.tools` folder: an entry is either complete or absent.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Where the entry `name` is, or would be.
pub(crate) fn entry(name: &str) -> PathBuf {
    crate::project_root().join(".tools").join(name)
}

/// Creates the folder `target` unless it exists.
///
/// `fetch` works in an empty scratch folder and returns the part of it to keep. A lock makes a
/// second installer wait, and a rename keeps an interrupted one from leaving half an entry.
pub(crate) fn install(target: &Path, fetch: impl FnOnce(&Path) -> Result<PathBuf>) -> Result<()> {
    if target.exists() {
        return Ok(());
    }
    let store = target.parent().context("the tools folder has no parent")?;
    fs::create_dir_all(store).with_context(|| format!("cannot create {}", store.display()))?;
    let _lock = lock(&store.join("lock"))?;
    if target.exists() {
        return Ok(());
    }
    let scratch = store.join("scratch");
    if scratch.exists() {
        fs::remove_dir_all(&scratch)?;
    }
    fs::create_dir(&scratch)?;
    eprintln!("Installing {}", target.display());
    let outcome = fetch(&scratch).and_then(|keep| Ok(fs::rename(keep, target)?));
    let cleaned = fs::remove_dir_all(&scratch);
    outcome.and(cleaned.context("cannot remove the scratch folder"))
}

fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            eprintln!("Waiting for another installation to finish");
            file.lock()?;
        }
        Err(TryLockError::Error(error)) => return Err(error.into()),
    }
    Ok(file)
}

/// Runs a program with its progress on standard error.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command
        .stdin(Stdio::null())
        .stdout(std::io::stderr())
        .status()
        .with_context(|| format!("cannot run {program}; install it"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}

pub(crate) fn conda_client() -> Option<PathBuf> {
    ["micromamba", "mamba", "conda"].into_iter().find_map(crate::on_path)
}

/// Installs packages into a new prefix. The client checks each against the channel's SHA-256.
pub(crate) fn conda(client: &Path, scratch: &Path, packages: &[&str]) -> Result<PathBuf> {
    let prefix = scratch.join("prefix");
    run(Command::new(client)
        .args(["create", "--yes", "--override-channels", "--channel", "conda-forge"])
        .arg("--prefix")
        .arg(&prefix)
        .args(packages))?;
    Ok(prefix)
}

/// Fails unless the file has the pinned SHA-256.
pub(crate) fn verify(file: &Path, sha256: &str) -> Result<()> {
    let input = File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
    let output = Command::new("sha256sum")
        .stdin(input)
        .output()
        .context("cannot run sha256sum; install coreutils")?;
    let text = String::from_utf8_lossy(&output.stdout);
    let actual = text.split_whitespace().next().context("sha256sum printed nothing")?;
    ensure!(actual == sha256, "{} has SHA-256 {actual}, not the pinned {sha256}", file.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    fn fetch_abc(scratch: &Path) -> Result<PathBuf> {
        fs::create_dir(scratch.join("keep"))?;
        fs::write(scratch.join("keep/tool"), "abc")?;
        Ok(scratch.join("keep"))
    }

    #[test]
    fn concurrent_installers_fetch_once() {
        let store = tempfile::tempdir().unwrap();
        let target = store.path().join("tool-1");
        let fetches = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    install(&target, |scratch| {
                        fetches.fetch_add(1, Ordering::Relaxed);
                        fetch_abc(scratch)
                    })
                    .unwrap();
                    assert_eq!(fs::read(target.join("tool")).unwrap(), b"abc");
                });
            }
        });
        assert_eq!(fetches.into_inner(), 1);
    }

    #[test]
    fn only_the_pinned_content_is_installed() {
        let store = tempfile::tempdir().unwrap();
        let target = store.path().join("tool-1");
        let install_pinned = |sha256: &str| {
            install(&target, |scratch| {
                let keep = fetch_abc(scratch)?;
                verify(&keep.join("tool"), sha256)?;
                Ok(keep)
            })
        };
        let error = install_pinned("00").unwrap_err();
        assert!(error.to_string().contains("not the pinned 00"), "{error}");
        assert!(!target.exists());
        install_pinned("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad").unwrap();
        assert!(target.join("tool").exists());
    }
}
