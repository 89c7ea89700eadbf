//! `cargo xtask package`: checks what others get, as packages, from git and with each feature.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::ci::Step;
use crate::members::{Member, Workspace};
use crate::programs::{self, cargo};

pub(crate) const STEPS: &[(&str, Step)] = &[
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

fn install_from_packages() -> Result<()> {
    let (workspace, scratch) = (Workspace::read()?, Scratch::new()?);
    programs::run(package(&workspace).arg("--no-verify"))?;
    let mut install = scratch.install(&workspace.target_directory);
    for member in workspace.published() {
        let folder = unpack(&workspace, member, &scratch.0)?;
        if member.name == "kitbag-cli" {
            // Its lock file has the others as a registry's, so only the versions of the rest carry over.
            install.arg("--path").arg(folder);
        } else if member.name != "kitbag-contract" {
            let path = serde_json::to_string(&folder)?;
            install.arg("--config").arg(format!("patch.crates-io.{}.path={path}", member.name));
        }
    }
    programs::run(&mut install)?;
    scratch.run_main_job()
}

fn unpack(workspace: &Workspace, member: &Member, into: &Path) -> Result<PathBuf> {
    let name = format!("{}-{}", member.name, member.version);
    let archive = workspace.target_directory.join("package").join(format!("{name}.crate"));
    // With the archive's fixed times, cargo could take changed sources for built ones.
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
    // In a shared folder, cargo would take what it built from the working tree for that commit's.
    programs::run(scratch.install(&scratch.0.join("target")).args(["--git", &url, "kitbag-cli"]))?;
    scratch.run_main_job()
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

    /// Applies a toolbox file to a new home, and calls git through its loadout.
    fn run_main_job(&self) -> Result<()> {
        let here = |program: &Path, args: &str| {
            let mut command = programs::command(program);
            command.args(args.split(' ')).current_dir(&self.0).env("KITBAG_HOME", self.0.join("home"));
            command
        };
        let (git, kitbag) = (Path::new("git"), self.0.join("bin/kitbag"));
        let commit = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false \
                      commit --quiet --allow-empty --message packed";
        programs::run(&mut here(git, "init --quiet"))?;
        programs::run(&mut here(git, commit))?;
        fs::copy(programs::root().join("docs/examples/review.toml"), self.0.join("review.toml"))?;

        programs::run(&mut here(&kitbag, "apply review.toml"))?;
        let log = programs::read(&mut here(&kitbag, "call git.log count=1 --loadout review"))?;
        ensure!(log.contains("packed"), "git.log answered {log:?}");
        let hidden = here(&kitbag, "call git.clean --loadout review").output()?;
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
