//! `cargo xtask bench`: builds Kitbag and the benchmark, installs the peers under `target/bench`, and runs it.
//!
//! Stdout is the benchmark's alone.

use std::env::consts::EXE_SUFFIX;
use std::path::Path;

use anyhow::{Context, Result};

use crate::programs::{self, ask, cargo, command, root};

const MCP_PROXY: &str = "0.6.0";
const FASTMCP: &str = "4.2.10";

pub(crate) fn run(args: &[&str]) -> Result<()> {
    let has = |flags: &[&str]| args.iter().any(|arg| flags.contains(arg));
    let wanted = |peer| {
        !has(&["--without-peers", "--hold", "--help", "-h"])
            && !args.windows(2).any(|two| two == ["--without", peer])
    };
    // The two are built separately, since in one build the benchmark's features would reach the binary.
    programs::run(&mut cargo("build --locked --release --target-dir target -p kitbag-bench"))?;
    if !has(&["--kitbag", "--help", "-h"]) {
        programs::run(&mut cargo("build --locked --release --target-dir target -p kitbag-cli"))?;
    }
    let folder = root().join("target/bench");
    if wanted("mcp-proxy") {
        install_mcp_proxy(&folder)
            .context("cannot install mcp-proxy; `--without mcp-proxy` leaves it out")?;
    }
    if wanted("fastmcp") {
        install_fastmcp(&folder).context("cannot install FastMCP; `--without fastmcp` leaves it out")?;
    }
    let bench = root().join(format!("target/release/kitbag-bench{EXE_SUFFIX}"));
    programs::run(command(bench).args(args).current_dir(std::env::current_dir()?))
}

/// Installs mcp-proxy without its default features. They add exporters and use memory, and the benchmark needs none of them.
fn install_mcp_proxy(folder: &Path) -> Result<()> {
    let prefix = folder.join("mcp-proxy");
    let installed = std::fs::read_to_string(prefix.join(".crates.toml")).unwrap_or_default();
    if installed.contains(&format!("\"mcp-proxy {MCP_PROXY} ")) {
        return Ok(());
    }
    programs::run(
        cargo("install mcp-proxy --locked --no-default-features --features protocol-2026-07-28")
            .args(["--version", MCP_PROXY, "--root"])
            .arg(prefix)
            .arg("--target-dir")
            .arg(folder.join("mcp-proxy-build")),
    )
}

fn install_fastmcp(folder: &Path) -> Result<()> {
    let venv = folder.join("fastmcp");
    let python = programs::python_in(&venv);
    let installed =
        ask(&python, &["-c", "from importlib.metadata import version; print(version('fastmcp'))"]);
    if installed.as_deref() == Some(FASTMCP) {
        return Ok(());
    }
    eprintln!("installing FastMCP {FASTMCP} into {}", venv.display());
    programs::run(
        command(if cfg!(windows) { "python" } else { "python3" }).args(["-m", "venv", "--clear"]).arg(&venv),
    )?;
    programs::run(
        command(python)
            .args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"])
            .arg(format!("fastmcp=={FASTMCP}"))
            .stdout(std::io::stderr()),
    )
}
