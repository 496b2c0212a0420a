//! Runs the current program again, inside new network, process and mount namespaces.
//!
//! The inner run is process 1 of its namespace, so the kernel kills every component when it ends.
//! It ends itself when its standard input closes, which the outer run's death brings about.

use std::ffi::OsString;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{env, io, thread};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tempfile::TempDir;

use crate::Lab;
use crate::process::tail;

/// Tells the inner run that it is one, and where its folder is.
const INNER_DIR: &str = "ISOLINE_LAB_INNER_DIR";
/// Tells the inner run of a flag for every `isoline serve`.
pub(crate) const SERVE_FLAG: &str = "ISOLINE_LAB_SERVE_FLAG";
/// Keeps the folder, with all logs, after the run.
const KEEP: &str = "ISOLINE_LAB_KEEP";
/// The file by which the inner run shows that it reached the end of the body.
const FINISHED: &str = "finished";
const TEST_LIMIT: Duration = Duration::from_secs(600);
/// A socket's path must fit in 108 bytes, file name included.
const LONGEST_TEMP_DIR: usize = 60;

/// Runs the body of a `#[test]` in a lab of its own. Call it once, as the whole test.
///
/// # Panics
///
/// With the components' logs, if the body fails or panics, or if no namespace can be made.
#[track_caller]
pub fn isolated(body: impl AsyncFnOnce(Lab) -> Result<()>) {
    isolated_with_each(&[""], body);
}

/// Like [`isolated`], but once for each of `flags`, which every `isoline serve` in that lab gets.
#[expect(clippy::panic, reason = "a panic is how a test fails")]
#[track_caller]
pub fn isolated_with_each(flags: &[&str], body: impl AsyncFnOnce(Lab) -> Result<()>) {
    let outcome = match env::var_os(INNER_DIR) {
        Some(dir) => inside(Path::new(&dir), async |lab| {
            tokio::time::timeout(TEST_LIMIT, body(lab)).await.context("the test hangs")?
        }),
        None => flags.iter().try_for_each(|flag| rerun_test(flag)),
    };
    if let Err(error) = outcome {
        panic!("{error:#}");
    }
}

/// Runs the body of a program's `main` in a lab, with the same arguments and output.
///
/// Whatever precedes the call runs twice, outside and inside; whatever follows, only outside.
pub fn isolated_main(body: impl AsyncFnOnce(Lab) -> Result<()>) -> Result<()> {
    if let Some(dir) = env::var_os(INNER_DIR) {
        let outcome = inside(Path::new(&dir), body);
        if let Err(error) = &outcome {
            eprintln!("error: {error:#}");
        }
        process::exit(outcome.is_err().into());
    }
    let dir = lab_dir()?;
    let mut command = unshare_self(dir.path())?;
    command.args(env::args_os().skip(1));
    supervise(command, dir.path()).inspect_err(|_| eprintln!("{}", component_logs(dir.path())))
}

fn rerun_test(serve_flag: &str) -> Result<()> {
    let thread = thread::current();
    let name = thread.name().context("call `isolated` on the test's own thread")?;
    let dir = lab_dir()?;
    let output_path = dir.path().join("output");
    let output = File::create(&output_path)?;
    let mut command = unshare_self(dir.path())?;
    command.args([name, "--exact", "--nocapture", "--quiet"]).env(SERVE_FLAG, serve_flag);
    command.stdout(output.try_clone()?).stderr(output);
    let outcome = supervise(command, dir.path());
    if outcome.is_err() {
        println!("{}", component_logs(dir.path()));
    }
    let output = fs::read(output_path)?;
    println!("---- {name} {serve_flag}, inside the lab\n{}", String::from_utf8_lossy(&output));
    outcome
}

fn lab_dir() -> Result<TempDir> {
    let short = |dir: &PathBuf| dir.is_absolute() && dir.as_os_str().len() <= LONGEST_TEMP_DIR;
    let parent = Some(env::temp_dir()).filter(short).unwrap_or_else(|| "/tmp".into());
    let keep = env::var_os(KEEP).is_some();
    let dir = tempfile::Builder::new().prefix("lab-").disable_cleanup(keep).tempdir_in(&parent);
    let dir = dir.with_context(|| format!("cannot create a folder in {}", parent.display()))?;
    if keep {
        eprintln!("keeping {}", dir.path().display());
    }
    Ok(dir)
}

/// The command that runs this program in new namespaces, within a user namespace if need be.
fn unshare_self(dir: &Path) -> Result<Command> {
    const NAMESPACES: [&str; 5] = ["--net", "--pid", "--mount-proc", "--fork", "--kill-child"];
    let mut refusal = String::new();
    for privilege in [None, Some("--map-root-user")] {
        let unshare = |program: OsString| {
            let mut command = Command::new("unshare");
            command.args(privilege).args(NAMESPACES).arg(program);
            command
        };
        let probe = unshare("true".into()).output();
        let probe = probe.context("cannot run unshare; the lab needs Linux with util-linux")?;
        if probe.status.success() {
            let mut command = unshare(env::current_exe()?.into());
            command.env(INNER_DIR, dir);
            return Ok(command);
        }
        refusal = String::from_utf8_lossy(&probe.stderr).trim().to_owned();
    }
    bail!("cannot create namespaces ({refusal}); allow unprivileged user namespaces or run as root")
}

fn supervise(mut command: Command, dir: &Path) -> Result<()> {
    let mut child = command.stdin(Stdio::piped()).spawn().context("cannot run unshare")?;
    // `wait` would close it.
    let _lifeline = child.stdin.take();
    let status = child.wait()?;
    ensure!(status.success(), "the run inside the lab failed ({status})");
    ensure!(dir.join(FINISHED).exists(), "the run inside the lab did not execute the body");
    Ok(())
}

fn component_logs(dir: &Path) -> String {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut logs: Vec<_> = entries.filter(|p| p.extension().is_some_and(|e| e == "log")).collect();
    logs.sort();
    logs.iter().fold(String::new(), |mut text, log| {
        let name = log.file_name().unwrap_or_default().display();
        let _ = writeln!(text, "---- the end of {name}\n{}", tail(log, 30));
        text
    })
}

fn inside(dir: &Path, body: impl AsyncFnOnce(Lab) -> Result<()>) -> Result<()> {
    set_up_network()?;
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let abandoned = dir.to_owned();
    thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        if env::var_os(KEEP).is_none() {
            let _ = fs::remove_dir_all(abandoned);
        }
        process::exit(1);
    });
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    runtime.block_on(body(Lab::new(dir)))?;
    runtime.shutdown_background();
    Ok(fs::write(dir.join(FINISHED), "")?)
}

fn set_up_network() -> Result<()> {
    // The variable alone proves nothing. Only in a new namespace is even loopback down.
    ensure!(
        process::id() == 1 && ip("-oneline link show up")?.is_empty(),
        "this is not a new namespace: unset {INNER_DIR}, and start one lab in each test"
    );
    ip("link set lo up")?;
    ip("route add local 10.244.0.0/16 dev lo")?;
    if Path::new("/proc/net/if_inet6").exists() {
        // Where IPv6 is switched off, only the tests that dial such an address should fail.
        let _ = ip("-6 route add local fd00:10:244::/64 dev lo");
    }
    Ok(())
}

pub(crate) fn ip_program() -> Result<PathBuf> {
    // Ordinary users often lack the system folders on their PATH.
    isoline_tools::on_path("ip")
        .or_else(|| ["/usr/sbin/ip", "/sbin/ip"].iter().map(PathBuf::from).find(|p| p.exists()))
        .context("cannot find ip; install iproute2")
}

pub(crate) fn ip(arguments: &str) -> Result<Vec<u8>> {
    let output = Command::new(ip_program()?).args(arguments.split(' ')).output()?;
    ensure!(output.status.success(), "ip {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}
