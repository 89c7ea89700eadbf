//! Agents' configs. An input is a config, a NUL, and the content of any file that it names.

#![no_main]

use std::path::Path;

use kitbag_core::Limits;
use kitbag_import::clients::{Origin, Surroundings, read_config};

struct Machine<'a>(&'a [u8]);

impl Surroundings for Machine<'_> {
    fn variable(&self, name: &str) -> Option<&str> {
        name.len().is_multiple_of(2).then_some("välue {x}")
    }

    fn home(&self) -> &Path {
        Path::new("/home/u")
    }

    fn working(&self) -> &Path {
        Path::new("/project")
    }

    fn is_file(&self, _: &Path) -> bool {
        !self.0.is_empty()
    }

    fn read(&self, path: &Path) -> Option<Vec<u8>> {
        self.is_file(path).then(|| self.0.to_vec())
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (config, file) = kitbag_fuzz::halves(bytes);
    let Ok(config) = read_config(config, &Origin::default(), &Machine(file), &Limits::default()) else {
        return;
    };
    for server in config.servers {
        let text = serde_json::to_string(&server.source).unwrap();
        serde_json::from_str::<kitbag_core::Source>(&text).unwrap_or_else(|error| panic!("{error}: {text}"));
    }
});
