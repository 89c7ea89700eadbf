//! Real git as a command tool.

use kitbag_core::ErrorCode;
use kitbag_testkit::GitRepository;
use serde_json::json;

use crate::tool::Started;

#[tokio::test]
async fn git_log_takes_a_count_a_revision_and_a_path_but_no_option() {
    let repository = GitRepository::new();
    let action = json!({
        "inputSchema": { "properties": { "count": { "default": 2 }, "revision": {}, "path": {} } },
        "target": { "args": [
            "log", "--format=%s", "-n", "{count}", "{revision}", { "when": "path", "args": ["--", "{path}"] },
        ] },
    });
    let git = Started::new(json!({ "command": "git", "cwd": repository.path() }), action).await;
    assert_eq!(git.running.discover().await.unwrap().warnings, []);

    assert_eq!(git.call(json!({})).await.unwrap().joined_text(), "Add a greeting\nAdd some notes\n");
    assert_eq!(git.call(json!({ "path": "README.md" })).await.unwrap().joined_text(), "Add a readme\n");

    let unknown = git.call(json!({ "revision": "nowhere" })).await.unwrap();
    assert!(unknown.is_error() && unknown.joined_text().contains("status 128"));

    let refused = git.call(json!({ "revision": "--output=written" })).await.unwrap_err();
    assert_eq!(refused.code(), ErrorCode::InvalidInput);
    assert!(!repository.path().join("written").exists());
}
