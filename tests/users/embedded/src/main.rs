//! A program gives an agent one of its own functions, behind Kitbag's gate.

use kitbag::{ActionDefinition, CallRequest, Home, Loadout, SystemTool, ToolResult, ViewRequest};
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let schema = json!({ "type": "object", "properties": { "text": { "type": "string" } } });
    let shout = ActionDefinition::new("shout".parse()?, "Writes in capitals").with_input_schema(&schema);
    let words = SystemTool::new("words".parse()?, "Works on text").action(shout, |call| async move {
        let text = call.input.get("text").and_then(Value::as_str).unwrap_or_default();
        Ok(ToolResult::text(&text.to_uppercase()))
    });
    let folder = tempfile::tempdir()?;
    let toolbox = Home::new(folder.path()).builder()?.system_tool(words).build()?;
    let view = toolbox.prepare(ViewRequest::given(Loadout::default().grant("words".parse()?))).await?;

    for input in [json!({ "text": "hello" }), json!({ "text": 7 })] {
        match view.call(CallRequest::new("words.shout", input.try_into()?)).await {
            Ok(result) => println!("{}", result.joined_text()),
            Err(error) => println!("refused: {:?}", error.code()),
        }
    }
    toolbox.shutdown().await;
    Ok(())
}
