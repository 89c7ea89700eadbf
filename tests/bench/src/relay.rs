//! The relay, which shows the least that any gateway can cost: a process in the path that copies bytes without parsing them.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::{Command, Stdio},
    thread,
};

use anyhow::{Context, Result};

use crate::{http::loopback, process};

pub(crate) fn stdio(program: &str, args: &[&str]) -> Result<()> {
    let mut child = Command::new(program).args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (input, output) = child.stdin.take().zip(child.stdout.take()).context("the server has no pipes")?;
    thread::spawn(move || copy(io::stdin().lock(), input));
    copy(output, io::stdout().lock())?;
    child.wait()?;
    Ok(())
}

pub(crate) fn tcp(from_port: &str, to_port: &str) -> Result<()> {
    process::exit_with_stdin();
    for near in TcpListener::bind(loopback(from_port.parse()?))?.incoming() {
        let (near, far) = (near?, TcpStream::connect(loopback(to_port.parse()?))?);
        for (from, to) in [(near.try_clone()?, far.try_clone()?), (far, near)] {
            to.set_nodelay(true)?;
            thread::spawn(move || copy(&from, &to).and(to.shutdown(Shutdown::Write)));
        }
    }
    Ok(())
}

/// Copies through a buffer. `io::copy` may leave the work to the kernel, which no real gateway can do.
fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length])?,
        }
        to.flush()?;
    }
}
