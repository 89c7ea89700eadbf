//! Links against glibc 2.17, which is CentOS 7's, so that the binary runs on distributions older than the one that built it.

use std::{path::PathBuf, process::Command};

use anyhow::{Result, ensure};

use crate::{peers, programs};

/// A compiler from conda-forge, whose headers and libraries are those of the old glibc.
fn toolchain() -> Result<(PathBuf, String)> {
    let (folder, processor) = (peers::installed("old-linux"), std::env::consts::ARCH);
    let platform = if processor == "x86_64" { "linux-64" } else { "linux-aarch64" };
    let packages = format!("gcc_impl_{platform}=14 sysroot_{platform}=2.17");
    peers::install_once(&folder, &format!("{packages}\n{}", folder.display()), || {
        ensure!(
            programs::has_micromamba(),
            "micromamba, which fetches a compiler for older distributions, is not on PATH"
        );
        programs::conda_install(&packages, &folder)
    })?;
    Ok((folder, format!("{processor}-conda-linux-gnu")))
}

pub(super) fn link_for(build: &mut Command, target: &str) -> Result<()> {
    let ((folder, triple), target) = (toolchain()?, target.replace('-', "_"));
    let program = |name: &str| folder.join("bin").join(format!("{triple}-{name}"));
    // conda's compiler otherwise writes its own folder into the binary, as a place to load libraries from.
    let specs = programs::read(programs::command(program("gcc")).arg("-print-file-name=specs"))?;
    if let Ok(text) = std::fs::read_to_string(specs.trim()) {
        let own = format!("-rpath {}", folder.join("lib").display());
        if text.contains(&own) {
            // The file may be a link into conda's cache.
            std::fs::remove_file(specs.trim())?;
            std::fs::write(specs.trim(), text.replace(&own, ""))?;
        }
    }
    build.env(format!("CC_{target}"), program("gcc")).env(format!("AR_{target}"), program("ar"));
    build.env(format!("CARGO_TARGET_{}_LINKER", target.to_uppercase()), program("gcc"));
    Ok(())
}

/// The command prefix that runs a program with the old glibc in place of this machine's.
pub(crate) fn loader() -> Result<Vec<PathBuf>> {
    let (folder, triple) = toolchain()?;
    let glibc = folder.join(triple).join("sysroot/lib64");
    // This machine's libgcc needs this machine's glibc, so the toolchain's stands in for an old distribution's own.
    let libraries = format!("{}:{}", glibc.display(), folder.join("lib").display());
    Ok(vec![glibc.join("ld-2.17.so"), "--library-path".into(), libraries.into()])
}
