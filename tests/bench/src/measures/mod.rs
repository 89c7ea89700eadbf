//! The measures, each of which gives some rows of the table.

mod command;
mod growth;
mod import;
mod input;
mod journal;
mod keyed;
mod neighbour;
mod requests;
mod script;
mod search;
mod sharing;
mod startup;
mod waking;

use anyhow::Result;

use crate::{options::Options, report::Row};

pub(crate) struct Measure {
    pub(crate) name: &'static str,
    pub(crate) run: fn(&Options) -> Result<Vec<Row>>,
}

pub(crate) static ALL: [Measure; 19] = [
    Measure { name: "echo-http", run: requests::echo_http },
    Measure { name: "echo-32", run: requests::crowd },
    Measure { name: "echo-stdio", run: requests::echo_stdio },
    Measure { name: "list", run: requests::list },
    Measure { name: "large", run: requests::large },
    Measure { name: "mixed", run: requests::mixed },
    Measure { name: "journal", run: journal::journal },
    Measure { name: "keyed", run: keyed::keyed },
    Measure { name: "script", run: script::script },
    Measure { name: "waking", run: waking::waking },
    Measure { name: "neighbour", run: neighbour::neighbour },
    Measure { name: "input", run: input::input },
    Measure { name: "start", run: startup::start },
    Measure { name: "idle", run: startup::idle },
    Measure { name: "call", run: command::call },
    Measure { name: "sharing", run: sharing::sharing },
    Measure { name: "search", run: search::search },
    Measure { name: "growth", run: growth::growth },
    Measure { name: "import", run: import::import },
];
