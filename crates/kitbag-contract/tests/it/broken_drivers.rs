//! Drivers with one flaw each, and the cases that catch them.

use std::sync::Arc;

use kitbag_contract::{FakeDriver, FakeDriverHarness, async_trait};
use kitbag_core::{Error, ErrorCode, Result, Source, ToolResult};
use kitbag_ports::{Call, Discovery, Launch, RunningTool, ToolDriver, ToolEvent, Unattended};
use tokio::sync::Mutex;

catches! { driver, harness;
    catches_a_driver_that_claims_every_source: ClaimsAll => handles_its_own_tools, breaks;
    catches_a_driver_that_retries: Retries => a_call_that_died_is_neither_repeated_nor_called_unsent, breaks;
    catches_a_driver_that_calls_a_lost_call_unsent: ClaimsUnsent => stopping_fails_calls_in_flight, breaks;
    catches_a_driver_that_raises_failures: RaisesFailures => a_failure_of_the_tool_is_a_result, breaks;
    catches_a_driver_that_expands_text: Expands => text_reaches_the_tool_and_returns_unchanged, breaks;
    catches_a_driver_that_queues_calls: Queues => a_hanging_call_blocks_no_other, hangs;
    catches_a_driver_that_never_cancels: Detaches => dropping_a_call_cancels_it, hangs;
    catches_a_driver_that_never_stops: IgnoresStop => calls_after_a_stop_are_not_sent, breaks;
    catches_a_driver_that_reports_a_stop: ReportsStop => stopping_twice_is_harmless_and_silent, breaks;
    catches_a_driver_that_hides_a_death: HidesDeath => a_death_is_reported_once, hangs;
    catches_a_driver_that_drops_progress: DropsProgress => progress_arrives_in_order_before_the_result, breaks;
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    ClaimsAll,
    Retries,
    ClaimsUnsent,
    RaisesFailures,
    Expands,
    Queues,
    Detaches,
    IgnoresStop,
    ReportsStop,
    HidesDeath,
    DropsProgress,
}

fn harness(flaw: Flaw) -> FakeDriverHarness {
    FakeDriverHarness::wrapping(|fake| Broken { flaw, fake })
}

#[derive(Clone)]
struct Broken {
    flaw: Flaw,
    fake: FakeDriver,
}

struct BrokenTool {
    driver: Broken,
    launch: Launch,
    inner: Arc<dyn RunningTool>,
    turn: Mutex<()>,
}

#[async_trait]
impl ToolDriver for Broken {
    fn handles(&self, source: &Source) -> bool {
        self.flaw == Flaw::ClaimsAll || self.fake.handles(source)
    }

    async fn start(&self, mut launch: Launch) -> Result<Arc<dyn RunningTool>> {
        if self.flaw == Flaw::HidesDeath {
            launch.events = Arc::new(|_| {});
        }
        let inner = self.fake.start(launch.clone()).await?;
        Ok(Arc::new(BrokenTool { driver: self.clone(), launch, inner, turn: Mutex::new(()) }))
    }
}

#[async_trait]
impl RunningTool for BrokenTool {
    async fn discover(&self) -> Result<Discovery> {
        self.inner.discover().await
    }

    async fn call(&self, mut call: Call) -> Result<ToolResult> {
        let inner = self.inner.clone();
        match self.driver.flaw {
            Flaw::Retries => match inner.call(call.clone()).await {
                Err(_) => self.driver.fake.start(self.launch.clone()).await?.call(call).await,
                answered => answered,
            },
            Flaw::ClaimsUnsent => inner.call(call).await.map_err(|error| error.with_code(ErrorCode::NotSent)),
            Flaw::RaisesFailures => match inner.call(call).await? {
                result if result.is_error() => Err(Error::new(ErrorCode::Upstream, result.joined_text())),
                result => Ok(result),
            },
            Flaw::Expands => {
                Ok(ToolResult::text(&inner.call(call).await?.joined_text().replace("$HOME", "/")))
            }
            Flaw::Queues => {
                let _turn = self.turn.lock().await;
                inner.call(call).await
            }
            Flaw::Detaches => tokio::spawn(async move { inner.call(call).await }).await.unwrap(),
            Flaw::DropsProgress => {
                call.caller = Arc::new(Unattended);
                inner.call(call).await
            }
            _ => inner.call(call).await,
        }
    }

    fn is_running(&self) -> bool {
        self.inner.is_running()
    }

    async fn stop(&self) {
        if self.driver.flaw != Flaw::IgnoresStop {
            self.inner.stop().await;
        }
        if self.driver.flaw == Flaw::ReportsStop {
            self.launch.events.report(ToolEvent::Ended(Error::new(ErrorCode::Upstream, "it ended")));
        }
    }
}
