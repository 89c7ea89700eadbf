//! The worker's side: one script, on one thread, between two pipes.

mod memory;
mod web;

use std::{
    cell::Cell,
    error::Error,
    io::{self, BufRead, Write},
    rc::Rc,
    time::{Duration, Instant},
};

use kitbag_ports::script::{Event, Fault};
use rquickjs::{Context, Ctx, Function, Object, Runtime, Value, context::EvalOptions, function::IntoArgs};
use serde::de::DeserializeOwned;

use self::memory::LimitedMemory;
use crate::protocol::{Advance, Start};

/// What the script's own lines are called in a stack trace.
const SCRIPT_FILE: &str = "script";
const SCRIPT_STACK_BYTES: usize = 4 << 20;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Runs the script that comes on stdin, and gives the exit status.
pub(crate) fn run() -> i32 {
    let thread = std::thread::Builder::new().stack_size(4 * SCRIPT_STACK_BYTES).spawn(|| {
        // If the system has no such sandbox, the script can still call nothing but the functions below.
        let _ = kitbag_process::confine_to_standard_streams();
        // Exit at once, since tearing the runtime down would only take time.
        std::process::exit(i32::from(work().is_err()))
    });
    thread.ok().and_then(|thread| thread.join().ok()).unwrap_or(1)
}

/// Records which limits a script has passed. The script cannot catch these failures.
#[derive(Default)]
struct Limiter {
    is_out_of_memory: Rc<Cell<bool>>,
    deadline: Cell<Option<Instant>>,
    is_out_of_time: Cell<bool>,
    /// Set once the script has failed, so that the code that describes the failure is not interrupted.
    is_lifted: Cell<bool>,
}

impl Limiter {
    fn must_interrupt(&self) -> bool {
        self.is_out_of_time.set(self.deadline.get().is_some_and(|deadline| Instant::now() > deadline));
        self.is_passed() && !self.is_lifted.get()
    }

    fn is_passed(&self) -> bool {
        self.is_out_of_memory.get() || self.is_out_of_time.get()
    }
}

fn work() -> Outcome<()> {
    let start: Start = receive()?;
    let limiter = Rc::new(Limiter::default());
    let outcome = (|| {
        let runtime = Runtime::new_with_alloc(LimitedMemory::new(
            start.memory_bytes,
            limiter.is_out_of_memory.clone(),
        ))?;
        runtime.set_max_stack_size(SCRIPT_STACK_BYTES);
        let watched = limiter.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || watched.must_interrupt())));
        runtime.set_host_promise_rejection_tracker(Some(Box::new(|context, promise, reason, is_handled| {
            // The prelude defines this global so that a script cannot replace it.
            if let Ok(track) = context.globals().get::<_, Function<'_>>("__trackRejection") {
                let _ = track.call::<_, ()>((promise, reason, is_handled));
            }
        })));
        let runtime = std::mem::ManuallyDrop::new(runtime);
        Context::full(&runtime)?.with(|context| converse(&context, &start, &limiter))
    })();
    let fault = match outcome {
        _ if limiter.is_out_of_memory.get() => {
            start.out_of_memory.at(outcome.ok().and_then(|fault| fault.line))
        }
        _ if limiter.is_out_of_time.get() => start.out_of_time.at(outcome.ok().and_then(|fault| fault.line)),
        outcome => outcome?,
    };
    send(&Event::Failed(fault))
}

/// Advances the script for as long as it is asked to, and gives the fault that ends it.
fn converse<'js>(context: &Ctx<'js>, start: &Start, limiter: &Limiter) -> Outcome<Fault> {
    let host = Object::new(context.clone())?;
    host.set("emit", Function::new(context.clone(), |line: String| drop(writeln!(io::stdout(), "{line}")))?)?;
    web::add_to(context, &host)?;
    let prelude: Function<'_> = evaluate(context, "prelude", include_str!("prelude.js"))?;
    let controls: Object<'_> = prelude.call((host, start.time as f64, start.seed))?;
    // The code starts on the wrapper's first line, so that errors have the script's own line numbers.
    let code =
        start.code.strip_prefix("#!").map_or_else(|| start.code.to_string(), |rest| format!("//{rest}"));
    let main = evaluate::<Value<'_>>(context, SCRIPT_FILE, &format!("(async function () {{{code}\n}})"));
    let Ok(main) = main else { return fault(&controls, "faultOfParsing", context.catch(), limiter) };
    loop {
        send(&Event::Idle)?;
        let Advance { delivery, millis_left } = receive()?;
        limiter.deadline.set(Instant::now().checked_add(Duration::from_millis(millis_left)));
        if let Some(time) = delivery.as_ref().and_then(|delivery| delivery.time) {
            call(&controls, "setClock", (time.as_millisecond() as f64,))?;
        }
        let advanced = match delivery {
            None => call(&controls, "begin", (main.clone(), start.input.as_str())),
            Some(delivery) => match delivery.outcome {
                Ok(value) => call(&controls, "resolve", (delivery.request, value.as_str())),
                Err(fault) => call(&controls, "reject", (delivery.request, serde_json::to_string(&fault)?)),
            },
        };
        let is_quiet = advanced.is_ok() && context.drain_jobs().is_ok();
        if !is_quiet || call(&controls, "throwIfFailed", ()).is_err() || limiter.is_passed() {
            return fault(&controls, "faultOf", context.catch(), limiter);
        }
    }
}

fn call<'js>(controls: &Object<'js>, name: &str, arguments: impl IntoArgs<'js>) -> rquickjs::Result<()> {
    controls.get::<_, Function<'js>>(name)?.call(arguments)
}

fn fault<'js>(
    controls: &Object<'js>,
    describe: &str,
    thrown: Value<'js>,
    limiter: &Limiter,
) -> Outcome<Fault> {
    limiter.is_lifted.set(true);
    let thrown = if thrown.type_of() == rquickjs::Type::Uninitialized {
        Value::new_null(thrown.ctx().clone())
    } else {
        thrown
    };
    let json: String = controls.get::<_, Function<'js>>(describe)?.call((thrown,))?;
    Ok(serde_json::from_str(&json)?)
}

fn evaluate<'js, T: rquickjs::FromJs<'js>>(
    context: &Ctx<'js>,
    name: &str,
    code: &str,
) -> rquickjs::Result<T> {
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(name.to_owned()));
    context.eval_with_options(code, options)
}

fn receive<T: DeserializeOwned>() -> Outcome<T> {
    let mut line = Vec::new();
    io::stdin().lock().read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

fn send(event: &Event) -> Outcome<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(event)?)?)
}
