//! Real processes that race and are killed. Each test runs this binary again, as its own child.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Write},
    process::{self, Child, ChildStdout, Command, Stdio},
    thread,
    time::Duration,
};

use kitbag_contract::StoreHarness;
use kitbag_core::{Change, OwnerId, Revision};
use kitbag_ports::CatalogStore;
use kitbag_redb::RedbStore;

use crate::{Home, commit, put_tool};

pub(crate) const STORE: &str = "KITBAG_REDB_TEST_STORE";
const MARK: &str = "child says ";

pub(crate) struct Peer {
    pub(crate) child: Child,
    output: BufReader<ChildStdout>,
}

impl Peer {
    /// Runs `test` as a child, which waits to be told to go.
    #[allow(clippy::disallowed_methods, reason = "the child is this test binary, and is killed on drop")]
    pub(crate) fn start(test: &str, home: &Home) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", test, "--nocapture"]).env(STORE, home.path());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut peer = Self { output: BufReader::new(child.stdout.take().unwrap()), child };
        peer.hear().expect("the child starts");
        peer
    }

    pub(crate) fn go(&mut self) {
        drop(self.child.stdin.take());
    }

    pub(crate) fn hear(&mut self) -> Option<u64> {
        (&mut self.output).lines().find_map(|line| line.unwrap().split_once(MARK)?.1.parse().ok())
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Sends a number to the parent. This panics if the parent has gone, which ends a child that would write for ever.
pub(crate) fn say(number: u64) {
    io::stdout().write_all(format!("{MARK}{number}\n").as_bytes()).unwrap();
}

/// In a child, waits to be told to go and opens the store.
pub(crate) fn childs_store() -> Option<RedbStore> {
    let path = env::var_os(STORE)?;
    say(0);
    io::read_to_string(io::stdin()).unwrap();
    Some(RedbStore::open(path).unwrap())
}

#[tokio::test]
async fn eight_processes_that_create_and_commit_at_once_lose_nothing() {
    if let Some(store) = childs_store() {
        for number in 0..10 {
            commit(&store, |_| vec![put_tool(&format!("p{}-{number}", process::id()), "")]).await;
        }
        return;
    }
    let home = Home::new();
    let test = "processes::eight_processes_that_create_and_commit_at_once_lose_nothing";
    let mut peers: Vec<_> = (0..8).map(|_| Peer::start(test, &home)).collect();
    peers.iter_mut().for_each(Peer::go);
    assert!(peers.iter_mut().all(|peer| peer.child.wait().unwrap().success()));

    let store = home.open().await;
    assert_eq!(store.head(&OwnerId::local()).await, Ok(Revision(80)));
    assert_eq!(store.manifest(&OwnerId::local(), Revision(80)).await.unwrap().tools.len(), 80);
    let mut files: Vec<_> =
        fs::read_dir(home.0.path()).unwrap().map(|file| file.unwrap().file_name()).collect();
    files.sort();
    let kept = ["", ".commits", ".copy", ".next", ".writer"].map(|end| format!("state.redb{end}"));
    assert_eq!(files, kept.each_ref().map(String::as_str), "no draft is left");
}

const TOOLS: [&str; 3] = ["one", "two", "three"];

fn description(revision: Revision) -> String {
    format!("{revision}.").repeat(2000)
}

fn put_all(revision: Revision) -> Vec<Change> {
    TOOLS.map(|id| put_tool(id, &description(revision))).into()
}

/// Asserts that every part of the head comes from one commit, and gives its number.
async fn whole_head(store: &RedbStore) -> u64 {
    let owner = OwnerId::local();
    let head = store.head(&owner).await.unwrap();
    let manifest = store.manifest(&owner, head).await.unwrap();
    assert_eq!(manifest.tools.values().map(|stamp| stamp.since).collect::<Vec<_>>(), [head; 3]);
    for id in manifest.tools.keys() {
        assert!(store.tool(&owner, id, head).await.unwrap().unwrap().description() == description(head));
    }
    assert_eq!(store.history(&owner, None, usize::MAX).await.unwrap().len() as u64, head.0);
    head.0
}

#[tokio::test]
async fn a_kill_during_writes_leaves_the_old_revision_or_the_new() {
    if let Some(store) = childs_store() {
        loop {
            say(commit(&store, put_all).await.0);
        }
    }
    let home = Home::new();
    let held = home.open().await;
    for round in 0..20 {
        let mut peer =
            Peer::start("processes::a_kill_during_writes_leaves_the_old_revision_or_the_new", &home);
        peer.go();
        let first = peer.hear().expect("the child commits");
        // This sleep is not a wait for an event. It moves the kill to another point of a commit in each round.
        thread::sleep(Duration::from_micros(round * 900));
        peer.child.kill().unwrap();
        let confirmed = std::iter::from_fn(|| peer.hear()).last().unwrap_or(first);
        drop(peer);

        let allowed = confirmed..=confirmed + 1;
        assert!(allowed.contains(&whole_head(&held).await), "a held store reads before any repair");
        let head = whole_head(&home.open().await).await;
        assert!(allowed.contains(&head));
        assert_eq!(whole_head(&held).await, head);
    }
    let revision = commit(&held, put_all).await;
    assert_eq!(whole_head(&home.open().await).await, revision.0);
}

#[tokio::test]
async fn a_kill_during_creation_leaves_nothing_in_the_way() {
    if childs_store().is_some() {
        return;
    }
    for round in 0..15 {
        let home = Home::new();
        let mut peer = Peer::start("processes::a_kill_during_creation_leaves_nothing_in_the_way", &home);
        peer.go();
        while fs::read_dir(home.0.path()).unwrap().count() == 0 && peer.child.try_wait().unwrap().is_none() {
            thread::yield_now();
        }
        // This sleep is not a wait for an event. It moves the kill to another point of the creation in each round.
        thread::sleep(Duration::from_micros(round * round * 200));
        drop(peer);

        let store = home.open().await;
        commit(&store, put_all).await;
        assert_eq!(whole_head(&store).await, 1);
    }
}
