//! Relative links and anchors.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use kitbag_testkit::workspace_root;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::support::User;

#[derive(Default)]
struct Page {
    links: Vec<String>,
    anchors: BTreeSet<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let (text, mut page, mut heading) =
            (fs::read_to_string(path).unwrap(), Self::default(), String::new());
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => heading.clear(),
                Event::Text(words) | Event::Code(words) => heading.push_str(&words),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&heading),
                _ => {}
            }
        }
        page.links.retain(|link| !link.contains("://"));
        page
    }

    /// Names the anchor as GitHub does, with a number if it is taken.
    fn add_anchor(&mut self, heading: &str) {
        let is_kept = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_');
        let plain = heading.to_lowercase().replace(' ', "-").replace(|c| !is_kept(c), "");
        let (mut anchor, mut number) = (plain.clone(), 0);
        while !self.anchors.insert(anchor) {
            number += 1;
            anchor = format!("{plain}-{number}");
        }
    }
}

fn pages_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { pages_under(&path) } else { vec![path] });
    files.filter(|path| path.extension() == Some("md".as_ref())).collect()
}

/// The file that a link on `page` names, and its anchor.
fn target<'a>(page: &Path, link: &'a str) -> (PathBuf, Option<&'a str>) {
    let (file, anchor) = link.split_once('#').map_or((link, None), |(file, anchor)| (file, Some(anchor)));
    (if file.is_empty() { page.to_owned() } else { page.parent().unwrap().join(file) }, anchor)
}

fn broken_links(page: &Path) -> Vec<String> {
    let mut links = Page::read(page).links;
    links.retain(|link| match target(page, link) {
        (file, Some(anchor)) if file.is_file() => !Page::read(&file).anchors.contains(anchor),
        (file, anchor) => anchor.is_some() || !file.exists(),
    });
    links
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut pages = pages_under(&workspace_root().join("docs"));
    pages.push(workspace_root().join("README.md"));
    let mut broken: Vec<_> = pages.iter().map(|page| (page, broken_links(page))).collect();
    broken.retain(|(_, links)| !links.is_empty());
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_index_lists_every_page() {
    let index = workspace_root().join("docs/README.md");
    let listed: Vec<_> = Page::read(&index).links.iter().map(|link| target(&index, link).0).collect();
    let mut missing = pages_under(&workspace_root().join("docs"));
    missing.retain(|page| *page != index && !listed.contains(page));
    assert!(missing.is_empty(), "docs/README.md does not link to {missing:#?}");
}

#[test]
fn a_missing_file_or_heading_is_found() {
    let user = User::new();
    user.write("b.md", "# The `gate`, twice\n# The `gate`, twice\n");
    let links = "[a](b.md#the-gate-twice-1) [b](b.md#gate) ![c](c.png) [d](#own) [e](#other) `[f](code.md)`";
    let page = user.write("a.md", format!("# Own\n\n{links}\n"));
    assert_eq!(broken_links(page.as_ref()), ["b.md#gate", "c.png", "#other"]);
}
