//! What the kernel knows of another process.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

/// Resident memory, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub resident: f64,
    /// The most that was resident since the process started.
    pub peak: f64,
}

impl Memory {
    pub fn of(pid: u32) -> Result<Self> {
        let status = read(&format!("/proc/{pid}/status"))?;
        Ok(Self { resident: size(&status, "VmRSS")?, peak: size(&status, "VmHWM")? })
    }
}

/// Sums the CPU time of a process's threads, in nanoseconds as the scheduler counts them.
///
/// The process-wide counters in `/proc/PID/stat` tick every 10 ms, which is too coarse. A thread
/// that exits takes its counter with it, so read often: its last reading stays in the sum.
pub struct CpuClock {
    pid: u32,
    by_thread: HashMap<std::ffi::OsString, u64>,
}

impl CpuClock {
    pub fn new(pid: u32) -> Self {
        Self { pid, by_thread: HashMap::new() }
    }

    pub fn read(&mut self) -> Result<Duration> {
        let folder = format!("/proc/{}/task", self.pid);
        for thread in fs::read_dir(&folder).with_context(|| format!("cannot list {folder}"))? {
            let thread = thread?;
            // The thread may have exited since it was listed.
            let Ok(line) = fs::read_to_string(thread.path().join("schedstat")) else { continue };
            let nanos = line.split(' ').next().and_then(|field| field.parse().ok());
            self.by_thread.insert(thread.file_name(), nanos.context("unreadable schedstat")?);
        }
        let nanos = self.by_thread.values().sum();
        anyhow::ensure!(nanos > 0, "no CPU time in {folder}: the kernel needs CONFIG_SCHED_INFO");
        Ok(Duration::from_nanos(nanos))
    }
}

/// The processor, memory and kernel of this machine, in one line.
pub fn hardware() -> Result<String> {
    let processors = read("/proc/cpuinfo")?;
    let model = field(&processors, "model name").unwrap_or(std::env::consts::ARCH);
    let cores = std::thread::available_parallelism()?;
    let memory = size(&read("/proc/meminfo")?, "MemTotal")? / f64::from(1 << 30);
    let kernel = read("/proc/sys/kernel/osrelease")?;
    Ok(format!("{model}, {cores} cores, {memory:.0} GiB, Linux {}", kernel.trim()))
}

fn read(path: &str) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {path}"))
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

fn size(text: &str, name: &str) -> Result<f64> {
    let kibibytes = field(text, name).and_then(|value| value.strip_suffix(" kB"));
    Ok(kibibytes.with_context(|| format!("/proc has no {name}"))?.parse::<f64>()? * 1024.0)
}
