//! An HTTP API that counts what reaches it, and can be told to stall.

use std::{
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use kitbag_testkit::{
    http::{HttpServer, Received, Reply},
    wait_until,
};
use serde_json::json;

use super::User;

/// The tool `shop`, with `pay` (write) and `look` (read). Each answer has a receipt that no other has.
///
/// Until [`Shop::release`], the argument `stall=answer` holds back the whole answer, and `stall=body` the end of its body.
/// `padding` adds that many bytes to the answer.
pub(crate) struct Shop {
    server: HttpServer,
    is_released: Arc<AtomicBool>,
}

impl Shop {
    pub(crate) fn open(user: &User) -> Self {
        let (is_released, receipts) = (Arc::new(AtomicBool::new(false)), AtomicUsize::new(1));
        let flag = is_released.clone();
        let server = HttpServer::start(move |request| {
            let (input, flag) = (request.json(), flag.clone());
            let stall = move || wait_until("the shop is released", || flag.load(SeqCst));
            let padding = "x".repeat(input["padding"].as_u64().unwrap_or(0).try_into().unwrap());
            let body = json!({ "receipt": receipts.fetch_add(1, SeqCst), "padding": padding }).to_string();
            match input["stall"].as_str() {
                Some("body") => {
                    return Reply::stream("application/json", move |out| {
                        out.write_all(&body.as_bytes()[..5])?;
                        stall();
                        out.write_all(&body.as_bytes()[5..])
                    });
                }
                Some(_) => stall(),
                None => {}
            }
            Reply::json(200, body)
        });
        let (number, string) = (json!({ "type": "integer" }), json!({ "type": "string" }));
        let properties = json!({ "amount": number, "note": string, "stall": string, "padding": number });
        let pay = json!({
            "name": "pay", "description": "Pays", "target": { "method": "POST", "path": "/pay" },
            "inputSchema": { "type": "object", "properties": properties },
        });
        let look =
            json!({ "name": "look", "description": "Looks", "target": { "method": "GET", "path": "/look" } });
        let source = json!({ "type": "api", "baseUrl": server.url("") });
        user.apply(&json!({ "tools": [{ "id": "shop", "source": source, "actions": [pay, look] }] }));
        Self { server, is_released }
    }

    pub(crate) fn release(&self) {
        self.is_released.store(true, SeqCst);
    }

    pub(crate) fn requests(&self) -> Vec<Received> {
        self.server.requests()
    }

    /// How many requests have come with this `Idempotency-Key`.
    pub(crate) fn seen(&self, key: &str) -> usize {
        self.requests().iter().filter(|request| request.header("idempotency-key") == Some(key)).count()
    }

    #[track_caller]
    pub(crate) fn wait_for(&self, key: &str) {
        wait_until("the shop has the request", || self.seen(key) > 0);
    }
}

/// The user `ada` with the shop, and with the loadout `careful`, under which writes need approval.
pub(crate) fn careful_user() -> (User, Shop) {
    let user = User::new().with_env("USER", Some("ada"));
    let shop = Shop::open(&user);
    user.ok(&["loadout", "set", "careful", "shop", "--confirm", "write"]);
    (user, shop)
}

impl Drop for Shop {
    fn drop(&mut self) {
        self.release();
    }
}
