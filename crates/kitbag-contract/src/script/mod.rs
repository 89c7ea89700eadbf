//! The contract of [`ScriptEngine`](kitbag_ports::script::ScriptEngine), and its fake.
//!
//! The suites need no harness: they take the engine itself, and give it JavaScript.

pub mod cases;
mod fake;
mod samples;

pub use fake::{FakeScript, FakeScriptEngine};

/// Tests a `ScriptEngine`.
#[macro_export]
macro_rules! script_engine_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(script, script_engine_contract, [
            nothing_runs_before_the_first_advance
            code_that_does_not_parse_fails_at_once
            answers_arrive_in_the_order_of_their_deliveries
            a_failed_request_can_be_caught
            a_failure_that_is_not_caught_keeps_its_code_and_its_line
            large_integers_keep_every_digit
            the_clock_and_random_numbers_depend_on_the_script_alone
            a_sleep_and_a_question_are_requests_and_a_delivery_sets_the_clock
        ], $($arguments)*);
    };
}

/// Tests a `ScriptEngine` that is given code which nobody has read.
#[macro_export]
macro_rules! confined_script_engine_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(script, confined_script_engine_contract, [
            a_script_cannot_catch_the_limit_on_its_memory
            a_script_that_computes_holds_up_no_other
        ], $($arguments)*);
    };
}
