//! `kitbag ui`, and the console that it serves.

mod needs_node;
mod needs_node_chromium;

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Stdio},
};

use serde_json::{Value, json};

use crate::support::User;

/// A running `kitbag ui --no-open`.
struct Ui {
    process: Child,
    link: String,
}

impl Ui {
    fn start(user: &User) -> Self {
        let mut process = user.command(&["ui", "--no-open"]).stdout(Stdio::piped()).spawn().unwrap();
        let link = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, link }
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Sends a request to the server at `link`, and returns the raw response.
fn ask(link: &str, request: &str, token: &str, body: &str) -> String {
    let address = link.split('/').nth(2).unwrap();
    let mut socket = TcpStream::connect(address).unwrap();
    let request = format!(
        "{request} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\nconnection: close\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    socket.write_all(request.as_bytes()).unwrap();
    let mut answer = String::new();
    socket.read_to_string(&mut answer).unwrap();
    answer
}

fn status(link: &str, token: &str) -> String {
    ask(link, "GET /toolbox", token, "")[9..12].to_owned()
}

fn code(link: &str) -> &str {
    link.split_once("#code=").unwrap().1
}

/// Exchanges `code` for a token, if the code is valid.
fn redeem(link: &str, code: &str) -> Option<String> {
    let answer = ask(link, "POST /console/sign-in", "", &json!({ "code": code }).to_string());
    let body: Value = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap();
    body["token"].as_str().map(str::to_owned)
}

#[test]
fn the_link_is_good_once_and_its_token_ends_with_the_process() {
    let user = User::new();
    let ui = Ui::start(&user);
    let link = ui.link.clone();
    assert!(link.starts_with("http://127.0.0.1:"), "{link}");
    assert_eq!(status(&link, code(&link)), "401");
    assert_eq!(redeem(&link, "mistyped"), None);

    let token = redeem(&link, code(&link)).unwrap();
    assert_eq!(status(&link, &token), "200");
    assert_eq!(redeem(&link, code(&link)), None);

    drop(ui);
    assert_eq!(status(&Ui::start(&user).link, &token), "401");
    assert_eq!(user.json(&["token", "list"])["tokens"], json!([]));
}

#[cfg(unix)]
#[test]
fn the_browser_is_given_a_link_that_signs_in() {
    let user = User::new();
    let browser = format!("sh {}", user.write("browser.sh", "echo \"$1\" > part && mv part opened"));
    let process = user.command(&["ui"]).env("BROWSER", browser).stdout(Stdio::null()).spawn().unwrap();
    let mut ui = Ui { process, link: String::new() };
    kitbag_testkit::wait_until("the browser opens", || user.path("work/opened").exists());
    ui.link = std::fs::read_to_string(user.path("work/opened")).unwrap().trim().to_owned();
    assert!(redeem(&ui.link, code(&ui.link)).is_some());
}

#[test]
fn the_files_are_open_and_come_under_a_strict_policy() {
    let user = User::new();
    let ui = Ui::start(&user);
    for (path, media_type) in [("/", "text/html"), ("/console/main.js", "text/javascript")] {
        let answer = ask(&ui.link, &format!("GET {path}"), "", "");
        let (head, _) = answer.split_once("\r\n\r\n").unwrap();
        let wanted = [
            "200 OK",
            media_type,
            "default-src 'none'",
            "trusted-types 'none'",
            "frame-ancestors 'none'",
            "nosniff",
        ];
        assert!(wanted.iter().all(|words| head.contains(words)) && !head.contains("unsafe"), "{head}");
    }
    assert!(ask(&ui.link, "GET /console/../Cargo.toml", "", "").starts_with("HTTP/1.1 404"));
}
