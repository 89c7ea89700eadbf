//! The soak: clients call several Kitbag processes that share a home, while things around them break.
//!
//! It observes processes through Linux's `/proc`.

#![allow(clippy::disallowed_methods, reason = "it starts the product")]
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "it reports to a terminal")]

mod audit;
mod calls;
mod client;
mod dice;
mod disk;
mod faults;
mod gateway;
mod http;
mod ledger;
mod levels;
mod options;
mod processes;
mod stage;

use std::{
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};

use crate::{
    calls::Caller,
    client::Era,
    dice::Dice,
    faults::Fault,
    gateway::{Fate, Gateway, Transport},
    levels::Levels,
    options::{Options, Store},
    processes::Family,
    stage::Stage,
};

/// Far beyond what a loaded machine needs, and beyond every tool's timeout: reaching it is a hang.
const PATIENCE: Duration = Duration::from_secs(120);
const SAMPLE_EVERY: Duration = Duration::from_secs(1);
const CALLERS_PER_ERA: usize = 2;

fn main() -> ExitCode {
    match Options::parse(std::env::args().skip(1)).and_then(|options| run(&options)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the soak runs only on Linux");
    if options.store == Store::SmallDisk
        && let Some(status) = disk::run_with_own_mounts()?
    {
        ensure!(status.success(), "the soak on a small disk ended with {status}");
        return Ok(());
    }
    println!("soaking {} for {:.0?}, with seed {}", options.kitbag.display(), options.length, options.seed);
    let stage = Stage::set(options)?;
    if let Err(error) = soak(&stage, options) {
        stage.ledger.breach(format!("{error:#}"));
    }
    print!("{}", stage.ledger);
    match stage.ledger.breaches() {
        0 => Ok(()),
        count => bail!("{count} checks failed; the home and the logs are in {}", stage.keep().display()),
    }
}

fn soak(stage: &Stage, options: &Options) -> Result<()> {
    let mut family = Family::of(stage.folder());
    let (follower, mut gateways) = (audit::Follower::start(stage)?, Vec::new());
    for fate in [Fate::Steady, Fate::Doomed] {
        // On PostgreSQL the two team servers are replicas of each other.
        let is_team = fate == Fate::Doomed || options.store == Store::Postgres;
        let http = if is_team { Transport::Team } else { Transport::Http };
        for transport in [Transport::Stdio(Era::Legacy), Transport::Stdio(Era::Modern), http] {
            gateways.push(Gateway::start(stage, transport, fate)?);
        }
    }
    let levels = storm(stage, &gateways, &mut family, options);
    print!("\n{levels}");
    levels.judge(options.length).into_iter().for_each(|breach| stage.ledger.breach(breach));

    for gateway in &gateways {
        for &era in gateway.transport.eras() {
            Caller::new(stage, gateway, era, Dice::new(options.seed)).check_recovery()?;
        }
    }
    family.observe();
    gateways.iter().try_for_each(Gateway::end)?;
    let (reached, unrecorded) = follower.unrecorded(stage, &stage.read(stage::JOURNAL))?;
    println!(
        "\n{reached} calls reached a tool that keeps a journal, and {} kinds of them lack a record",
        unrecorded.len()
    );
    unrecorded.into_iter().for_each(|breach| stage.ledger.breach(breach));
    stage.run(&["broker", "stop"])?;
    family.wait_until_gone()?;
    stage.check_records()
}

/// Runs callers and faults for the whole time. A slow machine gets longer, until each kind has had its turn.
fn storm(stage: &Stage, gateways: &[Gateway], family: &mut Family, options: &Options) -> Levels {
    let (mut dice, is_over) = (Dice::new(options.seed), &AtomicBool::new(false));
    let goes_on = || !is_over.load(Ordering::Relaxed);
    let (mut levels, faults) = (Levels::default(), Fault::for_run(options));
    thread::scope(|scope| {
        for gateway in gateways {
            for era in gateway.transport.eras().repeat(CALLERS_PER_ERA) {
                let mut caller = Caller::new(stage, gateway, era, dice.fork());
                scope.spawn(move || {
                    while goes_on() {
                        caller.take_turn();
                    }
                });
            }
        }
        let (dice, kinds) = (dice.fork(), &faults);
        scope.spawn(move || faults::inflict(stage, gateways, kinds, dice, goes_on));

        let began = Instant::now();
        while goes_on() {
            thread::sleep(SAMPLE_EVERY);
            family.observe();
            levels.sample(stage, gateways);
            let Some(overtime) = began.elapsed().checked_sub(options.length) else { continue };
            let missing = stage.ledger.missing(&faults);
            if !missing.is_empty() && overtime > PATIENCE {
                stage.ledger.breach(format!("these never went through: {}", missing.join(", ")));
            }
            is_over.store(missing.is_empty() || stage.ledger.breaches() > 0, Ordering::Relaxed);
        }
    });
    levels
}

/// Polls until `condition` holds or [`PATIENCE`] runs out, and returns whether it held.
fn eventually(mut condition: impl FnMut() -> Result<bool>) -> Result<bool> {
    let began = Instant::now();
    while !condition()? {
        if began.elapsed() > PATIENCE {
            return Ok(false);
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(true)
}
