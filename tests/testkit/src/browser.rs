//! As much of a browser as a login needs: cookies, redirects and forms, on loopback.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
};

/// A browser that keeps cookies. As a real one does, it sends them to every port of the host.
#[derive(Clone, Debug, Default)]
pub struct Browser {
    cookies: BTreeMap<String, String>,
}

impl Browser {
    /// A browser whose user the [issuer](crate::oauth::Issuer) takes for `person`.
    pub fn of(person: &str) -> Self {
        Self { cookies: BTreeMap::from([("person".to_owned(), person.to_owned())]) }
    }

    /// Sends one request. `form` is its body, encoded already.
    pub fn send(&mut self, method: &str, url: &str, form: &str) -> Page {
        let jar: Vec<_> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let headers =
            format!("cookie: {}\r\ncontent-type: application/x-www-form-urlencoded\r\n", jar.join("; "));
        let page = send(method, url, &headers, form);
        let set = page.headers("set-cookie").filter_map(|cookie| cookie.split(';').next()?.split_once('='));
        self.cookies.extend(set.map(|(name, value)| (name.to_owned(), value.to_owned())));
        page
    }

    /// Opens `url`, and follows each redirect to an address that `may_open`. It gives the last answer.
    pub fn follow(&mut self, url: &str, may_open: impl Fn(&str) -> bool) -> Page {
        let mut page = self.send("GET", url, "");
        for _ in 0..20 {
            match page.location().filter(|next| may_open(next)) {
                Some(next) => page = self.send("GET", &next, ""),
                None => return page,
            }
        }
        panic!("the redirects from {url} do not end");
    }
}

/// An answer to the browser.
#[derive(Debug)]
pub struct Page {
    /// Its status.
    pub status: u16,
    /// Its body.
    pub body: String,
    host: String,
    head: String,
}

impl Page {
    /// The values of a header.
    pub fn headers<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let headers = self.head.lines().filter_map(|line| line.split_once(':'));
        headers.filter(move |(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    /// The whole URL that it redirects to, if it does.
    pub fn location(&self) -> Option<String> {
        let next = self.headers("location").next()?;
        Some(if next.starts_with('/') { format!("http://{}{next}", self.host) } else { next.to_owned() })
    }

    /// Like [`location`](Self::location), but panics if the page does not redirect.
    #[track_caller]
    pub fn next(&self) -> String {
        self.location().unwrap_or_else(|| panic!("the page leads nowhere: {self:#?}"))
    }

    /// Its form's hidden fields, each as `&name=value`.
    pub fn hidden_fields(&self) -> String {
        let fields = self.body.split(r#"<input type="hidden" name=""#).skip(1).filter_map(|field| {
            let (name, rest) = field.split_once(r#"" value=""#)?;
            Some(format!("&{name}={}", rest.split('"').next()?))
        });
        fields.collect()
    }
}

// HTTP/1.0, so that no answer comes in chunks.
pub(crate) fn send(method: &str, url: &str, headers: &str, body: &str) -> Page {
    let (host, path) =
        url.strip_prefix("http://").and_then(|rest| rest.split_once('/')).expect("an http URL");
    let address: SocketAddr = host.replace("localhost", "127.0.0.1").parse().expect("an address and a port");
    assert!(address.ip().is_loopback(), "{url} is not on loopback");
    let mut stream = TcpStream::connect(address).expect("the server listens");
    let request = format!(
        "{method} /{path} HTTP/1.0\r\nhost: {host}\r\ncontent-length: {}\r\n{headers}\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes()).expect("the request is sent");
    let mut answer = String::new();
    stream.read_to_string(&mut answer).expect("the answer is text");
    let (head, body) = answer.split_once("\r\n\r\n").expect("the answer has a head");
    let status =
        head.split(' ').nth(1).and_then(|status| status.parse().ok()).expect("the answer has a status");
    Page { status, body: body.to_owned(), host: host.to_owned(), head: head.to_owned() }
}
