//! Presences on the disk, and among real processes.

use std::{env, fs, io, os::unix::fs::MetadataExt, path::PathBuf};

use kitbag_contract::StoreHarness;
use kitbag_ports::{PresenceId, RecordStore};
use kitbag_redb::RedbStore;

use crate::{
    Home,
    processes::{Peer, STORE, say},
};

fn presences(home: &Home) -> Vec<PathBuf> {
    let entries = fs::read_dir(home.0.path().join("state.redb.presence")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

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
    let (home, test) = (Home::new(), "presences::a_presence_ends_with_a_kill_although_a_child_lives_on");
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
async fn presences_are_for_this_user_alone() {
    let home = Home::new();
    let _presence = home.open().await.announce().await.unwrap();
    let file = presences(&home).remove(0);
    let modes = [file.parent().unwrap(), &file].map(|path| path.metadata().unwrap().mode() & 0o777);
    assert_eq!(modes, [0o700, 0o600]);
}
