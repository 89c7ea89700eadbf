//! Finds a program's own code, which it has to read even where it may read nothing else.

use std::path::{Path, PathBuf};

use kitbag_core::Process;

/// The parts of an installation, beside its `bin`. Not all of it, since that folder can be a home.
const RUNTIME: [&str; 5] = ["bin", "lib", "pyvenv.cfg", "ssl/openssl.cnf", "ssl/cert.pem"];
const SCRIPTS: &[&str] = &["js", "mjs", "cjs", "ts", "py", "rb", "php", "pl", "sh", "jar"];

/// The script that `process` names, and the runtime and packages that are installed around that and around `file`.
pub(crate) fn of(file: &Path, process: &Process) -> Vec<PathBuf> {
    let is_script =
        |path: &PathBuf| path.extension().is_some_and(|it| SCRIPTS.iter().any(|known| it == *known));
    let paths = process.args.iter().map(PathBuf::from);
    let script = paths.filter(|path| path.is_absolute()).find(is_script);
    // The Python of a virtual environment is a link to the one that made it.
    let files = [file.to_owned(), file.with_file_name("python")].into_iter().chain(script.clone());
    let files = files.flat_map(|file| file.canonicalize().map(|real| [real, file])).flatten();
    files.flat_map(|file| installed_around(&file)).chain(script).filter(|path| path.exists()).collect()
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
