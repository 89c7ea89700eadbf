//! `write` and `edit`.

use kitbag_core::ErrorCode;
use serde_json::json;

use crate::tool::{Started, edit, utf16};

#[tokio::test]
async fn a_write_makes_its_folders_and_replaces_in_one_step() {
    let files = Started::new().await;
    files.ok("write", json!({ "path": "a/b/c", "content": "old" })).await;
    let earlier = std::fs::File::open(files.path("a/b/c")).unwrap();
    assert_eq!(
        files.ok("write", json!({ "path": "a/b/c", "content": "new\r\n" })).await,
        "replaced `a/b/c`: 5 bytes"
    );
    assert_eq!(std::io::read_to_string(earlier).unwrap(), "old");
    assert_eq!(files.get("a/b/c"), b"new\r\n");
    assert_eq!(files.ok("list", json!({ "path": "a/b" })).await, "c\t5 bytes");
    for path in ["a", ".", "new/"] {
        files.fails("write", json!({ "path": path, "content": "" }), "a folder").await;
    }
}

#[tokio::test]
async fn an_edit_is_literal_and_leaves_every_other_byte() {
    let files = Started::new().await;
    let wide = |text| utf16(text, u16::to_be_bytes);
    let cases: [(&[u8], _, _, &[u8]); 8] = [
        (b"axb a.b", "a.b", "$0 $& \\1", b"axb $0 $& \\1"),
        (b"a\r\nb\r\nc\r\nd", "b\nc", "1\n2\n3", b"a\r\n1\r\n2\r\n3\r\nd"),
        (b"a\r\nb\r\nc", "\nb\n", "", b"ac"),
        (b"a\r\nb\nc\r\n", "b", "1\r\n2", b"a\r\n1\n2\nc\r\n"),
        (b"a\r\nb", "b", "1\n2", b"a\r\n1\r\n2"),
        (b"\xef\xbb\xbfa", "a", "b", b"\xef\xbb\xbfb"),
        (b"caf\xe9 a.", "a.", "b", b"caf\xe9 b"),
        (&wide("é\r\nb"), "é\n", "🧰\n", &wide("🧰\r\nb")),
    ];
    for (before, old, new, after) in cases {
        files.put("f", before);
        files.ok("edit", edit("f", old, new)).await;
        assert_eq!(files.get("f"), after, "{old:?}");
    }
}

#[tokio::test]
async fn a_refused_edit_says_how_to_correct_it_and_changes_nothing() {
    let files = Started::new().await;
    let cases: [(&[u8], _, _); 10] = [
        (b"a\nb\na", "a", "at lines 1, 3"),
        (b"aaa", "aa", "more than once"),
        (b"a\n\tif  x\n", "    if x", "line 2 differs only in white space"),
        (b"a\n", "1\ta", "leave out the number"),
        (b"a", "b", "`read` the file again"),
        (b"a", "", "is empty"),
        (b"new", "new", "the same"),
        (b"a\0", "a", "not a text file"),
        (b"caf\xe9", "café", "not UTF-8"),
        (b"\xff\xfea\0\0\xd8", "a", "damaged"),
    ];
    for (before, old, words) in cases {
        files.put("f", before);
        files.fails("edit", edit("f", old, "new"), words).await;
        assert_eq!(files.get("f"), before);
    }
}

#[tokio::test]
async fn no_concurrent_edit_of_one_file_is_lost() {
    let files = Started::new().await;
    files.put("f", (0..16).map(|number| format!("<{number}>")).collect::<String>());
    let mut calls = tokio::task::JoinSet::new();
    for number in 0..16 {
        let (running, call) =
            (files.running.clone(), files.prepare("edit", edit("f", &format!("<{number}>"), "x")));
        calls.spawn(async move { running.call(call).await.unwrap() });
    }
    calls.join_all().await;
    assert_eq!(files.get("f"), [b'x'; 16]);
}

#[cfg(unix)]
#[tokio::test]
async fn permissions_are_kept_and_obeyed() {
    use std::{fs, os::unix::fs::PermissionsExt};
    let files = Started::new().await;
    files.put("f", "a");
    fs::set_permissions(files.path("f"), fs::Permissions::from_mode(0o750)).unwrap();
    files.ok("edit", edit("f", "a", "b")).await;
    files.ok("write", json!({ "path": "f", "content": "c" })).await;
    assert_eq!(fs::metadata(files.path("f")).unwrap().permissions().mode() & 0o777, 0o750);
    fs::set_permissions(files.path("f"), fs::Permissions::from_mode(0o444)).unwrap();
    files.fails("edit", edit("f", "c", "d"), "read-only").await;
}

#[tokio::test]
async fn a_read_only_source_refuses_actions_from_another_capture() {
    let (full, read_only) =
        (Started::with(json!({ "shell": true })).await, Started::with(json!({ "readOnly": true })).await);
    for call in [
        full.prepare("write", json!({ "path": "f", "content": "" })),
        full.prepare("shell", json!({ "command": "echo >f" })),
    ] {
        assert_eq!(read_only.running.call(call).await.unwrap_err().code(), ErrorCode::NotSent);
    }
    assert!(!read_only.path("f").exists());
}
