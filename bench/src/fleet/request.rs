//! Says what a subscription has to say, in each protocol.

use super::catalog::{Catalog, Name};
use super::response::Receipt;
use super::subscription::{Interest, Subscription};
use super::wire::put;
use super::{Protocol, Type};

/// One of an Envoy's streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Channel {
    Aggregated,
    Whole(Type),
    Named(Type, Name),
}

/// What an Envoy does to a stream. Requests are encoded, and lack only the node.
pub enum Action {
    /// Sends the request, on a new stream if there is none.
    Send(Channel, Vec<u8>),
    Close(Channel),
}

/// One type's turn to speak.
pub struct Turn<'a> {
    pub kind: Type,
    pub subscription: &'a Subscription,
    /// Whether it is the type's first turn on this connection.
    pub first: bool,
    pub acks: Vec<Receipt>,
    pub interest: Interest,
    pub catalog: &'a Catalog,
}

impl Turn<'_> {
    pub fn say(&self, protocol: Protocol, actions: &mut Vec<Action>) {
        match protocol {
            Protocol::Delta => self.delta(actions),
            Protocol::Sotw => self.whole(Channel::Aggregated, actions),
            Protocol::PerCluster if self.kind.is_wildcard() => {
                self.whole(Channel::Whole(self.kind), actions);
            }
            Protocol::PerCluster => self.by_name(actions),
        }
    }

    fn delta(&self, actions: &mut Vec<Action>) {
        let begun = || {
            let mut request = Vec::new();
            put(&mut request, 2, self.kind.url());
            request
        };
        for ack in &self.acks {
            let mut request = begun();
            put(&mut request, 6, &ack.nonce);
            actions.push(Action::Send(Channel::Aggregated, request));
        }
        if !self.first && !self.interest_changed() {
            return;
        }
        let mut request = begun();
        self.put_names(&mut request, 3, self.interest.gained.iter().copied());
        self.put_names(&mut request, 4, self.interest.lost.iter().copied());
        if self.first {
            let mut entry = Vec::new();
            for held in self.subscription.held().map(|edition| &self.catalog[edition]) {
                entry.clear();
                put(&mut entry, 1, self.catalog.text(self.kind, held.name));
                put(&mut entry, 2, &held.version);
                put(&mut request, 5, &entry);
            }
        }
        actions.push(Action::Send(Channel::Aggregated, request));
    }

    fn whole(&self, channel: Channel, actions: &mut Vec<Action>) {
        if self.first || self.interest_changed() || !self.acks.is_empty() {
            let Receipt { version, nonce, .. } = &self.subscription.accepted;
            let request = self.state(version, nonce, self.subscription.wanted());
            actions.push(Action::Send(channel, request));
        }
    }

    fn by_name(&self, actions: &mut Vec<Action>) {
        let channel = |name| Channel::Named(self.kind, name);
        for Receipt { version, nonce, stream } in &self.acks {
            let ack = |name| Action::Send(channel(name), self.state(version, nonce, [name]));
            actions.extend(stream.map(ack));
        }
        actions.extend(self.interest.lost.iter().map(|&name| Action::Close(channel(name))));
        for &name in &self.interest.gained {
            let held = self.subscription.edition(name);
            // A changed cluster has a new stream, which knows no version.
            if held.is_some() && !self.first {
                actions.push(Action::Close(channel(name)));
            }
            let resumed = held.filter(|_| self.first);
            let version = resumed.map_or(&[][..], |edition| &self.catalog[edition].version);
            actions.push(Action::Send(channel(name), self.state(version, &[], [name])));
        }
    }

    fn state(
        &self,
        version: &[u8],
        nonce: &[u8],
        names: impl IntoIterator<Item = Name>,
    ) -> Vec<u8> {
        let mut request = Vec::new();
        put(&mut request, 1, version);
        self.put_names(&mut request, 3, names);
        put(&mut request, 4, self.kind.url());
        put(&mut request, 5, nonce);
        request
    }

    fn put_names(&self, request: &mut Vec<u8>, tag: u32, names: impl IntoIterator<Item = Name>) {
        names.into_iter().for_each(|name| put(request, tag, self.catalog.text(self.kind, name)));
    }

    fn interest_changed(&self) -> bool {
        !(self.interest.gained.is_empty() && self.interest.lost.is_empty())
    }
}
