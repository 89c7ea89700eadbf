//! Projects, through the library.

use std::{fs, sync::Arc};

use kitbag_contract::{FakeDriver, MemoryStore};
use kitbag_core::{Catalog, ErrorCode, Input, Limits};
use kitbag_engine::{CallRequest, Toolbox, ViewRequest};
use kitbag_ports::StateStore;
use kitbag_setup::project::{LayeredStore, Project, Trust};
use tempfile::TempDir;

fn tool(id: &str) -> String {
    format!(
        "[[tools]]\nid = '{id}'\nsource = {{ type = 'cli', command = 'x' }}\nactions = [{{ name = 'run' }}]\n"
    )
}

#[test]
fn the_nearest_file_is_the_project() {
    let folder = TempDir::new().unwrap();
    let inner = folder.path().join("inner");
    fs::create_dir_all(inner.join("below/kitbag.toml")).unwrap();
    fs::write(folder.path().join("kitbag.toml"), "").unwrap();
    let outer = Project::find(&inner.join("below")).unwrap();
    fs::write(inner.join("kitbag.toml"), "").unwrap();
    let nearer = Project::find(&inner.join("below")).unwrap();
    assert_eq!(nearer.folder(), outer.folder().join("inner"));
    assert_ne!(nearer.owner(), outer.owner());
}

#[tokio::test]
async fn a_frozen_view_never_reaches_a_tool_that_took_its_id() {
    let (folder, limits) = (TempDir::new().unwrap(), Limits::default());
    fs::write(folder.path().join("kitbag.toml"), tool("team")).unwrap();
    let project = Project::find(folder.path()).unwrap();
    let store: Arc<dyn StateStore> = Arc::new(MemoryStore::default());
    let on = |store| Toolbox::builder(store).driver(FakeDriver::default());
    let own = on(store.clone()).owner(project.owner().unwrap()).build().unwrap();
    let contents = project.read(&limits).unwrap().parse(&limits).unwrap();
    assert_eq!(contents.snapshot().trust(&*store).await.unwrap(), Trust::Untrusted);
    contents.trust(&*store, &own, &Catalog::default()).await.unwrap();
    assert_eq!(contents.snapshot().trust(&*store).await.unwrap(), Trust::Trusted);

    let layers = LayeredStore::new(store.clone(), &project, Some(&contents)).await.unwrap();
    let both = on(Arc::new(layers)).build().unwrap();
    let view = both.prepare(ViewRequest::default()).await.unwrap();
    assert_eq!(both.remove(&"team".parse().unwrap()).await.unwrap_err().code(), ErrorCode::Usage);

    // The user's revision 1 is made after the view, although the view's revision has a higher number.
    on(store).build().unwrap().apply(contents.file().clone()).await.unwrap();
    let refused = view.call(CallRequest::new("team.run", Input::default())).await.unwrap_err();
    assert_eq!(refused.message(), "tool `team` has been removed");
}
