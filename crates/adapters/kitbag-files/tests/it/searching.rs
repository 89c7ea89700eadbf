//! `glob` and `grep`.

use serde_json::json;

use crate::tool::Started;

async fn project() -> Started {
    let files = Started::new().await;
    files.put(".gitignore", "/target/\r\n*.log\r\n");
    files.put("src/.gitignore", "!kept.log\n");
    for name in ["a.rs", "src/b.rs", "src/c.md", "src/kept.log", "src/lost.log", "target/d.rs", ".git/e.rs"] {
        files.put(name, "first\nfn Main() {}\n");
    }
    files.put("binary", "\0fn Main");
    files
}

#[tokio::test]
async fn a_glob_crosses_folders_only_with_two_stars() {
    let files = project().await;
    for (input, found) in [
        (json!({ "pattern": "*.rs" }), "a.rs"),
        (json!({ "pattern": "**/*.rs" }), "a.rs\nsrc/b.rs"),
        (json!({ "pattern": "./src/*.{rs,md}" }), "src/b.rs\nsrc/c.md"),
        (json!({ "pattern": "*.log", "path": "src" }), "src/kept.log"),
        (json!({ "pattern": "*", "path": "target" }), "target/d.rs"),
        (json!({ "pattern": "**/*.rs", "includeIgnored": true }), ".git/e.rs\na.rs\nsrc/b.rs\ntarget/d.rs"),
        (json!({ "pattern": "**/*.rs", "limit": 2 }), "a.rs\nsrc/b.rs"),
    ] {
        assert_eq!(files.ok("glob", input).await, found);
    }
    assert!(
        files.ok("glob", json!({ "pattern": "**/*.rs", "limit": 1 })).await.starts_with("a.rs\n[cut at 1")
    );
    assert!(files.ok("glob", json!({ "pattern": "**/d.rs" })).await.contains("includeIgnored"));
}

#[tokio::test]
async fn grep_gives_path_line_and_text() {
    let files = project().await;
    for (input, found) in [
        (json!({ "pattern": r"fn \w+", "glob": "*.rs" }), "a.rs:2:fn Main() {}\nsrc/b.rs:2:fn Main() {}"),
        (
            json!({ "pattern": "main(", "literal": true, "ignoreCase": true, "path": "a.rs" }),
            "a.rs:2:fn Main() {}",
        ),
        (json!({ "pattern": "Main", "filesOnly": true }), "a.rs\nsrc/b.rs\nsrc/c.md\nsrc/kept.log"),
        (json!({ "pattern": "absent", "path": "a.rs" }), "[no match]"),
    ] {
        assert_eq!(files.ok("grep", input).await, found);
    }
    assert!(files.ok("grep", json!({ "pattern": ".", "limit": 3 })).await.contains("[cut at 3"));
}

#[tokio::test]
async fn grep_is_bounded_in_bytes_and_shows_the_match_of_a_long_line() {
    let files = Started::with(json!({ "maxOutputBytes": 2000 })).await;
    files.put("a", format!("{0}needle{0}\n", "漢".repeat(500)).repeat(50));
    let text = files.ok("grep", json!({ "pattern": "needle" })).await;
    assert!(text.len() <= 2000 && text.starts_with("a:1:[…]漢") && text.contains("needle"), "{text}");
    assert!(text.contains("there are more matches"), "{text}");
}

#[tokio::test]
async fn a_pattern_that_would_backtrack_for_ever_is_answered() {
    let files = Started::new().await;
    files.put("a".repeat(200).as_str(), "a".repeat(10_000) + "!");
    assert_eq!(files.ok("grep", json!({ "pattern": "^(a+)+$" })).await, "[no match]");
    assert!(files.ok("glob", json!({ "pattern": "*a".repeat(50) + "b" })).await.contains("no file fits"));
}

#[tokio::test]
async fn a_bad_pattern_is_explained() {
    let files = Started::new().await;
    for (action, pattern, words) in [
        ("grep", "main(", "unclosed group"),
        ("grep", "(?=a)", "look-around"),
        ("grep", "(a{1000}){1000}", "too large"),
        ("grep", "a\nb", "line break"),
        ("glob", "[a", "not valid"),
        ("glob", "../*", "put the folder in `path`"),
        ("glob", &("{a,".repeat(240) + &"}".repeat(240)), "not valid"),
    ] {
        files.fails(action, json!({ "pattern": pattern }), words).await;
    }
}
