//! Touches one file or socket, and fails if the system does not let it.

use std::{
    fs,
    io::{self, Write},
    net::{TcpListener, TcpStream, UdpSocket},
};

use crate::Result;

pub(crate) fn run(args: &[&str]) -> Result {
    match args {
        ["read", file] => io::stdout().write_all(&fs::read(file)?)?,
        ["write", file, text] => fs::write(file, text)?,
        ["tcp", port] => drop(TcpStream::connect(("127.0.0.1", port.parse()?))?),
        ["listen"] => drop(TcpListener::bind("127.0.0.1:0")?),
        ["udp"] => drop(UdpSocket::bind("127.0.0.1:0")?),
        #[cfg(unix)]
        ["unix", path] => drop(std::os::unix::net::UnixStream::connect(path)?),
        _ => return Err(format!("cannot reach {args:?}").into()),
    }
    Ok(())
}
