//! The loads that are put on a running contender.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};

use crate::{
    actions,
    client::Client,
    field::Samples,
    options::Options,
    protocol::{Era, Transport},
    stage::{Contender, Running, Scene, Stage},
    upstream::{ECHO, LARGE},
};

pub(crate) const IN_FLIGHT: usize = 32;
const LARGE_BYTES: usize = 5_000_000;
/// Without a pause, the many calls between two stalls would hide them from the 99th percentile.
pub(crate) const PAUSE: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Load {
    EchoHttp,
    Crowd,
    EchoStdio,
    List,
    Large,
    Mixed,
}

impl Load {
    pub(crate) const NAMED: [(&str, Self); 6] = [
        ("echo-http", Self::EchoHttp),
        ("echo-32", Self::Crowd),
        ("echo-stdio", Self::EchoStdio),
        ("list", Self::List),
        ("large", Self::Large),
        ("mixed", Self::Mixed),
    ];

    pub(crate) fn scene(self, era: Era) -> Scene {
        let mut scene = Scene::new(era, Transport::Http);
        match self {
            Self::EchoHttp | Self::Crowd => {}
            Self::EchoStdio => scene.front = Transport::Stdio,
            Self::List => scene.upstream.tools = 1000,
            Self::Large | Self::Mixed => {
                scene.upstream.result_bytes = LARGE_BYTES;
                scene.servers = if self == Self::Mixed { 2 } else { 1 };
            }
        }
        scene
    }
}

/// A contender under a load, with what has been measured since it was warm.
pub(crate) struct Loaded<'a> {
    load: Load,
    siblings: Vec<Client>,
    pub(crate) running: Running,
    stage: Stage<'a>,
    names: Vec<String>,
    large: String,
    pub(crate) samples: Samples,
    pub(crate) busy: Duration,
    /// The processor time at the last reset, or `None` where the system does not report it.
    processor_before: Option<Duration>,
}

impl<'a> Loaded<'a> {
    pub(crate) fn warm(options: &'a Options, who: Contender, load: Load, era: Era) -> Result<Self> {
        Self::warm_in(options, who, load, load.scene(era))
    }

    pub(crate) fn warm_in(options: &'a Options, who: Contender, load: Load, scene: Scene) -> Result<Self> {
        let stage = Stage::prepare(options, who, scene)?;
        let (mut running, names) = (stage.start()?, stage.all_exposed());
        let first = running.client.list(&names).and_then(|_| running.client.echo(&stage.exposed(0, ECHO)));
        first.map_err(|error| running.process.explain(error))?;
        let siblings = match load {
            Load::Crowd => IN_FLIGHT,
            Load::Mixed => 1,
            _ => 0,
        };
        let mut loaded = Self {
            load,
            siblings: (0..siblings).map(|_| running.client.sibling()).collect::<Result<_>>()?,
            running,
            stage,
            names,
            large: actions::text(scene.upstream.result_bytes),
            samples: Samples::default(),
            busy: Duration::ZERO,
            processor_before: None,
        };
        loaded.run(options.turn())?;
        loaded.reset();
        Ok(loaded)
    }

    pub(crate) fn reset(&mut self) {
        (self.samples, self.busy) = (Samples::default(), Duration::ZERO);
        self.processor_before = self.running.usage().ok().map(|usage| usage.processor);
    }

    /// The processor time for each request, in seconds. It includes what the contender did between its turns, such as
    /// writing its log.
    pub(crate) fn processor_per_request(&self) -> Result<f64> {
        let used = self.running.usage()?.processor.saturating_sub(self.processor_before.unwrap_or_default());
        Ok(used.as_secs_f64() / self.samples.0.len() as f64)
    }

    pub(crate) fn run(&mut self, time: Duration) -> Result<()> {
        let began = Instant::now();
        let times = self.requests(began + time).map_err(|error| self.running.process.explain(error))?;
        self.busy += began.elapsed();
        self.samples.0.extend(times);
        Ok(())
    }

    fn requests(&mut self, end: Instant) -> Result<Vec<Duration>> {
        let (client, echo) = (&mut self.running.client, &self.stage.exposed(0, ECHO));
        let in_time = || Instant::now() < end;
        match self.load {
            Load::EchoHttp | Load::EchoStdio => repeat(in_time, || client.echo(echo)),
            Load::List => repeat(in_time, || Ok(client.list(&self.names)?.0)),
            Load::Large => {
                let tool = self.stage.exposed(0, LARGE);
                repeat(in_time, || client.call(&tool, "{}", &self.large))
            }
            Load::Crowd => thread::scope(|scope| {
                let callers: Vec<_> = self
                    .siblings
                    .iter_mut()
                    .map(|client| scope.spawn(move || repeat(in_time, || client.echo(echo))))
                    .collect();
                Ok(callers.into_iter().map(join).collect::<Result<Vec<_>>>()?.concat())
            }),
            Load::Mixed => {
                let (tool, passing) = (self.stage.exposed(1, LARGE), AtomicBool::new(true));
                let (other, text) = (&mut self.siblings[0], &self.large);
                thread::scope(|scope| {
                    let large = scope.spawn(|| {
                        let times = repeat(in_time, || other.call(&tool, "{}", text));
                        passing.store(false, Ordering::Relaxed);
                        times
                    });
                    let small = repeat(
                        || passing.load(Ordering::Relaxed),
                        || {
                            thread::sleep(PAUSE);
                            client.echo(echo)
                        },
                    );
                    join(large).and(small)
                })
            }
        }
    }
}

/// Makes one request, and more while `go_on` says so.
pub(crate) fn repeat(
    go_on: impl Fn() -> bool,
    mut request: impl FnMut() -> Result<Duration>,
) -> Result<Vec<Duration>> {
    let mut times = vec![request()?];
    while go_on() {
        times.push(request()?);
    }
    Ok(times)
}

pub(crate) fn join<T>(thread: thread::ScopedJoinHandle<'_, Result<T>>) -> Result<T> {
    thread.join().map_err(|_| anyhow!("a caller panicked"))?
}
