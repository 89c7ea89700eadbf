//! Every fake passes its suites, and every suite catches broken adapters.

#![allow(clippy::unwrap_used)]

/// Makes a test for each flaw. Each entry is `test_name: Flaw => case, how;`, where `case` is the suite's case that
/// catches the flaw, and `how` is [`breaks`] or [`hangs`].
macro_rules! catches {
    ($port:ident, $harness:path; $($test:ident: $flaw:ident => $case:ident, $how:ident;)*) => {$(
        #[test]
        fn $test() {
            crate::$how(|| kitbag_contract::$port::cases::$case($harness(Flaw::$flaw)));
            // Without the flaw the case passes, so it is the flaw that was caught.
            let sound = || kitbag_contract::$port::cases::$case($harness(Flaw::None));
            assert_eq!(kitbag_contract::run_case(kitbag_contract::DEADLINE, sound), Ok(()));
        }
    )*};
}

mod authorizer;
mod broken_callers;
mod broken_credentials;
mod broken_drivers;
mod broken_loggers;
mod broken_observers;
mod broken_script_engines;
mod broken_stores;
mod fakes;
mod models;

use std::time::Duration;

use kitbag_contract::{DEADLINE, Failure, run_case};

fn breaks<F: Future<Output = ()>>(case: impl FnOnce() -> F + Send + 'static) {
    let outcome = run_case(DEADLINE, case);
    assert!(matches!(outcome, Err(Failure::Broken(_))), "{outcome:?}");
}

fn hangs<F: Future<Output = ()>>(case: impl FnOnce() -> F + Send + 'static) {
    let deadline = Duration::from_millis(300);
    assert_eq!(run_case(deadline, case), Err(Failure::Hung(deadline)));
}

#[test]
fn every_case_is_run_by_a_macro() {
    for (cases, macros) in [
        (include_str!("../../src/authorizer/cases.rs"), include_str!("../../src/authorizer/mod.rs")),
        (include_str!("../../src/caller/cases.rs"), include_str!("../../src/caller/mod.rs")),
        (include_str!("../../src/credentials/cases.rs"), include_str!("../../src/credentials/mod.rs")),
        (include_str!("../../src/driver/cases.rs"), include_str!("../../src/driver/mod.rs")),
        (include_str!("../../src/identity/cases.rs"), include_str!("../../src/identity/mod.rs")),
        (include_str!("../../src/logger/cases.rs"), include_str!("../../src/logger/mod.rs")),
        (include_str!("../../src/model/cases.rs"), include_str!("../../src/model/mod.rs")),
        (include_str!("../../src/observer/cases.rs"), include_str!("../../src/observer/mod.rs")),
        (include_str!("../../src/script/cases.rs"), include_str!("../../src/script/mod.rs")),
        (include_str!("../../src/store/journals.rs"), include_str!("../../src/store/mod.rs")),
        (include_str!("../../src/store/wake_ups.rs"), include_str!("../../src/store/mod.rs")),
        (include_str!("../../src/store/sessions.rs"), include_str!("../../src/store/mod.rs")),
        (include_str!("../../src/store/catalog.rs"), include_str!("../../src/store/mod.rs")),
        (include_str!("../../src/store/records.rs"), include_str!("../../src/store/mod.rs")),
    ] {
        let names = cases.split("pub async fn ").skip(1).map(|rest| rest.split_once('(').unwrap().0);
        let names: Vec<_> = names.collect();
        assert!(!names.is_empty());
        for name in names {
            assert!(macros.lines().any(|line| line.trim() == name), "no macro runs `{name}`");
        }
    }
}
