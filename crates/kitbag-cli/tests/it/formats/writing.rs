//! Makes the fixtures, through the binary.

use std::{fs, io::Write as _, sync::Once};

use kitbag::{
    Home, JsonText, OwnerId,
    ports::{Scan, Shelf, Write},
};
use kitbag_testkit::TestPostgres;
use serde_json::{Value, json};

use super::{NEWEST, Stage, stored, stored_home};
use crate::support::{
    User,
    service::{Running, remote_file},
    strings, text,
};

fn is_asked() -> bool {
    std::env::var_os("KITBAG_WRITE_FORMAT").is_some()
}

pub(super) fn home_if_asked(stage: &Stage) {
    static ONCE: Once = Once::new();
    if is_asked() {
        ONCE.call_once(|| write_home(stage));
    }
}

pub(super) fn database_if_asked(stage: &Stage, cluster: &TestPostgres) {
    if is_asked() {
        let (user, url) = (stored_home(NEWEST, stage), cluster.database());
        user.ok(&["store", "copy", &url]);
        keep("postgres.sql", cluster.dump(&url).as_bytes());
    }
}

fn keep(name: &str, bytes: &[u8]) {
    let path = stored(NEWEST, name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = fs::File::create_new(&path).expect("a stored format is never replaced");
    file.write_all(bytes).unwrap();
}

fn write_home(stage: &Stage) {
    let user = stage.user();
    add_tools(stage, &user);
    user.ok(&[
        "loadout",
        "set",
        "careful",
        "shop",
        "say",
        "server.echo",
        "--search",
        "say",
        "--confirm",
        "shop",
    ]);

    user.ok(&["call", "shop.pay", "amount=1", "--key", "first"]);
    let ask = |amount| user.run(&["call", "shop.pay", amount, "--loadout", "careful"]).fails(3, "approval");
    ask("amount=5");
    user.ok(&["approve", &strings(&user.json(&["approve"])["approvals"], "id")[0]]);
    ask("amount=6");

    let model = ["model", "add", "mock", "--openai", &stage.url("/v1"), "--model", "m", "--price", "10/100"];
    user.feed(&model, "model-secret").ok();
    stage.in_project(&user, &["trust", "--yes"]).ok();
    stage.in_project(&user, &["run", "Say it"]).ok();
    let token = user.ok(&["token", "create", "ci", "--admin"]);
    prolong_approvals(&user);

    let [state, vault] = ["home/state.redb", "home/vault"].map(|name| fs::read(user.path(name)).unwrap());
    for folder in [user.path("work").parent().unwrap(), kitbag_testkit::workspace_root()] {
        assert!(!String::from_utf8_lossy(&state).contains(&text(folder)), "the home names {folder:?}");
    }
    keep("state.redb.zz", &miniz_oxide::deflate::compress_to_vec_zlib(&state, 9));
    keep("vault", &vault);
    keep("token", token.as_bytes());
}

fn add_tools(stage: &Stage, user: &User) {
    let command = |args: Value| json!({ "type": "cli", "command": "kitbag-fixture", "args": args });
    let schema =
        |name: &str, kind: &str| json!({ "type": "object", "properties": { name: { "type": kind } } });

    let word =
        json!({ "name": "word", "inputSchema": schema("word", "string"), "target": { "args": ["{word}"] } });
    user.apply(
        &json!({ "tools": [{ "id": "say", "source": command(json!(["exit", "0"])), "actions": [word] }] }),
    );
    let gone = command(json!(["exit", "0", "back"]));
    user.apply(&json!({ "tools": [{ "id": "gone", "source": gone, "actions": [{ "name": "run" }] }] }));
    user.ok(&["remove", "gone"]);

    let server = ["add", "server", "--secret-env", "SERVER_KEY", "--", "kitbag-fixture", "mcp"];
    user.feed(&server, "the server's secret").ok();

    let target = json!({ "method": "POST", "path": "/pay" });
    let pay = json!({ "name": "pay", "inputSchema": schema("amount", "integer"), "target": target });
    let shop = json!({ "type": "api", "baseUrl": stage.url(""), "secretHeaders": ["X-Key"] });
    user.apply(&json!({ "tools": [{ "id": "shop", "source": shop, "actions": [pay] }] }));
    user.feed(&["connect", "shop"], "the shop's secret").ok();

    let [mcp, page, token] = ["/mcp", "/authorize", "/token"].map(|path| stage.url(path));
    let oauth = json!({ "clientId": "app", "authorizationUrl": page, "tokenUrl": token });
    user.apply(&remote_file("notes", &mcp, json!({ "oauth": oauth })));
    Running::start(user, &["login", "notes"]).log_in_with("the-code").ok();
}

/// An approval lasts an hour, and the fixture has to last for good.
fn prolong_approvals(user: &User) {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let (store, owner) = (Home::new(user.path("home")).store().unwrap(), OwnerId::local());
        let shelf = Shelf("approvals");
        for (key, approval) in store.records(&owner, shelf, &Scan::default()).await.unwrap() {
            let mut approval: Value = serde_json::from_str(approval.as_str()).unwrap();
            approval["expiresAt"] = "3000-01-01T00:00:00Z".into();
            let value = Some(JsonText::from_value(&approval));
            store.write(&owner, vec![Write::Set { shelf, key, value }]).await.unwrap();
        }
    });
}
