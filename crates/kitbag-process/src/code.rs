//! Finds a program's own code, which its sandbox must let it read even if the rest of the disk is closed to it.

use std::path::{Path, PathBuf};

use kitbag_core::Process;

/// What a runtime needs under its installation prefix. The whole prefix is not granted, since it can be a home folder.
const RUNTIME: [&str; 5] = ["bin", "lib", "pyvenv.cfg", "ssl/openssl.cnf", "ssl/cert.pem"];
const SCRIPTS: &[&str] = &["js", "mjs", "cjs", "ts", "py", "rb", "php", "pl", "sh", "jar"];

/// The script in the arguments of `process`, and the runtimes and packages installed around that script and around the
/// executable `file`.
pub(crate) fn of(file: &Path, process: &Process) -> Vec<PathBuf> {
    let is_script =
        |path: &PathBuf| path.extension().is_some_and(|it| SCRIPTS.iter().any(|known| it == *known));
    let paths = process.args.iter().map(PathBuf::from);
    let script = paths.filter(|path| path.is_absolute()).find(is_script);
    // In a virtual environment, `python` is a link to the installation that created the environment.
    let starts = [file.to_owned(), file.with_file_name("python")].into_iter().chain(script.clone());
    let mut paths = Vec::new();
    for start in starts {
        if let Ok(real) = start.canonicalize() {
            paths.extend(installed_around(&real));
            paths.extend(installed_around(&start));
        }
    }
    paths.extend(script);
    paths.retain(|path| path.exists());
    paths
}

fn installed_around(file: &Path) -> Vec<PathBuf> {
    let prefix = file.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
    let runtime = prefix.into_iter().flat_map(|prefix| RUNTIME.map(|it| prefix.join(it)));
    let packages = file
        .ancestors()
        .skip(1)
        .flat_map(|folder| ["node_modules", "package.json"].map(|it| folder.join(it)));
    runtime.chain(packages).collect()
}
