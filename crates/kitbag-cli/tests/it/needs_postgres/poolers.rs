//! PostgreSQL behind PgBouncer.

use kitbag_testkit::TestPostgres;
use serde_json::json;

use crate::support::{User, command_tool};

#[test]
#[ignore = "needs postgres"]
fn pooling_by_transaction_is_named_by_the_first_command_and_pooling_by_session_works() {
    let cluster = TestPostgres::shared();
    let url = cluster.database();
    for settings in ["pool_mode = transaction", "pool_mode = transaction\nserver_round_robin = 1"] {
        let (_pooler, pooled) = cluster.pooled(&url, settings);
        let user = User::on_database(&pooled);
        for command in ["list", "status", "list"] {
            user.run(&[command]).fails(1, "a pooler there is in transaction mode").fails(1, "session mode");
        }
    }

    let (_pooler, pooled) = cluster.pooled(&url, "pool_mode = session");
    let user = User::on_database(&pooled);
    user.apply(&json!({ "tools": [command_tool("prog", &["args", "done"])] }));
    assert!(user.ok(&["call", "prog.run", "--key", "once"]).contains("done"));
}
