//! Each test here runs itself once more, in a role, to watch a lab fail from outside.

use std::process::{Command, Stdio};
use std::{env, fs, thread};

use isoline_lab::{Lab, Process, Result, ensure, eventually, isolated};

/// Holds the folder in which the watched run leaves its traces.
const WATCHED: &str = "ISOLINE_LAB_TEST_WATCHED";

fn this_test() -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.args([thread::current().name().unwrap_or_default(), "--exact"]);
    Ok(command)
}

/// Starts a process that holds a lock on the file `lock` for as long as it lives.
async fn lock_holder(lab: &Lab, traces: &str) -> Result<Process> {
    let script = "exec 9> lock; flock 9; echo holding | tee started; exec sleep 600";
    let holder =
        lab.spawn("holder", Command::new("sh").current_dir(traces).args(["-c", script]))?;
    holder.logged("holding").await?;
    Ok(holder)
}

#[test]
fn a_lab_has_only_its_own_routes() {
    isolated(async |_| {
        // The main table holds nothing but its heading.
        assert!(fs::read_to_string("/proc/net/route")?.lines().count() <= 1);
        assert_eq!(std::process::id(), 1);
        Ok(())
    });
}

#[test]
fn a_panic_fails_the_test_shows_the_logs_and_leaves_no_process() -> Result<()> {
    if let Ok(traces) = env::var(WATCHED) {
        isolated(async |lab| {
            std::mem::forget(lock_holder(&lab, &traces).await?);
            panic!("on purpose");
        });
        return Ok(());
    }
    let traces = tempfile::tempdir()?;
    let output = this_test()?.env(WATCHED, traces.path()).output()?;
    let text = String::from_utf8(output.stdout)?;
    assert!(!output.status.success());
    assert!(text.contains("on purpose") && text.contains("holder.log\nholding"), "{text}");
    Ok(fs::File::open(traces.path().join("lock"))?.try_lock()?)
}

#[test]
fn killing_the_test_leaves_no_process() -> Result<()> {
    if let Ok(traces) = env::var(WATCHED) {
        isolated(async |lab| {
            let _holder = lock_holder(&lab, &traces).await?;
            std::future::pending().await
        });
        return Ok(());
    }
    let traces = tempfile::tempdir()?;
    let mut test = this_test()?.env(WATCHED, traces.path()).stdout(Stdio::null()).spawn()?;
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        let started = async || Ok(fs::metadata(traces.path().join("started"))?);
        eventually("the holder starts", started).await?;
        let lock = fs::File::open(traces.path().join("lock"))?;
        ensure!(lock.try_lock().is_err(), "the holder holds nothing");
        test.kill()?;
        test.wait()?;
        eventually("the holder dies", async || Ok(lock.try_lock()?)).await
    })
}

#[test]
fn a_run_that_executes_no_test_fails() {
    let misnamed = thread::Builder::new().name("no_such_test".into());
    let panic = misnamed.spawn(|| isolated(async |_| Ok(()))).unwrap().join().unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("did not execute the body"));
}

#[test]
fn the_variable_alone_makes_no_lab() -> Result<()> {
    if env::var(WATCHED).is_ok() {
        isolated(async |_| Ok(()));
        return Ok(());
    }
    let dir = tempfile::tempdir()?;
    let mut test = this_test()?;
    let output = test.env(WATCHED, dir.path()).env("ISOLINE_LAB_INNER_DIR", dir.path()).output()?;
    assert!(!output.status.success());
    assert!(String::from_utf8(output.stdout)?.contains("this is not a new namespace"));
    Ok(())
}

#[test]
fn a_process_gets_no_node_name_but_the_one_that_its_test_gives() {
    isoline_lab::isolated(async |lab| {
        let mut command = std::process::Command::new("printenv");
        lab.spawn("unnamed", command.arg("NODE_NAME"))?.wait().await?;
        assert_eq!(command.get_envs().collect::<Vec<_>>(), [("NODE_NAME".as_ref(), None)]);
        let named = lab.spawn("named", command.env("NODE_NAME", "given"))?;
        assert_eq!(named.wait().await?.log, "given\n");
        Ok(())
    });
}
