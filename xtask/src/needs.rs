//! The programs beyond Rust and git that a test module can ask for in its name.

use anyhow::{Context, Result, ensure};

use crate::{peers, programs};

pub(crate) enum Supply {
    Ready,
    /// The machine lacks a program; the text says which.
    Absent(&'static str),
}

pub(crate) struct Need {
    /// The word in a module's name, as `node` is in `needs_node_python`.
    pub(crate) name: &'static str,
    /// Looks for the program and installs what goes with it. Cheap when that is already done.
    pub(crate) provide: fn() -> Result<Supply>,
}

pub(crate) const NEEDS: &[Need] = &[
    Need { name: "node", provide: peers::node },
    Need { name: "agents", provide: peers::agents },
    Need { name: "python", provide: peers::python },
    Need { name: "model", provide: peers::models },
    Need { name: "gitea", provide: peers::gitea },
    Need { name: "keychain", provide: keychain },
    Need { name: "postgres", provide: postgres },
    Need { name: "sshd", provide: sshd },
    Need { name: "chromium", provide: chromium },
];

/// The tests start a bus and a keyring of their own, so the programs only have to be there.
fn keychain() -> Result<Supply> {
    let is_installed = |program| programs::ask(program, &["--version"]).is_some();
    Ok(if ["dbus-daemon", "gnome-keyring-daemon"].into_iter().all(is_installed) {
        Supply::Ready
    } else {
        Supply::Absent("dbus-daemon or gnome-keyring-daemon is not on PATH")
    })
}

/// The tests start clusters of their own. Debian keeps the server's programs off `PATH`.
fn postgres() -> Result<Supply> {
    let mut versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let is_installed = versions.any(|version| version.path().join("bin/initdb").exists())
        || programs::ask("initdb", &["--version"]).is_some();
    let has_pooler =
        ["/usr/sbin/pgbouncer", "pgbouncer"].iter().any(|it| programs::ask(it, &["--version"]).is_some());
    Ok(match (is_installed, has_pooler) {
        (true, true) => Supply::Ready,
        (false, _) => Supply::Absent("PostgreSQL's initdb is not installed"),
        (_, false) => Supply::Absent("pgbouncer is not installed"),
    })
}

/// The tests start servers of their own, one of them with a shell that is not POSIX's.
fn sshd() -> Result<Supply> {
    let programs = ["/usr/sbin/sshd", "/usr/bin/ssh", "/usr/bin/tcsh"];
    Ok(if programs.iter().all(|program| std::path::Path::new(program).exists()) {
        Supply::Ready
    } else {
        Supply::Absent("openssh-server, openssh-client or tcsh is not installed")
    })
}

/// The browser that the console's tests drive. `CHROMIUM` names one that is not on `PATH`.
fn chromium() -> Result<Supply> {
    let program = std::env::var("CHROMIUM").unwrap_or_else(|_| "chromium".to_owned());
    Ok(match programs::ask(&program, &["--version"]) {
        Some(_) => Supply::Ready,
        None => Supply::Absent("chromium is not on PATH, and CHROMIUM names no browser"),
    })
}

/// `cargo xtask peers`: provides all that this machine can, and fails if that is not everything.
pub(crate) fn provide_all() -> Result<()> {
    let mut absent = Vec::new();
    for need in NEEDS {
        match (need.provide)().with_context(|| format!("cannot install the {} peers", need.name))? {
            Supply::Ready => println!("{}: ready", need.name),
            Supply::Absent(why) => absent.push(why),
        }
    }
    ensure!(absent.is_empty(), "{}", absent.join("; "));
    Ok(())
}
