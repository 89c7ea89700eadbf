//! Views of random catalogs and loadouts, against a model that works on plain strings.

use std::collections::{BTreeMap, BTreeSet};

use kitbag_core::{
    Capture, Catalog, Change, Connection, ConnectionStatus, Effect, ErrorCode, Exposure, Loadout, Tool, View,
};
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::select,
};
use serde_json::json;

use crate::{action, catalog, glob, parse, seeded, server};

/// One id is a prefix of another, and some names differ by one character, so that near misses are common.
const TOOLS: &[&str] = &["git", "git-lfs", "db"];
const NAMES: &[&str] = &["read_one", "read_ones", "read.all", "drop_one", "drop:all"];

/// Actions by tool, each with whether it only reads.
type Tools = BTreeMap<&'static str, BTreeMap<&'static str, bool>>;

#[derive(Clone, Debug)]
struct Model {
    tools: Tools,
    granted: Vec<String>,
    exposure: BTreeMap<String, Exposure>,
    read_only: bool,
}

fn tools() -> impl Strategy<Value = Tools> {
    btree_map(select(TOOLS), btree_map(select(NAMES), any::<bool>(), 1..6), 1..4)
}

fn selector() -> impl Strategy<Value = String> {
    prop_oneof![
        select(TOOLS).prop_map(str::to_owned),
        (select(TOOLS), select(NAMES)).prop_map(|(tool, name)| format!("{tool}.{name}")),
        r"(|git|git\.|db\.|git\.read)\*(|one|all|\.drop\*|_\*s)",
    ]
}

fn model() -> impl Strategy<Value = Model> {
    let exposure =
        btree_map(selector(), select(&[Exposure::Direct, Exposure::Search, Exposure::Hidden][..]), 0..8);
    (tools(), vec(selector(), 0..6), exposure, prop::bool::weighted(0.2))
        .prop_map(|(tools, granted, exposure, read_only)| Model { tools, granted, exposure, read_only })
}

/// Builds the tools. As with real servers, each one's instructions name all of its actions.
fn build(tools: &Tools) -> Vec<Tool> {
    let build_one = |(id, actions): (&&str, &BTreeMap<&str, bool>)| {
        let mut capture = Capture::new(actions.iter().map(|(name, reads)| {
            action(name, "Handles records").with_effect(if *reads { Effect::Read } else { Effect::Write })
        }));
        capture.instructions = actions.keys().map(|name| format!("Use `{id}.{name}`. ")).collect();
        Tool::new(server(id), Some(capture.into())).unwrap()
    };
    tools.iter().map(build_one).collect()
}

impl Model {
    fn loadout(&self) -> Loadout {
        parse(&json!({ "toolIds": self.granted, "exposure": self.exposure, "readOnly": self.read_only }))
    }

    fn view(&self) -> View {
        View::resolve(&catalog(build(&self.tools)), self.loadout())
    }

    fn exposure_of(&self, tool: &str, name: &str) -> Option<Exposure> {
        let id = format!("{tool}.{name}");
        let names_it = |entry: &String| entry == tool || glob(entry.as_bytes(), id.as_bytes());
        if !self.granted.iter().any(names_it) || (self.read_only && !self.tools[tool][name]) {
            return None;
        }
        let rank = |(entry, how): &(&String, &Exposure)| match how {
            _ if **entry == id => 0,
            _ if *entry == tool => 4,
            Exposure::Hidden => 1,
            Exposure::Search => 2,
            Exposure::Direct => 3,
        };
        let winner = self.exposure.iter().filter(|(entry, _)| names_it(entry)).min_by_key(rank);
        Some(winner.map_or(Exposure::Direct, |(_, how)| *how))
    }

    fn shows(&self, tool: &str, name: &str) -> Option<Exposure> {
        self.exposure_of(tool, name).filter(|how| *how != Exposure::Hidden)
    }

    fn visible(&self) -> Vec<(String, Exposure)> {
        let actions =
            self.tools.iter().flat_map(|(tool, actions)| actions.keys().map(move |name| (tool, name)));
        actions.filter_map(|(tool, name)| Some((format!("{tool}.{name}"), self.shows(tool, name)?))).collect()
    }
}

fn listing(view: &View) -> Vec<(String, Exposure)> {
    view.actions().map(|entry| (entry.action.id().to_string(), entry.exposure)).collect()
}

fn exposed_names(catalog: &Catalog) -> BTreeMap<String, String> {
    let actions = catalog.tools().flat_map(|tool| tool.actions());
    actions.map(|action| (action.id().to_string(), action.exposed_name().to_owned())).collect()
}

/// All that a client could learn from `view`.
fn answers(view: &View) -> String {
    let asked = TOOLS.iter().flat_map(|tool| {
        NAMES.iter().flat_map(move |name| [format!("{tool}.{name}"), format!("{tool}_{name}")])
    });
    let found: Vec<_> = asked.map(|asked| view.find(&asked).map(|entry| entry.action.clone())).collect();
    let hits: Vec<_> = view.search("read one", 100).iter().map(|hit| hit.action.id()).collect();
    format!("{:?}", (view.revision(), listing(view), found, hits, view.offline_tools(), view.prompt_text()))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_view_shows_what_is_selected_with_the_most_specific_exposure(model in model()) {
        prop_assert_eq!(listing(&model.view()), model.visible());
        let loadout = model.loadout();
        for tool in build(&model.tools) {
            for action in tool.actions() {
                let expected = model.exposure_of(tool.id().as_str(), action.id().name());
                prop_assert_eq!(loadout.exposure_of(action), expected);
                prop_assert!(expected.is_none() || loadout.may_grant_in(tool.id()));
            }
        }
    }

    #[test]
    fn an_exposure_entry_never_grants(mut model in model()) {
        model.granted.clear();
        prop_assert!(model.view().is_empty());
    }

    #[test]
    fn an_action_that_is_not_shown_leaves_no_trace(model in model()) {
        let view = model.view();
        let visible: BTreeSet<_> = model.visible().into_iter().map(|(id, _)| id).collect();
        let found = |view: &View, query: &str| -> Vec<_> {
            view.search(query, 100).iter().map(|hit| hit.action.id().to_string()).collect()
        };
        prop_assert_eq!(&BTreeSet::from_iter(found(&view, "records")), &visible);

        // Every answer has to be the one that a catalog without those actions would give.
        let mut without = model.clone();
        for (tool, actions) in &mut without.tools {
            actions.retain(|name, _| model.shows(tool, name).is_some());
        }
        let without = without.view();
        prop_assert_eq!(view.search_description(), without.search_description());

        let mut unseen = exposed_names(&catalog(build(&model.tools)));
        unseen.retain(|id, _| !visible.contains(id));
        for (id, name) in unseen {
            let quoted = format!("`{id}`");
            prop_assert!(!view.prompt_text().contains(&quoted));
            for asked in [format!("{id}x"), format!("{name}x"), id, name] {
                let error = view.find(&asked).unwrap_err();
                prop_assert_eq!(error.code(), ErrorCode::UnknownAction);
                prop_assert!(!error.hint().unwrap().contains(&quoted));
                prop_assert_eq!(error, without.find(&asked).unwrap_err());
                prop_assert_eq!(view.find_listed(&asked).unwrap_err(), without.find_listed(&asked).unwrap_err());
                prop_assert_eq!(found(&view, &asked), found(&without, &asked));
            }
        }
    }

    #[test]
    fn only_a_direct_action_is_found_by_its_listed_name(model in model()) {
        let view = model.view();
        for entry in view.actions() {
            let listed = view.find_listed(entry.action.exposed_name());
            prop_assert_eq!(listed.is_ok(), entry.exposure == Exposure::Direct);
            prop_assert_eq!(&view.find(entry.action.id().as_str()).unwrap().action, &entry.action);
        }
    }

    #[test]
    fn edits_reach_later_views_and_never_an_earlier_one(model in model(), edits in tools(), removed in select(TOOLS)) {
        let first = catalog(build(&model.tools));
        let view = View::resolve(&first, model.loadout());
        let puts = build(&edits).into_iter().map(|tool| Change::PutTool(tool.into()));
        let second = first.commit(puts.chain([Change::RemoveTool(removed.parse().unwrap())]));

        let mut edited = model.clone();
        edited.tools.extend(edits);
        edited.tools.remove(removed);
        prop_assert_eq!(listing(&View::resolve(&second, model.loadout())), edited.visible());

        prop_assert_eq!(view.revision().next(), second.revision());
        prop_assert_eq!(listing(&view), model.visible());
        prop_assert_eq!(&first, &catalog(build(&model.tools)));
        for entry in model.view().actions() {
            prop_assert_eq!(&view.find(entry.action.id().as_str()).unwrap().action, &entry.action);
        }
    }

    #[test]
    fn a_successor_is_the_view_that_resolving_afresh_gives(
        model in model(),
        other in model(),
        edited in vec(select(TOOLS), 0..2),
        disabled in vec(select(TOOLS), 0..2),
        removed in vec(select(TOOLS), 0..2),
    ) {
        let first = catalog(build(&model.tools));
        let mut off = Connection::default();
        off.status = ConnectionStatus::Disabled;
        let puts = build(&other.tools).into_iter().filter(|tool| edited.contains(&tool.id().as_str()));
        let second = first.commit(
            puts.map(|tool| Change::PutTool(tool.into()))
                .chain(disabled.iter().map(|id| Change::PutConnection(id.parse().unwrap(), off.clone())))
                .chain(removed.iter().map(|id| Change::RemoveTool(id.parse().unwrap()))),
        );

        let changed = [edited, disabled, removed].concat().into_iter().map(|id| id.parse().unwrap()).collect();
        let (granted, everything) = (View::resolve(&first, model.loadout()), View::of_everything(&first));
        prop_assert!(granted.is_of(Some(&model.loadout())) && everything.is_of(None) && !granted.is_of(None));
        prop_assert!(!granted.within(&["*one".parse().unwrap()]).is_of(Some(&model.loadout())));
        for (earlier, afresh) in [(granted, View::resolve(&second, model.loadout())), (everything, View::of_everything(&second))] {
            // A search builds the index, which a successor may share.
            earlier.search("read", 1);
            let successor = earlier.successor(&second, &changed);
            prop_assert_eq!((answers(&successor), successor.loadout()), (answers(&afresh), afresh.loadout()));
        }
    }

    #[test]
    fn a_successor_shares_the_tools_that_did_not_change(tools in tools()) {
        let first = catalog(build(&tools));
        let second = first.commit([Change::PutTool(crate::tool("zip", &["pack"]).into())]);
        let earlier = View::of_everything(&first);
        let later = earlier.successor(&second, &["zip".parse().unwrap()].into());
        prop_assert_eq!(later.actions().len(), earlier.actions().len() + 1);
        prop_assert!(earlier.actions().zip(later.actions()).all(|(one, other)| std::ptr::eq(one, other)));
    }

    #[test]
    fn an_exposed_name_does_not_depend_on_other_actions(tools in tools()) {
        for (id, name) in exposed_names(&catalog(build(&tools))) {
            let (tool, action) = id.split_once('.').unwrap();
            prop_assert_eq!(&exposed_names(&catalog([crate::tool(tool, &[action])]))[&id], &name);
        }
    }
}
