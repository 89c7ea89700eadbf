//! A Unix process group, which is registered with the watchdog until it is killed.

use std::{
    io,
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::{sys, watchdog};
use crate::start::{Start, Started};

pub(crate) struct Group {
    id: u32,
    /// `None` once the group has been killed, since the system may then reuse its id for another group.
    ticket: Mutex<Option<watchdog::Ticket>>,
}

impl Group {
    /// Starts the leader of a new group.
    pub(crate) fn spawn(start: Start) -> io::Result<(Started, Self)> {
        let (leader, ticket) = watchdog::spawn(start)?;
        let group = Self { id: leader.id, ticket: Mutex::new(Some(ticket)) };
        Ok((leader, group))
    }

    pub(crate) fn terminate(&self) {
        if let Some(_alive) = &*self.ticket() {
            sys::signal_group(self.id, libc::SIGTERM);
        }
    }

    pub(crate) fn kill(&self) {
        if let Some(ticket) = self.ticket().take() {
            sys::signal_group(self.id, libc::SIGKILL);
            watchdog::forget(ticket);
        }
    }

    pub(crate) fn has_members(&self) -> bool {
        sys::signal_group(self.id, 0)
    }

    fn ticket(&self) -> MutexGuard<'_, Option<watchdog::Ticket>> {
        self.ticket.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}
