//! A job object, whose processes the system kills when its one handle is closed.

use std::{
    io,
    sync::{Mutex, PoisonError},
};

use win32job::{ExtendedLimitInfo, Job};

use crate::start::{Start, Started};

/// Keeps a console window from opening for each tool of a desktop app.
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

pub(crate) struct Group(Mutex<Option<Job>>);

impl Group {
    /// Starts a process and puts it in a new job, which its descendants inherit.
    pub(crate) fn spawn(start: Start) -> io::Result<(Started, Self)> {
        let mut limits = ExtendedLimitInfo::new();
        limits.limit_kill_on_job_close();
        let job = Job::create_with_limit_info(&limits).map_err(io::Error::other)?;
        let leader = start.into_command().creation_flags(CREATE_NO_WINDOW).kill_on_drop(true).spawn()?;
        let handle = leader.raw_handle().ok_or_else(|| io::Error::other("it has no handle"))?;
        job.assign_process(handle as isize).map_err(io::Error::other)?;
        Ok((leader.try_into()?, Self(Mutex::new(Some(job)))))
    }

    /// Windows has no signal that asks a process without a console to end.
    pub(crate) fn terminate(&self) {
        self.kill();
    }

    pub(crate) fn kill(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    pub(crate) fn has_members(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).is_some()
    }
}
