//! Installs what `tests/peers` pins under `target/peers`, where `kitbag_testkit::peers` looks.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::needs::Supply;
use crate::programs::{self, ask, command, root};

const OLDEST_NODE: u32 = 22;
const GITEA: &str = "gitea=1.25.5";
const NPM_FILES: [&str; 2] = ["package.json", "package-lock.json"];

pub(crate) const EMBEDDER: &str = "sentence-transformers/all-MiniLM-L6-v2";
const MODEL_FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
/// Each model, with the files that it has besides [`MODEL_FILES`].
const MODELS: [(&str, &[&str]); 2] = [
    (EMBEDDER, &["1_Pooling/config.json", "sentence_bert_config.json"]),
    ("cross-encoder/ms-marco-MiniLM-L6-v2", &[]),
];

/// Prints Python's version if it is new enough and has `ensurepip`, which Debian ships separately, in python3-venv.
const PYTHON_PROBE: &str = "import sys, ensurepip; assert sys.version_info >= (3, 11); print(sys.version)";

pub(crate) fn node() -> Result<Supply> {
    npm_packages(&pinned(""), &installed("npm"))
}

/// The agents run in a network namespace of their own, so that nothing they send can leave loopback.
pub(crate) fn agents() -> Result<Supply> {
    if ask("unshare", &["--net", "--map-root-user", "ip", "link", "set", "lo", "up"]).is_none() {
        return Ok(Supply::Absent("`unshare --net --map-root-user` or `ip` does not work here"));
    }
    npm_packages(&pinned("agents"), &installed("agents"))
}

/// Installs in `folder` what the lock file in `source` pins.
fn npm_packages(source: &Path, folder: &Path) -> Result<Supply> {
    let _lock = lock()?;
    let Some(node) = find_node()? else {
        return Ok(Supply::Absent("neither Node 22 or newer nor micromamba is on PATH"));
    };
    let pins = NPM_FILES
        .map(|file| fs::read_to_string(source.join(file)))
        .into_iter()
        .collect::<Result<String, _>>()?;
    install_once(folder, &pins, || {
        for file in NPM_FILES {
            fs::copy(source.join(file), folder.join(file))?;
        }
        // npm runs on whichever node comes first.
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = node.parent().map(Path::to_owned).into_iter().chain(std::env::split_paths(&inherited));
        programs::run(
            programs::npm()
                .args(["ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"])
                .env("PATH", std::env::join_paths(path)?)
                .current_dir(folder),
        )
    })?;
    write_if_changed(&installed("node-path"), node.to_str().context("node's path is not UTF-8")?)?;
    Ok(Supply::Ready)
}

pub(crate) fn python() -> Result<Supply> {
    let _lock = lock()?;
    let probe = |python| Some((python, ask(python, &["-c", PYTHON_PROBE])?));
    let Some((python, version)) = ["python3", "python"].into_iter().find_map(probe) else {
        return Ok(Supply::Absent("Python 3.11 or newer, with its venv module, is not on PATH"));
    };
    let folder = installed("venv");
    let requirements = pinned("requirements.txt");
    // A virtual environment works only with its own interpreter, and only where it was made.
    let pins = format!("{version}\n{}\n{}", folder.display(), fs::read_to_string(&requirements)?);
    install_once(&folder, &pins, || {
        programs::run(command(python).args(["-m", "venv"]).arg(&folder))?;
        programs::run(
            command(programs::python_in(&folder))
                .args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--requirement"])
                .arg(&requirements),
        )
    })?;
    Ok(Supply::Ready)
}

/// conda-forge's package brings the git that Gitea runs.
pub(crate) fn gitea() -> Result<Supply> {
    let _lock = lock()?;
    let folder = installed("gitea");
    // A conda environment works only where it was made.
    let pins = format!("{GITEA}\n{}", folder.display());
    if !holds(&folder.join(".stamp"), &pins) && !programs::has_micromamba() {
        return Ok(Supply::Absent("micromamba, which fetches Gitea, is not on PATH"));
    }
    install_once(&folder, &pins, || programs::conda_install(GITEA, &folder))?;
    Ok(Supply::Ready)
}

pub(crate) fn models() -> Result<Supply> {
    let _lock = lock()?;
    if ask("curl", &["--version"]).is_none() {
        return Ok(Supply::Absent("curl is not on PATH"));
    }
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".to_owned());
    for (name, further) in MODELS {
        let (folder, files) = (model(name), [&MODEL_FILES, further].concat());
        install_once(&folder, &files.join("\n"), || {
            files.iter().try_for_each(|file| {
                programs::run(
                    command("curl")
                        .args(["--fail", "--location", "--silent", "--show-error", "--retry", "3"])
                        .args(["--create-dirs", "--output"])
                        .arg(folder.join(file))
                        .arg(format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'))),
                )
            })
        })?;
    }
    Ok(Supply::Ready)
}

pub(crate) fn model(name: &str) -> PathBuf {
    installed("models").join(name)
}

fn find_node() -> Result<Option<PathBuf>> {
    let prefix = installed("conda-node");
    let fetched = prefix.join(if cfg!(windows) { "node.exe" } else { "bin/node" });
    let found = recent_node(Path::new("node")).or_else(|| recent_node(&fetched));
    if found.is_some() || !programs::has_micromamba() {
        return Ok(found);
    }
    programs::conda_install(&format!("nodejs>={OLDEST_NODE}"), &prefix)?;
    recent_node(&fetched).context("the node from conda-forge does not run").map(Some)
}

/// The real executable behind `program`, if it is new enough. A version manager's shim would not
/// work in the bare environment that Kitbag gives a tool.
fn recent_node(program: &Path) -> Option<PathBuf> {
    let answer = ask(program, &["-p", "parseInt(process.versions.node) + ' ' + process.execPath"])?;
    let (major, path) = answer.split_once(' ')?;
    (major.parse::<u32>().ok()? >= OLDEST_NODE).then(|| path.into())
}

/// Fills `folder` afresh, unless an installation from the same `pins` ran to its end there.
pub(crate) fn install_once(folder: &Path, pins: &str, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let stamp = folder.join(".stamp");
    if holds(&stamp, pins) {
        return Ok(());
    }
    println!("installing {}", folder.display());
    programs::remove_folder(folder)?;
    fs::create_dir_all(folder)?;
    install()?;
    Ok(fs::write(stamp, pins)?)
}

/// Leaves the file alone if it already holds `text`, since tests in another terminal may be reading it.
fn write_if_changed(file: &Path, text: &str) -> Result<()> {
    if !holds(file, text) {
        fs::write(file, text)?;
    }
    Ok(())
}

fn holds(file: &Path, text: &str) -> bool {
    fs::read_to_string(file).is_ok_and(|held| held == text)
}

/// Keeps other installers out until the file is dropped.
fn lock() -> Result<File> {
    fs::create_dir_all(installed(""))?;
    let file = File::create(installed(".lock"))?;
    file.lock()?;
    Ok(file)
}

fn pinned(file: &str) -> PathBuf {
    root().join("tests/peers").join(file)
}

pub(crate) fn installed(path: &str) -> PathBuf {
    root().join("target/peers").join(path)
}
