//! A child process with a log file.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

use crate::{Lab, eventually};

/// A running program, killed when this is dropped.
#[derive(Debug)]
pub struct Process {
    name: String,
    child: Mutex<Child>,
    log: PathBuf,
}

/// How a program ended.
#[derive(Debug)]
pub struct Finished {
    /// Its exit status.
    pub status: ExitStatus,
    /// Its standard output and standard error, interleaved.
    pub log: String,
}

impl Lab {
    /// Starts any program in the lab. Its output goes to a log that is shown on failure.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Result<Process> {
        self.spawn_reading(name, command, Stdio::null())
    }

    pub(crate) fn spawn_reading(
        &self,
        name: &str,
        command: &mut Command,
        input: Stdio,
    ) -> Result<Process> {
        let log = self.fresh_path(&format!("{name}.log"));
        // Envoy opens /dev/stdout again for its access log: both writers must append.
        let file = File::options().create(true).append(true).open(&log)?;
        // Where the tests run in a pod, it names a Node that no lab has.
        if command.get_envs().all(|(name, _)| name != "NODE_NAME") {
            command.env_remove("NODE_NAME");
        }
        let child = command.stdin(input).stdout(file.try_clone()?).stderr(file).spawn();
        let child =
            child.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Process { name: name.to_owned(), child: Mutex::new(child), log })
    }
}

impl Process {
    /// Its id, which is valid under `/proc` inside the lab.
    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    /// Everything that it has printed.
    pub fn log(&self) -> String {
        read_lossy(&self.log)
    }

    /// Waits for a line of its log that contains `text`, and returns that line.
    pub async fn logged(&self, text: &str) -> Result<String> {
        self.until(&format!("logs {text:?}"), async || {
            let log = self.log();
            log.lines().find(|line| line.contains(text)).map(Into::into).context("no such line")
        })
        .await
    }

    /// Whether it has yet to exit.
    pub fn is_running(&self) -> bool {
        self.exit_status().is_none()
    }

    /// Sends it a signal, such as `Signal::STOP` to freeze it.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        let mut child = self.child.lock();
        // Once it has been reaped, its id may be another's.
        ensure!(child.try_wait()?.is_none(), "{} has already exited", self.name);
        Ok(kill_process(Pid::from_child(&child), signal)?)
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn terminate(&self) -> Result<Finished> {
        self.signal(Signal::TERM)?;
        self.wait().await
    }

    /// Sends SIGKILL and waits for the exit.
    pub async fn kill(&self) -> Result<Finished> {
        self.signal(Signal::KILL)?;
        self.wait().await
    }

    /// Waits for it to exit.
    pub async fn wait(&self) -> Result<Finished> {
        let what = format!("{} exits", self.name);
        let status = eventually(&what, async || self.exit_status().context("it runs")).await?;
        Ok(Finished { status, log: self.log() })
    }

    /// Like [`eventually`], but gives up as soon as the process exits.
    pub async fn until<T>(
        &self,
        what: &str,
        mut check: impl AsyncFnMut() -> Result<T>,
    ) -> Result<T> {
        let what = format!("{} {what}", self.name);
        let outcome = eventually(&what, async || {
            let exited = self.exit_status();
            match (check().await, exited) {
                (Ok(value), _) => Ok(Ok(value)),
                (Err(_), Some(status)) => Ok(Err(status)),
                (Err(error), None) => Err(error),
            }
        });
        match outcome.await? {
            Ok(value) => Ok(value),
            Err(status) => {
                bail!("waited until {what}, but it ended ({status}):\n{}", tail(&self.log, 5))
            }
        }
    }

    fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().ok().flatten()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let child = self.child.get_mut();
        let _ = child.kill();
        let _ = child.wait();
    }
}

fn read_lossy(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The last lines of a file, each cut to a readable length.
pub(crate) fn tail(path: &Path, lines: usize) -> String {
    let text = read_lossy(path);
    let mut last: Vec<String> =
        text.lines().rev().take(lines).map(|line| line.chars().take(600).collect()).collect();
    last.reverse();
    last.join("\n")
}
