//! The binary under a real pseudo-terminal.

use std::{
    fs::File,
    io::{Read, Write},
    process::Child,
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    time::Duration,
};

use rustix::{
    fs::{Mode, OFlags},
    io::{FdFlags, fcntl_setfd},
    pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt},
    termios::{Winsize, tcsetwinsize},
};

use super::User;

/// A command whose three streams are a terminal of 120 columns, without colours. It is killed when this is dropped.
pub(crate) struct Terminal {
    child: Child,
    keyboard: File,
    output: Receiver<Vec<u8>>,
    shown: Vec<u8>,
}

impl Terminal {
    pub(crate) fn start(user: &User, args: &[&str]) -> Self {
        let ours = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        fcntl_setfd(&ours, FdFlags::CLOEXEC).unwrap();
        grantpt(&ours).and_then(|()| unlockpt(&ours)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let theirs = rustix::fs::open(ptsname(&ours, Vec::new()).unwrap(), flags, Mode::empty()).unwrap();
        tcsetwinsize(&theirs, Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();

        let stream = || theirs.try_clone().unwrap();
        let mut command = user.command(args);
        let child = command.env("NO_COLOR", "1").stdin(stream()).stdout(stream()).stderr(stream()).spawn();

        let keyboard = File::from(ours);
        let (mut screen, (sender, output)) = (keyboard.try_clone().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
        Self { child: child.unwrap(), keyboard, output, shown: Vec::new() }
    }

    /// Waits until `words` appear, and returns everything that has been shown so far.
    #[track_caller]
    pub(crate) fn wait_for(&mut self, words: &str) -> String {
        while !self.screen().contains(words) {
            assert!(self.read(), "it ended without showing {words:?}:\n{}", self.screen());
        }
        self.screen()
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for the command to end, and returns its exit status and everything that it has shown.
    #[track_caller]
    pub(crate) fn finish(mut self) -> (i32, String) {
        while self.read() {}
        (self.child.wait().unwrap().code().unwrap_or(-1), self.screen())
    }

    #[track_caller]
    fn read(&mut self) -> bool {
        let bytes = self.output.recv_timeout(Duration::from_secs(120));
        assert_ne!(bytes, Err(RecvTimeoutError::Timeout), "it hangs after:\n{}", self.screen());
        bytes.map(|bytes| self.shown.extend(bytes)).is_ok()
    }

    fn screen(&self) -> String {
        String::from_utf8_lossy(&self.shown).replace("\r\n", "\n")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
