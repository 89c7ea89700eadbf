//! The ledger and the budgets.

use std::sync::Arc;

use futures_util::{StreamExt, future::join_all};
use kitbag_agent::{Bounds, Budget, Cost, Meter, Price};
use kitbag_contract::model::{FakeModel, Turn};
use kitbag_core::ErrorCode;
use kitbag_ports::model::{GenerateRequest, Tokens, Usage};

use crate::rig::*;

/// A dollar for a token of input, and two for one of output.
fn price() -> Option<Price> {
    Some(Price::new("1000000".parse().unwrap(), "2000000".parse().unwrap()))
}

fn meter(rig: &Rig) -> Meter {
    Meter::new(&rig.toolbox, "team".parse().unwrap())
}

#[tokio::test(start_paused = true)]
async fn each_request_whole_or_streamed_is_one_ledger_row_with_the_usage_that_was_reported() {
    let turns = [Turn::text("a"), Turn::text("b").and_text("c"), Turn::text("d").using(Usage::Unreported)];
    let (rig, hello) = (Rig::new(), || GenerateRequest::prompt("Hello"));
    let model = meter(&rig).wrap(Arc::new(FakeModel::new(turns)), price());
    model.generate(hello()).await.unwrap();
    model.stream(hello()).await.unwrap().count().await;
    let account = meter(&rig).account().await.unwrap();
    assert_eq!((account.requests, account.tokens, account.cost.to_string()), (2, 36, "$50.00".to_owned()));

    model.generate(hello()).await.unwrap();
    let rows: Vec<_> = meter(&rig).ledger().await.unwrap().iter().map(|row| (row.tokens, row.cost)).collect();
    let known = (Some(Tokens::new(11, 7)), "25".parse().ok());
    assert_eq!(rows, [known, known, (None, None)]);
    assert!(meter(&rig).account().await.unwrap().tokens > 36);
}

#[tokio::test(start_paused = true)]
async fn requests_in_flight_count_for_every_meter_of_the_account() {
    let (rig, fake) = (Rig::new(), FakeModel::answering(|_| Turn::text("a")));
    let mut budget = Budget::default();
    budget.tokens = Some(2000);
    meter(&rig).limit(budget).await.unwrap();
    let begin =
        async || meter(&rig).wrap(Arc::new(fake.clone()), None).stream(GenerateRequest::prompt("Hi")).await;
    let (begun, refused): (Vec<_>, Vec<_>) =
        join_all((0..6).map(|_| begin())).await.into_iter().partition(Result::is_ok);
    assert_eq!((begun.len(), fake.requests().len()), (2, 2));
    assert!(refused.into_iter().all(|outcome| outcome.err().unwrap().code() == ErrorCode::OverBudget));

    join_all(begun.into_iter().flatten().map(StreamExt::count)).await;
    assert_eq!(meter(&rig).account().await.unwrap().tokens, 36);
    assert!(begin().await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_budget_stops_a_session_until_it_is_raised() {
    let (rig, model) = (Rig::new(), FakeModel::answering(|_| Turn::call("shop_pay", "{}")));
    let (agent, mut task, mut more) = (rig.agent(&model).with_price(price()), task(), Bounds::default());
    (task.bounds.budget.cost, more.budget.cost) = ("30".parse().ok(), "75".parse().ok());
    let session = agent.run(task).await.unwrap();
    assert_eq!(
        (failure(&resume(&agent, &session).await), model.requests().len()),
        (ErrorCode::OverBudget, 2)
    );
    agent.resume(&session.id, None, more).await.unwrap();
    assert_eq!(rig.sessions.meter(&session.id).ledger().await.unwrap().len(), 3);
}

#[test]
fn money_is_exact() {
    for (text, shown) in [("2", "$2.00"), ("$.5", "$0.50"), ("0.000000001", "$0.000000001")] {
        assert_eq!(text.parse::<Cost>().unwrap().to_string(), shown);
    }
    for text in ["", ".", "-1", "+1", "1e3", "1,5", "0.0000000001", "99999999999999999999"] {
        assert!(text.parse::<Cost>().is_err(), "{text}");
    }
    let (mut price, mut tokens) = (price().unwrap(), Tokens::new(10, 1));
    (price.cache_read, tokens.cache_read) = (Cost(0), 6);
    assert_eq!(price.of(tokens).to_string(), "$6.00");
}
