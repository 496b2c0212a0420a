//! A real Envoy with one worker, and requests through it.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use isoline_lab::{Backend, Echo, Envoy, Lab};

use crate::generator::{Host, POD_PORT};
use crate::options::Options;
use crate::procfs::Memory;
use crate::subject::{Link, Subject};
use crate::wait;
use crate::world::World;

const VISITORS: usize = 4;

/// The two settings that decide what a host costs Envoy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Setup {
    layout: &'static str,
    stats: &'static str,
}

impl Setup {
    /// The defaults, and so all that another subject has.
    pub const STANDARD: Self = Self { layout: "standard", stats: "full" };
    pub const SHARDED: Self = Self { layout: "sharded", stats: "full" };
    pub const LEAN: Self = Self { layout: "standard", stats: "lean" };
    pub const SHARDED_LEAN: Self = Self { layout: "sharded", stats: "lean" };

    pub fn name(self) -> String {
        format!("{}, {}", self.layout, self.stats)
    }

    /// Starts a replica with this layout, and waits until it is at rest.
    pub async fn serve(self, world: &World, options: &Options) -> Result<Subject> {
        let flags = ["--envoy-layout", self.layout];
        let flags = if options.measures_isoline() { &flags[..] } else { &[] };
        let subject = Subject::start_with(world, options, 0, Link::Direct, flags).await?;
        subject.settle().await?;
        Ok(subject)
    }
}

pub struct RealEnvoy {
    pub time_to_ready: Duration,
    process: Envoy,
    lab: Lab,
    _pods: Backend,
}

impl RealEnvoy {
    /// Starts one from the subject's own bootstrap, and waits until it is ready.
    pub async fn start(
        lab: &Lab,
        options: &Options,
        setup: Setup,
        xds: SocketAddr,
    ) -> Result<Self> {
        let pods = lab.backend(POD_PORT).await?;
        let port = format!("--xds-port={}", xds.port());
        let flags = [&port, "--stats", setup.stats];
        let flags = if options.measures_isoline() { &flags[..] } else { &flags[..1] };
        let bootstrap = lab.bootstrap(options.binary(), flags).await?;
        let started = Instant::now();
        let process = lab.spawn_envoy(&bootstrap, &[]).await?;
        wait::until(wait::LOAD, Duration::from_millis(50), "Envoy to be ready", async || {
            ensure!(process.is_running(), "it exited");
            Ok(process.admin("/ready").expect(200).await.is_ok())
        })
        .await?;
        Ok(Self { time_to_ready: started.elapsed(), process, lab: lab.clone(), _pods: pods })
    }

    pub fn resident(&self) -> Result<f64> {
        Ok(Memory::of(self.process.pid())?.resident)
    }

    /// Sends one request on a new connection. One of the host's own pods must answer it.
    pub async fn visit(&self, host: &Host) -> Result<Echo> {
        // An idle connection to every pod would pass the limit on open files.
        let echo = self.lab.get(&host.url()).header("echo-header", "connection=close").echo().await;
        let echo = echo.with_context(|| format!("{} is not served", host.fqdn()))?;
        ensure!(host.pods.contains(&echo.address.parse()?), "the pod {} answered", echo.address);
        Ok(echo)
    }

    /// Visits every host, so that Envoy builds whatever it has put off.
    pub async fn visit_all(&self, world: &World) -> Result<()> {
        let visits = stream::iter(0..world.size()).map(|number| self.visit(world.host(number)));
        visits.buffer_unordered(VISITORS).try_for_each(async |_| Ok(())).await
    }
}
