//! Edits of one file from several processes.

use serde_json::json;

use crate::support::{Agent, User};

#[test]
fn edits_that_two_servers_make_at_once_are_all_kept() {
    let user = User::new();
    let lines = |word: &str| (0..200).map(|n| format!("{word} {n}.\n")).collect::<String>();
    let file = user.write("docs/list.txt", lines("open"));
    // The roots differ, as those of two agents can.
    user.ok(&["add", "outer", "--files", "."]);
    user.ok(&["add", "inner", "--files", "docs"]);

    std::thread::scope(|scope| {
        for (first, tool, path) in [(0, "outer_edit", "docs/list.txt"), (1, "inner_edit", "list.txt")] {
            let mut agent = Agent::serve(&user, &[]);
            scope.spawn(move || {
                let edit = |n| json!({ "path": path, "oldText": format!("open {n}."), "newText": format!("done {n}.") });
                let calls = (first..200).step_by(2).map(|n| json!({ "name": tool, "arguments": edit(n) }));
                let ids: Vec<_> = calls.map(|call| agent.begin("tools/call", &call)).collect();
                for id in ids {
                    assert!(agent.answer(id).to_string().contains("edited"));
                }
            });
        }
    });
    assert_eq!(std::fs::read_to_string(file).unwrap(), lines("done"));
    assert_eq!(user.path("work/docs").read_dir().unwrap().count(), 1);
}
