//! How a call becomes a command or a request.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Argument, CommandTarget, Effect, GraphqlTarget, HttpBody, HttpMethod, HttpParameter, HttpTarget,
    RequestSignature, ScriptTarget, Template, UploadTypes, is_default,
};
use crate::{Error, Flattened, Result};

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

impl TargetFields {
    fn has_command_keys(&self) -> bool {
        self.args.is_some() || self.stdin.is_some() || !self.success_codes.is_empty()
    }

    fn has_http_keys(&self) -> bool {
        self.method.is_some()
            || self.path.is_some()
            || !self.servers.is_empty()
            || self.body.is_some()
            || self.sign.is_some()
            || !self.response_headers.is_empty()
            || !self.parameters.is_empty()
            || !self.headers.is_empty()
    }

    fn has_graphql_keys(&self) -> bool {
        self.document.is_some() || self.operation_name.is_some() || !self.upload_types.is_empty()
    }

    fn into_http(self) -> Result<HttpTarget> {
        let no_method = || Error::definition("the target has no `method`", "add one, such as `GET`");
        Ok(HttpTarget {
            method: self.method.ok_or_else(no_method)?,
            path: self.path.map_or_else(|| "".parse(), Ok)?.into_path(),
            servers: self.servers,
            parameters: self.parameters,
            headers: self.headers,
            body: self.body,
            sign: self.sign,
            response_headers: self.response_headers,
        })
    }
}

impl TryFrom<TargetFields> for Target {
    type Error = Flattened;

    fn try_from(fields: TargetFields) -> Result<Self, Flattened> {
        let mixed = || Error::definition("the target is not of one kind", KINDS);
        let (is_http, is_graphql) = (fields.has_http_keys(), fields.has_graphql_keys());
        let is_script = fields.code.is_some() || fields.file.is_some();
        if [fields.has_command_keys(), is_http, is_graphql, is_script].into_iter().filter(|&is| is).count()
            > 1
        {
            return Err(mixed().into());
        }
        if is_http {
            return Ok(Self::Http(Box::new(fields.into_http()?)));
        }
        if is_graphql {
            let TargetFields { document, operation_name, upload_types, .. } = fields;
            let document = document.ok_or_else(mixed)?;
            return Ok(Self::Graphql(GraphqlTarget { document, operation_name, upload_types }));
        }
        match (fields.code, fields.file) {
            (Some(code), None) => Ok(Self::Script(ScriptTarget::Code(code))),
            (None, Some(file)) => Ok(Self::Script(ScriptTarget::File(file))),
            (Some(_), Some(_)) => {
                Err(Error::definition("the target has both `code` and `file`", "keep one").into())
            }
            // A target without any key is a command without arguments.
            (None, None) => Ok(Self::Command(CommandTarget {
                args: fields.args.unwrap_or_default(),
                stdin: fields.stdin,
                success_codes: fields.success_codes,
            })),
        }
    }
}

/// The hint for a target whose keys do not fit its source, or each other.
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
