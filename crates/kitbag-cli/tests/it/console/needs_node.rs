//! The console's modules, without a browser.

use kitbag_testkit::{peers, workspace_root};

use crate::support::{Ran, User};

#[test]
#[ignore = "needs node"]
fn the_modules_agree_with_their_type_annotations() {
    let user = User::new();
    let mut command = user.program(peers::node());
    command.arg(peers::node_modules().join("typescript/bin/tsc")).arg("--project");
    command.arg(workspace_root().join("crates/kitbag-server/src/console"));
    Ran::of(command, "").ok();
}
