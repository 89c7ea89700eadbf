//! Records on the disk, and among real processes.

use std::{fs, num::NonZeroU32};

use kitbag_contract::StoreHarness;
use kitbag_core::{ErrorCode, JsonText, OwnerId};
use kitbag_ports::{RecordStore, Scan, Shelf, Write};

use crate::{
    Home,
    processes::{Peer, childs_store},
};

const LOG: Shelf = Shelf("log");
const COUNTS: Shelf = Shelf("counts");

fn json(number: u64) -> JsonText {
    JsonText::parse(number.to_string()).unwrap()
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
            match store
                .write(&owner, vec![Write::Append { shelf: LOG, value: next, count: NonZeroU32::MIN }, swap])
                .await
            {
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

    store
        .write(&owner, vec![Write::Append { shelf: LOG, value: json(1), count: NonZeroU32::MIN }])
        .await
        .unwrap();
    assert_eq!(store.records(&owner, LOG, &Scan::default()).await.unwrap().len(), 1);
}
