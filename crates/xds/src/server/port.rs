//! The listening socket, which closes and opens again as the fleet is told.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::time::sleep;

use super::Fleet;

/// The pause after a failed accept or bind, which mostly means that descriptors have run out.
const PAUSE: Duration = Duration::from_millis(250);
/// Room for a whole fleet to reconnect at once.
const BACKLOG: u32 = 4096;

pub(super) struct Port {
    listener: Option<TcpListener>,
    address: Option<SocketAddr>,
    fleet: Fleet,
    wanted: watch::Receiver<bool>,
    /// The log already says that it cannot be opened.
    complained: bool,
}

impl Port {
    pub fn new(listener: TcpListener, fleet: Fleet) -> Self {
        let (address, wanted) = (listener.local_addr().ok(), fleet.wish_to_accept());
        Self { listener: Some(listener), address, fleet, wanted, complained: false }
    }

    /// The port opens and closes only while this is awaited. Cancelling it loses no connection.
    pub async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        loop {
            let wanted = *self.wanted.borrow_and_update();
            if !wanted {
                self.listener = None;
            } else if self.listener.is_none() {
                self.reopen();
            }
            self.fleet.note_listening(self.listener.is_some());
            let next = OptionFuture::from(self.listener.as_ref().map(TcpListener::accept));
            tokio::select! {
                _ = self.wanted.changed() => {}
                () = sleep(PAUSE), if wanted && self.listener.is_none() => {}
                Some(accepted) = next => match accepted {
                    Ok(connection) => return connection,
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept an xDS connection");
                        sleep(PAUSE).await;
                    }
                },
            }
        }
    }

    fn reopen(&mut self) {
        match self.address.ok_or_else(|| io::ErrorKind::AddrNotAvailable.into()).and_then(listen) {
            Ok(listener) => (self.listener, self.complained) = (Some(listener), false),
            Err(error) if !std::mem::replace(&mut self.complained, true) => {
                tracing::warn!(%error, "cannot open the xDS port again; still trying");
            }
            Err(_) => {}
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // Connections that were accepted earlier still use the address.
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
