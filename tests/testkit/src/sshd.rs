//! OpenSSH's own server on a loopback port, with keys of its own, and an `ssh` that knows it and nothing else.

use std::{
    fs,
    net::TcpStream,
    os::unix::fs::symlink,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

use crate::wait_until;

/// A running `sshd`. Its tests belong in a `needs_sshd` module. Dropping it ends the server.
pub struct TestSshd {
    server: Child,
    port: u16,
    folder: TempDir,
}

impl TestSshd {
    /// The name by which its `ssh` reaches it.
    pub const HOST: &str = "far";
    /// Another such name.
    pub const ALIAS: &str = "further";

    /// A server whose sessions print a greeting on both streams, and are then run by `shell`.
    pub fn start(shell: &str) -> Self {
        let folder = TempDir::new().expect("a scratch folder");
        let at = folder.path().display();
        let write = |name: &str, text: String| {
            fs::write(folder.path().join(name), text).expect("the scratch folder is writable")
        };
        for key in ["host", "user"] {
            let mut keygen = Command::new("ssh-keygen");
            keygen.env_clear().args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(folder.path().join(key));
            assert!(keygen.status().expect("ssh-keygen is installed").success());
        }
        let port = crate::free_address().port();
        write(
            "sshd_config",
            format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {at}/host\nAuthorizedKeysFile {at}/user.pub\nPidFile none\nStrictModes no\n\
             UsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\nSetEnv HOME={at}\n\
             ForceCommand printf Welcome; echo Warning >&2; exec {shell} -c \"$SSH_ORIGINAL_COMMAND\"\n"
            ),
        );
        let host_key = fs::read_to_string(folder.path().join("host.pub")).expect("ssh-keygen wrote it");
        write("known_hosts", format!("[127.0.0.1]:{port} {host_key}"));
        write(
            "config",
            format!(
                "Host *\nHostName 127.0.0.1\nPort {port}\nIdentityFile {at}/user\nIdentitiesOnly yes\nIdentityAgent none\n\
             UserKnownHostsFile {at}/known_hosts\nControlPath {at}/master\nRequestTTY force\n"
            ),
        );
        // `ssh` finds its config by the account, and not by `HOME`, so a wrapper names ours. The wrapper is a link,
        // since a script that this process wrote could fail to start with "text file busy".
        fs::create_dir(folder.path().join("bin")).expect("the scratch folder is writable");
        let wrapper = crate::workspace_root().join("tests/testkit/src/ssh.sh");
        symlink(wrapper, folder.path().join("bin/ssh")).expect("the scratch folder takes a link");
        // Under root, `sshd` insists on this folder, which only its service would make.
        let _ = fs::create_dir("/run/sshd");
        let mut server = Command::new("/usr/sbin/sshd");
        server
            .env_clear()
            .args(["-D", "-E"])
            .arg(folder.path().join("log"))
            .arg("-f")
            .arg(folder.path().join("sshd_config"));
        let server = server.stdin(Stdio::null()).spawn().expect("openssh-server is installed");
        wait_until("sshd listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { server, port, folder }
    }

    /// The folder of its `ssh`, for the start of `PATH`.
    pub fn programs(&self) -> PathBuf {
        self.folder.path().join("bin")
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Makes it refuse every login from now on.
    pub fn forget_keys(&self) {
        fs::write(self.folder.path().join("user.pub"), "").expect("the scratch folder is writable");
    }
}

impl Drop for TestSshd {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
