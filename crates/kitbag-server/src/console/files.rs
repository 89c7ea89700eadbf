//! The console's files, built into the binary.

macro_rules! embedded {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("assets/", $path)))),*] };
}

const FILES: &[(&str, &str)] = embedded![
    "access.js",
    "accounts.js",
    "agents.js",
    "approvals.js",
    "audit/charts.js",
    "audit/outcomes.js",
    "audit/page.js",
    "call/fields.js",
    "call/input.js",
    "call/page.js",
    "call/result.js",
    "call/schema.js",
    "icon.svg",
    "index.html",
    "lib/api.js",
    "lib/dialog.js",
    "lib/dom.js",
    "lib/format.js",
    "lib/forms.js",
    "lib/json.js",
    "lib/kept.js",
    "lib/region.js",
    "lib/widgets.js",
    "loadouts/draft.js",
    "loadouts/editor.js",
    "loadouts/grid.js",
    "loadouts/page.js",
    "loadouts/patterns.js",
    "loadouts/rules.js",
    "main.js",
    "redirects.js",
    "runs/page.js",
    "runs/schedules.js",
    "shell.js",
    "sign-in.js",
    "styles/base.css",
    "styles/pages.css",
    "styles/widgets.css",
    "tools/add.js",
    "tools/controls.js",
    "tools/diff.js",
    "tools/drift.js",
    "tools/edit.js",
    "tools/page.js",
    "tools/secrets.js",
    "watch.js",
];

/// The media type and the text of the file at `path` under `assets`.
pub(super) fn find(path: &str) -> Option<(&'static str, &'static str)> {
    let (_, text) = FILES.iter().find(|(name, _)| *name == path)?;
    let media_type = match path.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => return None,
    };
    Some((media_type, text))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn every_asset_is_served() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/console/assets");
        let (mut waiting, mut found) = (vec![root.clone()], 0);
        while let Some(path) = waiting.pop() {
            if path.is_dir() {
                waiting.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
                continue;
            }
            let name = path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
            assert!(super::find(&name).is_some(), "{name} is not in FILES");
            found += 1;
        }
        assert_eq!(found, super::FILES.len());
    }
}
