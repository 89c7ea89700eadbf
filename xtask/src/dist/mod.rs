//! `cargo xtask dist`: this platform's archive and npm packages, from one release build.

mod manual;
pub(crate) mod old_linux;

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    members::Workspace,
    programs::{self, cargo, command, npm},
};

/// Each target that is released, with npm's names for its system and its processor.
const PLATFORMS: [(&str, &str, &str); 5] = [
    ("x86_64-unknown-linux-gnu", "linux", "x64"),
    ("aarch64-unknown-linux-gnu", "linux", "arm64"),
    ("x86_64-apple-darwin", "darwin", "x64"),
    ("aarch64-apple-darwin", "darwin", "arm64"),
    ("x86_64-pc-windows-msvc", "win32", "x64"),
];
const DOCUMENTS: [&str; 3] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT"];
const COMPLETIONS: [(&str, &str); 4] =
    [("bash", "kitbag.bash"), ("zsh", "_kitbag"), ("fish", "kitbag.fish"), ("powershell", "_kitbag.ps1")];

/// What was made, under `target/dist`.
pub(crate) struct Dist {
    /// The archive. Its checksum is beside it, with `.sha256` added to the name.
    pub(crate) archive: PathBuf,
    /// The package `kitbag`, and the one with this platform's binary.
    pub(crate) npm_packages: [PathBuf; 2],
}

pub(crate) fn build() -> Result<Dist> {
    let (workspace, target) =
        (Workspace::read()?, programs::read(command("rustc").args(["--print", "host-tuple"]))?);
    let (target, version) = (target.trim(), &workspace.member("kitbag-cli")?.version);
    let &(_, system, processor) = PLATFORMS
        .iter()
        .find(|(known, ..)| *known == target)
        .with_context(|| format!("{target} is not released"))?;

    let mut release = cargo("build --locked --release -p kitbag-cli --target");
    release.arg(target);
    if system == "linux" {
        old_linux::link_for(&mut release, target)?;
    }
    programs::run(&mut release)?;
    let name = format!("kitbag{}", env::consts::EXE_SUFFIX);
    let (binary, out) = (
        workspace.target_directory.join(target).join("release").join(&name),
        workspace.target_directory.join("dist"),
    );
    programs::remove_folder(&out)?;
    let staging = out.join("staging");

    // The folder has no version in its name, so that an agent's entry still works when the next release is unpacked over it.
    let folder = with_documents(&staging.join("kitbag"), &["completions", "man"])?;
    fs::copy(&binary, folder.join(&name))?;
    fs::write(
        folder.join("man/kitbag.1"),
        manual::page(&fs::read_to_string(programs::root().join("docs/reference/commands.md"))?, version),
    )?;
    for (shell, file) in COMPLETIONS {
        fs::write(
            folder.join("completions").join(file),
            programs::read(command(&binary).args(["completions", shell]))? + "\n",
        )?;
    }
    let file = format!("kitbag-{version}-{target}.tar.gz");
    programs::run(command("tar").args(["-czf", &format!("../{file}"), "kitbag"]).current_dir(&staging))?;
    let checksum: String =
        Sha256::digest(fs::read(out.join(&file))?).iter().map(|byte| format!("{byte:02x}")).collect();
    fs::write(out.join(format!("{file}.sha256")), format!("{checksum}  {file}\n"))?;

    let pack = |package: &str, program: (&Path, &str), mut manifest: Value| -> Result<PathBuf> {
        let folder = with_documents(&staging.join("npm").join(package), &["bin"])?;
        fs::copy(program.0, folder.join("bin").join(program.1))?;
        (manifest["name"], manifest["version"], manifest["license"]) =
            (json!(package), json!(version), json!("MIT OR Apache-2.0"));
        fs::write(folder.join("package.json"), format!("{manifest:#}\n"))?;
        programs::read(npm().args(["pack", "--silent", "--pack-destination"]).arg(&out).current_dir(folder))?;
        Ok(out.join(format!("{package}-{version}.tgz")))
    };
    let platforms: serde_json::Map<_, _> = PLATFORMS
        .iter()
        .map(|(_, system, processor)| (format!("kitbag-{system}-{processor}"), json!(version)))
        .collect();
    let launcher = json!({
        "description": "One catalog of an agent's tools, granted by loadouts and run through one gate",
        "bin": { "kitbag": "bin/kitbag.js" },
        "engines": { "node": ">=18" },
        "optionalDependencies": platforms,
    });
    let mut native = json!({
        "description": format!("Kitbag's binary for {target}"),
        "os": [system],
        "cpu": [processor],
        "preferUnplugged": true,
    });
    if system == "linux" {
        native["libc"] = json!(["glibc"]);
    }
    let npm_packages = [
        pack("kitbag", (&programs::root().join("packaging/npm/kitbag.js"), "kitbag.js"), launcher)?,
        pack(&format!("kitbag-{system}-{processor}"), (&binary, &name), native)?,
    ];
    programs::remove_folder(&staging)?;
    println!("the archive, its checksum and the npm packages are in {}", out.display());
    Ok(Dist { archive: out.join(file), npm_packages })
}

/// Makes `folder` with the README, the licences and these folders in it.
fn with_documents(folder: &Path, inner: &[&str]) -> Result<PathBuf> {
    for name in inner {
        fs::create_dir_all(folder.join(name))?;
    }
    for name in DOCUMENTS {
        fs::copy(programs::root().join(name), folder.join(name))?;
    }
    Ok(folder.to_owned())
}
