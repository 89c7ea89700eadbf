//! How an action's input becomes an HTTP request.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::{Effect, SecretName, Template, is_default};

/// An HTTP method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
#[allow(missing_docs, reason = "HTTP defines them")]
pub enum HttpMethod {
    #[default]
    #[serde(alias = "get")]
    Get,
    #[serde(alias = "head")]
    Head,
    #[serde(alias = "options")]
    Options,
    #[serde(alias = "trace")]
    Trace,
    #[serde(alias = "post")]
    Post,
    #[serde(alias = "put")]
    Put,
    #[serde(alias = "patch")]
    Patch,
    #[serde(alias = "delete")]
    Delete,
    #[serde(alias = "query")]
    Query,
}

impl HttpMethod {
    /// Every method.
    pub const ALL: &'static [Self] = &[
        Self::Get,
        Self::Head,
        Self::Options,
        Self::Trace,
        Self::Post,
        Self::Put,
        Self::Patch,
        Self::Delete,
        Self::Query,
    ];

    /// The method's name, in upper case.
    pub fn as_str(self) -> &'static str {
        ["GET", "HEAD", "OPTIONS", "TRACE", "POST", "PUT", "PATCH", "DELETE", "QUERY"][self as usize]
    }

    /// The method of this name, in any case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|method| method.as_str().eq_ignore_ascii_case(name))
    }

    /// The effect that a request with this method has.
    pub fn effect(self) -> Effect {
        match self {
            Self::Get | Self::Head | Self::Options | Self::Trace | Self::Query => Effect::Read,
            Self::Post | Self::Put | Self::Patch => Effect::Write,
            Self::Delete => Effect::Destructive,
        }
    }
}

impl fmt::Display for HttpMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One request of an `api` tool.
///
/// An input that nothing here maps goes to the body if there is a `body` without `from`. Otherwise it goes
/// to the query for GET, HEAD and DELETE, and to a JSON body for the other methods.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HttpTarget {
    /// The method.
    pub method: HttpMethod,
    /// What follows the base URL. Its placeholders name inputs. It may end in a constant query.
    pub path: Template,
    /// Where the operation is served, if not at the base URL: whole URLs, or references that are relative to the base
    /// URL. A server on the base URL's origin is preferred. Otherwise the first that is on one of the source's
    /// `other_origins` is used.
    pub servers: Vec<String>,
    /// The inputs that go to the path in a special style, to the query, to a header or to a cookie.
    pub parameters: Vec<HttpParameter>,
    /// Headers that every request of this action has.
    pub headers: BTreeMap<String, String>,
    /// How the body is made.
    pub body: Option<HttpBody>,
    /// How the body is signed, as a webhook's is.
    pub sign: Option<RequestSignature>,
    /// The response headers that a caller is shown, beside the common ones for paging.
    pub response_headers: Vec<String>,
}

impl HttpTarget {
    /// A target that maps nothing but its path.
    pub fn new(method: HttpMethod, path: Template) -> Self {
        Self {
            method,
            path: path.into_path(),
            servers: Vec::new(),
            parameters: Vec::new(),
            headers: BTreeMap::new(),
            body: None,
            sign: None,
            response_headers: Vec::new(),
        }
    }
}

/// The part of a request that a parameter goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "OpenAPI defines them")]
#[non_exhaustive]
pub enum ParameterPlace {
    Path,
    Query,
    /// The whole query: a form, JSON in the style `json`, or text in the style `simple`.
    Querystring,
    Header,
    Cookie,
}

/// How an array or an object is written in a parameter or a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "OpenAPI defines them")]
pub enum Style {
    Simple,
    Label,
    Matrix,
    Form,
    SpaceDelimited,
    PipeDelimited,
    TabDelimited,
    DeepObject,
    /// As path segments: a string keeps its slashes, and the items of an array are joined by them.
    Segments,
    /// As JSON text.
    Json,
}

/// One input, and where in the request it goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct HttpParameter {
    /// Its name in the request.
    pub name: String,
    /// The part of the request.
    #[serde(rename = "in")]
    pub place: ParameterPlace,
    /// The name of the input, if it differs from `name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Its style. The default is `form` in a query or a cookie, and `simple` elsewhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub style: Option<Style>,
    /// Whether each item is written on its own. The default is yes for `form`, and no otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explode: Option<bool>,
    /// Whether reserved characters such as `/` and `:`, and escapes such as `%20`, are sent unencoded in the path or
    /// the query.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_reserved: bool,
}

impl HttpParameter {
    /// The input `name`, in the default style of `place`.
    pub fn new(name: impl Into<String>, place: ParameterPlace) -> Self {
        Self { name: name.into(), place, from: None, style: None, explode: None, allow_reserved: false }
    }

    /// The name of the input.
    pub fn input(&self) -> &str {
        self.from.as_deref().unwrap_or(&self.name)
    }
}

/// How a body is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BodyEncoding {
    /// As JSON.
    #[default]
    Json,
    /// As `application/x-www-form-urlencoded`.
    Form,
    /// As `multipart/form-data`.
    Multipart,
    /// A string as it is, or the bytes of a `data:` URL in base64.
    Binary,
}

/// The body of a request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[non_exhaustive]
pub struct HttpBody {
    /// How it is written.
    #[serde(skip_serializing_if = "is_default")]
    pub encoding: BodyEncoding,
    /// Its media type, if that is not the encoding's usual one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
    /// The input that is the whole body. Without it, the body is an object of the unmapped inputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Whether to send no body, in place of an empty object, when no input goes to it.
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
    /// Settings for the members that are renamed, are files, or are encoded in a special way.
    #[serde(skip_serializing_if = "is_default")]
    pub fields: Vec<BodyField>,
}

/// One member of a body.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct BodyField {
    /// Its name in the body.
    pub name: String,
    /// The name of the input, if it differs from `name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Whether the member is a file in a multipart body. Its content is then a string as it is, or the bytes of a
    /// `data:` URL in base64.
    #[serde(default, skip_serializing_if = "is_default")]
    pub file: bool,
    /// In a multipart body, the part's media type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
    /// In a form, its style.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub style: Option<Style>,
    /// In a form, whether each item is written on its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explode: Option<bool>,
}

impl BodyField {
    /// The member `name`, from the input of the same name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// An HMAC-SHA256 of the body, sent in a header.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RequestSignature {
    /// The name of the key, which becomes one of the tool's secrets.
    pub secret: SecretName,
    /// The header.
    pub header: String,
    /// The text before the signature in the header, such as `sha256=`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefix: String,
    /// Whether the signature is written in base64. The default is hexadecimal.
    #[serde(default, skip_serializing_if = "is_default")]
    pub base64: bool,
}
