//! Nothing outside the root is reached, nor anything private within it.

use std::{
    fs,
    os::unix::fs::symlink,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use serde_json::json;

use crate::tool::{Started, edit};

async fn refuses_all(files: &Started, path: &str, words: &str) {
    files.fails("read", json!({ "path": path }), words).await;
    files.fails("write", json!({ "path": path, "content": "x" }), words).await;
    files.fails("edit", edit(path, "secret", "x"), words).await;
    files.fails("grep", json!({ "path": path, "pattern": "." }), words).await;
}

async fn finds_nothing(files: &Started) {
    assert_eq!(files.ok("grep", json!({ "pattern": "secret", "includeIgnored": true })).await, "[no match]");
    assert_eq!(files.ok("glob", json!({ "pattern": "**/key" })).await, "[no file fits]");
}

#[tokio::test]
async fn no_path_or_link_leads_outside() {
    let files = Started::new().await;
    files.put("../root-2/key", "secret");
    let outside = files.path("../root-2").canonicalize().unwrap();
    symlink("../root-2", files.path("relative")).unwrap();
    symlink(&outside, files.path("absolute")).unwrap();
    symlink(outside.join("key"), files.path("file")).unwrap();
    symlink("../root-2/new", files.path("dangling")).unwrap();
    let whole = outside.join("key").display().to_string();
    for path in
        ["../root-2/key", "x/../../root-2/key", &whole, "relative/key", "absolute/new", "file", "dangling"]
    {
        refuses_all(&files, path, "outside").await;
    }
    files.fails("list", json!({ "path": "relative" }), "outside").await;
    files.fails("glob", json!({ "path": "..", "pattern": "*" }), "outside").await;
    finds_nothing(&files).await;
    assert_eq!((fs::read_dir(outside).unwrap().count(), files.get("file")), (1, b"secret".to_vec()));
}

#[tokio::test]
async fn links_and_absolute_paths_within_the_root_work() {
    let files = Started::new().await;
    files.put("d/e/f", "a");
    symlink("d/e", files.path("relative")).unwrap();
    symlink(files.path("d/e/f"), files.path("d/absolute")).unwrap();
    symlink("loop", files.path("loop")).unwrap();
    for path in ["relative/f", "relative/../e/f", "d/absolute", files.path("d/e/f").to_str().unwrap()] {
        assert_eq!(files.ok("read", json!({ "path": path })).await, "1\ta");
    }
    files.ok("edit", edit("d/absolute", "a", "b")).await;
    assert!(files.path("d/absolute").is_symlink() && files.get("d/e/f") == b"b");
    refuses_all(&files, "loop", "too many links").await;
}

#[tokio::test]
async fn what_is_private_is_out_of_reach_before_and_after_it_exists() {
    let files = Started::new().await;
    refuses_all(&files, "state/home/key", "Kitbag's own").await;
    assert!(!files.path("state").exists());
    files.put("state/home/key", "secret");
    symlink("state/home", files.path("link")).unwrap();
    for path in ["state/home/key", "state/x/../home/key", "link/key", "link/new"] {
        refuses_all(&files, path, "Kitbag's own").await;
    }
    assert_eq!(files.ok("list", json!({ "path": "state" })).await, "[the folder is empty]");
    finds_nothing(&files).await;
}

#[tokio::test]
async fn a_fifo_is_refused_without_waiting() {
    let files = Started::with(json!({ "shell": true })).await;
    files.ok("shell", json!({ "command": "mkfifo pipe .gitignore" })).await;
    refuses_all(&files, "pipe", "not a regular file").await;
    finds_nothing(&files).await;
    assert!(files.ok("list", json!({})).await.ends_with("pipe\tpipe, socket or device"));
}

#[tokio::test]
async fn a_folder_that_turns_into_a_link_meanwhile_leads_nowhere() {
    let files = Started::new().await;
    files.put("../outside/f", "secret");
    files.put("folder/f", "plain");
    symlink("../outside", files.path("link")).unwrap();
    let ([folder, link, swapped], is_done) =
        (["folder", "link", "d"].map(|name| files.path(name)), Arc::new(AtomicBool::new(false)));
    let sees_done = is_done.clone();
    let swapper = std::thread::spawn(move || {
        for spare in [folder, link].iter().cycle().take_while(|_| !sees_done.load(Relaxed)) {
            fs::rename(spare, &swapped).and_then(|()| fs::rename(&swapped, spare)).unwrap();
        }
    });
    for _ in 0..200 {
        for (action, input) in [("read", json!({ "path": "d/f" })), ("grep", json!({ "pattern": "." }))] {
            assert!(!files.call(action, input).await.joined_text().contains("secret"));
        }
    }
    is_done.store(true, Relaxed);
    swapper.join().unwrap();
}
