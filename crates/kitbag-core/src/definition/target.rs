//! How a call becomes a command or a request.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Argument, CommandTarget, Effect, GraphqlTarget, HttpBody, HttpMethod, HttpParameter, HttpTarget,
    RequestSignature, ScriptTarget, Template, UploadTypes, is_default,
};
use crate::{Error, Flattened};

/// How a call becomes a command or a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "TargetFields", into = "TargetFields")]
#[non_exhaustive]
pub enum Target {
    /// Arguments for a program.
    Command(CommandTarget),
    /// A request to an HTTP API.
    Http(Box<HttpTarget>),
    /// A GraphQL operation.
    Graphql(GraphqlTarget),
    /// A script.
    Script(ScriptTarget),
}

impl Target {
    /// The effect that the method or the type of operation implies.
    pub fn effect(&self) -> Option<Effect> {
        match self {
            Self::Command(_) | Self::Script(_) => None,
            Self::Http(http) => Some(http.method.effect()),
            Self::Graphql(graphql) => Some(graphql.effect()),
        }
    }
}

/// A target as it is written. Which keys are present says which kind it is.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct TargetFields {
    #[serde(skip_serializing_if = "is_default")]
    args: Option<Vec<Argument>>,
    #[serde(skip_serializing_if = "is_default")]
    stdin: Option<Template>,
    #[serde(skip_serializing_if = "is_default")]
    success_codes: Vec<i32>,
    #[serde(skip_serializing_if = "is_default")]
    method: Option<HttpMethod>,
    #[serde(skip_serializing_if = "is_default")]
    path: Option<Template>,
    #[serde(skip_serializing_if = "is_default")]
    servers: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    parameters: Vec<HttpParameter>,
    #[serde(skip_serializing_if = "is_default")]
    headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    body: Option<HttpBody>,
    #[serde(skip_serializing_if = "is_default")]
    sign: Option<RequestSignature>,
    #[serde(skip_serializing_if = "is_default")]
    response_headers: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    document: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    operation_name: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    upload_types: UploadTypes,
    #[serde(skip_serializing_if = "is_default")]
    code: Option<Arc<str>>,
    #[serde(skip_serializing_if = "is_default")]
    file: Option<PathBuf>,
}

impl TryFrom<TargetFields> for Target {
    type Error = Flattened;

    fn try_from(fields: TargetFields) -> Result<Self, Flattened> {
        let TargetFields {
            args,
            stdin,
            success_codes,
            method,
            path,
            servers,
            parameters,
            headers,
            body,
            sign,
            response_headers,
            document,
            operation_name,
            upload_types,
            code,
            file,
        } = fields;
        let is_http = method.is_some()
            || path.is_some()
            || !servers.is_empty()
            || body.is_some()
            || sign.is_some()
            || !response_headers.is_empty()
            || !parameters.is_empty()
            || !headers.is_empty();
        let is_command = args.is_some() || stdin.is_some() || !success_codes.is_empty();
        let is_graphql = document.is_some() || operation_name.is_some() || !upload_types.is_empty();
        let mixed = || Err(Error::definition("the target is not of one kind", KINDS).into());
        match (code, file) {
            (None, None) => {}
            _ if is_command || is_http || is_graphql => return mixed(),
            (Some(code), None) => return Ok(Self::Script(ScriptTarget::Code(code))),
            (None, Some(file)) => return Ok(Self::Script(ScriptTarget::File(file))),
            _ => return Err(Error::definition("the target has both `code` and `file`", "keep one").into()),
        }
        match (is_command, is_http, document, operation_name) {
            (_, false, None, None) if upload_types.is_empty() => {
                Ok(Self::Command(CommandTarget { args: args.unwrap_or_default(), stdin, success_codes }))
            }
            (false, false, Some(document), operation_name) => {
                Ok(Self::Graphql(GraphqlTarget { document, operation_name, upload_types }))
            }
            (false, true, None, None) if upload_types.is_empty() => {
                let method = method.ok_or_else(|| {
                    Error::definition("the target has no `method`", "add one, such as `GET`")
                })?;
                let path = path.map_or_else(|| "".parse(), Ok)?.into_path();
                Ok(Self::Http(Box::new(HttpTarget {
                    method,
                    path,
                    servers,
                    parameters,
                    headers,
                    body,
                    sign,
                    response_headers,
                })))
            }
            _ => mixed(),
        }
    }
}

pub(super) const KINDS: &str = "a `cli` target has `args`, an `api` one `method` and `path`, a `graphql` one `document`, \
     and a `script` one `code` or `file`";

impl From<Target> for TargetFields {
    fn from(target: Target) -> Self {
        match target {
            Target::Command(CommandTarget { args, stdin, success_codes }) => {
                Self { args: Some(args), stdin, success_codes, ..Self::default() }
            }
            Target::Graphql(GraphqlTarget { document, operation_name, upload_types }) => {
                Self { document: Some(document), operation_name, upload_types, ..Self::default() }
            }
            Target::Script(ScriptTarget::Code(code)) => Self { code: Some(code), ..Self::default() },
            Target::Script(ScriptTarget::File(file)) => Self { file: Some(file), ..Self::default() },
            Target::Http(http) => {
                let HttpTarget { method, path, servers, parameters, headers, body, sign, response_headers } =
                    *http;
                Self {
                    method: Some(method),
                    path: Some(path),
                    servers,
                    parameters,
                    headers,
                    body,
                    sign,
                    response_headers,
                    ..Self::default()
                }
            }
        }
    }
}
