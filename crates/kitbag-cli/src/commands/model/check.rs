//! `kitbag model check`: sends one tiny request, to test the URL, the key, the model's id and its support for tools.

use std::time::Instant;

use kitbag::{
    Error, JsonText,
    ports::model::{GenerateRequest, ToolSpec},
};
use serde_json::json;

use crate::{context::Context, failure::Failure, output};

/// A truncated reply is enough to show that the model works.
const MAX_TOKENS: u32 = 32;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The model's name [default: the default model]
    name: Option<String>,
}

pub(super) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let model = context.models()?.open(args.name.as_deref()).await?;
    let schema = JsonText::from_value(&json!({ "type": "object", "properties": {} }));
    let tool = ToolSpec::new("check", "Does nothing. Do not call it.", schema);
    let mut request = GenerateRequest::prompt("Reply with the one word OK.").with_tools(vec![tool]);
    request.max_output_tokens = Some(MAX_TOKENS);
    let start = Instant::now();
    let reply = model.provider.generate(request).await.map_err(Error::from)?;
    if let Some(failure) = &reply.finish.error {
        return Err(Error::from(failure.clone()).into());
    }
    let (elapsed, tokens) = (start.elapsed().as_millis(), reply.usage.tokens());
    if context.json {
        return output::json(&json!({
            "name": model.name,
            "id": model.provider.id(),
            "text": reply.text(),
            "finish": reply.finish.reason,
            "tokens": tokens,
            "durationMs": elapsed,
        }));
    }
    let used = tokens.map_or_else(
        || "its server does not count tokens".to_owned(),
        |tokens| format!("{} tokens in, {} out", tokens.input, tokens.output),
    );
    output::data(&format!("{} answered in {elapsed} ms: {used}", model.name))
}
