//! The console's modules, without a browser.

use crate::support::User;

#[test]
#[ignore = "needs node"]
fn the_modules_agree_with_their_type_annotations() {
    User::new().check_types("crates/kitbag-server/src/console");
}
