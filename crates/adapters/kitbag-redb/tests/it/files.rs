//! What the store does with its file, and with files that it must leave alone.

use std::{
    fs,
    io::{Seek, SeekFrom, Write},
    path::Path,
};

use kitbag_contract::StoreHarness;
use kitbag_core::{Change, Connection, ConnectionStatus, Error, ErrorCode, OwnerId, Result, Revision};
use kitbag_ports::{CatalogStore, Commit};
use kitbag_redb::RedbStore;
use redb::{Builder, ConcurrencyMode, Database, TableDefinition};

use crate::{Home, commit, put_tool};

fn open_raw(path: &Path) -> Database {
    Builder::new().set_concurrency_mode(ConcurrencyMode::MultiWriter).create(path).unwrap()
}

fn set_format(database: &Database, table: &str, version: u64) {
    let transaction = database.begin_write().unwrap();
    let table = TableDefinition::<(&str, &str), u64>::new(table);
    transaction.open_table(table).unwrap().insert(("format", ""), version).unwrap();
    transaction.commit().unwrap();
}

#[track_caller]
fn assert_refused_untouched(path: &Path, code: ErrorCode, words: &str) {
    let before = fs::read(path).unwrap();
    let error = RedbStore::open(path).unwrap_err();
    assert_says(&error, code, words);
    assert!(fs::read(path).unwrap() == before, "the file was changed");
}

#[track_caller]
fn assert_says(error: &Error, code: ErrorCode, words: &str) {
    assert_eq!(error.code(), code, "{error}");
    assert!(error.message().contains(words) && error.message().contains("state.redb"), "{error}");
    assert!(error.hint().is_some());
}

#[cfg(unix)]
#[test]
fn the_file_and_its_new_folders_are_private() {
    use std::os::unix::fs::PermissionsExt;
    let home = Home::new();
    RedbStore::open(home.0.path().join("a/b/state.redb")).unwrap();
    let mode = |path| fs::metadata(home.0.path().join(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!(["a", "a/b", "a/b/state.redb"].map(mode), [0o700, 0o700, 0o600]);
}

#[tokio::test]
async fn reading_writes_nothing() {
    let home = Home::new();
    commit(&home.open().await, |_| vec![put_tool("git", "")]).await;
    let before = fs::read(home.path()).unwrap();
    assert_eq!(home.open().await.manifest(&OwnerId::local(), Revision(1)).await.unwrap().tools.len(), 1);
    assert!(fs::read(home.path()).unwrap() == before);
}

#[tokio::test]
async fn an_open_write_holds_up_commits_but_no_read_and_not_the_runtime() {
    let home = Home::new();
    let store = home.open().await;
    commit(&store, |_| vec![put_tool("git", "")]).await;
    let other = open_raw(&home.path());
    let transaction = other.begin_write().unwrap();

    let waiting = tokio::spawn(async move { commit(&store, |_| Vec::new()).await });
    tokio::task::yield_now().await;
    let reader = home.open().await;
    assert_eq!(reader.head(&OwnerId::local()).await, Ok(Revision(1)));
    assert_eq!(reader.manifest(&OwnerId::local(), Revision(1)).await.unwrap().tools.len(), 1);
    assert!(!waiting.is_finished());

    transaction.abort().unwrap();
    assert_eq!(waiting.await.unwrap(), Revision(2));
}

#[tokio::test]
async fn a_revision_stores_only_what_changed() {
    let home = Home::new();
    let store = home.open().await;
    let large = "x".repeat(200_000);
    commit(&store, |_| (0..10).map(|number| put_tool(&format!("large{number}"), &large)).collect()).await;
    for _ in 0..30 {
        commit(&store, |revision| vec![put_tool("small", &revision.to_string())]).await;
    }
    let size = fs::metadata(home.path()).unwrap().len();
    assert!(size < 15_000_000, "30 copies of the catalog would take 60 MB, and the file has {size} bytes");
}

#[test]
fn a_file_that_is_no_store_is_refused_untouched() {
    let home = Home::new();
    for content in [String::new(), "notes".into(), "many notes\n".repeat(2000)] {
        fs::write(home.path(), content).unwrap();
        assert_refused_untouched(&home.path(), ErrorCode::Store, "is not a Kitbag store");
    }
}

#[test]
fn another_programs_database_is_refused_untouched() {
    let home = Home::new();
    set_format(&open_raw(&home.path()), "theirs", 1);
    assert_refused_untouched(&home.path(), ErrorCode::Store, "is not a Kitbag store");
}

#[test]
fn a_newer_format_is_refused_by_name_untouched_even_after_a_crash() {
    let (home, crashed) = (Home::new(), Home::new());
    RedbStore::open(home.path()).unwrap();
    let newer = open_raw(&home.path());
    set_format(&newer, "kitbag", 99);
    // A copy of a file that is open for writing is what a crash leaves.
    fs::copy(home.path(), crashed.path()).unwrap();
    drop(newer);
    assert_refused_untouched(&home.path(), ErrorCode::NewerFormat, "has format 99");
    assert_refused_untouched(&crashed.path(), ErrorCode::NewerFormat, "has format 99");
}

#[tokio::test]
async fn a_held_store_notices_an_upgrade() {
    let home = Home::new();
    let store = home.open().await;
    set_format(&open_raw(&home.path()), "kitbag", 99);
    let before = fs::read(home.path()).unwrap();
    assert_says(&store.head(&OwnerId::local()).await.unwrap_err(), ErrorCode::NewerFormat, "has format 99");
    let refusal = store.commit(&OwnerId::local(), Commit::new(Revision(0), "edit", Vec::new())).await;
    assert_says(&refusal.unwrap_err(), ErrorCode::NewerFormat, "has format 99");
    assert!(fs::read(home.path()).unwrap() == before);
}

#[tokio::test]
async fn a_file_that_is_cut_short_is_refused_untouched() {
    let home = Home::new();
    commit(&home.open().await, |_| vec![put_tool("git", "")]).await;
    let whole = fs::read(home.path()).unwrap();
    for length in [100, 4096] {
        fs::write(home.path(), &whole[..length]).unwrap();
        assert_refused_untouched(&home.path(), ErrorCode::Store, "is damaged");
    }
}

#[tokio::test]
async fn damage_to_any_page_gives_an_error_or_does_not_affect_reads() {
    async fn describe(path: &Path) -> Result<Option<String>> {
        let (store, owner) = (RedbStore::open(path)?, OwnerId::local());
        let head = store.head(&owner).await?;
        store.manifest(&owner, head).await?;
        Ok(store.tool(&owner, &"git".parse()?, head).await?.map(|tool| tool.description().to_owned()))
    }
    let home = Home::new();
    commit(&home.open().await, |_| vec![put_tool("git", "intact")]).await;
    let whole = fs::read(home.path()).unwrap();
    let mut refusals = 0;
    for (page, _) in whole.chunks(4096).enumerate().filter(|(_, page)| page.iter().any(|&byte| byte != 0)) {
        let mut damaged = whole.clone();
        damaged[page * 4096..][..4096].fill(0xA5);
        fs::write(home.path(), &damaged).unwrap();
        match describe(&home.path()).await {
            Ok(description) => assert_eq!(description.as_deref(), Some("intact")),
            Err(error) => {
                assert_says(&error, ErrorCode::Store, "is damaged");
                refusals += 1;
            }
        }
        assert!(fs::read(home.path()).unwrap() == damaged);
    }
    assert!(refusals > 1);
}

#[tokio::test]
async fn a_changed_byte_never_gives_wrong_data_and_a_check_finds_each_that_fails_a_read() {
    async fn read(store: &RedbStore) -> Result<String> {
        let (owner, id) = (OwnerId::local(), "git".parse()?);
        let head = store.head(&owner).await?;
        Ok(format!("{:?} {:?}", store.manifest(&owner, head).await?, store.tool(&owner, &id, head).await?))
    }
    let home = Home::new();
    for version in ["first", "second", "third"] {
        let mut connection = Connection::default();
        connection.status =
            if version == "third" { ConnectionStatus::Disabled } else { ConnectionStatus::Connected };
        let connection = Change::PutConnection("git".parse().unwrap(), connection);
        commit(&home.open().await, |_| vec![put_tool("git", version), connection.clone()]).await;
    }
    let (whole, intact) = (fs::read(home.path()).unwrap(), read(&home.open().await).await.unwrap());
    // The bytes to change are in the catalog's pages: keys, values, and the numbers and offsets around them.
    let is_of_catalog = |page: &[u8]| page.windows(5).any(|window| window == b"local");
    let places = (0..whole.len()).step_by(4096).filter(|&page| is_of_catalog(&whole[page..page + 4096]));
    let places = places.flat_map(|page| page..page + 4096).filter(|&at| whole[at] != 0);
    let (file, mut refusals) = (fs::OpenOptions::new().write(true).open(home.path()).unwrap(), 0);
    let put = |at: usize, byte: u8| {
        (&file).seek(SeekFrom::Start(at as u64)).and_then(|_| (&file).write_all(&[byte])).unwrap();
    };
    for at in places.filter(|&at| at % if whole[at] < 4 { 3 } else { 29 } == 0) {
        put(at, whole[at] ^ 1);
        match RedbStore::open(home.path()) {
            Ok(store) => match read(&store).await {
                Ok(found) => assert_eq!(found, intact, "byte {at}"),
                Err(_) => {
                    let Err(error) = store.check().await else { panic!("the check misses byte {at}") };
                    refusals += usize::from(error.code() == ErrorCode::Store);
                }
            },
            Err(_) => refusals += 1,
        }
        put(at, whole[at]);
    }
    assert!(refusals > 20, "{refusals}");
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    let home = Home::new();
    fs::write(home.0.path().join("file"), "").unwrap();
    let error = RedbStore::open(home.0.path().join("file/state.redb")).unwrap_err();
    assert_says(&error, ErrorCode::Store, "cannot create the store");
}

#[test]
fn a_store_that_another_program_holds_alone_is_named() {
    let home = Home::new();
    RedbStore::open(home.path()).unwrap();
    let _exclusive = Database::open(home.path()).unwrap();
    assert_says(&RedbStore::open(home.path()).unwrap_err(), ErrorCode::Store, "for itself alone");
}
