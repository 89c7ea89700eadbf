//! What a confined process can and cannot touch. These need a kernel with Landlock.

use std::{
    fs,
    net::TcpListener,
    os::unix::{fs::symlink, net::UnixListener},
};

use kitbag_core::{ErrorCode, Process};
use kitbag_process::Program;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{fixture, stdout_of};

/// The folders `open`, `other` and `data/home`, each with a `file`. The last is private.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        let scratch = Self(TempDir::new().unwrap());
        for folder in ["open", "other", "data/home"] {
            fs::create_dir_all(scratch.at(folder)).unwrap();
            fs::write(scratch.at(&format!("{folder}/file")), folder).unwrap();
        }
        scratch
    }

    fn at(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// Puts `process` in `sandbox`, or in no sandbox if that is `null`.
    fn confine(&self, mut process: Process, sandbox: &Value) -> Program {
        process.sandbox = serde_json::from_value(sandbox.clone()).unwrap();
        process.env.insert("LC_ALL".into(), "C".into());
        process.cwd = Some(self.0.path().to_owned());
        Program::new(&process).with_private_paths([self.at("data/home")])
    }

    async fn can(&self, sandbox: &Value, what: &[&str]) -> bool {
        is_allowed(self.confine(fixture(&[&["reach"], what].concat()), sandbox)).await
    }
}

/// Whether the program succeeds. Any failure other than "Permission denied" fails the test.
async fn is_allowed(program: Program) -> bool {
    let (child, _pipes) = program.spawn().unwrap();
    let is_success = child.wait().await.is_success();
    assert!(is_success || child.stderr(4096).contains("Permission denied"), "{}", child.stderr(4096));
    is_success
}

#[tokio::test]
async fn only_listed_paths_can_be_read() {
    let scratch = Scratch::new();
    let sandbox = json!({ "read": [scratch.at("open")] });
    assert!(scratch.can(&sandbox, &["read", "open/file"]).await);
    assert!(!scratch.can(&sandbox, &["read", "other/file"]).await);
    assert!(scratch.can(&Value::Null, &["read", "other/file"]).await);
    assert!(scratch.can(&json!({ "read": [scratch.at("other/file")] }), &["read", "other/file"]).await);
}

#[tokio::test]
async fn only_paths_listed_for_writing_can_be_changed() {
    let scratch = Scratch::new();
    let sandbox = json!({ "write": [scratch.at("open")], "read": [scratch.at("other")] });
    for (file, expected) in [("open/file", true), ("open/new", true), ("other/file", false), ("new", false)] {
        assert_eq!(scratch.can(&sandbox, &["write", file, "changed"]).await, expected, "{file}");
        assert_eq!(fs::read_to_string(scratch.at(file)).is_ok_and(|text| text == "changed"), expected);
    }
}

#[tokio::test]
async fn system_programs_run_and_their_children_are_confined_too() {
    let scratch = Scratch::new();
    let script = "cat other/file 2>/dev/null || echo denied >/dev/stdout";
    let output = stdout_of(scratch.confine(Process::new("sh", ["-c", script]), &json!({}))).await;
    assert_eq!(output, "denied\n");
}

#[tokio::test]
async fn a_private_path_is_left_out_of_a_folder_that_holds_it_or_links_to_it() {
    let scratch = Scratch::new();
    symlink(scratch.at("data/home"), scratch.at("link")).unwrap();
    symlink(scratch.at("data"), scratch.at("open/link")).unwrap();
    for sandbox in [json!({ "read": ["/"] }), json!({ "write": [scratch.at(""), scratch.at("open/link")] })] {
        assert!(scratch.can(&sandbox, &["read", "other/file"]).await);
        for file in ["data/home/file", "link/file", "open/link/home/file"] {
            assert!(!scratch.can(&sandbox, &["read", file]).await, "{file}");
            assert!(!scratch.can(&sandbox, &["write", file, "changed"]).await, "{file}");
        }
    }
}

#[tokio::test]
async fn a_private_path_that_does_not_exist_yet_cannot_be_made() {
    let scratch = Scratch::new();
    let sandbox = json!({ "write": [scratch.at("open")] });
    let program = scratch.confine(fixture(&["reach", "write", "open/later", "x"]), &sandbox);
    assert!(!is_allowed(program.with_private_paths([scratch.at("open/later")])).await);
}

#[tokio::test]
async fn a_link_on_the_way_to_a_private_path_cannot_be_removed() {
    let scratch = Scratch::new();
    symlink(scratch.at("data/home"), scratch.at("open/second")).unwrap();
    symlink("open/second", scratch.at("first")).unwrap();
    let sandbox = json!({ "write": [scratch.at("open")] });
    let remove = scratch.confine(Process::new("rm", ["open/second"]), &sandbox);
    assert!(!is_allowed(remove.clone().with_private_paths([scratch.at("first")])).await);
    assert!(is_allowed(remove).await);
}

#[tokio::test]
async fn a_missing_or_private_path_is_refused_by_name() {
    let scratch = Scratch::new();
    symlink(scratch.at("data/home/file"), scratch.at("link")).unwrap();
    let private = "is among Kitbag's own files";
    for (name, fault) in [("absent", "does not exist"), ("data/home", private), ("link", private)] {
        let program = scratch.confine(fixture(&["cwd"]), &json!({ "read": [scratch.at(name)] }));
        for error in [program.spawn().unwrap_err(), program.locate().unwrap_err()] {
            assert!(error.to_string().contains(&format!("{name}` {fault}")), "{error}");
        }
    }
}

#[tokio::test]
async fn the_parent_is_closed_through_proc() {
    let scratch = Scratch::new();
    let parent = |name| format!("/proc/{}/{name}", std::process::id());
    let through_root = parent("root") + &scratch.at("data/home/file");
    assert!(scratch.can(&Value::Null, &["read", &parent("environ")]).await);
    assert!(scratch.can(&json!({}), &["read", "/proc/self/status"]).await);
    for file in [parent("environ"), parent("mem"), through_root] {
        assert!(!scratch.can(&json!({ "read": ["/"] }), &["read", &file]).await, "{file}");
    }
}

#[tokio::test]
async fn the_network_is_closed_unless_tcp_is_on() {
    let scratch = Scratch::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    for what in [&["tcp", &port][..], &["listen"], &["udp"]] {
        assert!(!scratch.can(&json!({}), what).await, "{what:?}");
        assert!(scratch.can(&json!({ "tcp": true }), what).await, "{what:?}");
    }
}

#[tokio::test]
async fn unix_sockets_are_closed_whatever_is_listed() {
    let scratch = Scratch::new();
    let _listener = UnixListener::bind(scratch.at("open/socket")).unwrap();
    assert!(scratch.can(&Value::Null, &["unix", "open/socket"]).await);
    for tcp in [false, true] {
        let sandbox = json!({ "write": [scratch.at("open")], "tcp": tcp });
        assert!(!scratch.can(&sandbox, &["unix", "open/socket"]).await);
    }
}

#[test]
fn nothing_starts_on_a_kernel_without_landlock() {
    let scratch = Scratch::new();
    let program = scratch.confine(fixture(&["cwd"]), &json!({}));
    // A seccomp filter applies only to the thread that installs it. To that thread, the kernel seems to lack Landlock.
    let without_landlock = || {
        let calls = [(libc::SYS_landlock_create_ruleset, Vec::new())].into();
        let absent = SeccompAction::Errno(libc::ENOSYS.unsigned_abs());
        let arch = std::env::consts::ARCH.try_into().unwrap();
        let filter = SeccompFilter::new(calls, SeccompAction::Allow, absent, arch).unwrap();
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
        program.spawn().unwrap_err()
    };
    let error = std::thread::scope(|scope| scope.spawn(without_landlock).join().unwrap());
    assert_eq!(error.code(), ErrorCode::StartFailed);
    assert!(error.to_string().contains("cannot be enforced: this kernel has no Landlock"), "{error}");
}
