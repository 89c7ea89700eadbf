//! Capturing a server's tools.

use kitbag_core::{Capture, Effect, ErrorCode, JsonText};

use crate::rig::{ERA_FLAGS, Fixture, Started};

async fn discover(fixture: &Fixture) -> (Capture, Vec<String>) {
    let discovery = fixture.start().await.running.discover().await.unwrap();
    (discovery.capture.unwrap(), discovery.warnings.iter().map(ToString::to_string).collect())
}

fn names(capture: &Capture) -> Vec<&str> {
    capture.actions.iter().map(|action| action.name.as_str()).collect()
}

fn text(json: &Option<JsonText>) -> Option<&str> {
    json.as_ref().map(JsonText::as_str)
}

#[tokio::test]
async fn every_page_is_read() {
    for era in ERA_FLAGS {
        let whole = discover(&Fixture::new(era, &[])).await;
        assert!(whole.0.actions.len() > 4 && whole.1.is_empty());
        assert_eq!(discover(&Fixture::new(era, &["--page-size", "2"])).await, whole);
    }
}

#[tokio::test]
async fn a_cursor_that_repeats_ends_the_listing_with_one_warning() {
    let (capture, warnings) =
        discover(&Fixture::new("legacy", &["--page-size", "2", "--stuck-cursor"])).await;
    assert_eq!(names(&capture), ["echo", "arguments"]);
    assert!(matches!(&warnings[..], [only] if only.contains("same next page")), "{warnings:?}");
}

#[tokio::test]
async fn a_listing_may_reach_its_limits_and_not_pass_them() {
    let fixture =
        Fixture::listing("modern", r#"[{"name":"a"},{"name":"b"},{"name":"c"}]"#, &["--page-size", "1"]);
    for (pages, actions, refusal) in
        [(3, 3, None), (2, 3, Some("LISTING_PAGES")), (3, 2, Some("CATALOG_ACTIONS"))]
    {
        let mut launch = fixture.launch();
        (launch.limits.listing_pages, launch.limits.catalog_actions) = (pages, actions);
        let error = Started::new(launch).await.unwrap().running.discover().await.err();
        assert_eq!(error.as_ref().map(|it| it.code()), refusal.map(|_| ErrorCode::LimitExceeded));
        assert!(error.zip(refusal).is_none_or(|(error, name)| error.hint().unwrap().contains(name)));
    }
}

#[tokio::test]
async fn schemas_and_unknown_members_are_kept_as_written() {
    let schema = r#"{"type":"object","properties":{"z":{"maximum":18446744073709551617},"a":{}}}"#;
    let tools =
        format!(r#"[{{"z":1.50,"name":"a","description":"Does","inputSchema":{schema},"title":"A"}}]"#);
    let (capture, warnings) = discover(&Fixture::listing("legacy", &tools, &[])).await;
    let action = &capture.actions[0];
    assert_eq!((action.description.as_str(), text(&action.input_schema)), ("Does", Some(schema)));
    assert_eq!(text(&action.listing), Some(r#"{"z":1.50,"title":"A"}"#));
    assert_eq!(warnings, [""; 0]);
}

#[tokio::test]
async fn the_effect_comes_from_the_annotations() {
    let tools = r#"[
        {"name":"a","annotations":{"readOnlyHint":true,"destructiveHint":true}},
        {"name":"b","annotations":{"destructiveHint":true}},
        {"name":"c","annotations":{"readOnlyHint":"true"}},
        {"name":"d"},
        {"name":"e","annotations":{"destructiveHint":false}}]"#;
    let (capture, _) = discover(&Fixture::listing("legacy", tools, &[])).await;
    let effects: Vec<_> = capture.actions.iter().map(|action| action.effect.unwrap()).collect();
    assert_eq!(
        effects,
        [Effect::Read, Effect::Destructive, Effect::Destructive, Effect::Destructive, Effect::Write]
    );
}

#[tokio::test]
async fn a_faulty_tool_is_repaired_or_left_out_with_a_warning_and_the_rest_are_kept() {
    let tools = r#"[
        {"name":"bare"},
        {"name":"untyped","inputSchema":{"properties":{}}},
        {"name":"output","inputSchema":{"type":"object"},"outputSchema":{"properties":{}}},
        {"name":"vague","inputSchema":{"type":"object"},"outputSchema":{}},
        {"name":"titled","inputSchema":{"type":"object"},"title":7,"description":null},
        {"name":"bare","inputSchema":{"type":"object"}},
        {"name":""}, {"name":7}, "text"]"#;
    for era in ERA_FLAGS {
        let (capture, warnings) = discover(&Fixture::listing(era, tools, &[])).await;
        assert_eq!(names(&capture), ["bare", "untyped", "output", "vague", "titled"]);
        assert_eq!(warnings.len(), 9, "{warnings:#?}");
        let repaired = Some(r#"{"type":"object","properties":{}}"#);
        assert_eq!(text(&capture.actions[0].input_schema), None);
        assert_eq!(text(&capture.actions[1].input_schema), repaired);
        assert_eq!(text(&capture.actions[2].output_schema), repaired);
        assert_eq!(text(&capture.actions[3].output_schema), None);
        assert_eq!(text(&capture.actions[4].listing), None);
    }
}

#[tokio::test]
async fn a_listing_that_fails_carries_the_servers_message() {
    let error = Fixture::listing("legacy", "broken", &[]).start().await.running.discover().await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::Upstream);
    assert!(error.message().contains("cannot read the tools"), "{error}");
}

/// Rewrites each line that the fixture prints.
#[cfg(unix)]
fn rewritten(fixture: Fixture, expression: &str) -> Fixture {
    fixture.behind(&format!(r#""$@" | while read -r line; do echo "$line" | sed '{expression}'; done"#))
}

#[cfg(unix)]
#[tokio::test]
async fn a_server_without_the_tools_capability_has_no_actions() {
    let fixture = rewritten(Fixture::new("legacy", &[]), r#"s/"tools":{"listChanged":true}//"#);
    assert!(discover(&fixture).await.0.actions.is_empty());
    assert!(!fixture.methods().contains(&"tools/list".into()));
}

#[cfg(unix)]
#[tokio::test]
async fn an_empty_cursor_is_not_the_end() {
    let fixture = rewritten(Fixture::new("legacy", &["--page-size", "2"]), r#"s/Cursor":"2"/Cursor":""/"#);
    // The fixture does not know this cursor, and says so.
    assert!(fixture.start().await.running.discover().await.unwrap_err().message().contains("unknown cursor"));
    assert_eq!(fixture.messages().last().unwrap()["params"]["cursor"], "");
}
