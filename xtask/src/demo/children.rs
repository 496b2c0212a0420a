//! The demo's processes and its temporary folder, all gone when it ends.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// The folder holds a socket, whose path must fit in 108 bytes.
const LONGEST_TEMP_DIR: usize = 60;

pub struct Children {
    running: Vec<(&'static str, Child)>,
    dir: PathBuf,
    interrupted: Arc<AtomicBool>,
}

impl Children {
    /// From here on, Ctrl-C ends [`watch_until`](Self::watch_until) rather than this process.
    pub fn new() -> Result<Self> {
        let interrupted = Arc::<AtomicBool>::default();
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, interrupted.clone())?;
        }
        let parent = Some(env::temp_dir()).filter(|dir| dir.as_os_str().len() <= LONGEST_TEMP_DIR);
        let unique = format!("{}-{}", process::id(), std::time::UNIX_EPOCH.elapsed()?.as_micros());
        let dir = parent.unwrap_or_else(|| "/tmp".into()).join(format!("demo-{unique}"));
        let created = fs::DirBuilder::new().mode(0o700).create(&dir);
        created.with_context(|| format!("cannot create {}", dir.display()))?;
        Ok(Self { running: Vec::new(), dir, interrupted })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn spawn(&mut self, name: &'static str, command: &mut Command) -> Result<()> {
        let child = command.stdin(Stdio::null()).spawn();
        self.running.push((name, child.with_context(|| format!("cannot start {name}"))?));
        Ok(())
    }

    /// Returns true once `done`, or false on Ctrl-C. A child's exit is an error.
    pub fn watch_until(&mut self, done: impl Fn() -> bool) -> Result<bool> {
        loop {
            let mut exits = self.running.iter_mut();
            let exit = exits.find_map(|(name, child)| Some((name, child.try_wait().ok()??)));
            // Ctrl-C reaches the children too, so it is looked at after their exits.
            thread::sleep(Duration::from_millis(50));
            if self.interrupted.load(Ordering::Relaxed) {
                return Ok(false);
            }
            if let Some((name, status)) = exit {
                bail!("{name} stopped ({status}); its message is above");
            }
            if done() {
                return Ok(true);
            }
        }
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        for (_, child) in self.running.iter_mut().rev() {
            let _ = child.kill();
            let _ = child.wait();
        }
        let _ = fs::remove_dir_all(&self.dir);
    }
}
