//! Which URIs a template stands for, and which offerings a view has.

use kitbag_core::{Capture, JsonText, Offering, OfferingKind, Tool, View};
use proptest::prelude::*;
use serde_json::json;

use crate::{action, catalog, parse, seeded, server};

fn offering(id: &str, actions: &[&str], kind: OfferingKind, key: &str) -> Tool {
    let mut capture = Capture::new(actions.iter().map(|name| action(name, "")));
    let listing = JsonText::from_value(&json!({ kind.key_member(): key }));
    capture.offerings.push(Offering::from_listing(kind, listing).unwrap().into());
    Tool::new(server(id), Some(capture.into())).unwrap()
}

fn fits(template: &str, uri: &str) -> bool {
    let view = View::of_everything(&catalog([offering("notes", &[], OfferingKind::Template, template)]));
    view.offerings().locate(uri).is_some()
}

#[test]
fn a_template_stands_for_its_expansions_and_no_other_shape() {
    for (template, expansion, other) in [
        ("n://{id}", "n://a%2Fb", "n://a/b"),
        ("n://{id}/data", "n://é/data", "n://1/data/more"),
        ("n://{id}", "n://", "n://a?b"),
        ("n://{x,y}", "n://1,2", "m://1,2"),
        ("n://{+path}/here", "n:///a/b/here", "n:///a/b/there"),
        ("n://{path*}", "n://a/b", "n://a/b#c"),
        ("n://a{#part}", "n://a#b/c", "n://ab"),
        ("n://a{/one}", "n://a/b", "n://a/b/c"),
        ("n://a{/many*}", "n://a/b/c", "n://ab/c"),
        ("n://a{.type}", "n://a.json", "n://a.json/b"),
        ("n://a{;x,y}", "n://a;x=1;y=2", "n://a,x=1"),
        ("n://a{?q,n}", "n://a?q=1&n=2", "n://a/b?q=1"),
        ("n://a{?q}{&n}", "n://a", "n://a#q"),
        ("n://{open", "n://{open", "n://x"),
    ] {
        assert!(fits(template, expansion), "{expansion} should fit {template}");
        assert!(!fits(template, other), "{other} should not fit {template}");
    }
}

#[test]
fn many_expressions_do_not_make_matching_explode_and_a_huge_uri_fits_nothing() {
    assert!(!fits(&format!("n://{}!", "{+a}a".repeat(50)), &format!("n://{}", "a".repeat(4_000))));
    assert!(!fits("n://{+a}", &format!("n://{}", "a".repeat(9_000))));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_uri_fits_only_if_it_starts_as_its_template_does(template in "[{}+/?*,aé]{1,10}", uri in "[{}/?aé]{0,6}") {
        let start = template.split('{').next().unwrap();
        prop_assert!(!fits(&template, &uri) || uri.starts_with(start));
    }
}

#[test]
fn a_tools_resources_go_with_its_actions_or_with_the_whole_of_a_tool_that_has_none() {
    let resource = OfferingKind::Resource;
    let catalog =
        catalog([offering("docs", &[], resource, "d://a"), offering("notes", &["read"], resource, "n://a")]);
    for (mut loadout, expected) in [
        (json!({ "toolIds": ["docs", "notes"] }), &["d://a", "n://a"][..]),
        (json!({ "toolIds": ["*.read"] }), &["n://a"]),
        (json!({ "toolIds": ["docs", "notes"], "exposure": { "notes.read": "hidden" } }), &["d://a"]),
        (json!({ "toolIds": ["docs"], "exposure": { "docs": "hidden" } }), &[]),
    ] {
        loadout["resources"] = true.into();
        let view = View::resolve(&catalog, parse::<kitbag_core::Loadout>(&loadout));
        let granted: Vec<_> = view.offerings().of_kind(resource).map(|offered| &offered.exposed).collect();
        assert_eq!(granted, expected, "{loadout}");
    }
}
