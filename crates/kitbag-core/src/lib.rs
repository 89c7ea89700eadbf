//! Kitbag's domain: tools, catalogs, loadouts, views and search, with no runtime, I/O or clock.
//!
//! A [`Catalog`] holds [`Tool`]s. A [`Loadout`] selects some of their actions and says how each is shown.
//! Resolving one against the other gives a [`View`]: all that one agent may see and call.
//!
//! ```
//! use kitbag_core::{Catalog, Change, Exposure, Loadout, Tool, View};
//!
//! let git = serde_json::from_str(r#"{
//!     "id": "git",
//!     "source": { "type": "cli", "command": "git" },
//!     "actions": [
//!         { "name": "log", "description": "Recent commits", "target": { "args": ["log"] } },
//!         { "name": "push", "description": "Publish commits", "target": { "args": ["push"] } }
//!     ]
//! }"#)?;
//! let catalog = Catalog::default().commit([Change::PutTool(Tool::new(git, None)?.into())]);
//!
//! let loadout = Loadout::default().grant("git".parse()?).expose("git.push".parse()?, Exposure::Hidden);
//! let view = View::resolve(&catalog, loadout);
//!
//! assert_eq!(view.search("commits", 5)[0].action.exposed_name(), "git_log");
//! assert!(view.find("git.push").is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod apps;
mod arguments;
mod capture;
mod catalog;
mod challenge;
mod connection;
mod definition;
mod digest;
mod drift;
mod editing;
mod error;
mod explain;
mod id;
mod input;
mod json;
#[cfg(feature = "schemars")]
mod json_schema;
mod limits;
mod loadout;
mod names;
mod offering;
mod people;
mod pins;
mod place;
mod policy;
mod portable;
mod prompt;
mod protection;
mod remedy;
mod result;
mod result_shape;
mod search;
mod selector;
mod shown;
mod signature;
mod subschemas;
mod suggest;
mod tool;
mod uri_template;
mod view;

pub use apps::{APPS_EXTENSION, AppRole, exposed_page};
#[doc(hidden)]
pub use arguments::Arguments;
pub use capture::{Capture, Era};
pub use catalog::{Catalog, Change, Revision, ToolboxFile};
pub use challenge::Challenge;
pub use connection::{Connection, ConnectionStatus, CredentialRef, RetiredKind, RetiredSecret};
pub use definition::*;
pub use digest::Digest;
pub use drift::{Difference, Drift, Hold};
pub use editing::{LoadoutEdit, LoadoutLimit, Rename, ToolEdit};
#[doc(hidden)]
pub use error::Flattened;
pub use error::{Error, ErrorCode, ErrorKind, ProtocolError, Result, Warning};
pub use explain::{Explanation, Rule, Verdict};
pub use id::{
    ActionId, ActionName, LoadoutName, OwnerId, RunId, RunOnceKey, ScheduleName, SessionId, ToolId,
};
pub use input::Input;
pub use json::{JsonText, ObjectWriter, count_values};
#[cfg(feature = "schemars")]
pub use json_schema::TimeSchema;
pub use limits::Limits;
pub use loadout::{Exposure, Loadout};
pub use names::{
    ASK_TOOL, CALL_READ_TOOL, CALL_TOOL, DESCRIBE_TOOL, MAX_EXPOSED_NAME, OWN_TOOL_PREFIX, RESULT_TOOL,
    RUN_TOOL, SEARCH_TOOL,
};
pub use offering::{Offer, Offered, Offering, OfferingKind, Offerings};
pub use people::{Grantee, PersonId, Role};
pub use pins::{Pins, SentField};
pub use place::{Place, Step};
pub use policy::RateLimit;
pub use portable::{ApiRefusal, portable_schema};
#[doc(hidden)]
pub use portable::{ListedNames, with_listed_names};
pub use protection::Protection;
pub use remedy::{Remedy, Subject};
pub use result::ToolResult;
pub use result_shape::{ResultShape, ShapeLevel};
pub use search::{Passages, SearchQuery, SearchResults};
pub use selector::{Pattern, Selector};
pub use signature::{JsonType, Parameter};
#[doc(hidden)]
pub use subschemas::{Subschemas, unescaped};
pub use suggest::nearest;
#[doc(hidden)]
pub use suggest::slip_for;
pub use tool::{Action, Tool};
pub use view::{View, Visible};
