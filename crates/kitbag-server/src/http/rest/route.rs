//! A route and its entry in the OpenAPI document. The entry is made from the types in the handler's signature, so the
//! two cannot differ.

use std::sync::Arc;

use axum::{
    extract::State,
    handler::Handler,
    http::{Method, StatusCode},
    routing::{MethodFilter, MethodRouter, on},
};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::{App, Problem};
use crate::http::{problem::ProblemDetails, reply::JSON};

pub(in crate::http) struct Route {
    pub(super) path: &'static str,
    pub(super) handler: MethodRouter<Arc<App>>,
    method: Method,
    id: &'static str,
    summary: &'static str,
    describe: fn(&mut Operation<'_>),
}

impl Route {
    /// `id` is the name that clients which are generated from the document give the operation.
    pub(in crate::http) fn new<H, Extractors, Arguments>(
        method: Method,
        path: &'static str,
        id: &'static str,
        handler: H,
        summary: &'static str,
    ) -> Self
    where
        H: Handler<Extractors, Arc<App>> + Signature<Arguments>,
        Extractors: 'static,
    {
        let filter = MethodFilter::try_from(method.clone()).unwrap_or(MethodFilter::GET);
        Self { path, handler: on(filter, handler), method, id, summary, describe: H::describe }
    }
}

/// The OpenAPI document of `routes`.
pub(super) fn document(routes: Vec<Route>) -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let mut read = settings.clone().for_deserialize().into_generator();
    let (mut written, mut paths) = (settings.for_serialize().into_generator(), json!({}));
    for Route { path, method, id, summary, describe, .. } in routes {
        let problem = json!({ "default": { "$ref": "#/components/responses/Problem" } });
        let entry = json!({ "operationId": id, "summary": summary, "security": [], "responses": problem });
        let mut operation = Operation { entry, read: &mut read, written: &mut written };
        describe(&mut operation);
        paths[path][method.as_str().to_lowercase()] = operation.entry;
    }
    let problem =
        json!({ "application/problem+json": { "schema": written.subschema_for::<ProblemDetails<'_>>() } });
    let about = "One owner's catalog, as a token sees it. MCP is served at `/mcp`, with the same tokens.";
    let token = "An access token. The role `admin` needs an admin's, and `person` that of somebody who has signed in to the console.";
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Kitbag", "version": "1", "description": about },
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer", "description": token } },
            "responses": { "Problem": { "description": "A refusal or a failure", "content": problem } },
            "schemas": read.take_definitions(true).into_iter().chain(written.take_definitions(true)).collect::<Map<_, _>>(),
        },
    })
}

/// One route's entry, while it is being written.
pub(in crate::http) struct Operation<'a> {
    entry: Value,
    /// The schemas of requests, and of responses. A field with a default is optional only in a request.
    read: &'a mut SchemaGenerator,
    written: &'a mut SchemaGenerator,
}

impl Operation<'_> {
    pub(super) fn needs_token(&mut self, roles: &[&str]) {
        self.entry["security"] = json!([{ "token": roles }]);
    }

    pub(super) fn also_takes_token(&mut self, roles: &[&str]) {
        if let Some(all) = self.entry["security"].as_array_mut() {
            all.push(json!({ "token": roles }));
        }
    }

    pub(super) fn takes_body<T: JsonSchema>(&mut self) {
        let content = json!({ JSON: { "schema": self.read.subschema_for::<T>() } });
        self.entry["requestBody"] = json!({ "required": true, "content": content });
    }

    /// Each field of `T` is a parameter in `place`, which is `query` or `header`.
    pub(super) fn takes_parameters<T: JsonSchema>(&mut self, place: &str) {
        let fields = T::json_schema(self.read).to_value();
        let parameters = fields["properties"].as_object().into_iter().flatten().map(|(name, schema)| {
            let mut schema: Map<_, _> = schema.as_object().cloned().unwrap_or_default();
            let description = schema.remove("description").unwrap_or_else(|| "".into());
            // An optional parameter is left out, and is never `null`.
            if let Some(Value::Array(types)) = schema.get("type") {
                schema["type"] = types[0].clone();
            }
            let required = fields["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
            json!({ "name": name, "in": place, "description": description, "required": required, "schema": schema })
        });
        let known = self.entry["parameters"].as_array().cloned().unwrap_or_default();
        self.entry["parameters"] = known.into_iter().chain(parameters).collect();
    }

    pub(super) fn gives<T: JsonSchema>(&mut self, status: StatusCode, media_type: &str) {
        let content = json!({ media_type: { "schema": self.written.subschema_for::<T>() } });
        self.entry["responses"][status.as_str()] =
            json!({ "description": status.canonical_reason(), "content": content });
    }
}

/// An argument or the answer of a handler, which knows what it adds to the route's entry.
pub(in crate::http) trait Described {
    fn describe(operation: &mut Operation<'_>);
}

impl<T> Described for State<T> {
    fn describe(_: &mut Operation<'_>) {}
}

impl Described for &'static str {
    fn describe(operation: &mut Operation<'_>) {
        operation.gives::<String>(StatusCode::OK, "text/plain");
    }
}

impl<T: Described> Described for Result<T, Problem> {
    fn describe(operation: &mut Operation<'_>) {
        T::describe(operation);
    }
}

/// A handler whose arguments and answer are all [`Described`].
pub(in crate::http) trait Signature<Arguments> {
    fn describe(operation: &mut Operation<'_>);
}

macro_rules! signature {
    ($($argument:ident),*) => {
        impl<F, Answering, $($argument: Described),*> Signature<($($argument,)*)> for F
        where
            F: FnOnce($($argument),*) -> Answering,
            Answering: Future<Output: Described>,
        {
            fn describe(operation: &mut Operation<'_>) {
                $($argument::describe(operation);)*
                Answering::Output::describe(operation);
            }
        }
    };
}

signature!();
signature!(A);
signature!(A, B);
signature!(A, B, C);
