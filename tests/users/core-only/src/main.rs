//! A team with a runtime of its own asks Kitbag only what an agent may see.

use std::error::Error;

use kitbag_core::{Catalog, Change, LoadoutName, Tool, ToolboxFile, View};

fn main() -> Result<(), Box<dyn Error>> {
    let file: ToolboxFile = serde_json::from_str(include_str!("tools.json"))?;
    let mut changes = Vec::new();
    for definition in file.tools {
        changes.push(Change::PutTool(Tool::new(definition, None)?.into()));
    }
    let catalog = Catalog::default().commit(changes);

    let review = &file.loadouts[&"review".parse::<LoadoutName>()?];
    catalog.check_loadout(review)?;
    let view = View::resolve(&catalog, review.clone());

    for visible in view.actions() {
        println!("{} is {}", visible.action.exposed_name(), visible.exposure);
    }
    for query in ["set aside", "publish"] {
        let found: Vec<_> = view.search(query, 5).iter().map(|hit| hit.action.exposed_name()).collect();
        println!("`{query}` finds {found:?}");
    }
    Ok(())
}
