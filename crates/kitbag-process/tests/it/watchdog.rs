//! How trees end when the process that started them is killed.
//!
//! That process is this test binary, run again for the same test with [`HOST_FOLDER`] set.

use std::{
    env,
    io::Read,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use kitbag_process::Program;
use kitbag_testkit::{is_running, read_pids};

use crate::{fixture, wait_until_gone};

const HOST_FOLDER: &str = "WATCHDOG_TEST_FOLDER";

/// A process that has started three trees and ended the second.
struct Host {
    process: Child,
    trees: Vec<u32>,
}

impl Host {
    fn start(test: &str) -> Self {
        if let Ok(folder) = env::var(HOST_FOLDER) {
            be_host(&folder);
        }
        let folder = tempfile::tempdir().unwrap();
        // The shell leaves descriptor 7 open across `exec`, as a careless parent of Kitbag would.
        let process = Command::new("/bin/sh")
            .args(["-c", r#"exec "$0" "$@" 7>&1"#])
            .arg(env::current_exe().unwrap())
            .args(["--exact", &format!("watchdog::{test}")])
            .env(HOST_FOLDER, folder.path())
            .env("KITBAG_FIXTURE", kitbag_testkit::fixture())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        let trees = ["first", "third"].map(|name| read_pids(&folder.path().join(name))).concat();
        assert!(trees.iter().copied().all(is_running));
        Self { process, trees }
    }

    /// Kills the host's process alone, and waits until its trees have ended.
    fn kill(self) {
        let pid = self.process.id().to_string();
        self.kill_target(&pid);
    }

    /// Kills the host's whole process group, and waits until its trees have ended.
    fn kill_group(self) {
        let group = format!("-{}", self.process.id());
        self.kill_target(&group);
    }

    fn kill_target(mut self, target: &str) {
        kill(target);
        self.process.wait().unwrap();
        wait_until_gone(&self.trees);
    }
}

#[tokio::main(flavor = "current_thread")]
async fn be_host(folder: &str) {
    let tree = |name| Program::new(&fixture(&["tree", &format!("{folder}/{name}")])).spawn().unwrap();
    let _first = tree("first");
    drop(tree("second"));
    let _third = tree("third");
    let _ = std::io::stdin().read(&mut [0]);
    std::process::exit(1);
}

fn kill(target: &str) {
    assert!(Command::new("/bin/sh").args(["-c", r#"kill -9 "$0""#, target]).status().unwrap().success());
}

#[test]
fn killing_the_host_ends_its_trees() {
    let host = Host::start("killing_the_host_ends_its_trees");
    host.kill();
}

#[test]
fn killing_the_hosts_whole_group_ends_its_trees() {
    let host = Host::start("killing_the_hosts_whole_group_ends_its_trees");
    host.kill_group();
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;

    use kitbag_testkit::wait_until;

    use super::*;

    fn watchdogs(host: &Host) -> Vec<u32> {
        let read = |pid: &u32, file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
        (fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()))
            .filter(|pid| read(pid, "status").contains(&format!("PPid:\t{}\n", host.process.id())))
            .filter(|pid| read(pid, "cmdline").ends_with("kitbag-watchdog\0"))
            .collect()
    }

    /// Whether the watchdog is asleep, which it is only when it has read all of its input.
    fn is_idle(pid: u32) -> bool {
        fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| status.contains("State:\tS"))
    }

    #[test]
    fn there_is_one_watchdog_which_holds_no_file_and_ends_with_the_host() {
        let host = Host::start("linux::there_is_one_watchdog_which_holds_no_file_and_ends_with_the_host");
        let [watchdog] = watchdogs(&host)[..] else { panic!("there is not exactly one watchdog") };
        wait_until("the watchdog is idle", || is_idle(watchdog));
        assert_eq!(fs::read_dir(format!("/proc/{watchdog}/fd")).unwrap().count(), 3);
        host.kill();
        wait_until_gone(&[watchdog]);
    }

    #[test]
    fn a_killed_watchdog_is_replaced() {
        let host = Host::start("linux::a_killed_watchdog_is_replaced");
        let first = watchdogs(&host)[0];
        kill(&first.to_string());
        let is_replaced = || watchdogs(&host).into_iter().any(|pid| pid != first && is_idle(pid));
        wait_until("another watchdog runs", is_replaced);
        host.kill();
    }
}
