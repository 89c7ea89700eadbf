//! What a search finds, and in which order.

use kitbag_core::{Capture, Catalog, Tool, View};
use proptest::prelude::*;
use serde_json::json;

use crate::{action, catalog, seeded, server, tool};

fn view() -> View {
    let actions = [
        action("listPullRequests", "Shows the open ones"),
        action("create_issue", "Opens a ticket"),
        action("add_comment", "Comments on an issue"),
        action("get_weather", "Tells the forecast")
            .with_input_schema(&json!({ "properties": { "latitude": {} } })),
    ];
    let hub = Tool::new(server("hub"), Some(Capture::new(actions).into())).unwrap();
    View::of_everything(&catalog([hub, tool("one", &["sync"]), tool("two", &["sync"])]))
}

fn found(query: &str, limit: usize) -> Vec<String> {
    view().search(query, limit).iter().map(|hit| hit.action.id().to_string()).collect()
}

#[test]
fn names_descriptions_and_parameters_are_searched_in_any_case_and_inflection() {
    assert_eq!(found("PULL request", 1), ["hub.listPullRequests"]);
    assert_eq!(found("creating tickets", 1), ["hub.create_issue"]);
    assert_eq!(found("latitude", 5), ["hub.get_weather"]);
}

#[test]
fn a_word_in_a_name_outranks_one_in_a_description() {
    assert_eq!(found("issue", 5), ["hub.create_issue", "hub.add_comment"]);
}

#[test]
fn a_name_is_found_by_a_longer_word_and_by_its_words_apart() {
    let view = View::of_everything(&catalog([tool("hub", &["list_repos", "add_hook", "rollback"])]));
    for (query, name) in [("repositories", "list_repos"), ("webhook", "add_hook"), ("roll back", "rollback")]
    {
        assert_eq!(view.search(query, 5)[0].action.id().name(), name);
    }
}

#[test]
fn ties_keep_the_order_of_the_view_and_an_exact_id_comes_first() {
    assert_eq!(found("sync", 5), ["one.sync", "two.sync"]);
    assert_eq!(found(" two.sync ", 5), ["two.sync", "one.sync"]);
    assert_eq!(found("two_sync", 1), ["two.sync"]);
}

#[test]
fn nothing_is_found_without_a_matching_word_a_limit_or_a_catalog() {
    for (query, limit) in [("", 5), ("?!", 5), ("zebra", 5), ("two.sync", 0)] {
        assert!(found(query, limit).is_empty(), "{query}");
    }
    assert!(View::of_everything(&Catalog::default()).search("sync", 5).is_empty());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_lower_limit_gives_the_start_of_the_same_ranking(query in r"((issue|sync|open|hub|\PC{0,6}) ){0,4}", limit in 0..7_usize) {
        let mut all = found(&query, usize::MAX);
        all.truncate(limit);
        prop_assert_eq!(found(&query, limit), all);
    }
}
