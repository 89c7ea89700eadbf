//! The processes that the calls of one tool have started.

use std::sync::{
    Arc, Mutex, MutexGuard, PoisonError, Weak,
    atomic::{AtomicBool, Ordering},
};

use kitbag_core::{Error, ErrorCode, Result};

use crate::{Child, Pipes, Program};

/// Starts a process for each call of a tool, and kills those that still run when the tool is stopped.
#[derive(Debug, Default)]
pub struct Children {
    /// Kept outside the lock, since every call reads it and starting a process holds the lock for milliseconds.
    is_stopped: AtomicBool,
    /// Weak, so that dropping a call's future ends its process.
    started: Mutex<Vec<Weak<Child>>>,
}

impl Children {
    /// Starts `program`, unless the tool has been stopped.
    pub fn spawn(&self, program: &Program) -> Result<(Arc<Child>, Pipes)> {
        // The lock is held throughout, so that a stop either sees the process or prevents it.
        let mut started = self.started();
        self.check_running()?;
        let (child, pipes) = program.spawn()?;
        let child = Arc::new(child);
        started.retain(|child| child.strong_count() > 0);
        started.push(Arc::downgrade(&child));
        Ok((child, pipes))
    }

    /// Whether [`Self::stop`] has been called.
    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::SeqCst)
    }

    /// Fails with `not_sent` if the tool has been stopped.
    pub fn check_running(&self) -> Result<()> {
        if self.is_stopped() {
            return Err(
                Error::new(ErrorCode::NotSent, "the tool has been stopped").with_hint("call it again")
            );
        }
        Ok(())
    }

    /// Refuses further starts, and returns when every process is gone.
    pub async fn stop(&self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        let running: Vec<_> = self.started().iter().filter_map(Weak::upgrade).collect();
        for child in running {
            child.kill().await;
        }
    }

    fn started(&self) -> MutexGuard<'_, Vec<Weak<Child>>> {
        self.started.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
