//! Checking loadouts against a catalog, exporting it, and views of tools that cannot run.

use kitbag_core::{Change, Connection, ConnectionStatus, ErrorCode, Exposure, Tool, View};
use serde_json::json;

use crate::{catalog, granting, parse, server, tool};

#[test]
fn a_loadout_entry_that_matches_nothing_is_refused_with_its_place() {
    let catalog = catalog([tool("git", &["log", "push"])]);
    assert!(catalog.check_loadout(&granting(&["git", "git.log", "*.pu*"])).is_ok());
    for entry in ["svn", "git.blame", "git.x*", "svn.*"] {
        let error = catalog.check_loadout(&granting(&["git", entry])).unwrap_err();
        assert_eq!(error.place().to_string(), "toolIds[1]");
    }
    let misspelt = granting(&["git"]).expose("git.psuh".parse().unwrap(), Exposure::Hidden);
    let error = catalog.check_loadout(&misspelt).unwrap_err();
    assert_eq!(
        (&*error.place().to_string(), error.hint()),
        ("exposure.git.psuh", Some("did you mean `git.push`?"))
    );
}

#[test]
fn entries_for_a_tool_that_awaits_capture_are_accepted() {
    let catalog = catalog([Tool::new(server("later"), None).unwrap()]);
    assert!(catalog.check_loadout(&granting(&["later.any", "later.x*", "*.x"])).is_ok());
    assert!(catalog.check_loadout(&granting(&["late.*"])).is_err());
}

#[test]
fn an_export_has_no_captures_connections_or_stale_entries() {
    let loadout =
        json!({ "toolIds": ["git", "gone"], "exposure": { "git.log": "hidden", "gone.*": "search" } });
    let catalog = catalog([tool("git", &["log"]), tool("gone", &["a"])]).commit([
        Change::PutLoadout("review".parse().unwrap(), parse(&loadout)),
        Change::PutConnection("git".parse().unwrap(), Connection::new(ConnectionStatus::Disabled)),
        Change::RemoveTool("gone".parse().unwrap()),
    ]);
    let expected = json!({
        "tools": [{ "id": "git", "source": { "type": "mcp", "transport": "stdio", "command": "server" } }],
        "loadouts": { "review": { "toolIds": ["git"], "exposure": { "git.log": "hidden" } } },
    });
    assert_eq!(serde_json::to_value(catalog.export()).unwrap(), expected);
}

#[test]
fn a_tool_that_cannot_run_says_why_except_for_its_hidden_actions() {
    let statuses = [
        (ConnectionStatus::Disabled, ErrorCode::Disabled),
        (ConnectionStatus::Disconnected, ErrorCode::Disconnected),
    ];
    for (status, code) in statuses {
        let off = Change::PutConnection("git".parse().unwrap(), Connection::new(status));
        let loadout = granting(&["git"]).expose("git.push".parse().unwrap(), Exposure::Hidden);
        let view = View::resolve(&catalog([tool("git", &["log", "push"])]).commit([off]), loadout);
        assert!(view.is_empty());
        assert_eq!(view.find("git.log").unwrap_err().code(), code);
        assert_eq!(view.find("git.push").unwrap_err().code(), ErrorCode::UnknownAction);
    }
}

#[test]
fn without_a_loadout_a_tool_is_searchable_past_fifty_actions() {
    let names: Vec<_> = (0..51).map(|number| format!("a{number}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let view = View::of_everything(&catalog([tool("small", &names[..50]), tool("large", &names)]));
    assert_eq!(view.find("small.a0").unwrap().exposure, Exposure::Direct);
    assert_eq!(view.find("large.a0").unwrap().exposure, Exposure::Search);
    assert!(view.prompt_text().contains("- large (51 searchable)\n- small (50 listed)\n"));
    assert!(view.search_description().contains("large") && !view.search_description().contains("small"));
}

#[test]
fn a_narrowed_view_keeps_the_actions_that_only_an_app_may_call() {
    let with_ui = |name: &str, ui| {
        let mut action = crate::action(name, "");
        action.listing = Some(kitbag_core::JsonText::from_value(&json!({ "_meta": { "ui": ui } })));
        action
    };
    let actions = [
        with_ui("show", json!({ "resourceUri": "ui://app" })),
        with_ui("poll", json!({ "visibility": ["app"] })),
    ];
    let clock = Tool::new(server("clock"), Some(kitbag_core::Capture::new(actions).into())).unwrap();
    let view = View::resolve(&catalog([clock]), granting(&["clock"]));
    let narrow = |selector: &str| view.narrow(&[selector.parse().unwrap()]).unwrap();
    for view in [narrow("clock"), view.with_searchable(&"clock".parse().unwrap())] {
        assert!(view.get_for_app("poll").is_some() && view.get("clock.poll").is_none());
    }
    assert!(narrow("clock.show").get_for_app("poll").is_none());
}
