//! Scripts, from the command line and over MCP.

mod bombs;
#[cfg(unix)]
mod crashes;
mod gate;
mod generated;
mod language;
pub(crate) mod saved;
mod serving;

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use kitbag::QuickJs;
use kitbag_testkit::{
    http::{HttpServer, Reply},
    wait_until,
};
use serde_json::{Value, json};

use crate::support::{KITBAG, Ran, User};

kitbag_contract::script_engine_contract!(QuickJs::in_program(KITBAG));
kitbag_contract::confined_script_engine_contract!(QuickJs::in_program(KITBAG));

/// The tool `till`, whose `orders` lists `count` orders, and whose `refund` takes an `order` id. A negative id fails.
pub(crate) struct Till {
    _server: HttpServer,
    refunds: Arc<Mutex<Vec<Value>>>,
    /// How many refunds are answered. Those that come later are held until this is raised.
    answered: Arc<AtomicUsize>,
}

impl Till {
    /// Adds the tool and two loadouts that allow scripts: `free`, and `careful`, under which refunds need approval.
    pub(crate) fn open(user: &User) -> Self {
        let (answered, refunds) =
            (Arc::new(AtomicUsize::new(usize::MAX)), Arc::<Mutex<Vec<Value>>>::default());
        let (limit, arrived) = (answered.clone(), refunds.clone());
        let server = HttpServer::start(move |request| {
            if let Some(count) = request.target.strip_prefix("/orders?count=") {
                let order = |id: usize| json!({ "id": id, "customer": format!("customer-{id}") });
                return Reply::json(200, json!((0..count.parse().unwrap()).map(order).collect::<Vec<_>>()));
            }
            let (input, mut arrived) = (request.json(), arrived.lock().unwrap());
            let place = arrived.len();
            arrived.push(input.clone());
            drop(arrived);
            wait_until("the refund may be answered", || place < limit.load(SeqCst));
            let status = if input["order"].as_i64().is_some_and(i64::is_negative) { 404 } else { 200 };
            Reply::json(status, json!({ "refunded": input }))
        });
        let schema = |properties: Value| json!({ "type": "object", "properties": properties });
        let (integer, string) = (json!({ "type": "integer" }), json!({ "type": "string" }));
        let actions = json!([
            { "name": "orders", "description": "Lists orders", "inputSchema": schema(json!({ "count": integer })),
              "target": { "method": "GET", "path": "/orders" } },
            { "name": "refund", "description": "Refunds an order", "inputSchema": schema(json!({ "order": integer, "by": string })),
              "target": { "method": "POST", "path": "/refund" } },
        ]);
        user.apply(&json!({
            "tools": [{ "id": "till", "source": { "type": "api", "baseUrl": server.url("") }, "actions": actions }],
            "loadouts": {
                "free": { "toolIds": ["*"], "scripts": true },
                "careful": { "toolIds": ["*"], "scripts": true, "confirm": ["till.refund"] },
            },
        }));
        Self { _server: server, refunds, answered }
    }

    pub(crate) fn answer_only(&self, refunds: usize) {
        self.answered.store(refunds, SeqCst);
    }

    pub(crate) fn release(&self) {
        self.answer_only(usize::MAX);
    }

    /// The input of each refund, in the order of arrival.
    pub(crate) fn refunds(&self) -> Vec<Value> {
        self.refunds.lock().unwrap().clone()
    }

    /// The order ids of the refunds that have arrived, in ascending order.
    pub(crate) fn refunded(&self) -> Vec<i64> {
        let mut orders: Vec<_> = self.refunds().iter().map(|it| it["order"].as_i64().unwrap()).collect();
        orders.sort_unstable();
        orders
    }

    #[track_caller]
    pub(crate) fn wait_for(&self, refunds: usize) {
        wait_until("the refunds have come", || self.refunds().len() >= refunds);
    }
}

impl Drop for Till {
    fn drop(&mut self) {
        self.release();
    }
}

pub(crate) fn user_with_till() -> (User, Till) {
    let user = User::new();
    let till = Till::open(&user);
    (user, till)
}

pub(crate) fn run(user: &User, code: &str, flags: &[&str]) -> Ran {
    user.feed(&[&["script", "run", "-"], flags].concat(), code)
}

/// What `toolbox_run` would give.
#[track_caller]
pub(crate) fn answer(user: &User, code: &str, flags: &[&str]) -> Value {
    let ran = run(user, code, &[flags, &["--json"]].concat());
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:#?}"))
}

#[track_caller]
pub(crate) fn value(user: &User, code: &str, flags: &[&str]) -> Value {
    let mut answer = answer(user, code, flags);
    assert_eq!(answer["state"], "done", "{answer:#}");
    answer["value"].take()
}

/// The id of the one request that waits for a person.
#[track_caller]
pub(crate) fn pending(user: &User) -> String {
    let [id] = user.pending_approvals().try_into().unwrap();
    id
}

mod needs_node {
    #[test]
    #[ignore = "needs node"]
    fn a_scripts_globals_agree_with_their_type_annotations() {
        super::User::new().check_types("crates/adapters/kitbag-quickjs/src/worker");
    }
}
