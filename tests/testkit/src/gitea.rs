//! A real Gitea of the test's own, on a free loopback port, with the users `ada` and `bea`.

use std::{
    fs,
    net::{SocketAddr, TcpStream},
    process::{Child, Command, Stdio},
    time::Duration,
};

use serde_json::Value;
use tempfile::TempDir;

use crate::{
    browser::{Browser, send},
    peers, wait_until,
};

/// Runs the server until the end of its input, which comes however the test ends.
const UNTIL_STDIN_ENDS: &str = r#"gitea web --config app.ini >log 2>&1 & read -r _; kill -9 $!; wait"#;
const PASSWORD: &str = "made-up-5f3a";

/// Gitea on SQLite, in a scratch folder. It ends when this is dropped. Its tests belong in a `needs_gitea` module.
#[derive(Debug)]
pub struct TestGitea {
    server: Child,
    address: SocketAddr,
    token: String,
    _folder: TempDir,
}

fn settings(address: SocketAddr, lifetime: Duration) -> String {
    let (port, seconds) = (address.port(), lifetime.as_secs());
    format!(
        "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
        [server]
        HTTP_ADDR = 127.0.0.1
        HTTP_PORT = {port}
        ROOT_URL = http://{address}/
        OFFLINE_MODE = true
        DISABLE_SSH = true
        [database]
        DB_TYPE = sqlite3
        [security]
        INSTALL_LOCK = true
        [oauth2]
        JWT_SIGNING_ALGORITHM = ES256
        ACCESS_TOKEN_EXPIRATION_TIME = {seconds}
        [cron.update_checker]
        ENABLED = false
        [log]
        LEVEL = Warn"
    )
    .replace("\n        ", "\n")
}

impl TestGitea {
    /// The name of the user whom [`token`](Self::token) belongs to.
    pub const USER: &str = "ada";

    /// Makes the database and the user, starts the server, and waits until it listens.
    pub fn start() -> Self {
        Self::with_logins_that_last(Duration::from_hours(1))
    }

    /// Like [`start`](Self::start), with OAuth access tokens that last for `lifetime`.
    pub fn with_logins_that_last(lifetime: Duration) -> Self {
        let folder = TempDir::new().expect("there is a scratch folder");
        let address = crate::free_address();
        fs::write(folder.path().join("app.ini"), settings(address, lifetime))
            .expect("the folder is writable");
        let shell = |script: &str| {
            let mut command = Command::new("/bin/sh");
            command.args(["-c", script]).current_dir(&folder).env_clear();
            command.env("PATH", format!("{}:/usr/bin:/bin", peers::gitea_programs().display()));
            command.env("HOME", folder.path()).env("GITEA_WORK_DIR", folder.path());
            command
        };
        let user = Self::USER;
        let setup = shell(&format!(
            "gitea migrate --config app.ini >&2 &&
            gitea admin user create --config app.ini --username {user} --password {PASSWORD} \
                --email {user}@example.test --must-change-password=false >&2 &&
            gitea admin user create --config app.ini --username bea --password {PASSWORD} \
                --email bea@example.test --must-change-password=false >&2 &&
            gitea admin user generate-access-token --config app.ini --username {user} --scopes all --raw"
        ))
        .output()
        .expect("sh starts");
        assert!(setup.status.success(), "{}", String::from_utf8_lossy(&setup.stderr));
        let token =
            String::from_utf8_lossy(&setup.stdout).lines().last().expect("a token is printed").to_owned();
        let server = shell(UNTIL_STDIN_ENDS).stdin(Stdio::piped()).spawn().expect("sh starts");
        let gitea = Self { server, address, token, _folder: folder };
        wait_until("Gitea listens", || TcpStream::connect(address).is_ok());
        gitea
    }

    /// The URL of `path`, which starts with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// An access token of the user, with every scope.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// Makes something through the API as the user, and gives the answer. `path` follows `/api/v1`.
    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Value {
        let headers = format!("authorization: token {}\r\ncontent-type: application/json\r\n", self.token);
        let page = send("POST", &self.url(&format!("/api/v1{path}")), &headers, &body.to_string());
        assert_eq!(page.status, 201, "{page:?}");
        serde_json::from_str(&page.body).expect("the answer is JSON")
    }

    /// Logs in as `user` on a login's page and consents. The URL that it ends on is returned, not fetched.
    pub fn approve(&self, user: &str, page: &str) -> String {
        let mut browser = Browser::default();
        browser.send("POST", &self.url("/user/login"), &format!("user_name={user}&password={PASSWORD}"));
        let form = format!("granted=true{}", browser.send("GET", page, "").hidden_fields());
        browser.send("POST", &self.url("/login/oauth/grant"), &form).next()
    }
}

impl Drop for TestGitea {
    fn drop(&mut self) {
        // Waiting closes its stdin, which ends it.
        let _ = self.server.wait();
    }
}
