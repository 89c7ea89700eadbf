//! What the sessions that are kept on a store have to do.

use kitbag_core::{ErrorCode, OwnerId, Revision, SessionId};
use kitbag_ports::{
    model::Message,
    sessions::{
        Additions, Ending, Happening, Page, Run, RunState, Session, SessionEvent, SessionStore, StoredMessage,
    },
};

use super::StoreHarness;
use crate::run::{code, id};

fn fresh(name: &str) -> Session {
    Session::new(id(name), "fake", Revision::default(), None)
}

fn messages<T: ToString>(ids: impl IntoIterator<Item = T>) -> Vec<StoredMessage> {
    let message = |id: String| StoredMessage::new(&id, Message::user(format!("\"{id}\" \0 \u{e9}")));
    ids.into_iter().map(|id| message(id.to_string())).collect()
}

async fn attempt(
    store: &impl SessionStore,
    session: &mut Session,
    additions: Additions,
) -> Option<ErrorCode> {
    code(store.save_session(&OwnerId::local(), session, additions).await)
}

async fn saved(store: &impl SessionStore, name: &str, history: Vec<StoredMessage>) -> Session {
    let mut session = fresh(name);
    assert_eq!(attempt(store, &mut session, Additions::messages(history)).await, None);
    session
}

async fn history(
    store: &impl SessionStore,
    session: &SessionId,
    page: Page,
) -> (Vec<u64>, Vec<StoredMessage>) {
    store.messages(&OwnerId::local(), session, page).await.expect("the history is read").into_iter().unzip()
}

/// The tenth comes after the ninth, and a session whose id starts with another's shares nothing with it.
pub async fn messages_keep_their_order_and_page_by_cursor(harness: impl StoreHarness) {
    let store = harness.open().await;
    let mut session = saved(&store, "a", messages((5..12).rev())).await;
    saved(&store, "a1", messages(["other"])).await;
    assert_eq!(attempt(&store, &mut session, Additions::messages(messages((0..5).rev()))).await, None);

    let (other, id) = (harness.open().await, &session.id);
    assert_eq!(history(&other, id, Page::default()).await, ((1..=12).collect(), messages((0..12).rev())));
    assert_eq!(history(&other, id, Page::new(8, Some(3))).await, (vec![9, 10, 11], messages([3, 2, 1])));
    assert_eq!(history(&other, id, Page::new(12, None)).await, (vec![], vec![]));
    assert_eq!(history(&other, id, Page::new(0, Some(0))).await, (vec![], vec![]));
}

/// A run is stored as it was last saved, and only a session with an open run is unfinished.
pub async fn runs_and_events_keep_their_order_and_page_by_cursor(harness: impl StoreHarness) {
    let (store, owner, mut session) = (harness.open().await, OwnerId::local(), fresh("a"));
    let (mut runs, mut events) = (Vec::new(), Vec::new());
    for number in 1..=3 {
        let mut run = Run::new(number, 5);
        for state in [RunState::Running, RunState::Ended(Ending::Cancelled)] {
            run.state = state.clone();
            session.run = Some(run.clone());
            let mut additions = Additions::default();
            additions.events.push(SessionEvent::new(number, Happening::Stopped(state)));
            events.push((events.len() as u64 + 1, additions.events[0].clone()));
            assert_eq!(attempt(&store, &mut session, additions).await, None);
            let unfinished = Vec::from_iter((!run.state.has_ended()).then(|| session.clone()));
            assert_eq!(store.unfinished_sessions(&owner).await, Ok(unfinished));
        }
        runs.push(run);
    }
    let page = Page::new(1, Some(4));
    assert_eq!(store.runs(&owner, &session.id, page).await, Ok(runs[1..].to_vec()));
    assert_eq!(store.events(&owner, &session.id, page).await, Ok(events[1..5].to_vec()));
}

/// Sessions are listed from the greatest id. Ids grow with time, so that is newest first.
pub async fn sessions_page_from_the_greatest_id(harness: impl StoreHarness) {
    let (store, owner) = (harness.open().await, OwnerId::local());
    let (b, c) = (saved(&store, "b", vec![]).await, saved(&store, "c", vec![]).await);
    let a = saved(&store, "a", vec![]).await;
    assert_eq!(store.sessions(&owner, None, 2).await, Ok(vec![c, b.clone()]));
    assert_eq!(store.sessions(&owner, Some(&b.id), 2).await, Ok(vec![a]));
}

/// Reading a session that never existed, was deleted, or is another owner's is an error.
pub async fn an_unknown_session_is_an_error(harness: impl StoreHarness) {
    let (store, local) = (harness.open().await, OwnerId::local());
    saved(&store, "kept", messages([1])).await;
    let deleted = saved(&store, "deleted", messages([1])).await;
    store.delete_session(&local, deleted).await.expect("the session is deleted");
    for (owner, name) in [(local.clone(), "never"), (local, "deleted"), (id("other"), "kept")] {
        let (session, page) = (id(name), Page::default());
        let codes = [
            code(store.session(&owner, &session).await),
            code(store.messages(&owner, &session, page).await),
            code(store.runs(&owner, &session, page).await),
            code(store.events(&owner, &session, page).await),
        ];
        assert_eq!(codes, [Some(ErrorCode::UnknownSession); 4], "{name}");
    }
    let again = saved(&store, "deleted", vec![]).await;
    assert_eq!(history(&store, &again.id, Page::default()).await.1, []);
}

/// A duplicate is refused whether the other message is already stored or is in the same batch.
pub async fn a_duplicate_message_id_is_refused_and_changes_nothing(harness: impl StoreHarness) {
    let store = harness.open().await;
    let mut session = saved(&store, "a", messages([1])).await;
    for ids in [[2, 1], [2, 2]] {
        let refusal = attempt(&store, &mut session, Additions::messages(messages(ids))).await;
        assert_eq!(refusal, Some(ErrorCode::InvalidInput));
    }
    assert_eq!(attempt(&store, &mut session, Additions::messages(messages([2]))).await, None);
    assert_eq!(history(&store, &session.id, Page::default()).await, (vec![1, 2], messages([1, 2])));
}

/// A reader sees the old history or the new one, and a writer that is too late changes neither.
pub async fn a_history_is_replaced_whole_or_not_at_all(harness: impl StoreHarness) {
    let (store, reader) = (harness.open().await, harness.open().await);
    let (old, new) = (messages(0..40), messages(30..50));
    let mut session = saved(&store, "a", old.clone()).await;
    let (mut stale, id) = (session.clone(), session.id.clone());
    let watch = async {
        while let (_, seen) = history(&reader, &id, Page::default()).await
            && seen != new
        {
            assert_eq!(seen, old);
            tokio::task::yield_now().await;
        }
    };
    let ((), refusal) = tokio::join!(watch, attempt(&store, &mut session, Additions::history(new.clone())));
    assert_eq!(refusal, None);
    for late in [Additions::history(vec![]), Additions::messages(messages([45]))] {
        assert_eq!(attempt(&store, &mut stale, late).await, Some(ErrorCode::Conflict));
    }
    assert_eq!(attempt(&store, &mut fresh("a"), Additions::default()).await, Some(ErrorCode::Conflict));
    assert_eq!(history(&reader, &id, Page::default()).await, ((41..=60).collect(), new));
    assert_eq!(
        attempt(&store, &mut session, Additions::messages(messages([0]))).await,
        None,
        "old ids are free"
    );
}
