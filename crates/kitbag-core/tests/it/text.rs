//! Ids, patterns, templates and suggestions.

use kitbag_core::{
    ActionId, ActionName, Error, ErrorCode, HttpUrl, LoadoutName, Pattern, Piece, Selector, Template, ToolId,
    nearest,
};
use proptest::prelude::*;

use crate::{glob, seeded};

#[test]
fn a_tool_id_is_short_lower_case_and_not_reserved() {
    for good in ["a", "a-1", &"a".repeat(24)] {
        assert_eq!(good.parse::<ToolId>().unwrap().as_str(), good);
    }
    for bad in ["", "1a", "-a", "A", "a_b", "a.b", "é", "toolbox", &"a".repeat(25)] {
        assert_eq!(bad.parse::<ToolId>().unwrap_err().code(), ErrorCode::InvalidId, "{bad}");
    }
    assert!("My_Server!".parse::<ToolId>().unwrap_err().hint().unwrap().ends_with("`my-server`"));
}

#[test]
fn an_action_id_splits_at_its_first_dot() {
    let id: ActionId = "db.users.list all".parse().unwrap();
    assert_eq!((id.tool().as_str(), id.name()), ("db", "users.list all"));
    for bad in ["db", "db.", ".list", "DB.list", "db.a\nb"] {
        assert!(bad.parse::<ActionId>().is_err(), "{bad}");
    }
}

#[test]
fn names_have_bounds() {
    assert!("x".repeat(512).parse::<ActionName>().is_ok() && "x".repeat(513).parse::<ActionName>().is_err());
    assert!("Review_2.b".parse::<LoadoutName>().is_ok());
    for bad in ["", ".a", "a b", &"x".repeat(65)] {
        assert!(bad.parse::<LoadoutName>().is_err(), "{bad}");
    }
}

#[test]
fn an_error_survives_its_way_through_serde() {
    let text = serde_json::from_str::<ToolId>(r#""My Git""#).unwrap_err().to_string();
    assert_eq!(Error::from_serde(&text), "My Git".parse::<ToolId>().err());
    assert_eq!(Error::from_serde("expected a value"), None);
}

#[test]
fn a_selector_is_told_by_its_stars_and_dots() {
    assert!(matches!("git".parse(), Ok(Selector::Tool(_))));
    assert!(matches!("git.log".parse(), Ok(Selector::Action(_))));
    assert!(matches!("git*".parse(), Ok(Selector::Pattern(_))));
}

#[test]
fn a_pattern_of_many_stars_does_not_backtrack() {
    let pattern: Pattern = ("*a".repeat(200) + "*b*").parse().unwrap();
    assert!(!pattern.matches(&"a".repeat(10_000)));
}

fn pieces(text: &str) -> Vec<Piece> {
    text.parse::<Template>().unwrap().pieces().to_vec()
}

#[test]
fn a_template_has_text_inputs_and_secrets() {
    let expected = [
        Piece::Text("--at=".into()),
        Piece::Input("a".into()),
        Piece::Input("größe".into()),
        Piece::Text(":".into()),
        Piece::Secret("KEY".parse().unwrap()),
    ];
    assert_eq!(pieces("--at={a}{größe}:{secret:KEY}"), expected);
    assert!("{secret:}".parse::<Template>().is_err());
}

#[test]
fn braces_without_a_name_stand_as_they_are() {
    for text in ["{}", r#"{"a": 1}"#, "{.items[*]}", "{1}", "{a", "a}", "{ a }", "{{.Id}}"] {
        assert_eq!(pieces(text), [Piece::Text(text.into())]);
    }
    assert_eq!(pieces("HEAD@{{upstream}}"), [Piece::Text("HEAD@{upstream}".into())]);
}

#[test]
fn a_bad_url_is_refused_without_being_repeated() {
    for bad in [
        "hunter2",
        "ftp://hunter2",
        "http://me:hunter2@a.test",
        "http://a.test:hunter2",
        "http://a.test\\hunter2",
    ] {
        assert!(!format!("{:?}", bad.parse::<HttpUrl>().unwrap_err()).contains("hunter2"));
    }
}

#[test]
fn only_a_close_word_is_suggested() {
    let known = ["command", "inputSchema", "env"];
    assert_eq!(nearest("comamnd", known), Some("command"));
    assert_eq!(nearest("INPUT_SCHEMA", known), Some("inputSchema"));
    assert_eq!(nearest("url", known), None);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

    #[test]
    fn a_pattern_matches_what_trying_every_split_does(pattern in "[aé.*]{1,6}", text in "[aé.]{0,6}") {
        let expected = glob(pattern.as_bytes(), text.as_bytes());
        prop_assert_eq!(pattern.parse::<Pattern>().unwrap().matches(&text), expected);
    }

    #[test]
    fn the_pieces_of_a_template_spell_its_text(text in "[{}aé1 ]{0,10}".prop_filter("no escape", |text| !text.contains("{{"))) {
        let spell = |piece: Piece| match piece {
            Piece::Text(text) => text,
            Piece::Input(name) => format!("{{{name}}}"),
            Piece::Secret(name) => format!("{{secret:{name}}}"),
        };
        prop_assert_eq!(pieces(&text).into_iter().map(spell).collect::<String>(), text);
    }
}
