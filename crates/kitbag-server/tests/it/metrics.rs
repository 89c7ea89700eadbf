//! The metrics run the observer's suite.

use std::sync::Arc;

use futures_util::FutureExt;
use kitbag_contract::ObserverHarness;
use kitbag_ports::{CallObserver, CallOutcome};
use kitbag_server::Metrics;

kitbag_contract::call_observer_contract!(Scraped::default());

#[derive(Default)]
struct Scraped(Arc<Metrics>);

impl ObserverHarness for Scraped {
    fn observer(&self) -> Arc<dyn CallObserver> {
        self.0.clone()
    }

    fn reported(&self) -> Vec<(String, CallOutcome)> {
        let text = self.0.render(&[]).now_or_never().unwrap();
        let calls = |line: &str| {
            let parts: Vec<_> = line.split('"').collect();
            let call = (parts[1].to_owned(), serde_json::from_value(parts[5].into()).unwrap());
            vec![call; line.rsplit(' ').next().unwrap().parse().unwrap()]
        };
        text.lines().filter(|line| line.starts_with("kitbag_calls_total{")).flat_map(calls).collect()
    }
}
