//! A scripted HTTP server. By default it is both the tool and the tool's issuer, and a test can replace any route.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use kitbag_core::Result;
use kitbag_ports::{Authorizer, Grant, LoginRequest};
use kitbag_testkit::http::{HttpServer, Received, Reply};
use serde_json::{Value, json};

use crate::{CALLBACK, authorizer, begin, form, login_to};

pub(crate) const RESOURCE: &str = "/.well-known/oauth-protected-resource/mcp";
pub(crate) const ISSUER: &str = "/.well-known/oauth-authorization-server";

type Route = Box<dyn Fn(&Received) -> Reply + Send>;

pub(crate) struct Site {
    pub(crate) server: HttpServer,
    routes: Arc<Mutex<HashMap<String, Route>>>,
}

impl Site {
    pub(crate) fn new() -> Self {
        let routes = Arc::<Mutex<HashMap<String, Route>>>::default();
        let shared = routes.clone();
        let server = HttpServer::start(move |request| {
            shared.lock().unwrap().get(request.path()).map_or(Reply::status(404), |route| route(request))
        });
        let site = Self { server, routes };
        site.resource(RESOURCE, json!({}));
        site.issuer(ISSUER, json!({}));
        site.json("/register", 201, json!({"client_id": format!("client-{}", site.server.address().port())}));
        let token = json!({"access_token": "access-one", "refresh_token": "refresh-one", "expires_in": 60});
        site.json("/token", 200, token);
        site
    }

    pub(crate) fn url(&self, path: &str) -> String {
        self.server.url(path)
    }

    pub(crate) fn route(&self, path: &str, route: impl Fn(&Received) -> Reply + Send + 'static) {
        self.routes.lock().unwrap().insert(path.to_owned(), Box::new(route));
    }

    pub(crate) fn json(&self, path: &str, status: u16, body: Value) {
        self.route(path, move |_| Reply::json(status, &body));
    }

    pub(crate) fn remove(&self, path: &str) {
        self.routes.lock().unwrap().remove(path);
    }

    pub(crate) fn resource(&self, path: &str, changes: Value) {
        self.document(
            path,
            json!({"resource": self.url("/mcp"), "authorization_servers": [self.url("")]}),
            changes,
        );
    }

    pub(crate) fn issuer(&self, path: &str, changes: Value) {
        let usual = json!({
            "issuer": self.url(""),
            "authorization_endpoint": self.url("/authorize"),
            "token_endpoint": self.url("/token"),
            "registration_endpoint": self.url("/register"),
            "code_challenge_methods_supported": ["S256"],
        });
        self.document(path, usual, changes);
    }

    fn document(&self, path: &str, mut usual: Value, changes: Value) {
        usual.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.json(path, 200, usual);
    }

    pub(crate) fn login(&self, settings: Value) -> LoginRequest {
        login_to(&self.url("/mcp"), settings)
    }

    pub(crate) fn paths(&self) -> Vec<String> {
        self.server.requests().into_iter().map(|request| request.target).collect()
    }

    pub(crate) fn requests_to(&self, path: &str) -> Vec<Received> {
        self.server.requests().into_iter().filter(|request| request.path() == path).collect()
    }

    pub(crate) fn last(&self, path: &str) -> Received {
        self.requests_to(path).pop().unwrap()
    }
}

/// A whole login, by a person who agrees.
pub(crate) async fn log_in(request: LoginRequest) -> Result<Grant> {
    let (page, pending) = begin(request).await;
    authorizer()
        .finish(&pending, &format!("{CALLBACK}?code=the-code&state={}", form(&page)["state"]).into())
        .await
}
