//! How search ranks actions that look alike, and how it uses example queries.

use serde_json::{Map, Value, json};

use super::{described, found, user};
use crate::support::{Agent, User, fixture, strings};

/// A document in which each kind of thing has the same operations, whose names say nothing.
fn shop() -> Value {
    let (mut paths, mut number) = (Map::new(), 0);
    let noise = "The order of the orders in the list of a warehouse. ".repeat(5);
    for thing in ["order_drafts", "order_notes", "orders", "warehouses", "gift_cards"] {
        let mut operations = |methods: &[&str]| -> Value {
            let operation = |method: &&str| {
                number += 1;
                let sort = json!({ "name": "sort", "in": "query", "description": noise, "schema": {} });
                let parameters = if *method == "get" { json!([]) } else { json!([sort]) };
                (
                    (*method).to_owned(),
                    json!({ "operationId": format!("op{number}"), "parameters": parameters }),
                )
            };
            methods.iter().map(operation).collect::<Map<_, _>>().into()
        };
        paths.insert(format!("/{thing}/{{id}}"), operations(&["delete", "patch", "get"]));
        paths.insert(format!("/{thing}"), operations(&["post", "get"]));
    }
    let get = |id: &str, summary: &str| json!({ "get": { "operationId": id, "summary": summary } });
    paths.insert("/v0/stock".into(), get("oldStock", "Get the stock"));
    paths["/v0/stock"]["get"]["deprecated"] = true.into();
    paths.insert("/v1/stock".into(), get("stock", "Get the stock that is left"));
    paths.insert("/users/{id}".into(), get("getUser", "Get a user"));
    paths.insert("/session".into(), get("session", "Get the authenticated user"));
    json!({ "openapi": "3.1.0", "info": { "title": "Emporium", "version": "1" }, "paths": paths })
}

fn add_shop(user: &User, id: &str, document: &Value) {
    let file = user.write(&format!("{id}.json"), document.to_string());
    user.ok(&["add", id, "--openapi", &file, "--base-url", "http://127.0.0.1:9"]);
}

/// The method and the path of the first result.
fn request_for(user: &User, query: &str) -> String {
    let target = user.json(&["show", &found(user, query)[0]])["target"].take();
    format!("{} {}", target["method"].as_str().unwrap(), target["path"].as_str().unwrap())
}

#[test]
fn the_method_and_the_path_tell_near_twins_apart() {
    let user = user();
    add_shop(&user, "shop", &shop());
    for (query, request) in [
        ("list orders", "GET /orders"),
        ("recent orders", "GET /orders"),
        ("show an order", "GET /orders/{id}"),
        ("add an order", "POST /orders"),
        ("close an order", "PATCH /orders/{id}"),
        ("remove an order", "DELETE /orders/{id}"),
        ("edit a note of an order", "PATCH /order_notes/{id}"),
        ("get the stock", "GET /v1/stock"),
        ("who am I", "GET /session"),
    ] {
        assert_eq!(request_for(&user, query), request, "{query}");
    }
}

#[test]
fn a_field_that_returns_a_list_is_found_for_a_list_whatever_its_name() {
    let user = user();
    let schema = r#"type Query { "One." pupilById(id: ID!): Pupil, "From the table." pupil(name: String): [Pupil] }
        type Mutation { pupilUpdate(id: ID!): Pupil } type Pupil { id: ID }"#;
    let schema = user.write("school.graphql", schema);
    user.ok(&["add", "school", "--graphql", "http://127.0.0.1:9", "--schema", &schema]);
    assert_eq!(found(&user, "list pupils"), ["school.pupil"]);
    assert_eq!(found(&user, "get a pupil"), ["school.pupilById"]);
    assert_eq!(found(&user, "rename a pupil"), ["school.pupilUpdate"]);
}

#[test]
fn a_search_goes_to_the_tool_whose_title_it_names_or_stays_in_the_one_that_it_is_given() {
    let (user, mut other) = (user(), shop());
    other["info"]["title"] = "Bazaar".into();
    add_shop(&user, "one", &shop());
    add_shop(&user, "two", &other);
    assert!(found(&user, "list bazaar orders")[0].starts_with("two."));

    let within = strings(&user.json(&["search", "--tool", "two", "one.stock"])["results"], "id");
    assert!(!within.is_empty() && within.iter().all(|id| id.starts_with("two.")), "{within:?}");
    user.run(&["search", "--tool", "tow", "orders"]).fails(3, "did you mean `two`?");

    user.ok(&["loadout", "set", "l", "one", "two", "sky", "--search", "one", "--hide", "sky"]);
    let mut agent = Agent::serve(&user, &["--loadout", "l"]);
    let mut search = |tool: &str| agent.call("toolbox_search", &json!({ "query": "orders", "tool": tool }));
    for (tool, first) in [("two", "two."), ("", "one.")] {
        let id = search(tool)["result"]["structuredContent"]["results"][0]["id"].take();
        assert!(id.as_str().unwrap().starts_with(first), "{id}");
    }
    let [hidden, unknown] = ["sky", "skx"].map(|tool| search(tool)["result"].to_string());
    assert!(hidden.contains("there is no tool") && hidden.replace("sky", "skx") == unknown, "{hidden}");
}

#[test]
fn an_example_query_of_an_imported_action_finds_it_and_outlives_a_refresh() {
    let (user, mut document) = (user(), shop());
    add_shop(&user, "shop", &document);
    assert!(found(&user, "anything sold out").is_empty());

    let key = "actions.stock.exampleQueries";
    user.ok(&["set", "shop", &format!("{key}+=what is sold out, or nearly"), &format!("{key}+=list orders")]);
    document["paths"]["/v1/stock"]["get"]["summary"] = "Count the goods".into();
    user.write("shop.json", document.to_string());
    user.ok(&["refresh", "shop", "--accept"]);

    let shown = user.json(&["show", "shop.stock"]);
    assert_eq!(shown["description"], "Count the goods");
    assert_eq!(shown["exampleQueries"], json!(["what is sold out, or nearly", "list orders"]));
    assert_eq!(found(&user, "anything sold out"), ["shop.stock"]);
    assert_eq!(found(&user, "List orders."), ["shop.stock"]);
    assert_eq!(request_for(&user, "remove an order"), "DELETE /orders/{id}");

    user.ok(&["set", "shop", &format!("{key}-=what is sold out, or nearly"), &format!("{key}-=list orders")]);
    assert!(found(&user, "anything sold out").is_empty() && !user.ok(&["export"]).contains("stock"));
}

#[test]
fn a_toolbox_file_gives_example_queries_to_written_actions_and_to_a_servers() {
    let (user, mut tool) = (user(), described("cab", "Book a taxi"));
    tool["actions"][0]["exampleQueries"] = json!(["get me to the airport"]);
    let server = json!({
        "id": "srv",
        "source": { "type": "mcp", "command": fixture(), "args": ["mcp"] },
        "actions": [{ "name": "echo", "exampleQueries": ["parrot my words"] }],
    });
    user.apply(&json!({ "tools": [tool, server] }));
    assert_eq!(found(&user, "airport"), ["cab.run"]);
    assert_eq!(found(&user, "parrots"), ["srv.echo"]);
    user.run(&["set", "cab", "actions.run.exampleQueries+= ?"]).fails(2, "has no words");
}
