//! As much HTTP/1.1 as the driver and the upstream need. A library would cost more than what is measured.

use std::{
    io::{BufRead, Read},
    net::{Ipv4Addr, SocketAddr},
};

use anyhow::{Context, Result, ensure};

pub(crate) fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

/// A request or a response. Reading the next into it reuses its buffers.
#[derive(Default)]
pub(crate) struct Message {
    head: String,
    pub(crate) body: Vec<u8>,
}

impl Message {
    pub(crate) fn read(&mut self, from: &mut impl BufRead) -> Result<()> {
        self.head.clear();
        self.body.clear();
        while !self.head.ends_with("\r\n\r\n") {
            ensure!(from.read_line(&mut self.head)? > 0, "the connection was closed");
        }
        if self.header("transfer-encoding").is_none() {
            let length = self.header("content-length").map_or(Ok(0), str::parse)?;
            return self.read_body(from, length);
        }
        let mut line = String::new();
        loop {
            line.clear();
            from.read_line(&mut line)?;
            let length = usize::from_str_radix(line.trim(), 16).context("a chunk has no length")?;
            self.read_body(from, length)?;
            from.read_line(&mut line)?;
            if length == 0 {
                return Ok(());
            }
        }
    }

    fn read_body(&mut self, from: &mut impl BufRead, length: usize) -> Result<()> {
        self.body.reserve(length);
        ensure!(from.take(length as u64).read_to_end(&mut self.body)? == length, "the body was cut short");
        Ok(())
    }

    pub(crate) fn first_line(&self) -> &str {
        self.head.lines().next().unwrap_or_default()
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(':'));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }
}
