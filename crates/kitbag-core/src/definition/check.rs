//! What a definition has to satisfy beyond its shape.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    ActionDefinition, Argument, BodyEncoding, CommandTarget, HttpTarget, InputMode, ParameterPlace,
    SourceKind, Target, ToolDefinition, endpoint::check_header, process::refuse_own_variable, target::KINDS,
};
use crate::{Error, ErrorCode, Limits, Result, suggest};

impl ToolDefinition {
    /// Checks all that can be checked without compiling a schema or contacting the source.
    ///
    /// The error's place is relative to the definition.
    pub fn check(&self, limits: &Limits) -> Result<()> {
        self.check_source().map_err(|error| error.under("source"))?;
        for (key, folders) in [("onlyIn", &self.only_in), ("notIn", &self.not_in)] {
            if let Some(folder) = folders.iter().find(|folder| !folder.has_root()) {
                let message = format!("`{}` is not a full path", folder.display());
                return Err(
                    Error::definition(message, "write the project's folder out, without `~`").under(key)
                );
            }
        }
        if self.actions.is_empty()
            && !self.is_discovered()
            && !matches!(self.source.kind, SourceKind::Agent(_))
        {
            let hint = "add `actions`, each with a `name`, a `description` and a `target`";
            return Err(Error::definition(format!("tool `{}` has no actions", self.id), hint));
        }
        let mut names = HashSet::new();
        for (index, action) in self.actions.iter().enumerate() {
            let checked = if !names.insert(&action.name) {
                Err(Error::definition(format!("action `{}` is defined twice", action.name), "rename one")
                    .under("name"))
            } else if self.is_discovered() {
                check_override(action)
            } else {
                self.check_action(action, limits)
            };
            (checked.and_then(|()| check_example_queries(action)))
                .map_err(|error| error.under(index).under("actions"))?;
        }
        Ok(())
    }

    fn check_source(&self) -> Result<()> {
        if let Some(process) = self.source.process() {
            process.check()?;
            if process.run_on.is_some() && self.has_secret_in_arguments() {
                let message = "a secret in the arguments would show to every user of the other machine";
                let hint = "list it in `secretEnv`, or put it in `stdin`";
                return Err(Error::definition(message, hint).under("runOn"));
            }
        }
        if let Some(endpoint) = self.source.endpoint() {
            endpoint.check()?;
        }
        if let Some(files) = self.source.files() {
            files.check()?;
        }
        if let SourceKind::Api(api) = &self.source.kind {
            api.check()?;
        }
        self.check_accounts()?;
        let slots = self.secret_slots();
        for (name, variable) in &self.source.secret_from {
            let error = if !slots.iter().any(|slot| slot.name == *name) {
                let otherwise = "list it in `secretEnv`, `secretHeaders` or `secretQuery` too";
                let hint =
                    suggest::hint(name.as_str(), slots.iter().map(|slot| slot.name.as_str()), otherwise);
                Error::definition(format!("`{name}` is not one of the tool's secrets"), hint)
            } else if variable.is_empty() || variable.contains(['$', '%', '=', '\0']) {
                let hint = "give the variable's name alone, without `$`";
                Error::definition(
                    format!("`{name}` is not mapped to the name of an environment variable"),
                    hint,
                )
            } else if let Err(error) = refuse_own_variable(variable) {
                error
            } else {
                continue;
            };
            return Err(error.under(name.as_str()).under("secretFrom"));
        }
        Ok(())
    }

    fn check_action(&self, action: &ActionDefinition, limits: &Limits) -> Result<()> {
        let schema = object_schema(action, limits).map_err(|error| error.under("inputSchema"))?;
        if action.listing.as_ref().is_some_and(|listing| !listing.is_object()) {
            return Err(
                Error::definition("`listing` is not an object", "put its members in braces").under("listing")
            );
        }
        let checked = match (&self.source.kind, &action.target) {
            (SourceKind::Cli(cli), Some(Target::Command(command))) => {
                check_command(command, cli.input_mode, &schema)
            }
            (SourceKind::Api(_), Some(Target::Http(http))) => check_request(http, &schema),
            (SourceKind::Graphql(_), Some(Target::Graphql(_)))
            | (SourceKind::Script, Some(Target::Script(_)))
            | (SourceKind::Cli(_) | SourceKind::Agent(_) | SourceKind::System, None) => Ok(()),
            (_, None) => {
                return Err(Error::definition(format!("action `{}` has no `target`", action.name), KINDS));
            }
            (_, Some(_)) => Err(Error::definition(
                format!("this target does not fit a `{}` source", self.source.type_name()),
                KINDS,
            )),
        };
        checked.map_err(|error| error.under("target"))
    }
}

fn check_override(action: &ActionDefinition) -> Result<()> {
    let stated = [
        ("inputSchema", action.input_schema.is_some()),
        ("outputSchema", action.output_schema.is_some()),
        ("target", action.target.is_some()),
        ("listing", action.listing.is_some()),
    ];
    match stated.into_iter().find(|(_, is_stated)| *is_stated) {
        None => Ok(()),
        Some((key, _)) => Err(Error::definition(
            format!("`{key}` of a discovered action comes from its source"),
            "remove it; only `effect`, `description` and `exampleQueries` can be set",
        )
        .under(key)),
    }
}

fn check_example_queries(action: &ActionDefinition) -> Result<()> {
    let wordless = action.example_queries.iter().position(|query| !query.contains(char::is_alphanumeric));
    let Some(index) = wordless else { return Ok(()) };
    let hint = "write what an agent would search for, such as `close an issue`";
    Err(Error::definition("an example query has no words", hint).under(index).under("exampleQueries"))
}

fn object_schema(action: &ActionDefinition, limits: &Limits) -> Result<Value> {
    let schema = action.schema().to_value(limits)?;
    if schema.is_object() && schema.get("type").is_none_or(|kind| kind == "object") {
        return Ok(schema);
    }
    Err(Error::new(ErrorCode::InvalidSchema, "an input schema has to describe an object")
        .with_hint(r#"write {"type": "object", "properties": {…}}, with one property for each argument"#))
}

fn check_command(command: &CommandTarget, input_mode: InputMode, schema: &Value) -> Result<()> {
    check_arguments(&command.args, schema).map_err(|error| error.under("args"))?;
    let checked = match &command.stdin {
        None => Ok(()),
        Some(_) if input_mode == InputMode::JsonStdin => Err(Error::definition(
            "the source's `inputMode` already writes the input to stdin, as JSON",
            "keep one of `stdin` and `inputMode`",
        )),
        Some(stdin) => stdin.inputs().try_for_each(|name| check_input(name, schema)),
    };
    checked.map_err(|error| error.under("stdin"))
}

fn check_arguments(args: &[Argument], schema: &Value) -> Result<()> {
    for (index, argument) in args.iter().enumerate() {
        let checked = match argument {
            Argument::Template(template) => template.inputs().try_for_each(|name| check_input(name, schema)),
            Argument::Group { when, args } => check_input(when, schema)
                .map_err(|error| error.under("when"))
                .and_then(|()| check_arguments(args, schema).map_err(|error| error.under("args"))),
        };
        checked.map_err(|error| error.under(index))?;
    }
    Ok(())
}

fn check_request(http: &HttpTarget, schema: &Value) -> Result<()> {
    let path = http.path.as_str();
    let climbs = path.split('?').next().unwrap_or(path).split(['/', '\\']).any(|step| step == "..");
    if climbs || path.starts_with("//") || path.starts_with("http://") || path.starts_with("https://") {
        return Err(Error::definition(
            "the path does not stay under `baseUrl`",
            "write only what follows `baseUrl`",
        )
        .under("path"));
    }
    http.path.inputs().try_for_each(|name| check_input(name, schema)).map_err(|error| error.under("path"))?;
    for (index, parameter) in http.parameters.iter().enumerate() {
        let checked = match parameter.place {
            ParameterPlace::Header => check_header(&parameter.name, ""),
            _ => Ok(()),
        };
        checked
            .and_then(|()| check_input(parameter.input(), schema))
            .map_err(|error| error.under(index).under("parameters"))?;
    }
    for (name, value) in &http.headers {
        check_header(name, value).map_err(|error| error.under(name.as_str()).under("headers"))?;
    }
    for (index, name) in http.response_headers.iter().enumerate() {
        check_header(name, "").map_err(|error| error.under(index).under("responseHeaders"))?;
    }
    if let Some(signature) = &http.sign {
        check_header(&signature.header, &signature.prefix).map_err(|error| error.under("sign"))?;
    }
    let Some(body) = &http.body else { return Ok(()) };
    if body.encoding == BodyEncoding::Binary && body.from.is_none() {
        return Err(
            Error::definition("a binary body has no `from`", "name the input that holds it").under("body")
        );
    }
    let mut inputs = body.from.iter().chain(body.fields.iter().filter_map(|field| field.from.as_ref()));
    inputs.try_for_each(|name| check_input(name, schema)).map_err(|error| error.under("body"))
}

fn check_input(name: &str, schema: &Value) -> Result<()> {
    let properties = schema.get("properties").and_then(Value::as_object);
    if properties.is_some_and(|properties| properties.contains_key(name)) {
        return Ok(());
    }
    let otherwise = format!(
        "add it to the `properties` of `inputSchema`, or write `{{{{{name}}}}}` for the literal text"
    );
    let known = properties.into_iter().flat_map(|properties| properties.keys()).map(String::as_str);
    Err(Error::definition(
        format!("`{name}` is not an input of the action"),
        suggest::hint(name, known, &otherwise),
    ))
}
