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
    connection::{column, damaged},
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
        rows.iter()
            .map(|row| {
                Ok((column::<&str>(row, 0)?.parse()?, String::from_utf8(column(row, 1)?).map_err(damaged)?))
            })
            .collect()
    }

    async fn written(&self) {
        let mut slot = self.news.lock().await;
        let news = slot.get_or_insert_with(|| {
            let (sender, news) = mpsc::channel(1);
            tokio::spawn(keep_listening(self.database.url.clone(), sender));
            news
        });
        // The listener ends only with its runtime.
        if news.recv().await.is_none() {
            *slot = None;
        }
    }
}

/// Listens until the store is dropped. While it cannot, it reports news after each pause, so that workers poll.
async fn keep_listening(url: Arc<PostgresUrl>, news: mpsc::Sender<()>) {
    let listening = async {
        loop {
            listen(&url, &news).await;
            tokio::time::sleep(RECONNECT_PAUSE).await;
            let _ = news.try_send(());
        }
    };
    tokio::select! { () = news.closed() => {}, () = listening => {} }
}

/// Returns when its connection cannot be made, or is lost. That is apart from the pool, which drops notifications.
async fn listen(url: &PostgresUrl, news: &mpsc::Sender<()>) -> Option<()> {
    let connecting = url.config.connect(tls::connector(&url.trust).ok()?);
    let (client, mut connection) = tokio::time::timeout(url.connect_deadline, connecting).await.ok()?.ok()?;
    let subscribing = async {
        client.batch_execute(&format!("SET idle_session_timeout = 0; LISTEN {CHANNEL}")).await.ok()?;
        // What was written before now has not been heard of.
        let _ = news.try_send(());
        std::future::pending().await
    };
    let hearing = async {
        loop {
            poll_fn(|context| connection.poll_message(context)).await?.ok()?;
            let _ = news.try_send(());
        }
    };
    tokio::select! { lost = subscribing => lost, lost = hearing => lost }
}
