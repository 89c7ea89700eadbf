//! Opens a page in the user's browser. Unlike a tool, the browser outlives Kitbag.

use std::process::{Command, Stdio};

/// Opens an `http` or `https` URL with `BROWSER`, or else the system's opener. Returns whether the opener started.
pub fn open_browser(url: &str) -> bool {
    if !url.starts_with("https://") && !url.starts_with("http://") {
        return false;
    }
    let chosen = std::env::var("BROWSER").ok().filter(|browser| !browser.trim().is_empty());
    let words: Vec<&str> = match &chosen {
        Some(browser) if std::path::Path::new(browser).is_file() => vec![browser],
        Some(browser) => browser.split_whitespace().filter(|word| *word != "%s").collect(),
        None if cfg!(windows) => vec!["rundll32", "url.dll,FileProtocolHandler"],
        None if cfg!(target_os = "macos") => vec!["open"],
        None => vec!["xdg-open"],
    };
    let Some((program, args)) = words.split_first() else { return false };
    let mut command = Command::new(program);
    command.args(args).arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"KITBAG_")) {
        command.env_remove(name);
    }
    crate::group::restore_open_files_limit(&mut command);
    // The thread reaps the opener, so that a long-lived host keeps no zombie.
    command.spawn().map(|mut child| std::thread::spawn(move || child.wait())).is_ok()
}
