//! A ClusterIP: each connection goes to a replica that is picked at random.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use isoline_lab::{Isoline, Result};
use parking_lot::Mutex;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone)]
pub struct Service(Arc<Mutex<State>>);

struct State {
    endpoints: Vec<(SocketAddr, Option<&'static str>)>,
    random: fastrand::Rng,
    arrivals: Vec<Instant>,
}

impl Service {
    pub fn new() -> Self {
        let random = fastrand::Rng::with_seed(1);
        Self(Arc::new(Mutex::new(State { endpoints: Vec::new(), random, arrivals: Vec::new() })))
    }

    pub fn add(&self, replica: &Isoline, zone: Option<&'static str>) {
        self.0.lock().endpoints.push((replica.xds_address(), zone));
    }

    pub fn remove(&self, replica: &Isoline) {
        self.0.lock().endpoints.retain(|(address, _)| *address != replica.xds_address());
    }

    /// When each connection came.
    pub fn arrivals(&self) -> Vec<Instant> {
        self.0.lock().arrivals.clone()
    }

    /// Opens a port for the clients of one zone, who stay within it if they can.
    pub async fn listen(&self, zone: Option<&'static str>) -> Result<String> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (port, service) = (listener.local_addr()?.port(), self.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                if let Some(replica) = service.pick(zone) {
                    tokio::spawn(join(client, replica));
                }
            }
        });
        Ok(port.to_string())
    }

    fn pick(&self, zone: Option<&str>) -> Option<SocketAddr> {
        let mut state = self.0.lock();
        state.arrivals.push(Instant::now());
        let mut choices = state.endpoints.clone();
        if choices.iter().any(|(_, its)| *its == zone) {
            choices.retain(|(_, its)| *its == zone);
        }
        Some(state.random.choice(choices)?.0)
    }
}

async fn join(mut client: TcpStream, replica: SocketAddr) -> Result<()> {
    let mut replica = TcpStream::connect(replica).await?;
    client.set_nodelay(true)?;
    replica.set_nodelay(true)?;
    copy_bidirectional(&mut client, &mut replica).await?;
    Ok(())
}
