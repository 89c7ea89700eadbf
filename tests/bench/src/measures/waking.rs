//! What sleeping runs cost a worker, how late their timers are, and how many it advances in a second.

use std::{
    io::{BufReader, Write},
    net::TcpStream,
    process::Stdio,
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Result, ensure};
use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::json;

use crate::{
    http::{Message, loopback},
    load::join,
    options::Options,
    report::{Row, Target, Unit},
    team::{Team, on_each_store},
    usage::Usage,
};

/// A sleep that is long enough for a run to be stored and leave its process.
const NAP_MS: u64 = 1500;
const PATIENCE: Duration = Duration::from_secs(170);

/// A tool that notes when each call arrives, and how long that is after the time in its input.
struct Clock {
    server: HttpServer,
    calls: Arc<Mutex<Vec<(Instant, Duration)>>>,
}

impl Clock {
    fn start() -> Self {
        let calls = Arc::<Mutex<Vec<_>>>::default();
        let noted = calls.clone();
        let server = HttpServer::start(move |request| {
            let due =
                SystemTime::UNIX_EPOCH + Duration::from_millis(request.json()["due"].as_u64().unwrap_or(0));
            noted
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push((Instant::now(), due.elapsed().unwrap_or_default()));
            Reply::json(200, "{}")
        });
        Self { server, calls }
    }

    /// Waits for `count` calls, and forgets them.
    fn take(&self, count: usize) -> Result<Vec<(Instant, Duration)>> {
        let began = Instant::now();
        loop {
            let mut calls = self.calls.lock().unwrap_or_else(PoisonError::into_inner);
            if calls.len() >= count || began.elapsed() > PATIENCE {
                ensure!(calls.len() == count, "{} calls came, for {count} runs", calls.len());
                return Ok(std::mem::take(&mut calls));
            }
            drop(calls);
            thread::sleep(Duration::from_millis(20));
        }
    }
}

pub(super) fn waking(options: &Options) -> Result<Vec<Row>> {
    Ok(on_each_store(options, |name, store| {
        rows(options, name, store)
            .unwrap_or_else(|error| vec![Row::alone(format!("waking on {name}"), Unit::Seconds, Err(error))])
    }))
}

fn rows(options: &Options, name: &str, store: Option<String>) -> Result<Vec<Row>> {
    let (team, clock) = (Team::new(options, store)?, Clock::start());
    let (sleepers, batch) = if options.quick { (500, 100) } else { (10_000, 500) };
    let schema = json!({ "type": "object", "properties": { "due": { "type": "integer" } } });
    let tick = json!({ "name": "tick", "inputSchema": schema, "target": { "method": "POST", "path": "/" } });
    team.give("local", &[json!({ "id": "clock", "source": { "type": "api", "baseUrl": clock.server.url("") }, "actions": [tick] })])?;

    let (without, _) = idle_worker(&team, &clock)?;
    put_to_sleep(&team, &clock, sleepers)?;
    let (with, lateness) = idle_worker(&team, &clock)?;
    let row = |label: String, unit, figure| Row::alone(format!("{label}, on {name}"), unit, Ok(figure));
    let mut rows = vec![
        row("a worker's idle memory with no run asleep".to_owned(), Unit::Bytes, without),
        row(format!("the same with {sleepers}"), Unit::Bytes, with)
            .target(Target::TimesWithNone(1.2, without)),
        row("the latest of 20 timers among those".to_owned(), Unit::Seconds, lateness)
            .target(Target::Under(1.0)),
    ];
    for (workers, label) in [(1, "one worker"), (2, "two workers")] {
        nap(&team, batch)?;
        thread::sleep(Duration::from_millis(NAP_MS));
        let _workers = (0..workers).map(|_| team.worker()).collect::<Result<Vec<_>>>()?;
        let calls = clock.take(batch)?;
        let rate = (batch - 1) as f64 / (calls[batch - 1].0 - calls[0].0).as_secs_f64();
        rows.push(row(format!("runs woken by {label}"), Unit::PerSecond, rate));
        // Each run is saved after its call.
        thread::sleep(Duration::from_millis(500));
    }
    Ok(rows)
}

/// The resident memory of a new worker once it has fired some timers, and how late the latest was.
fn idle_worker(team: &Team<'_>, clock: &Clock) -> Result<(f64, f64)> {
    let worker = team.worker()?;
    // A new worker first takes up what an earlier process has left.
    thread::sleep(Duration::from_secs(2));
    nap(team, 20)?;
    let lateness =
        clock.take(20).map_err(|error| worker.explain(error))?.into_iter().map(|(_, late)| late).max();
    thread::sleep(Duration::from_secs(2));
    Ok((Usage::of(worker.id())?.resident_bytes as f64, lateness.unwrap_or_default().as_secs_f64()))
}

/// Begins runs that sleep shortly, and then make one call.
fn nap(team: &Team<'_>, runs: usize) -> Result<()> {
    let code = format!(
        "const due = Date.now() + {NAP_MS}; await sleep({NAP_MS}); await tools.clock.tick({{ due }})"
    );
    in_parallel(2, runs, |share| {
        for _ in 0..share {
            let mut command = team.command(&["script", "run", "-"]);
            let mut child =
                command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
            child.stdin.take().map(|mut stdin| stdin.write_all(code.as_bytes())).transpose()?;
            ensure!(child.wait()?.code() == Some(3), "a run did not come to wait");
        }
        Ok(())
    })
}

/// Begins runs over REST that make one call, and then sleep for a month.
fn put_to_sleep(team: &Team<'_>, clock: &Clock, runs: usize) -> Result<()> {
    let (token, server) = (team.token("local", "bench")?, team.start()?);
    let body = json!({ "code": "await tools.clock.tick(); await sleep(30 * 864e5)" }).to_string();
    let request = format!(
        "POST /toolbox/runs HTTP/1.1\r\nhost: 127.0.0.1:{}\r\nauthorization: Bearer {token}\r\ncontent-type: application/json\r\n\
         content-length: {}\r\n\r\n{body}",
        server.port,
        body.len()
    );
    in_parallel(10, runs, |share| {
        let (mut stream, mut response) =
            (BufReader::new(TcpStream::connect(loopback(server.port))?), Message::default());
        for _ in 0..share {
            stream.get_mut().write_all(request.as_bytes())?;
            response.read(&mut stream)?;
            ensure!(response.first_line().contains(" 201"), "{}", String::from_utf8_lossy(&response.body));
        }
        Ok(())
    })?;
    clock.take(runs).map_err(|error| server.process.explain(error))?;
    thread::sleep(Duration::from_secs(1));
    Ok(())
}

fn in_parallel(threads: usize, total: usize, work: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    thread::scope(|scope| {
        let all: Vec<_> = (0..threads).map(|_| scope.spawn(|| work(total / threads))).collect();
        all.into_iter().try_for_each(join)
    })
}
