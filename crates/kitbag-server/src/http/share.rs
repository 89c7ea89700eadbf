//! Counts each owner's calls, bytes and connections, so that no owner can starve the others.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use kitbag_core::{Error, ErrorCode, Result};
use parking_lot::Mutex;

use super::HttpLimits;

/// A request of this size is never refused for its size, so that an owner at its limit can still cancel and revoke.
const SMALL_BYTES: usize = 4 << 10;
/// The estimated memory of a parsed JSON value, beyond its text.
const VALUE_BYTES: usize = 64;

/// What one owner is using now.
#[derive(Default)]
pub(super) struct OwnerUsage {
    calls: AtomicUsize,
    bytes: AtomicUsize,
    connections: AtomicUsize,
}

/// One request's part of its owner's usage, which is released on drop.
pub(super) struct Reservation {
    share: Arc<OwnerUsage>,
    most_calls: usize,
    most_bytes: usize,
    is_call: bool,
    bytes: usize,
}

impl Reservation {
    pub(super) fn new(share: &Arc<OwnerUsage>, limits: &HttpLimits) -> Self {
        let (most_calls, most_bytes) = (limits.owner_calls, limits.owner_bytes);
        Self { share: Arc::clone(share), most_calls, most_bytes, is_call: false, bytes: 0 }
    }

    /// Counts the request as a call.
    pub(super) fn for_call(mut self) -> Result<Self> {
        let most = self.most_calls;
        (self.share.calls.try_update(Relaxed, Relaxed, |calls| (calls < most).then_some(calls + 1)))
            .map_err(|_| overloaded(format!("the owner has {most} calls in flight, which is the limit")))?;
        self.is_call = true;
        Ok(self)
    }

    /// Counts a body of this size. An owner's only large request may exceed the limit, since waiting would not help it.
    pub(super) fn grow_to(&mut self, bytes: usize) -> Result<()> {
        if bytes <= SMALL_BYTES.max(self.bytes) {
            return Ok(());
        }
        let (own, most) = (self.bytes, self.most_bytes);
        let grow = |all: usize| Some(all - own + bytes).filter(|grown| *grown <= most || all == own);
        self.share.bytes.try_update(Relaxed, Relaxed, grow).map_err(|_| {
            overloaded(format!("the owner's requests in flight would pass the limit of {most} bytes"))
        })?;
        self.bytes = bytes;
        Ok(())
    }

    /// Adds the memory that a body with this many values takes once it is parsed.
    pub(super) fn add_values(&mut self, values: usize) -> Result<()> {
        if self.bytes == 0 { Ok(()) } else { self.grow_to(self.bytes + values * VALUE_BYTES) }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.share.calls.fetch_sub(self.is_call.into(), Relaxed);
        self.share.bytes.fetch_sub(self.bytes, Relaxed);
    }
}

/// One connection of a team server. It is charged to the owner of its latest request, since a proxy sends many owners' requests
/// on one connection.
pub(super) struct ConnectionSlot {
    /// How many connections are charged to owners, in total.
    taken: Arc<AtomicUsize>,
    occupant: Mutex<Occupant>,
}

enum Occupant {
    Unknown,
    Owner(Arc<OwnerUsage>),
    Evicted,
}

impl ConnectionSlot {
    pub(super) fn new(taken: &Arc<AtomicUsize>) -> Arc<Self> {
        Arc::new(Self { taken: Arc::clone(taken), occupant: Mutex::new(Occupant::Unknown) })
    }

    /// Charges the connection to an owner, who may use three quarters of the connections that other owners leave free.
    pub(super) fn charge_to(&self, share: &Arc<OwnerUsage>, limits: &HttpLimits) -> Result<()> {
        let mut occupant = self.occupant.lock();
        match &*occupant {
            Occupant::Owner(known) if Arc::ptr_eq(known, share) => return Ok(()),
            Occupant::Evicted => return Err(overloaded("the server has too many connections".to_owned())),
            _ => self.vacate(&mut occupant),
        }
        let one_more = |own: usize| {
            let left = limits.connections.saturating_sub(self.taken.load(Relaxed).saturating_sub(own));
            (own < left - left / 4).then_some(own + 1)
        };
        share.connections.try_update(Relaxed, Relaxed, one_more).map_err(|own| {
            overloaded(format!("the owner has {own} connections, which is its share of the limit"))
        })?;
        self.taken.fetch_add(1, Relaxed);
        *occupant = Occupant::Owner(Arc::clone(share));
        Ok(())
    }

    /// Evicts the connection to make room for another, unless it is charged to an owner. It serves no request afterwards.
    pub(super) fn evict(&self) -> bool {
        let mut occupant = self.occupant.lock();
        let is_unknown = matches!(*occupant, Occupant::Unknown);
        if is_unknown {
            *occupant = Occupant::Evicted;
        }
        is_unknown
    }

    fn vacate(&self, occupant: &mut Occupant) {
        if let Occupant::Owner(share) = std::mem::replace(occupant, Occupant::Unknown) {
            self.taken.fetch_sub(1, Relaxed);
            share.connections.fetch_sub(1, Relaxed);
        }
    }
}

impl Drop for ConnectionSlot {
    fn drop(&mut self) {
        self.vacate(&mut self.occupant.lock());
    }
}

fn overloaded(message: String) -> Error {
    Error::new(ErrorCode::RateLimited, message).with_hint("nothing was run, so send it again in a moment")
}
