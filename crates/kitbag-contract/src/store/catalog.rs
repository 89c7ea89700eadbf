//! What a `CatalogStore` has to do. The cases compare it with a model, which is core's `Catalog`.

use std::sync::Arc;

use kitbag_core::{Catalog, Change, ErrorCode, OwnerId, Revision, ToolId};
use kitbag_ports::{CatalogStore, Commit, Manifest, ToolStamp};

use super::{
    StoreHarness,
    samples::{put_connection, put_loadout, put_tool, tool},
};
use crate::run::{code, id};

/// Some are prefixes of others, which trips a store that joins the parts of its keys carelessly.
const NAMES: [&str; 4] = ["git", "git-a", "git2", "zip"];

fn local() -> OwnerId {
    OwnerId::local()
}

/// Commits on top of `model`, and gives the next model.
async fn commit(store: &impl CatalogStore, owner: &OwnerId, model: &Catalog, changes: &[Change]) -> Catalog {
    let revision = store.commit(owner, Commit::new(model.revision(), "edit", changes.to_vec())).await;
    assert_eq!(revision, Ok(model.revision().next()), "a commit on the head makes the next revision");
    model.commit(changes.to_vec())
}

async fn first_commit(store: &impl CatalogStore, changes: &[Change]) -> Catalog {
    commit(store, &local(), &Catalog::default(), changes).await
}

/// Asserts that the store holds exactly `model` at the model's revision.
async fn assert_holds(store: &impl CatalogStore, owner: &OwnerId, model: &Catalog) {
    let at = model.revision();
    let manifest = store.manifest(owner, at).await.expect("the revision is known");
    assert_eq!(manifest.revision, at);
    assert_eq!(&manifest.connections, model.connections(), "the connections at revision {at}");
    assert_eq!(&manifest.loadouts, model.loadouts(), "the loadouts at revision {at}");
    let ids: Vec<_> = model.tools().map(|tool| tool.id()).collect();
    assert_eq!(manifest.tools.keys().collect::<Vec<_>>(), ids, "the tools at revision {at}");
    for name in NAMES.map(id::<ToolId>) {
        let stored = store.tool(owner, &name, at).await.expect("the revision is known");
        assert_eq!(stored.as_ref(), model.tool(&name), "`{name}` at revision {at}");
    }
}

async fn assert_head(store: &impl CatalogStore, owner: &OwnerId, model: &Catalog) {
    assert_eq!(store.head(owner).await, Ok(model.revision()));
    let history = store.history(owner, None, usize::MAX).await.expect("the history is read");
    assert_eq!(history.len() as u64, model.revision().0, "each revision has one line of history");
    assert_holds(store, owner, model).await;
}

fn one_of_each(version: usize) -> [Change; 3] {
    [put_tool("git", version), put_connection("git", version), put_loadout("git", version)]
}

/// Revision 0 needs no commit.
pub async fn a_new_store_has_the_empty_revision(harness: impl StoreHarness) {
    let store = harness.open().await;
    assert_head(&store, &local(), &Catalog::default()).await;
    assert_eq!(store.manifest(&local(), Revision(0)).await, Ok(Manifest::default()));
}

/// Schemas keep their key order and their numbers, and times their nanoseconds.
pub async fn what_is_committed_reads_back_exactly(harness: impl StoreHarness) {
    let store = harness.open().await;
    let mut commit = Commit::new(Revision(0), "add \"git\"\n🧰", one_of_each(2).into());
    commit.time = "2020-02-29T23:59:59.123456789Z".parse().expect("the time is valid");
    assert_eq!(store.commit(&local(), commit.clone()).await, Ok(Revision(1)));
    assert_eq!(store.history(&local(), None, 9).await, Ok(vec![commit.info()]));
    assert_head(&store, &local(), &Catalog::default().commit(commit.changes)).await;
}

/// A base behind the head and a base ahead of it are both refused.
pub async fn a_commit_off_the_head_conflicts_and_changes_nothing(harness: impl StoreHarness) {
    let store = harness.open().await;
    let model = first_commit(&store, &one_of_each(1)).await;
    for base in [0, 2, u64::MAX] {
        let outcome =
            store.commit(&local(), Commit::new(Revision(base), "late", one_of_each(2).into())).await;
        assert_eq!(code(outcome), Some(ErrorCode::Conflict), "base {base}");
        assert_head(&store, &local(), &model).await;
    }
    assert_head(&store, &local(), &commit(&store, &local(), &model, &[]).await).await;
}

/// Reading a revision past the head is an error, and does not fall back to the head.
pub async fn a_revision_past_the_head_is_unknown(harness: impl StoreHarness) {
    let store = harness.open().await;
    assert_eq!(code(store.manifest(&local(), Revision(1)).await), Some(ErrorCode::UnknownRevision));
    first_commit(&store, &one_of_each(1)).await;
    for at in [Revision(2), Revision(u64::MAX)] {
        assert_eq!(code(store.manifest(&local(), at).await), Some(ErrorCode::UnknownRevision));
        assert_eq!(code(store.tool(&local(), &id("git"), at).await), Some(ErrorCode::UnknownRevision));
    }
}

/// Of several changes to one thing in one commit, the last counts.
pub async fn changes_apply_in_order(harness: impl StoreHarness) {
    let store = harness.open().await;
    let removals = || [Change::RemoveTool(id("git")), Change::RemoveLoadout(id("git"))];
    let mut model = Catalog::default();
    for changes in [
        [&one_of_each(1)[..], &removals()].concat(),
        [&one_of_each(2)[..], &one_of_each(3)].concat(),
        [&removals()[..], &one_of_each(4)].concat(),
        [&one_of_each(5)[..], &removals()].concat(),
    ] {
        model = commit(&store, &local(), &model, &changes).await;
        assert_head(&store, &local(), &model).await;
    }
}

/// A commit that removes only absent things still makes a revision.
pub async fn removing_what_is_absent_is_no_error(harness: impl StoreHarness) {
    let store = harness.open().await;
    let model =
        first_commit(&store, &[Change::RemoveTool(id("git")), Change::RemoveLoadout(id("zip"))]).await;
    assert_head(&store, &local(), &model).await;
}

/// A rollback has to know whether a removed tool was switched off.
pub async fn a_connection_outlives_its_tool(harness: impl StoreHarness) {
    let store = harness.open().await;
    let model = first_commit(&store, &one_of_each(1)).await;
    let model = commit(&store, &local(), &model, &[Change::RemoveTool(id("git"))]).await;
    assert_head(&store, &local(), &model).await;
}

/// The engine reloads a tool only when its stamp changes.
pub async fn a_stamp_names_the_revision_that_last_put_the_tool(harness: impl StoreHarness) {
    let store = harness.open().await;
    let model = first_commit(&store, &[put_tool("git", 1), put_tool("zip", 2)]).await;
    let model = commit(&store, &local(), &model, &[put_tool("git", 3)]).await;
    commit(&store, &local(), &model, &[put_connection("zip", 1)]).await;
    for (at, name, version, since) in [(1, "git", 1, 1), (2, "git", 3, 2), (3, "git", 3, 2), (3, "zip", 2, 1)]
    {
        let manifest = store.manifest(&local(), Revision(at)).await.expect("the revision is known");
        let stamp = ToolStamp::new(&tool(name, version), Revision(since));
        assert_eq!(manifest.tools.get(name), Some(&stamp), "`{name}` at revision {at}");
    }
}

/// After a long line of mixed changes, which is the same in each run, every revision reads as it was made.
pub async fn every_revision_stays_as_it_was(harness: impl StoreHarness) {
    let store = harness.open().await;
    for model in &commit_mixed_changes(&store).await {
        assert_holds(&store, &local(), model).await;
    }
}

/// `manifest_after` equals `manifest`, however far behind the known manifest is, and even if its revision has been pruned.
pub async fn a_manifest_that_follows_another_is_the_one_that_is_read_whole(harness: impl StoreHarness) {
    let (store, mut manifests) = (harness.open().await, Vec::new());
    for model in commit_mixed_changes(&store).await {
        manifests.push(store.manifest(&local(), model.revision()).await.expect("the revision is known"));
    }
    for oldest in [0, 30] {
        store.prune(&local(), Revision(oldest as u64)).await.expect("pruning works");
        for (at, later) in manifests.iter().enumerate().skip(oldest) {
            for known in [0, 1, 2, 7, 29].into_iter().filter_map(|behind| at.checked_sub(behind)) {
                let followed = store.manifest_after(&local(), &manifests[known], later.revision).await;
                assert_eq!(followed.as_ref(), Ok(later), "from revision {known} to {at}");
            }
        }
    }
}

/// A store need not prune. A revision that it has pruned is unknown, and every other is whole.
pub async fn pruning_leaves_later_revisions_and_other_owners_whole(harness: impl StoreHarness) {
    let (store, other) = (harness.open().await, id::<OwnerId>("local2"));
    let models = commit_mixed_changes(&store).await;
    let others = commit(&store, &other, &Catalog::default(), &[put_tool("git", 1)]).await;
    commit(&store, &other, &others, &[Change::RemoveTool(id("git"))]).await;
    let head = Revision(models.len() as u64 - 1);
    store.prune(&local(), head.next()).await.expect("a revision that is unknown prunes nothing");
    assert_holds(&store, &local(), &models[1]).await;
    for oldest in [Revision(23), Revision(48), head] {
        store.prune(&local(), oldest).await.expect("pruning works");
        for model in &models {
            match code(store.manifest(&local(), model.revision()).await) {
                Some(ErrorCode::UnknownRevision) if model.revision() < oldest => {}
                _ => assert_holds(&store, &local(), model).await,
            }
        }
    }
    let next = commit(&store, &local(), &models[models.len() - 1], &[put_tool("git", 99)]).await;
    assert_holds(&store, &local(), &next).await;
    assert_holds(&store, &other, &others).await;
}

/// Commits a long line of mixed changes, and gives the model of each revision.
async fn commit_mixed_changes(store: &impl CatalogStore) -> Vec<Catalog> {
    let mut seed = 0x9e37_79b9_u32;
    let mut below = |bound: usize| {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (seed >> 16) as usize % bound
    };
    let mut models = vec![Catalog::default()];
    for version in 0..70 {
        let changes: Vec<_> = (0..below(4))
            .map(|_| match (below(5), NAMES[below(NAMES.len())]) {
                (0, name) => put_tool(name, version),
                (1, name) => Change::RemoveTool(id(name)),
                (2, name) => put_connection(name, version),
                (3, name) => put_loadout(name, version),
                (_, name) => Change::RemoveLoadout(id(name)),
            })
            .collect();
        models.push(commit(store, &local(), &models[version], &changes).await);
        assert_holds(store, &local(), &models[version + 1]).await;
    }
    models
}

/// `before` is exclusive, and may lie past the head.
pub async fn history_pages_from_the_newest(harness: impl StoreHarness) {
    let store = harness.open().await;
    let mut model = Catalog::default();
    for _ in 0..11 {
        model = commit(&store, &local(), &model, &[]).await;
    }
    let pages: [(_, _, &[u64]); 7] = [
        (None, 3, &[11, 10, 9]),
        (Some(9), 2, &[8, 7]),
        (Some(3), usize::MAX, &[2, 1]),
        (Some(u64::MAX), 1, &[11]),
        (Some(1), 5, &[]),
        (Some(0), 5, &[]),
        (None, 0, &[]),
    ];
    for (before, limit, expected) in pages {
        let page = store.history(&local(), before.map(Revision), limit).await.expect("the history is read");
        let page: Vec<_> = page.iter().map(|info| info.revision.0).collect();
        assert_eq!(page, expected, "up to {limit} before {before:?}");
    }
}

/// Each owner has a line of revisions of its own.
pub async fn owners_share_nothing(harness: impl StoreHarness) {
    let store = harness.open().await;
    let (one, other) = (id("ann"), id("anna"));
    let ones = commit(&store, &one, &Catalog::default(), &one_of_each(1)).await;
    assert_head(&store, &other, &Catalog::default()).await;
    let others = commit(&store, &other, &Catalog::default(), &[put_tool("zip", 2)]).await;
    let others = commit(&store, &other, &others, &[Change::RemoveTool(id("git"))]).await;
    assert_head(&store, &one, &ones).await;
    assert_head(&store, &other, &others).await;
    assert_head(&store, &local(), &Catalog::default()).await;
}

/// Revocation is live only if no handle answers from a stale cache.
pub async fn a_held_handle_sees_the_commits_of_another(harness: impl StoreHarness) {
    let (one, other, reader) = (harness.open().await, harness.open().await, harness.open().await);
    let mut model = Catalog::default();
    for (version, writer) in [&one, &other, &one].into_iter().enumerate() {
        assert_head(&reader, &local(), &model).await;
        model = commit(writer, &local(), &model, &one_of_each(version)).await;
        for store in [&one, &other, &reader] {
            assert_head(store, &local(), &model).await;
        }
    }
}

/// A store that is opened again goes on where it was.
pub async fn commits_outlive_their_handle(harness: impl StoreHarness) {
    let model = first_commit(&harness.open().await, &one_of_each(1)).await;
    let store = harness.open().await;
    assert_head(&store, &local(), &model).await;
    assert_head(&store, &local(), &commit(&store, &local(), &model, &one_of_each(2)).await).await;
}

/// Checking the base and writing are one atomic step.
pub async fn one_of_the_commits_on_one_base_wins(harness: impl StoreHarness) {
    let store = Arc::new(harness.open().await);
    let racers: Vec<_> = (0..8)
        .map(|version| {
            let (store, commit) =
                (store.clone(), Commit::new(Revision(0), "race", one_of_each(version).into()));
            tokio::spawn(async move { store.commit(&local(), commit).await })
        })
        .collect();
    let mut winners = Vec::new();
    for (version, racer) in racers.into_iter().enumerate() {
        match code(racer.await.expect("the commit does not panic")) {
            None => winners.push(version),
            Some(code) => assert_eq!(code, ErrorCode::Conflict),
        }
    }
    assert_eq!(winners.len(), 1, "exactly one commit wins");
    assert_head(&*store, &local(), &Catalog::default().commit(one_of_each(winners[0]))).await;
}

/// Writers on handles of their own, which try again after a conflict, all get their changes in.
pub async fn racing_writers_lose_nothing(harness: impl StoreHarness) {
    let mut stores = Vec::new();
    for _ in 0..4 {
        stores.push(harness.open().await);
    }
    let changes = |writer| (0..3).map(move |number| put_tool(&format!("tool{writer}-{number}"), number));
    let writers = stores.into_iter().enumerate().map(|(writer, store)| {
        tokio::spawn(async move {
            for change in changes(writer) {
                loop {
                    let base = store.head(&local()).await.expect("the head is read");
                    match code(store.commit(&local(), Commit::new(base, "race", vec![change.clone()])).await)
                    {
                        None => break,
                        Some(code) => assert_eq!(code, ErrorCode::Conflict),
                    }
                }
            }
        })
    });
    for writer in writers.collect::<Vec<_>>() {
        writer.await.expect("the writer does not panic");
    }
    assert_head(&harness.open().await, &local(), &Catalog::at(Revision(12), (0..4).flat_map(changes))).await;
}
