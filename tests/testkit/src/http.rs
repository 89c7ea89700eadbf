//! A scripted HTTP/1.1 server on loopback that records its requests. It also serves as a plain proxy.
//!
//! ```
//! use kitbag_testkit::http::{HttpServer, Reply};
//!
//! let server = HttpServer::start(|request| match request.path() {
//!     "/token" => Reply::json(200, r#"{"access_token":"a"}"#),
//!     _ => Reply::status(404),
//! });
//! assert!(server.url("/token").starts_with("http://127.0.0.1:"));
//! assert!(server.requests().is_empty());
//! ```

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

/// A request as it arrived.
#[derive(Clone, Debug)]
pub struct Received {
    /// The method.
    pub method: String,
    /// The path and the query, or the whole URL if the server is used as a proxy.
    pub target: String,
    /// The headers in order, with names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body, which must come with a `Content-Length`.
    pub body: Vec<u8>,
    /// Which connection it came on, counting from 0.
    pub connection: usize,
}

impl Received {
    /// The target without its query.
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, it)| it.as_str())
    }

    /// The body as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body as JSON, or null.
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

type Script = Box<dyn FnOnce(&mut TcpStream) -> io::Result<()> + Send>;

enum Body {
    Whole(Vec<u8>),
    Stream(Script),
    HangUp,
}

/// What to answer with.
pub struct Reply {
    head: String,
    body: Body,
}

impl Reply {
    /// An answer without a body.
    pub fn status(status: u16) -> Self {
        Self { head: format!("HTTP/1.1 {status} Scripted\r\n"), body: Body::Whole(Vec::new()) }
    }

    /// An answer with a body.
    pub fn body(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { body: Body::Whole(body.into()), ..Self::status(status) }.header("content-type", content_type)
    }

    /// An answer in JSON.
    pub fn json(status: u16, body: impl ToString) -> Self {
        Self::body(status, "application/json", body.to_string())
    }

    /// A 200 whose body `write` sends at its own pace. The connection closes when it returns.
    pub fn stream(
        content_type: &str,
        write: impl FnOnce(&mut TcpStream) -> io::Result<()> + Send + 'static,
    ) -> Self {
        Self { body: Body::Stream(Box::new(write)), ..Self::status(200) }.header("content-type", content_type)
    }

    /// Closes the connection without an answer.
    pub fn hang_up() -> Self {
        Self { head: String::new(), body: Body::HangUp }
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.head.push_str(&format!("{name}: {value}\r\n"));
        self
    }
}

struct Shared {
    answer: Box<dyn Fn(&Received) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Received>>,
    is_stopped: AtomicBool,
}

/// The server. It answers until it is dropped.
pub struct HttpServer {
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl HttpServer {
    /// Listens on a free port. Each connection has a thread of its own, so `answer` may block.
    pub fn start(answer: impl Fn(&Received) -> Reply + Send + Sync + 'static) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").expect("loopback has a free port"), answer)
    }

    /// Like [`start`](Self::start), on a port of the test's choosing.
    pub fn on(listener: TcpListener, answer: impl Fn(&Received) -> Reply + Send + Sync + 'static) -> Self {
        let address = listener.local_addr().expect("a listener has an address");
        let shared = Arc::new(Shared {
            answer: Box::new(answer),
            requests: Mutex::default(),
            is_stopped: false.into(),
        });
        let server = Self { address, shared: Arc::clone(&shared) };
        thread::spawn(move || {
            let streams = listener.incoming().take_while(|_| !shared.is_stopped.load(Ordering::SeqCst));
            for (connection, stream) in streams.flatten().enumerate() {
                let shared = Arc::clone(&shared);
                thread::spawn(move || serve(stream, connection, &shared));
            }
        });
        server
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The URL of `path`, which is empty or starts with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// Every request so far. Each is recorded before it is answered.
    pub fn requests(&self) -> Vec<Received> {
        self.shared.requests.lock().expect("nothing panics under this lock").clone()
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Ordering::SeqCst);
        // This wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(stream: TcpStream, connection: usize, shared: &Shared) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = BufReader::new(stream);
    while let Some(request) = read(&mut stream, connection)? {
        if shared.is_stopped.load(Ordering::SeqCst) {
            break;
        }
        shared.requests.lock().expect("nothing panics under this lock").push(request.clone());
        let (Reply { head, body }, out) = ((shared.answer)(&request), stream.get_mut());
        match body {
            Body::Whole(body) => {
                let head = format!("{head}content-length: {}\r\n\r\n", body.len());
                out.write_all(
                    &[head.as_bytes(), if request.method == "HEAD" { &[] } else { &body }].concat(),
                )?;
            }
            Body::Stream(write) => {
                out.write_all(format!("{head}connection: close\r\n\r\n").as_bytes())?;
                return write(out);
            }
            Body::HangUp => break,
        }
    }
    Ok(())
}

fn read(stream: &mut BufReader<TcpStream>, connection: usize) -> io::Result<Option<Received>> {
    let lines = stream.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let lines = lines.collect::<io::Result<Vec<_>>>()?;
    let Some((first, headers)) = lines.split_first() else { return Ok(None) };
    let mut words = first.split(' ').map(str::to_owned);
    let headers = headers.iter().filter_map(|line| line.split_once(':'));
    let mut request = Received {
        method: words.next().unwrap_or_default(),
        target: words.next().unwrap_or_default(),
        headers: headers.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect(),
        body: Vec::new(),
        connection,
    };
    request.body = vec![0; request.header("content-length").and_then(|it| it.parse().ok()).unwrap_or(0)];
    stream.read_exact(&mut request.body)?;
    Ok(Some(request))
}
