//! Subscriptions to a resource's changes, which last across restarts of its server.

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, ErrorKind, Result};
use kitbag_ports::{Caller, Operation, Request};
use tokio::sync::broadcast::{Receiver, error::RecvError};

use crate::{LiveView, OfferingRequest, RecoveryPolicy, gate, results::Shape, supervisor::Slot};

/// One client's subscription to one resource. Dropping it unsubscribes.
pub struct Subscription {
    live: LiveView,
    uri: String,
    caller: Arc<dyn Caller>,
    attached: Option<Attached>,
    /// How often it has tried to subscribe again since the last update. The pause before the next try grows with this.
    losses: u32,
    /// How many shutdowns there had been when the subscription began. The next shutdown ends it.
    shutdowns: u64,
}

/// The subscription on one running server.
struct Attached {
    slot: Arc<Slot>,
    /// The URI as the server knows it.
    uri: String,
    updates: Option<Receiver<String>>,
}

impl LiveView {
    /// Subscribes to a resource that the caller may read.
    pub async fn subscribe(&self, uri: impl Into<String>, caller: Arc<dyn Caller>) -> Result<Subscription> {
        let shutdowns = self.toolbox().0.supervisor.shutdowns();
        let mut subscription = Subscription {
            live: self.clone(),
            uri: uri.into(),
            caller,
            attached: None,
            losses: 0,
            shutdowns,
        };
        subscription.attach().await.map(|()| subscription)
    }
}

impl Subscription {
    /// Waits for a change, and gives the URI of the resource or of the part of it that changed. It gives
    /// `None` once the resource is no longer granted, and after a shutdown. A restart of its server counts as
    /// a change, since one may have been missed.
    pub async fn next(&mut self) -> Option<String> {
        loop {
            let Some(Attached { uri, updates: Some(updates), .. }) = &mut self.attached else {
                self.attached = None;
                tokio::time::sleep(RecoveryPolicy::default().delay(self.losses)).await;
                self.losses += 1;
                if self.live.toolbox().0.supervisor.shutdowns() != self.shutdowns {
                    return None;
                }
                match self.attach().await {
                    Ok(()) => return Some(self.uri.clone()),
                    Err(error) if is_final(&error) => return None,
                    Err(_) => continue,
                }
            };
            let part = match updates.recv().await {
                Ok(changed) => match changed.strip_prefix(uri.as_str()) {
                    Some(part)
                        if part.is_empty() || uri.ends_with('/') || part.starts_with(['/', '#', '?']) =>
                    {
                        part.to_owned()
                    }
                    _ => continue,
                },
                // What was missed may have been about this resource.
                Err(RecvError::Lagged(_)) => String::new(),
                Err(RecvError::Closed) => {
                    self.attached = None;
                    continue;
                }
            };
            self.losses = 0;
            match self.admitted().await {
                Ok(_) => return Some(format!("{}{part}", self.uri)),
                Err(error) if is_final(&error) => return None,
                Err(_) => {}
            }
        }
    }

    fn request(&self) -> OfferingRequest {
        OfferingRequest::new(Operation::Subscribe(self.uri.clone())).with_caller(self.caller.clone())
    }

    async fn admitted(&self) -> Result<Operation> {
        let (view, manifest) = self.live.newest().await?;
        gate::admits(view, &manifest, self.request())
    }

    async fn attach(&mut self) -> Result<()> {
        let Operation::Subscribe(uri) = self.admitted().await? else { return Ok(()) };
        let (view, manifest) = self.live.newest().await?;
        let (_, mut lease) = gate::request(view, manifest, self.request(), Shape::Native).await?;
        *lease.subscribers.lock().entry(uri.clone()).or_default() += 1;
        self.attached = Some(Attached { updates: lease.heard.take(), slot: Arc::clone(&lease), uri });
        Ok(())
    }
}

fn is_final(error: &Error) -> bool {
    error.kind() == ErrorKind::Refused && error.code() != ErrorCode::RateLimited
}

impl Drop for Attached {
    fn drop(&mut self) {
        let mut subscribers = self.slot.subscribers.lock();
        let left = subscribers.entry(self.uri.clone()).or_default();
        *left = left.saturating_sub(1);
        if *left > 0 {
            return;
        }
        subscribers.remove(&self.uri);
        let (Some(running), Ok(runtime)) = (self.slot.ready(), tokio::runtime::Handle::try_current()) else {
            return;
        };
        let (slot, uri) = (self.slot.clone(), self.uri.clone());
        runtime.spawn(async move {
            let is_wanted_again = slot.subscribers.lock().contains_key(&uri);
            let mut request = Request::new(Operation::Unsubscribe(uri));
            request.credentials = slot.credentials();
            if !is_wanted_again {
                // A failure does not matter, since updates without a subscriber are dropped anyway.
                let _ =
                    tokio::time::timeout(slot.tool().definition().source.timeout, running.request(request))
                        .await;
            }
        });
    }
}
