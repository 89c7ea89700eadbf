//! Each entry point reaches a driver for all that its view allows, and for nothing else.

use std::sync::Arc;

use kitbag_core::{Input, OfferingKind, Selector};
use kitbag_engine::{CallRequest, OfferingRequest};
use kitbag_ports::{Operation, Unattended};
use proptest::{
    prelude::*,
    sample::{select, subsequence},
};
use serde_json::{Map, Value, json};

use crate::rig::*;

const TOOLS: [&str; 2] = ["mail", "notes"];
const ACTIONS: [&str; 4] = ["mail.read", "mail.write", "notes.read", "notes.write"];
const SELECTORS: [&str; 7] =
    ["mail", "notes", "*.read", "mail.read", "mail.write", "notes.read", "notes.write"];

/// A model of a loadout, which works out what it allows independently of the engine.
#[derive(Clone, Debug)]
struct Model {
    granted: Vec<&'static str>,
    /// The exposure of each of [`ACTIONS`].
    exposure: [&'static str; 4],
    read_only: bool,
    resources: bool,
    prompts: bool,
}

fn names(selectors: &[&str], action: &str) -> bool {
    let (tool, name) = action.split_once('.').unwrap();
    selectors
        .iter()
        .any(|&selector| selector == action || selector == tool || selector == format!("*.{name}"))
}

impl Model {
    fn exposure_of(&self, action: &str) -> &str {
        let is_granted = names(&self.granted, action) && (!self.read_only || action.ends_with(".read"));
        if is_granted {
            self.exposure[ACTIONS.iter().position(|&known| known == action).unwrap()]
        } else {
            "hidden"
        }
    }

    fn shows(&self, action: &str) -> bool {
        self.exposure_of(action) != "hidden"
    }

    fn keys(&self) -> Value {
        let exposure: Map<_, _> =
            ACTIONS.iter().zip(self.exposure).map(|(&id, how)| (id.into(), how.into())).collect();
        json!({
            "toolIds": self.granted, "exposure": exposure, "readOnly": self.read_only,
            "resources": self.resources, "prompts": self.prompts,
        })
    }
}

fn models() -> impl Strategy<Value = Model> {
    let exposure = prop::array::uniform4(select(&["direct", "direct", "search", "hidden"][..]));
    (subsequence(&SELECTORS[..], 1..=4), exposure, prop::bool::weighted(0.2), any::<[bool; 2]>()).prop_map(
        |(granted, exposure, read_only, [resources, prompts])| Model {
            granted,
            exposure,
            read_only,
            resources,
            prompts,
        },
    )
}

fn operations(tool: &str) -> [(Operation, bool); 5] {
    let (uri, name, argument) = (format!("{tool}://a"), format!("{tool}_plan"), text(json!({})));
    [
        (Operation::Read(uri.clone()), false),
        (Operation::Read(format!("{tool}://day/1")), false),
        (Operation::Subscribe(uri), false),
        (Operation::GetPrompt { name: name.clone(), arguments: None }, true),
        (Operation::Complete { of: OfferingKind::Prompt, key: name, argument, context: None }, true),
    ]
}

/// Views are made under `then`. Another process then sets `now`, and perhaps disables a tool.
async fn check(then: Model, now: Model, narrowing: Vec<&str>, disabled: Option<&str>) {
    let rig = Rig::new();
    for tool in TOOLS {
        let (uri, template) = (format!("{tool}://a"), format!("{tool}://day/{{n}}"));
        let offerings = [
            (OfferingKind::Resource, &*uri),
            (OfferingKind::Template, &template),
            (OfferingKind::Prompt, "plan"),
        ];
        rig.driver.capture(
            tool,
            capture(json!([{ "name": "read", "effect": "read" }, { "name": "write" }]), &offerings),
        );
        rig.put(server(tool, json!({}))).await.unwrap();
    }
    let (frozen, live) = (rig.agent(then.keys()).await, rig.live("agent").await);
    let (narrowing, outside): (Vec<_>, Vec<_>) = narrowing
        .into_iter()
        .partition(|&selector| ACTIONS.iter().any(|action| then.shows(action) && names(&[selector], action)));
    assert!(outside.iter().all(|selector| frozen.narrow(&[id(selector)]).is_err()));
    let selectors: Vec<Selector> = narrowing.iter().map(|selector| id(selector)).collect();
    let (narrow, narrow_live) = (frozen.narrow(&selectors).unwrap(), live.narrow(&selectors).await.unwrap());

    let elsewhere = rig.neighbour();
    elsewhere.agent(now.keys()).await;
    if let Some(tool) = disabled {
        elsewhere.disable(&id(tool)).await.unwrap();
    }

    let reached = || rig.driver.calls().len() + rig.driver.requests().len();
    for (is_live, is_narrow) in [(false, false), (false, true), (true, false), (true, true)] {
        let (frozen, live) = if is_narrow { (&narrow, &narrow_live) } else { (&frozen, &live) };
        let own = if is_live { &now } else { &then };
        let has = |action: &str| own.shows(action) && (!is_narrow || names(&narrowing, action));
        let context = format!("live: {is_live}, narrow: {is_narrow}");
        for tool in TOOLS {
            let of_tool = ["read", "write"].map(|name| format!("{tool}.{name}"));
            let is_on = disabled != Some(tool);
            for action in &of_tool {
                let (name, may) = (action.replace('.', "_"), is_on && has(action) && now.shows(action));
                let is_listed = own.exposure_of(action) == "direct";
                for (call, may) in [
                    (request(action), may),
                    (request(&name), may),
                    (keyed(action, &format!("{name}-{is_live}-{is_narrow}")), may),
                    (CallRequest::listed(&name, Input::default()), may && is_listed),
                ] {
                    let before = reached();
                    let outcome = if is_live { live.call(call).await } else { frozen.call(call).await };
                    assert_eq!(
                        (outcome.is_ok(), reached() - before),
                        (may, may.into()),
                        "{action}, {context}"
                    );
                }
            }
            let is_offered =
                is_on && of_tool.iter().any(|id| has(id)) && of_tool.iter().any(|id| now.shows(id));
            for (operation, is_prompt) in operations(tool) {
                let may = is_offered
                    && if is_prompt { own.prompts && now.prompts } else { own.resources && now.resources };
                let (before, request) = (reached(), OfferingRequest::new(operation.clone()));
                let is_ok = match &operation {
                    // `subscribe` is tried only where it has to fail. Dropping a subscription would send the
                    // server a request in the middle of a later step, and upset that step's count.
                    Operation::Subscribe(uri) if is_live && !may => {
                        live.subscribe(uri, Arc::new(Unattended)).await.is_ok()
                    }
                    _ if is_live => live.request(request).await.is_ok(),
                    _ => frozen.request(request).await.is_ok(),
                };
                assert_eq!((is_ok, reached() - before), (may, may.into()), "{operation:?}, {context}");
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, ..seeded() })]

    #[test]
    fn a_driver_is_reached_exactly_for_what_the_view_allows(
        then in models(),
        now in prop::option::of(models()),
        narrowing in subsequence(&SELECTORS[..], 1..=3),
        disabled in prop::option::weighted(0.25, select(&TOOLS[..])),
    ) {
        paused(check(then.clone(), now.unwrap_or(then), narrowing, disabled));
    }
}
