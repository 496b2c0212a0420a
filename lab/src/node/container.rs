//! One run of a container: a process in the pod's network, with a root folder of its own.
//!
//! The root has this machine's `/usr` and libraries, the image's program and the pod's volumes. It
//! exists so that a volume can be mounted anywhere, and is no barrier against a hostile program.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;
use tokio::process::{Child, Command};

use super::environment::{Sources, Variables, expand};
use super::network::{NODE_ADDRESS, Sandbox};
use super::{Image, items, text};

const FROM_THE_MACHINE: [&str; 8] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/dev", "/proc", "/sys"];

/// Runs in a new mount namespace, with a table of mounts and then `unshare`'s arguments.
const ENTER: &str = r#"mount --no-mtab --all --fstab "$0"; exec unshare "$@""#;

/// Its processes are killed when this is dropped.
pub(super) struct Container {
    child: Child,
    pid: Pid,
    image: Image,
    variables: Variables,
}

/// Where a container runs.
pub(super) struct Site<'a> {
    pub sandbox: &'a Sandbox,
    pub volumes: &'a Path,
    pub root: PathBuf,
    pub log: &'a Path,
}

impl Container {
    pub fn start(sources: Sources<'_>, spec: &Value, site: &Site<'_>) -> Result<Self> {
        let reference = text(&spec["image"]);
        let image = sources.node.images.iter().find(|image| image.stands_for(reference));
        let image =
            image.with_context(|| format!("no program stands for the image {reference}"))?;
        let variables = sources.variables(spec)?;
        let mut words = Vec::new();
        if items(&spec["command"]).is_empty() {
            words.push(image.command.clone());
        }
        let given = items(&spec["command"]).iter().chain(items(&spec["args"]));
        words.extend(given.map(|word| expand(text(word), &variables)));

        let namespace = text(&sources.pod["metadata"]["namespace"]);
        let read_only = spec["securityContext"]["readOnlyRootFilesystem"] == true;
        let mut root = Root::create(&site.root, namespace, read_only)?;
        root.bind(&image.program, &format!("/image/{}", image.command), false)?;
        root.bind_volumes(spec, site.volumes)?;
        let folder = spec["workingDir"].as_str().unwrap_or("/");
        fs::create_dir_all(root.outside(folder))?;
        let table = site.root.with_extension("fstab");
        fs::write(&table, root.table)?;

        let log = File::options().create(true).append(true).open(site.log)?;
        let mut command = Command::new("nsenter");
        command.args(["--target", &site.sandbox.pid.to_string(), "--net"]);
        command.args(["unshare", "--mount", "sh", "-ec", ENTER]).arg(table);
        command.arg("--root").arg(&site.root).args(["--wd", folder]);
        run_inside(&mut command, image, &variables, words);
        command.stdout(log.try_clone()?).stderr(log).process_group(0);
        let child = command.spawn().context("cannot run nsenter; install util-linux")?;
        let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self { child, pid: pid.context("no process id")?, image: image.clone(), variables })
    }

    /// Runs a further command inside, and fails unless it succeeds.
    pub async fn exec(&self, words: &[Value]) -> Result<()> {
        let pid = self.pid.as_raw_pid();
        // Until then, the command would run on the machine's own files.
        let entered = Path::new(&format!("/proc/{pid}/root/image")).join(&self.image.command);
        ensure!(entered.exists(), "the container has not started");
        let mut command = Command::new("nsenter");
        command.args(["--target", &pid.to_string(), "--net", "--mount", "--root", "--wd"]);
        let words = words.iter().map(|word| text(word).into()).collect();
        run_inside(&mut command, &self.image, &self.variables, words);
        let output = command.output().await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn terminate(&mut self) {
        if self.exit_status().is_none() {
            let _ = kill_process(self.pid, Signal::TERM);
            let _ = self.child.wait().await;
        }
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        let _ = kill_process_group(self.pid, Signal::KILL);
    }
}

fn run_inside(command: &mut Command, image: &Image, variables: &Variables, mut words: Vec<String>) {
    if let Some(first) = words.first_mut()
        && first.rsplit('/').next() == Some(&image.command)
    {
        *first = format!("/image/{}", image.command);
    }
    command.args(["/usr/bin/env", "-i"]);
    command.args(variables.iter().map(|(name, value)| format!("{name}={value}"))).args(words);
    command.stdin(Stdio::null()).kill_on_drop(true);
}

/// A skeleton of folders, and the mounts that fill it in the container's namespace alone.
struct Root<'a> {
    path: &'a Path,
    table: String,
}

impl<'a> Root<'a> {
    fn create(path: &'a Path, namespace: &str, read_only: bool) -> Result<Self> {
        if path.exists() {
            fs::remove_dir_all(path)?;
        }
        let mut root = Self { path, table: String::new() };
        for folder in ["/etc", "/root", "/tmp"] {
            fs::create_dir_all(root.outside(folder))?;
        }
        if read_only {
            // First, so that it hides no other mount, and each of those keeps its own mode.
            root.bind(path, "/", true)?;
        }
        let search = format!("{namespace}.svc.cluster.local svc.cluster.local cluster.local");
        let resolver = format!("nameserver {NODE_ADDRESS}\nsearch {search}\noptions ndots:5\n");
        fs::write(root.outside("/etc/resolv.conf"), resolver)?;
        fs::write(root.outside("/etc/hosts"), "127.0.0.1 localhost\n")?;
        for folder in FROM_THE_MACHINE {
            match fs::read_link(folder) {
                Ok(target) => symlink(target, root.outside(folder))?,
                Err(_) if Path::new(folder).exists() => {
                    root.bind(folder.as_ref(), folder, false)?
                }
                Err(_) => {}
            }
        }
        Ok(root)
    }

    fn outside(&self, inside: &str) -> PathBuf {
        self.path.join(inside.trim_start_matches('/'))
    }

    fn bind_volumes(&mut self, container: &Value, volumes: &Path) -> Result<()> {
        let mut mounts: Vec<_> = items(&container["volumeMounts"]).iter().collect();
        // An outer mount would hide an inner one made before it.
        mounts.sort_by_key(|mount| text(&mount["mountPath"]));
        for mount in mounts {
            let mut source = volumes.join(text(&mount["name"]));
            source.extend(mount["subPath"].as_str());
            if !source.exists() {
                fs::create_dir_all(&source)?;
            }
            let target = text(&mount["mountPath"]);
            let shared = FROM_THE_MACHINE.iter().any(|it| Path::new(target).starts_with(it));
            ensure!(!shared, "the lab cannot mount a volume at {target}, which is the machine's");
            self.bind(&source, target, mount["readOnly"] == true)?;
        }
        Ok(())
    }

    fn bind(&mut self, source: &Path, inside: &str, read_only: bool) -> Result<()> {
        let source = source.canonicalize().with_context(|| source.display().to_string())?;
        let target = self.outside(inside);
        if source.is_dir() {
            fs::create_dir_all(&target)?;
        } else {
            fs::create_dir_all(target.parent().context("a mount needs a path")?)?;
            File::create(&target)?;
        }
        let [source, target] =
            [source, target].map(|it| it.to_string_lossy().replace(' ', r"\040"));
        let options = if read_only { "bind,ro,X-mount.mkdir" } else { "rbind,X-mount.mkdir" };
        Ok(writeln!(self.table, "{source} {target} none {options}")?)
    }
}
