//! `cargo xtask package`: checks each way to get Kitbag: the archive, npm, the crates, git, and each feature alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::ci::Step;
use crate::dist::{self, Dist};
use crate::members::{Member, Workspace};
use crate::programs::{self, cargo};

pub(crate) const STEPS: &[(&str, Step)] = &[
    ("dist", Step::Check(|| install_from_dist().into())),
    ("install", Step::Check(|| install_from_packages().into())),
    ("git", Step::Check(|| install_from_git().into())),
    ("features", Step::Check(|| features().into())),
    // Cargo builds each package by itself, against the other packages.
    ("verify", Step::Check(|| Workspace::read().and_then(|it| programs::run(&mut package(&it))).into())),
];

fn package(workspace: &Workspace) -> Command {
    let mut command = cargo("package --locked --allow-dirty");
    command.args(workspace.published().flat_map(|member| ["-p", &member.name]));
    command
}

fn install_from_dist() -> Result<()> {
    let dist = dist::build()?;
    install_archive(&dist)?;
    install_from_npm(&dist)
}

fn install_archive(Dist { archive, .. }: &Dist) -> Result<()> {
    let (scratch, folder) = (Scratch::new()?, archive.parent().context("the archive is in no folder")?);
    let checksum = format!("{}.sha256", archive.display());
    let check: &[&str] =
        if cfg!(target_os = "macos") { &["shasum", "-a", "256", "-c"] } else { &["sha256sum", "-c"] };
    programs::run(programs::command(check[0]).args(&check[1..]).arg(checksum).current_dir(folder))?;
    programs::run(
        programs::command("tar").arg("-xzf").arg("-").stdin(fs::File::open(archive)?).current_dir(&scratch.0),
    )?;
    let mut words = if cfg!(target_os = "linux") { dist::old_linux::loader()? } else { Vec::new() };
    words.push(scratch.0.join("kitbag/kitbag"));
    scratch.run_main_job(&words)
}

/// Offline and without scripts, since a package must download nothing.
fn install_from_npm(Dist { npm_packages, .. }: &Dist) -> Result<()> {
    let scratch = Scratch::new()?;
    let (prefix, cache) = (scratch.0.join("npm"), scratch.0.join("cache"));
    let mut install = programs::npm();
    install
        .args([
            "install",
            "--offline",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            "--no-update-notifier",
            "--prefix",
        ])
        .arg(&prefix);
    programs::run(install.arg("--cache").arg(cache).args(npm_packages).current_dir(&scratch.0))?;
    let kitbag = prefix.join("node_modules/.bin").join(if cfg!(windows) { "kitbag.cmd" } else { "kitbag" });
    scratch.run_main_job(std::slice::from_ref(&kitbag))?;

    let entry: serde_json::Value =
        serde_json::from_str(&programs::read(&mut scratch.command(&[kitbag], "install acp"))?)?;
    programs::remove_folder(&prefix)?;
    let started = PathBuf::from(entry["command"].as_str().context("the entry has no command")?);
    let listed = programs::read(&mut scratch.command(&[started], "list --loadout review"))?;
    ensure!(listed.contains("git.log"), "without npm's files, the agent's entry listed {listed:?}");
    Ok(())
}

fn install_from_packages() -> Result<()> {
    let (workspace, scratch) = (Workspace::read()?, Scratch::new()?);
    programs::run(package(&workspace).arg("--no-verify"))?;
    let mut install = scratch.install(&workspace.target_directory);
    for member in workspace.published() {
        let folder = unpack(&workspace, member, &scratch.0)?;
        if member.name == "kitbag-cli" {
            // The package's lock file lists the other Kitbag crates as a registry's, so only third-party versions carry over.
            install.arg("--path").arg(folder);
        } else if member.name != "kitbag-contract" {
            let path = serde_json::to_string(&folder)?;
            install.arg("--config").arg(format!("patch.crates-io.{}.path={path}", member.name));
        }
    }
    programs::run(&mut install)?;
    scratch.run_main_job(&[scratch.0.join("bin/kitbag")])
}

fn unpack(workspace: &Workspace, member: &Member, into: &Path) -> Result<PathBuf> {
    let name = format!("{}-{}", member.name, member.version);
    let archive = workspace.target_directory.join("package").join(format!("{name}.crate"));
    // `-m` gives the files today's time. With the archive's fixed times, cargo could take changed sources for built ones.
    programs::run(programs::command("tar").arg("-xmzf").arg(archive).current_dir(into))?;
    let folder = into.join(&name);
    // The licences are links, which a checkout on Windows turns into files that hold a path.
    for file in ["LICENSE-APACHE", "LICENSE-MIT", "README.md"] {
        let is_whole = fs::read(folder.join(file)).ok() == Some(fs::read(programs::root().join(file))?);
        ensure!(is_whole, "the package {name} lacks the repository's {file}");
    }
    Ok(folder)
}

/// Installs the last commit, and not the files as they are now.
fn install_from_git() -> Result<()> {
    let scratch = Scratch::new()?;
    let path = programs::root().to_string_lossy().replace('\\', "/");
    let url = format!("file:///{}", path.trim_start_matches('/'));
    // Use a new target folder. In the shared one, cargo would mistake what it built from the working tree for that commit's.
    programs::run(scratch.install(&scratch.0.join("target")).args(["--git", &url, "kitbag-cli"]))?;
    scratch.run_main_job(&[scratch.0.join("bin/kitbag")])
}

fn features() -> Result<()> {
    let workspace = Workspace::read()?;
    let features = workspace.member("kitbag")?.features.keys().map(String::as_str);
    let fails = |feature: &&str| {
        println!("kitbag with [{feature}]");
        let mut clippy = cargo("clippy --locked --quiet -p kitbag --no-default-features --features");
        programs::run(clippy.args([feature, "--", "-D", "warnings"])).is_err()
    };
    let failed: Vec<_> = std::iter::once("").chain(features).filter(fails).collect();
    ensure!(failed.is_empty(), "kitbag does not build cleanly with each of {failed:?} alone");
    Ok(())
}

/// A folder outside the checkout.
struct Scratch(PathBuf);

impl Scratch {
    fn new() -> Result<Self> {
        let folder = std::env::temp_dir().join(format!("kitbag-package-{}", std::process::id()));
        fs::create_dir(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self(folder))
    }

    fn install(&self, target: &Path) -> Command {
        let mut install = cargo("install --locked --debug --config profile.dev.debug=false --root");
        install.arg(&self.0).arg("--target-dir").arg(target).current_dir(&self.0);
        install
    }

    /// The program that `words` start, with `args` and a home of its own.
    fn command(&self, words: &[PathBuf], args: &str) -> Command {
        let mut command = programs::command(&words[0]);
        command
            .args(&words[1..])
            .args(args.split(' '))
            .current_dir(&self.0)
            .env("KITBAG_HOME", self.0.join("home"));
        command
    }

    /// Applies a toolbox file to a new home, and calls git through its loadout.
    fn run_main_job(&self, kitbag: &[PathBuf]) -> Result<()> {
        let (here, git) = (|words, args| self.command(words, args), &[PathBuf::from("git")][..]);
        let commit = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false \
                      commit --quiet --allow-empty --message packed";
        programs::run(&mut here(git, "init --quiet"))?;
        programs::run(&mut here(git, commit))?;
        fs::copy(programs::root().join("docs/examples/review.toml"), self.0.join("review.toml"))?;

        programs::run(&mut here(kitbag, "apply review.toml"))?;
        let log = programs::read(&mut here(kitbag, "call git.log count=1 --loadout review"))?;
        ensure!(log.contains("packed"), "git.log answered {log:?}");
        let hidden = here(kitbag, "call git.clean --loadout review").output()?;
        let complaint = String::from_utf8_lossy(&hidden.stderr);
        ensure!(!hidden.status.success() && complaint.contains("git.clean"), "git.clean was not refused");
        Ok(())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}
