//! One gRPC stream: requests into the hub, responses out as flow control allows.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use h2::{RecvStream, SendStream};
use isoline_resource::ResourceType;

use super::Limits;
use super::connection::Connection;
use super::status::{Refusal, trailers};
use crate::protocol::{Hub, Shape, StreamId, TooManyNames};
use crate::wire::{Outbox, RequestReader, WireError};

/// Twice the size of a request with Envoy's node in it.
const LARGE_REQUEST: usize = 128 * 1024;

/// The client has reset the stream, or the connection is lost.
struct Gone;

pub struct Stream {
    connection: Arc<Connection>,
    id: StreamId,
    shape: Shape,
    receive: RecvStream,
    send: SendStream<Bytes>,
    reader: RequestReader,
    outbox: Outbox,
    /// The part of a chunk for which HTTP/2 had no room.
    unsent: Bytes,
    /// Secrets were asked for since the hub was last polled.
    asked_for_secrets: bool,
    /// The client has sent its last request.
    half_closed: bool,
    /// The stream ends once the response that has begun is written.
    ending: bool,
    refusal: Option<Refusal>,
}

impl Stream {
    pub fn open(
        connection: Arc<Connection>,
        shape: Shape,
        receive: RecvStream,
        send: SendStream<Bytes>,
    ) -> Box<Self> {
        let limits = connection.limits();
        connection.streams.fetch_add(1, Ordering::Relaxed);
        connection.server.metrics.streams(shape).inc();
        Box::new(Self {
            id: connection.gateway.cache.with(|hub| hub.open(connection.peer, shape)),
            connection,
            shape,
            receive,
            send,
            reader: RequestReader::new(shape, limits.request_bytes, limits.names),
            outbox: Outbox::new(shape.delta),
            unsent: Bytes::new(),
            asked_for_secrets: false,
            half_closed: false,
            ending: false,
            refusal: None,
        })
    }

    /// Ready when the stream is over.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        // Reading goes on while writing is blocked: the client may be blocked the same way.
        let is_gone = matches!(self.poll_requests(cx), Poll::Ready(Err(Gone)));
        if !is_gone && ready!(self.poll_responses(cx)).is_ok() {
            self.send.send_trailers(trailers(self.refusal.as_ref())).ok();
        }
        Poll::Ready(())
    }

    pub fn is_reading_large_request(&self) -> bool {
        self.reader.message_size() >= LARGE_REQUEST
    }

    /// Ends the stream once the response that has begun is written.
    pub fn end(&mut self, refusal: Option<Refusal>) {
        if self.ending {
            return;
        }
        refusal.iter().for_each(|refusal| self.connection.report(refusal));
        (self.ending, self.refusal) = (true, refusal);
        self.outbox.cut_short();
    }

    fn poll_requests(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Gone>> {
        while !self.half_closed {
            let outcome = match ready!(self.receive.poll_data(cx)) {
                Some(Ok(chunk)) => {
                    self.receive.flow_control().release_capacity(chunk.len()).map_err(|_| Gone)?;
                    if self.ending { Ok(()) } else { self.consume(&chunk) }
                }
                Some(Err(_)) => return Poll::Ready(Err(Gone)),
                None => {
                    self.half_closed = true;
                    let is_cut = self.reader.is_mid_message() && !self.ending;
                    if is_cut { Err(WireError::Malformed.into()) } else { Ok(()) }
                }
            };
            if let Err(refusal) = outcome {
                self.end(Some(refusal));
            }
        }
        Poll::Ready(Ok(()))
    }

    fn consume(&mut self, chunk: &[u8]) -> Result<(), Refusal> {
        let before = self.reader.buffered();
        let outcome = self.read_requests(chunk);
        let (after, unfinished) = (self.reader.buffered(), &self.connection.gateway.unfinished);
        if after <= before {
            unfinished.fetch_sub(before - after, Ordering::Relaxed);
            return outcome;
        }
        let (growth, most) = (after - before, self.connection.limits().shared_bytes);
        let fits = unfinished.fetch_add(growth, Ordering::Relaxed) + growth <= most;
        outcome.and(fits.then_some(()).ok_or(Refusal::TooMuch(most, "unfinished requests")))
    }

    fn read_requests(&mut self, mut chunk: &[u8]) -> Result<(), Refusal> {
        let (server, cache) = (&self.connection.server, &self.connection.gateway.cache);
        let Limits { names, shared_bytes, .. } = self.connection.limits();
        while let Some(mut request) = self.reader.next(&mut chunk)? {
            if let Some(node) = &request.node {
                request.build.map_or(Ok(()), |it| self.connection.admit(node, it, self.shape))?;
                request.place =
                    self.connection.introduce(node, &request.place, request.build, self.shape);
            }
            if request.error.is_some() {
                server.metrics.rejected(request.kind);
            }
            let step = |hub: &mut Hub| {
                let fits = hub.has_room_for(&request, shared_bytes);
                fits.then(|| (hub.request(self.id, &request, names), hub.take_delivered()))
            };
            let (outcome, delivered) =
                cache.with(step).ok_or(Refusal::TooMuch(shared_bytes, "unknown names"))?;
            outcome.map_err(|TooManyNames| Refusal::TooManyNames(names))?;
            if let Some(since) = delivered {
                server.metrics.delivered(request.kind, cache.age(since));
            }
            self.asked_for_secrets |= request.kind == ResourceType::Secret
                && request.names.is_some_and(|names| !names.is_empty());
        }
        Ok(())
    }

    /// Ready when the stream is to end.
    fn poll_responses(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Gone>> {
        loop {
            ready!(self.poll_flush(cx))?;
            let (server, cache) = (&self.connection.server, &self.connection.gateway.cache);
            if self.asked_for_secrets && !self.ending && self.outbox.can_be_overtaken() {
                self.asked_for_secrets = false;
                self.outbox.overtake(cache.with(|hub| hub.poll_secrets(self.id)));
            }
            if let Some(chunk) =
                self.outbox.next(|kind, n, size| server.metrics.sent(kind, n, size))
            {
                self.unsent = chunk;
                continue;
            }
            if self.ending {
                return Poll::Ready(Ok(()));
            }
            self.asked_for_secrets = false;
            let responses = cache.with(|hub| hub.poll(self.id, cx.waker()));
            if responses.is_empty() {
                return if self.half_closed { Poll::Ready(Ok(())) } else { Poll::Pending };
            }
            self.outbox.refill(responses);
        }
    }

    /// Hands HTTP/2 no more than it has room for, since it would buffer without limit.
    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Gone>> {
        while !self.unsent.is_empty() {
            self.send.reserve_capacity(self.unsent.len());
            while self.send.capacity() == 0 {
                ready!(self.send.poll_capacity(cx)).and_then(Result::ok).ok_or(Gone)?;
            }
            let part = self.unsent.split_to(self.send.capacity().min(self.unsent.len()));
            self.connection.sent.fetch_add(part.len() as u64, Ordering::Relaxed);
            self.send.send_data(part, false).map_err(|_| Gone)?;
        }
        // An empty remainder would keep its chunk alive.
        self.unsent = Bytes::new();
        Poll::Ready(Ok(()))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.connection.gateway.cache.with(|hub| hub.close(self.id));
        self.connection.gateway.unfinished.fetch_sub(self.reader.buffered(), Ordering::Relaxed);
        self.connection.streams.fetch_sub(1, Ordering::Relaxed);
        self.connection.server.metrics.streams(self.shape).dec();
    }
}
