//! Builds an action's input from `K=V` arguments and `--input`.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use kitbag::{
    Action, Error, ErrorCode, Input, JsonText, JsonType, Limits, Parameter, Result, import::decode_text,
};
use serde_json::Value;

use crate::{failure::usage, prompt};

/// The input of a call, a schedule or a script.
#[derive(clap::Args)]
pub(super) struct InputArgs {
    /// An input argument. V is converted to the type in the action's schema; without a schema, it is JSON if it parses and
    /// otherwise text. Repeat K for an array in the schema. K:=V always reads V as JSON
    #[arg(value_name = "K=V")]
    arguments: Vec<String>,
    /// The input as a JSON object: inline, from @FILE, or from stdin with -
    #[arg(long, value_name = "JSON|@FILE|-")]
    input: Option<String>,
}

impl InputArgs {
    pub(super) fn reads_stdin(&self) -> bool {
        self.input.as_deref() == Some("-")
    }
}

/// Builds the input. The `K=V` pairs override `--input`, and are typed by the schema of `action` if there is one.
pub(super) async fn assemble(
    action: Option<&Action>,
    InputArgs { arguments: pairs, input: json }: InputArgs,
    limits: &Limits,
) -> Result<Input> {
    let mut arguments = match json {
        Some(json) => read_json(json, *limits).await?.as_map().clone(),
        None => serde_json::Map::new(),
    };
    let parameters = action.filter(|_| !pairs.is_empty()).map(Action::parameters).unwrap_or_default();
    let mut seen = HashSet::new();
    for pair in &pairs {
        let Some((name, text)) = pair.split_once('=').filter(|(name, _)| !name.is_empty()) else {
            return Err(usage(
                format!("`{pair}` is not of the form K=V"),
                action
                    .map_or_else(|| "see `--help`".to_owned(), |it| format!("call it as {}", it.signature())),
            ));
        };
        if let Some(name) = name.strip_suffix(':') {
            let value = JsonText::parse(text).and_then(|json| json.to_value(limits));
            let value = value.map_err(|error| {
                error.context(name).with_hint("use `=` for plain text, and `:=` for JSON")
            })?;
            arguments.insert(name.to_owned(), value);
            continue;
        }
        let parameter =
            parameters.iter().find(|parameter| parameter.name == name || parameter.listed_name == name);
        let value = typed(text, parameter, limits);
        match (seen.insert(name), arguments.get_mut(name), value) {
            (true, _, value) => drop(arguments.insert(name.to_owned(), value)),
            (false, Some(Value::Array(items)), Value::Array(more)) => items.extend(more),
            (false, ..) => {
                return Err(usage(format!("`{name}` is given twice, and is not an array"), "give it once"));
            }
        }
    }
    Ok(arguments.into())
}

/// Converts `text` to the type that the schema wants. A value that does not convert stays a string, and the gate refuses it.
pub(super) fn typed(text: &str, parameter: Option<&Parameter>, limits: &Limits) -> Value {
    let any = BTreeSet::new();
    let (types, item_types) =
        parameter.map_or((&any, &any), |parameter| (&parameter.types, &parameter.item_types));
    let decode = |types: &BTreeSet<JsonType>| {
        let parsed =
            (!types.contains(&JsonType::String)).then(|| JsonText::parse(text).ok()?.to_value(limits).ok());
        parsed.flatten().filter(|value| !value.is_string()).unwrap_or_else(|| text.into())
    };
    let is_list = types.contains(&JsonType::Array)
        && types.iter().all(|kind| matches!(kind, JsonType::Array | JsonType::Null));
    match decode(types) {
        value if is_list && !value.is_array() => Value::Array(vec![decode(item_types)]),
        value => value,
    }
}

async fn read_json(argument: String, limits: Limits) -> Result<Input> {
    let text = match (argument.as_str(), argument.strip_prefix('@')) {
        (path @ "-", _) | (_, Some(path)) => read_text(path.into(), "the input", limits).await?,
        _ => argument,
    };
    if text.len() > limits.message_bytes {
        return Err(limits.message_too_large("the input"));
    }
    let hint = r#"give a JSON object, such as '{"path": "src"}', or @FILE, or - for stdin"#;
    Input::parse(&JsonText::parse(text).map_err(|error| error.context("--input").with_hint(hint))?, &limits)
}

/// Reads a file, or stdin if the path is `-`. `what` names the text in errors.
pub(super) async fn read_text(path: PathBuf, what: &'static str, limits: Limits) -> Result<String> {
    let bytes = if path == Path::new("-") {
        let read = prompt::all_of_stdin(limits.message_bytes).await;
        read.map_err(|error| Error::new(ErrorCode::Io, format!("stdin cannot be read: {error}")))?
    } else {
        // A named pipe can block the read, and signals must still be handled meanwhile.
        let read = tokio::task::spawn_blocking(move || kitbag::read_document(&path, &limits)).await;
        read.map_err(|error| Error::new(ErrorCode::Io, error.to_string()))??
    };
    if bytes.len() > limits.message_bytes {
        return Err(limits.message_too_large(what));
    }
    Ok(decode_text(&bytes)?.into_owned())
}
