//! Records and presences on the disk, and among real processes.

use std::{env, fs, io, path::PathBuf};

use kitbag_contract::StoreHarness;
use kitbag_core::{ErrorCode, JsonText, OwnerId};
use kitbag_ports::{PresenceId, RecordStore, Scan, Shelf, Write};
use kitbag_redb::RedbStore;

use crate::{
    Home,
    processes::{Peer, STORE, childs_store, say},
};

const LOG: Shelf = Shelf("log");
const COUNTS: Shelf = Shelf("counts");

fn json(number: u64) -> JsonText {
    JsonText::parse(number.to_string()).unwrap()
}

fn presences(home: &Home) -> Vec<PathBuf> {
    let entries = fs::read_dir(home.0.path().join("state.redb.presence")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[tokio::test]
async fn processes_that_swap_and_append_at_once_lose_nothing() {
    let owner = OwnerId::local();
    if let Some(store) = childs_store() {
        let mut made = 0;
        while made < 10 {
            let expected = store.record(&owner, COUNTS, "n").await.unwrap();
            let next = json(expected.as_ref().map_or(0, |seen| seen.as_str().parse().unwrap()) + 1);
            let swap = Write::Swap { shelf: COUNTS, key: "n".into(), expected, value: Some(next.clone()) };
            match store.write(&owner, vec![Write::Append { shelf: LOG, value: next }, swap]).await {
                Ok(()) => made += 1,
                Err(error) => assert_eq!(error.code(), ErrorCode::Conflict, "{error}"),
            }
        }
        return;
    }
    let (home, test) = (Home::new(), "records::processes_that_swap_and_append_at_once_lose_nothing");
    let mut peers: Vec<_> = (0..4).map(|_| Peer::start(test, &home)).collect();
    peers.iter_mut().for_each(Peer::go);
    assert!(peers.iter_mut().all(|peer| peer.child.wait().unwrap().success()));

    let expected = (1..=40).map(|number| (format!("{number:020}"), json(number))).collect();
    assert_eq!(home.open().await.records(&owner, LOG, &Scan::default()).await, Ok(expected));
}

#[cfg(unix)]
#[tokio::test]
#[allow(clippy::disallowed_methods, clippy::zombie_processes, reason = "`cat` ends with the test's pipe")]
async fn a_presence_ends_with_a_kill_although_a_child_lives_on() {
    if let Some(path) = env::var_os(STORE) {
        let presence = RedbStore::open(path).unwrap().announce().await.unwrap();
        std::process::Command::new("cat").spawn().unwrap();
        say(0);
        say(presence.id().0);
        io::read_to_string(io::stdin()).unwrap();
        return;
    }
    let (home, test) = (Home::new(), "records::a_presence_ends_with_a_kill_although_a_child_lives_on");
    let store = home.open().await;
    let mut peers = [Peer::start(test, &home), Peer::start(test, &home)];
    let ids = peers.each_mut().map(|peer| PresenceId(peer.hear().unwrap()));
    let _pipes = peers.each_mut().map(|peer| peer.child.stdin.take());
    assert_eq!(store.is_present(ids[0]).await, Ok(true));

    drop(peers);
    assert_eq!(store.is_present(ids[0]).await, Ok(false));
    let own = store.announce().await.unwrap();
    assert_eq!(presences(&home).len(), 1, "the file that nobody asked after is removed too");
    drop(own);
    assert_eq!(presences(&home).len(), 0);
}

#[tokio::test]
async fn reads_and_presences_leave_a_file_without_records_untouched() {
    let (home, owner, bytes) = (Home::new(), OwnerId::local(), include_bytes!("../formats/1.redb"));
    fs::write(home.path(), bytes).unwrap();
    let store = home.open().await;
    assert_eq!(store.record(&owner, LOG, "a").await, Ok(None));
    assert_eq!(store.records(&owner, LOG, &Scan::default()).await, Ok(vec![]));
    let presence = store.announce().await.unwrap();
    assert_eq!(store.is_present(presence.id()).await, Ok(true));
    assert!(fs::read(home.path()).unwrap() == bytes);

    store.write(&owner, vec![Write::Append { shelf: LOG, value: json(1) }]).await.unwrap();
    assert_eq!(store.records(&owner, LOG, &Scan::default()).await.unwrap().len(), 1);
}

#[cfg(unix)]
#[tokio::test]
async fn presences_are_for_this_user_alone() {
    use std::os::unix::fs::MetadataExt;

    let home = Home::new();
    let _presence = home.open().await.announce().await.unwrap();
    let file = presences(&home).remove(0);
    let modes = [file.parent().unwrap(), &file].map(|path| path.metadata().unwrap().mode() & 0o777);
    assert_eq!(modes, [0o700, 0o600]);
}
