//! Runs HTTP/2 and all its streams on the task of their connection.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker, ready};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite};

use super::connection::Connection;
use super::gate::Pass;
use super::socket::{Socket, Valve};
use super::stream::Stream;
use super::turns::{Ticket, Turns};
use crate::protocol::Slab;

/// After this many rounds the other connections get the thread.
const ROUNDS: usize = 8;
/// Bounds the frames that wait in HTTP/2 while the socket has room.
const STREAMS_PER_ROUND: usize = 256;

pub type Http2<T> = h2::server::Connection<Socket<T>, Bytes>;

pub struct Driver<T> {
    connection: Arc<Connection>,
    http2: Http2<T>,
    valve: Arc<Valve>,
    turns: Arc<Turns>,
    streams: Slab<(Arc<Ticket>, Box<Stream>)>,
    /// How many of them are in the middle of a large request.
    large_requests: usize,
    pass: Pass,
    ending: bool,
}

impl<T: AsyncRead + AsyncWrite + Unpin> Driver<T> {
    pub fn new(connection: Arc<Connection>, http2: Http2<T>, valve: Arc<Valve>) -> Self {
        let (turns, streams, pass) = Default::default();
        Self { connection, http2, valve, turns, streams, large_requests: 0, pass, ending: false }
    }

    /// Returns when the connection has closed. Cancelling it loses nothing.
    pub async fn run(&mut self) -> Result<(), h2::Error> {
        let waker = Waker::from(self.turns.clone());
        poll_fn(|task| {
            for _ in 0..ROUNDS {
                if let Poll::Ready(outcome) = self.round(&mut Context::from_waker(&waker)) {
                    return Poll::Ready(outcome);
                } else if self.turns.rest(task.waker()) {
                    return Poll::Pending;
                }
            }
            task.waker().wake_by_ref();
            Poll::Pending
        })
        .await
    }

    /// Sends GOAWAY, then ends the streams: an Envoy whose stream ends first comes back on this
    /// connection.
    pub fn end(&mut self) {
        self.http2.graceful_shutdown();
        self.ending = true;
        for (ticket, stream) in self.streams.values_mut() {
            stream.end(None);
            ticket.wake_by_ref();
        }
    }

    fn round(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), h2::Error>> {
        self.turns.begin();
        let gate = &self.connection.gateway.gate;
        self.valve.begin_round(self.pass.allows_reading(gate, self.large_requests > 0, cx));
        let mut closed = self.poll_http2(cx);
        if self.valve.uncork() && closed.is_pending() {
            closed = self.poll_http2(cx);
        }
        for _ in 0..STREAMS_PER_ROUND {
            let Some(key) = self.turns.next_stream() else { break };
            let Some((ticket, stream)) = self.streams.get_mut(key) else { continue };
            let had_large_request = stream.is_reading_large_request();
            let is_over = stream.poll(&mut Context::from_waker(&ticket.redeem())).is_ready();
            if had_large_request != (!is_over && stream.is_reading_large_request()) {
                if had_large_request {
                    self.large_requests -= 1
                } else {
                    self.large_requests += 1
                }
                // The next round takes or gives up a place at the gate.
                cx.waker().wake_by_ref();
            }
            if is_over {
                self.streams.remove(key);
            }
        }
        closed
    }

    fn poll_http2(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), h2::Error>> {
        while let Some(accepted) = ready!(self.http2.poll_accept(cx)) {
            let (request, respond) = accepted?;
            let Some(mut stream) = self.connection.start(request, respond) else { continue };
            if self.ending {
                stream.end(None);
            }
            let ticket = Ticket::new(self.turns.clone(), self.streams.next_key());
            ticket.wake_by_ref();
            self.streams.insert((ticket, stream));
        }
        Poll::Ready(Ok(()))
    }
}
