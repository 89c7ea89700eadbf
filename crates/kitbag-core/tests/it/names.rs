//! The names under which agents see actions.

use kitbag_core::{Capture, ErrorCode, MAX_EXPOSED_NAME, Tool, View};
use proptest::prelude::*;
use serde_json::json;

use crate::{action, catalog, parse, seeded, tool};

fn exposed(name: &str) -> String {
    tool("t", &[name]).action(name).unwrap().exposed_name().to_owned()
}

/// Asserts that each exposed name is legal, is the same as if its action were the only one, and finds that action.
fn assert_legal_stable_and_routed(names: &[&str]) {
    let view = View::of_everything(&catalog([tool("t", names)]));
    for name in names {
        let shown = exposed(name);
        assert!(shown.len() <= MAX_EXPOSED_NAME && !shown.contains("__"), "{shown}");
        assert!(shown.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)), "{shown}");
        assert_eq!(view.find_listed(&shown).unwrap().action.id().name(), *name);
    }
}

#[test]
fn awkward_names_stay_distinct_legal_and_routed() {
    let (one, other) = ("x".repeat(69) + "1", "x".repeat(69) + "2");
    assert_legal_stable_and_routed(&[
        &one,
        &other,
        "a:b",
        "a.b",
        "a_b",
        "b__c",
        "b_c",
        "_b",
        "Get",
        "get",
        "検索",
        "取得",
        "поиск",
    ]);
}

#[test]
fn a_name_that_fits_is_only_prefixed() {
    assert_eq!(exposed("read-File_2"), "t_read-File_2");
    assert_eq!(exposed(&"x".repeat(48)), format!("t_{}", "x".repeat(48)));
}

#[test]
fn unprefixed_names_pass_unchanged_and_may_not_clash() {
    let bare = |name: &str| {
        let source = json!({ "type": "mcp", "command": "server", "prefix": false });
        Tool::new(
            parse(&json!({ "id": "bare", "source": source })),
            Some(Capture::new([action(name, "")]).into()),
        )
    };
    assert_eq!(bare("a.b").unwrap().action("a.b").unwrap().exposed_name(), "a.b");
    assert_eq!(bare("toolbox_search").unwrap_err().code(), ErrorCode::NameClash);
    let git = tool("git", &["log"]);
    assert_eq!(
        kitbag_core::Tool::check_names_among([&bare("git_log").unwrap(), &git]).unwrap_err().code(),
        ErrorCode::NameClash
    );
    assert!(kitbag_core::Tool::check_names_among([&bare("log").unwrap(), &git]).is_ok());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_names_stay_distinct_legal_and_routed(names in prop::collection::btree_set(r"x{0,60}[aA_.: é-]{1,3}|\PC{1,20}", 1..12)) {
        assert_legal_stable_and_routed(&names.iter().map(String::as_str).collect::<Vec<_>>());
    }
}
