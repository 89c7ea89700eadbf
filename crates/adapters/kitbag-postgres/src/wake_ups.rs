//! Finds the wake-ups of all owners, and hears of new ones by `LISTEN`.

use std::{future::poll_fn, sync::Arc, time::Duration};

use kitbag_core::{OwnerId, Result};
use kitbag_ports::{
    async_trait,
    wake::{self, WakeUps},
};
use tokio::sync::mpsc;

use crate::{
    PostgresStore, PostgresUrl,
    connection::{column, record_key},
    tls,
};

/// A commit that puts a wake-up notifies this channel.
pub(crate) const CHANNEL: &str = "kitbag_wake_ups";
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

#[async_trait]
impl WakeUps for PostgresStore {
    async fn earliest(&self) -> Result<Vec<(OwnerId, String)>> {
        // It steps from owner to owner along the primary key, so the number of records does not matter.
        let sql = "WITH RECURSIVE owners AS (
                SELECT min(owner) AS owner FROM kitbag.records
                UNION ALL
                SELECT (SELECT min(r.owner) FROM kitbag.records r WHERE r.owner > o.owner) FROM owners o WHERE o.owner IS NOT NULL
            )
            SELECT o.owner, first.key FROM owners o, LATERAL (
                SELECT r.key FROM kitbag.records r WHERE r.owner = o.owner AND r.shelf = $1 ORDER BY r.key LIMIT 1
            ) AS first";
        let rows = self.database.read(sql, &[&wake::SHELF.0]).await?;
        rows.iter().map(|row| Ok((column::<&str>(row, 0)?.parse()?, record_key(row, 1)?))).collect()
    }

    async fn written(&self) {
        let mut slot = self.notifications.lock().await;
        let notifications = slot.get_or_insert_with(|| {
            let (sender, notifications) = mpsc::channel(1);
            tokio::spawn(keep_listening(self.database.url.clone(), sender));
            notifications
        });
        // The listener ends only with its runtime.
        if notifications.recv().await.is_none() {
            *slot = None;
        }
    }
}

/// Listens until the store is dropped. While the connection is down, it notifies after each pause, so that workers poll.
async fn keep_listening(url: Arc<PostgresUrl>, notifications: mpsc::Sender<()>) {
    let listening = async {
        loop {
            listen(&url, &notifications).await;
            tokio::time::sleep(RECONNECT_PAUSE).await;
            let _ = notifications.try_send(());
        }
    };
    tokio::select! { () = notifications.closed() => {}, () = listening => {} }
}

/// Listens on one connection, and returns when that fails. The connection is not from the pool, which drops notifications.
async fn listen(url: &PostgresUrl, notifications: &mpsc::Sender<()>) -> Option<()> {
    let connecting = url.config.connect(tls::connector(&url.trust).ok()?);
    let (client, mut connection) = tokio::time::timeout(url.connect_deadline, connecting).await.ok()?.ok()?;
    let subscribing = async {
        client.batch_execute(&format!("SET idle_session_timeout = 0; LISTEN {CHANNEL}")).await.ok()?;
        // Wake-ups that were written before `LISTEN` took effect sent us no notification.
        let _ = notifications.try_send(());
        std::future::pending().await
    };
    let hearing = async {
        loop {
            poll_fn(|context| connection.poll_message(context)).await?.ok()?;
            let _ = notifications.try_send(());
        }
    };
    tokio::select! { lost = subscribing => lost, lost = hearing => lost }
}
