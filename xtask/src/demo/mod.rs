//! `cargo xtask demo`: files, Isoline, Envoy and sample backends, all on loopback.

mod backend;
mod children;

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use children::Children;

/// Isoline gives Envoy a listener on this port, and has no flag to move it.
const ENVOY_ADMIN_PORT: u16 = 9001;

struct Options {
    port: u16,
    from: PathBuf,
    isoline: Option<PathBuf>,
}

/// The ports that Isoline and Envoy will take.
struct Ports {
    http: u16,
    https: u16,
    stats: u16,
    xds: u16,
    metrics: u16,
    debug: u16,
    /// Keeps them free, and distinct, until then.
    reserved: Vec<TcpListener>,
}

pub fn run(arguments: &[String]) -> Result<()> {
    let options = Options::parse(arguments)?;
    // Before the build, so that a taken port is reported at once.
    let mut ports = Ports::reserve(options.port)?;
    let envoy = isoline_tools::install_envoy()?;
    let isoline = options.isoline.map_or_else(|| crate::cargo::build("isoline", "dev"), Ok)?;

    let mut children = Children::new()?;
    let bootstrap = children.dir().join("envoy.json");
    let admin = children.dir().join("admin.sock");
    let written = Command::new(&isoline)
        .arg("bootstrap")
        .arg(&bootstrap)
        .arg("--admin-address")
        .arg(&admin)
        .arg(format!("--xds-port={}", ports.xds))
        .status()
        .with_context(|| format!("cannot run {}", isoline.display()))?;
    ensure!(written.success(), "isoline bootstrap failed ({written})");

    ports.reserved.clear();
    children.spawn("Isoline", &mut serve_command(&isoline, &options.from, &ports))?;
    // An Envoy that finds the port closed backs off, and fills the screen with warnings.
    if children.watch_until(|| std::net::TcpStream::connect(("127.0.0.1", ports.xds)).is_ok())? {
        children.spawn("Envoy", &mut envoy_command(&envoy, &bootstrap))?;
    }
    if children.watch_until(|| envoy_is_ready(&admin).unwrap_or(false))? {
        print_welcome(&options.from, &ports);
        children.watch_until(|| false)?;
    }
    drop(children);
    println!("\nStopped.");
    Ok(())
}

impl Options {
    fn parse(arguments: &[String]) -> Result<Self> {
        let from = isoline_tools::project_root().join("examples/quickstart");
        let mut options = Self { port: 8080, from, isoline: None };
        for (flag, value) in crate::flags(arguments) {
            match (flag, value) {
                ("--port", Some(value)) => {
                    let port = value.parse().ok().filter(|port| *port > 0);
                    options.port = port.with_context(|| format!("{value:?} is not a port"))?;
                }
                ("--from", Some(path)) => options.from = path.into(),
                ("--isoline", Some(path)) => options.isoline = Some(path.into()),
                _ => {
                    bail!("usage: cargo xtask demo [--port PORT] [--from PATH] [--isoline BINARY]")
                }
            }
        }
        Ok(options)
    }
}

impl Ports {
    /// Also starts the sample backends. Ports that nobody types or writes down move if taken.
    fn reserve(http: u16) -> Result<Self> {
        for (name, port) in backend::SAMPLES {
            let purpose = format!("the sample backend {name}; stop the program that has it");
            backend::serve(name, claim(port, &purpose)?);
        }
        let mut reserved = vec![
            claim(ENVOY_ADMIN_PORT, "Envoy's admin pages; stop the program that has it")?,
            claim(http, "Envoy's HTTP listener; choose another with `--port`")?,
        ];
        let mut prefer = |port| -> io::Result<u16> {
            let listener = listen(port).or_else(|_| listen(0))?;
            let port = listener.local_addr()?.port();
            reserved.push(listener);
            Ok(port)
        };
        Ok(Self {
            http,
            https: prefer(8443)?,
            stats: prefer(8002)?,
            xds: prefer(8001)?,
            metrics: prefer(8000)?,
            debug: prefer(6060)?,
            reserved,
        })
    }
}

fn listen(port: u16) -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
}

fn claim(port: u16, purpose: &str) -> Result<TcpListener> {
    match listen(port) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            bail!("port {port} is taken, and the demo needs it for {purpose}")
        }
        outcome => outcome.with_context(|| format!("cannot listen on port {port}")),
    }
}

fn serve_command(isoline: &Path, from: &Path, ports: &Ports) -> Command {
    let mut command = Command::new(isoline);
    command.args(["serve", "--insecure", "--from"]).arg(from);
    for (name, port) in [
        ("envoy-service-http", ports.http),
        ("envoy-service-https", ports.https),
        ("stats", ports.stats),
        ("xds", ports.xds),
        ("http", ports.metrics),
        ("health", ports.metrics),
        ("debug-http", ports.debug),
    ] {
        command.args([format!("--{name}-address=127.0.0.1"), format!("--{name}-port={port}")]);
    }
    command
}

fn envoy_command(envoy: &Path, bootstrap: &Path) -> Command {
    let mut command = Command::new(envoy);
    command.arg("--config-path").arg(bootstrap).args([
        "--service-cluster",
        "demo",
        "--service-node",
        "demo",
        "--disable-hot-restart",
    ]);
    command.args(["--concurrency", "1", "--log-level", "error"]);
    command.args(["--file-flush-interval-msec", "100"]);
    command
}

fn envoy_is_ready(admin: &Path) -> io::Result<bool> {
    let mut stream = UnixStream::connect(admin)?;
    stream.set_read_timeout(Some(Duration::from_secs(1)))?;
    stream.write_all(b"GET /ready HTTP/1.1\r\nhost: admin\r\nconnection: close\r\n\r\n")?;
    let mut status = [0; 12];
    stream.read_exact(&mut status)?;
    Ok(&status == b"HTTP/1.1 200")
}

fn print_welcome(from: &Path, ports: &Ports) {
    let Ports { http, stats, metrics, .. } = ports;
    println!(
        "
Envoy is serving {}. Try:

    curl -H 'Host: hello.test' http://127.0.0.1:{http}/

Edit a file there, and the traffic follows.
Isoline's metrics: http://127.0.0.1:{metrics}/metrics
Envoy's statistics: http://127.0.0.1:{stats}/stats
Press Ctrl-C to stop.
",
        from.display()
    );
}
