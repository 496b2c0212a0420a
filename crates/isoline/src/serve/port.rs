//! Ports that are claimed at the start and may open later.

use std::io;
use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpSocket};

/// Room for a whole fleet to reconnect at once.
const BACKLOG: u32 = 4096;

#[derive(Debug, thiserror::Error)]
#[error(
    "cannot listen on {address}: {cause}; free the port, or change --{flags}-address or --{flags}-port, \
     or the settings that take their place"
)]
pub struct PortError {
    address: SocketAddr,
    flags: &'static str,
    #[source]
    cause: io::Error,
}

/// Bound, so that a clash shows at once, but refusing connections until it is opened.
pub struct Port {
    socket: TcpSocket,
    address: SocketAddr,
    flags: &'static str,
}

impl Port {
    /// `flags` is what the names of the flags for `address` start with.
    pub fn claim(address: SocketAddr, flags: &'static str) -> Result<Self, PortError> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            Ok(Self { socket, address, flags })
        };
        bind().map_err(|cause| PortError { address, flags, cause })
    }

    pub fn open(self) -> Result<TcpListener, PortError> {
        let Self { socket, address, flags } = self;
        socket.listen(BACKLOG).map_err(|cause| PortError { address, flags, cause })
    }
}
