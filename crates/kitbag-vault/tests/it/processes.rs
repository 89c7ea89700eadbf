//! Real processes that race and are killed. Each is this test binary, running its parent's test as a child.

#![allow(clippy::disallowed_methods, reason = "the test starts copies of itself")]

use std::{
    env,
    io::{self, BufRead, BufReader, Read, Write},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use kitbag_core::{ErrorCode, OwnerId};
use kitbag_ports::{CredentialStore, ExposeSecret};
use kitbag_vault::Vault;

use crate::{Home, at, get, set, vault_in};

const HOME: &str = "VAULT_TEST_HOME";

struct Worker(Child);

impl Worker {
    fn start(home: &Home) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", thread::current().name().unwrap()]).env(HOME, home.0.path());
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    fn await_signals(&mut self, count: usize) {
        let lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        assert_eq!(lines.filter(|line| line.ends_with("signal")).take(count).count(), count);
    }
}

impl Drop for Worker {
    /// On Unix this is `kill -9`.
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn as_worker() -> Option<Vault> {
    env::var_os(HOME).map(|folder| vault_in(Path::new(&folder)))
}

fn signal() {
    io::stdout().write_all(b"signal\n").unwrap();
}

fn await_release() {
    io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

#[tokio::test]
async fn processes_that_create_swap_lock_and_rotate_at_once_lose_nothing() {
    let owner = OwnerId::local();
    let read = async |vault: &Vault, reference| {
        let stored = vault.get(&owner, &at(reference)).await.unwrap();
        let next = format!("{}+", stored.as_ref().map_or("", |it| it.secret.expose_secret()));
        (stored.map(|it| it.version), next)
    };
    if let Some(vault) = as_worker() {
        signal();
        await_release();
        for _ in 0..5 {
            loop {
                let (version, next) = read(&vault, "swapped").await;
                match vault.compare_and_swap(&owner, &at("swapped"), version, &next.into()).await {
                    Ok(_) => break,
                    Err(error) => assert_eq!(error.code(), ErrorCode::Conflict, "{error}"),
                }
            }
            vault.rotate().await.unwrap();
            let _lock = vault.lock(&owner, &at("locked")).await.unwrap();
            set(&vault, "locked", &read(&vault, "locked").await.1).await.unwrap();
        }
        return;
    }
    let home = Home::new();
    let mut workers: Vec<_> = (0..5).map(|_| Worker::start(&home)).collect();
    workers.iter_mut().for_each(|worker| worker.await_signals(1));
    workers.iter_mut().for_each(|worker| drop(worker.0.stdin.take()));
    for worker in &mut workers {
        let output = io::read_to_string(worker.0.stdout.take().unwrap()).unwrap();
        assert!(worker.0.wait().unwrap().success(), "{output}");
    }
    for reference in ["swapped", "locked"] {
        assert_eq!(get(&home.vault(), reference).await.unwrap().len(), 25);
    }
}

#[tokio::test]
async fn a_lock_ends_when_its_holder_is_killed() {
    let (owner, reference) = (OwnerId::local(), at("a"));
    if let Some(vault) = as_worker() {
        let _lock = vault.lock(&owner, &reference).await.unwrap();
        signal();
        return await_release();
    }
    let home = Home::new();
    let (vault, mut holder) = (home.vault(), Worker::start(&home));
    holder.await_signals(1);
    let mut wait = vault.lock(&owner, &reference);
    assert!(tokio::time::timeout(Duration::from_millis(100), &mut wait).await.is_err());
    drop(holder);
    drop(wait.await.unwrap());
}

#[tokio::test]
async fn a_kill_among_writes_and_rotations_keeps_every_finished_write() {
    if let Some(vault) = as_worker() {
        for count in 1.. {
            set(&vault, "a", &"+".repeat(count)).await.unwrap();
            signal();
            vault.rotate().await.unwrap();
        }
    }
    let home = Home::filled().await;
    for round in 1..=12 {
        let mut writer = Worker::start(&home);
        let finished = 1 + round % 3;
        writer.await_signals(finished);
        // Spreads the kills over the steps of a write.
        thread::sleep(Duration::from_micros(700 * round as u64));
        drop(writer);
        let value = get(&home.vault(), "a").await.unwrap();
        assert!(value.len() >= finished && value.bytes().all(|byte| byte == b'+'));
        assert_eq!(get(&home.vault(), "b").await.unwrap(), "beta");
        set(&home.vault(), "a", "").await.unwrap();
    }
}
