//! Toolbox files: tools and loadouts as a user writes them.

use std::{collections::HashMap, path::Path, sync::Arc};

use kitbag_core::{Error, ErrorCode, Limits, Place, Remedy, Result, ToolboxFile, Warning};

use crate::{
    Format, decode_text,
    document::{self, Document, Node, Value},
};

/// Top-level keys under which agents' own config files list their servers.
const CLIENT_KEYS: [&str; 4] = ["mcpServers", "mcp_servers", "context_servers", "servers"];

/// A toolbox file that was read, and that still knows the line of everything in it.
#[derive(Clone, Debug)]
pub struct ToolboxDocument {
    /// The tools and loadouts.
    pub file: ToolboxFile,
    document: Document,
}

impl ToolboxDocument {
    /// Adds the file and the line to an error whose path starts at the top of this file.
    ///
    /// The line is that of the deepest step that exists. An error without a path is returned as it is.
    pub fn locate(&self, error: Error) -> Error {
        if error.place().path.is_empty() { error } else { self.document.locate(error) }
    }

    /// Puts the code of each script's `file` in that file's place. A relative path starts at `base`.
    pub fn read_scripts(&mut self, base: &Path, read: &dyn Fn(&Path) -> Result<Vec<u8>>) -> Result<()> {
        let code = |path: &Path| {
            let bytes = read(path)?;
            let in_file = |error: Error| error.with_place(Place::default()).context(path.display());
            Ok(decode_text(&bytes).map_err(in_file)?.into_owned())
        };
        for (index, tool) in self.file.tools.iter_mut().enumerate() {
            tool.read_scripts(base, &code)
                .map_err(|error| self.document.locate(error.under(index).under("tools")))?;
        }
        Ok(())
    }

    /// Does for a warning what [`Self::locate`] does for an error.
    pub fn locate_warning(&self, warning: Warning) -> Warning {
        if warning.place().path.is_empty() {
            return warning;
        }
        let place = self.document.place(warning.place());
        warning.with_place(place)
    }
}

/// Reads a toolbox file, and checks each tool as far as its definition alone allows.
///
/// `name` is what errors call the file. Without a `format`, the content decides.
pub fn read_toolbox(
    name: &str,
    bytes: &[u8],
    format: Option<Format>,
    limits: &Limits,
) -> Result<ToolboxDocument> {
    let document = Document::read(name, bytes, format, limits)?;
    match toolbox_of(&document, limits) {
        Ok(file) => Ok(ToolboxDocument { file, document }),
        Err(error) => Err(document.locate(error)),
    }
}

/// Writes a toolbox file for people to read. [`read_toolbox`] gives the same tools and loadouts back,
/// with schemas in compact form.
///
/// TOML has no `null` and no integer past 64 bits, so a schema that holds one is an error there.
pub fn write_toolbox(file: &ToolboxFile, format: Format) -> Result<String> {
    document::write(file, "the toolbox", format)
}

fn toolbox_of(document: &Document, limits: &Limits) -> Result<ToolboxFile> {
    let root = document.root();
    let Value::Object(members) = &root.value else {
        let message = format!("a toolbox file is an object, but this is {}", root.value.kind());
        return Err(Error::new(ErrorCode::InvalidFile, message)
            .with_hint("put the tools in a list under the key `tools`"));
    };
    refuse_other_documents(root)?;
    let mut members = Arc::clone(members);
    Arc::make_mut(&mut members).shift_remove("$schema");
    let file: ToolboxFile =
        Node { line: root.line, value: Value::Object(members) }.decode(document.format())?;

    let mut seen = HashMap::new();
    for (index, tool) in file.tools.iter().enumerate() {
        let checked = match seen.insert(&tool.id, index) {
            None => tool.check(limits),
            Some(first) => {
                let line = root.deepest(&["tools".into(), first.into(), "id".into()]).line;
                let message = format!("tool `{}` is defined twice, first on line {line}", tool.id);
                Err(Error::new(ErrorCode::InvalidDefinition, message)
                    .with_hint("give one of them another id, or remove it")
                    .under("id"))
            }
        };
        checked.map_err(|error| error.under(index).under("tools"))?;
    }
    Ok(file)
}

fn refuse_other_documents(root: &Node) -> Result<()> {
    let found = |keys: &[&'static str]| keys.iter().copied().find(|key| root.get(key).is_some());
    let (key, what, remedy) = if let Some(key) = found(&["openapi", "swagger"]) {
        (key, "an OpenAPI document", Remedy::AddOpenApi)
    } else if let Some(key) = found(&CLIENT_KEYS) {
        (key, "an MCP client's config", Remedy::ImportClientConfig)
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorCode::InvalidFile, format!("this is {what}, not a toolbox file"))
        .with_remedy(remedy)
        .under(key))
}
