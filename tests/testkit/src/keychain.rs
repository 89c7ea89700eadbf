//! A real Secret Service on a private bus, and stand-ins for a keychain that is absent or hangs.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixListener,
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

use crate::wait_until;

const SECRETS: &str = "org.freedesktop.secrets";
const LOGIN: &str = "/org/freedesktop/secrets/collection/login";

/// A D-Bus address in a scratch folder, and what is behind it. Dropping it ends its programs.
pub struct TestKeychain {
    programs: Vec<Child>,
    _silent: Option<UnixListener>,
    folder: TempDir,
}

impl TestKeychain {
    /// An empty, unlocked gnome-keyring. Its tests belong in a `needs_keychain` module.
    pub fn start() -> Self {
        let mut keychain = Self::bare_bus();
        let mut daemon = keychain.command("gnome-keyring-daemon");
        daemon.args(["--foreground", "--unlock", "--components=secrets"]).stdin(Stdio::piped());
        let mut daemon = daemon.spawn().expect("gnome-keyring-daemon is installed");
        let mut password = daemon.stdin.take().expect("stdin is piped");
        keychain.programs.push(daemon);
        password.write_all(b"test").expect("the daemon reads its password");
        drop(password);
        wait_until("the login keyring is on the bus", || {
            keychain.call("ReadAlias", "string:default").is_some_and(|reply| reply.contains(LOGIN))
        });
        keychain
    }

    /// A bus without a Secret Service, as on a server. Its tests belong in a `needs_keychain` module.
    pub fn bare_bus() -> Self {
        let mut keychain = Self::absent();
        // It names no folder of services, so the bus starts none of the machine's programs.
        let config = format!(
            r#"<busconfig><type>session</type><listen>{}</listen><policy context="default">
            <allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"#,
            keychain.address()
        );
        let path = keychain.folder.path().join("bus.conf");
        fs::write(&path, config).expect("the scratch folder is writable");
        let mut bus = keychain.command("dbus-daemon");
        bus.args(["--nofork", "--print-address", "--config-file"]).arg(path).stdout(Stdio::piped());
        let mut bus = bus.spawn().expect("dbus-daemon is installed");
        let output = bus.stdout.take().expect("stdout is piped");
        keychain.programs.push(bus);
        assert!(BufReader::new(output).lines().next().is_some(), "dbus-daemon did not start");
        keychain
    }

    /// An address where nothing listens, as in a container. It needs no program.
    pub fn absent() -> Self {
        Self { programs: Vec::new(), _silent: None, folder: TempDir::new().expect("a scratch folder") }
    }

    /// A socket that never answers. It needs no program.
    pub fn hanging() -> Self {
        let mut keychain = Self::absent();
        let socket = UnixListener::bind(keychain.folder.path().join("bus"));
        keychain._silent = Some(socket.expect("the scratch folder takes a socket"));
        keychain
    }

    /// The address of the bus.
    pub fn address(&self) -> String {
        format!("unix:path={}", self.folder.path().join("bus").display())
    }

    /// The variables that make a child process use this keychain.
    pub fn env(&self) -> [(&'static str, String); 1] {
        [("DBUS_SESSION_BUS_ADDRESS", self.address())]
    }

    /// Locks the keyring. No prompt can unlock it.
    pub fn lock(&self) {
        self.call("Lock", &format!("array:objpath:{LOGIN}")).expect("the keyring locks");
    }

    fn call(&self, method: &str, argument: &str) -> Option<String> {
        let mut send = self.command("dbus-send");
        send.args(["--session", "--print-reply", &format!("--dest={SECRETS}"), "/org/freedesktop/secrets"]);
        send.args([&format!("org.freedesktop.Secret.Service.{method}"), argument]).stdout(Stdio::piped());
        let output = send.output().expect("dbus-send is installed");
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// A program that knows of no home, bus or display but this folder's.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).envs(self.env());
        command.env("DBUS_SYSTEM_BUS_ADDRESS", self.address());
        command.env("HOME", self.folder.path()).env("XDG_RUNTIME_DIR", self.folder.path());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }
}

impl Drop for TestKeychain {
    fn drop(&mut self) {
        for program in self.programs.iter_mut().rev() {
            let _ = program.kill();
            let _ = program.wait();
        }
    }
}
