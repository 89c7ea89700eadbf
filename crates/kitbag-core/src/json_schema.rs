//! JSON Schemas of the types that serialize by hand, for programs that describe an API made of them.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::{
    ActionId, ActionName, ErrorCode, Grantee, JsonText, Loadout, LoadoutName, Offer, OwnerId, Pattern,
    PersonId, Revision, RunId, RunOnceKey, ScheduleName, SecretName, Selector, SessionId, ToolDefinition,
    ToolId,
};

/// Describes a field that holds a time, in `#[schemars(with = "…")]`.
pub struct TimeSchema;

macro_rules! described_as {
    ($schema:tt: $($type:ident),+) => {$(
        impl JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )+};
}

described_as!({ "type": "string" }: ActionId, ActionName, ErrorCode, LoadoutName, OwnerId, Pattern, RunOnceKey);
described_as!({ "type": "string" }: Grantee, PersonId, RunId, ScheduleName, SecretName, Selector, SessionId, ToolId);
described_as!({ "type": "integer", "minimum": 0 }: Revision);
described_as!({ "type": "string", "format": "date-time" }: TimeSchema);
described_as!({}: JsonText);
described_as!({ "enum": [false, true, "tools"] }: Offer);
// The toolbox file's own schema has these two in full.
described_as!({ "type": "object", "description": "A loadout, as in a toolbox file." }: Loadout);
described_as!({
    "type": "object",
    "description": "One entry of a toolbox file's `tools`.",
    "properties": { "id": { "type": "string" }, "source": { "type": "object" } },
    "required": ["id", "source"],
}: ToolDefinition);
