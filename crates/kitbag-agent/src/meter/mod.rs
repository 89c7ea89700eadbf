//! Counts what models use, with one ledger row for each request, and refuses requests once a budget is spent.
//!
//! A request is charged an estimate before it is sent, which is corrected when the provider reports its usage. So
//! requests in flight in any process count, and so does a request whose process died.

mod metered;

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, JsonText, OwnerId, Result, SessionId};
use kitbag_engine::Toolbox;
pub use kitbag_ports::model::{Cost, Price};
use kitbag_ports::{
    Record, Scan, Shelf, StateStore, Timestamp, Write,
    model::{FinishReason, ModelProvider, Tokens},
};
use serde::{Deserialize, Serialize};

const ACCOUNTS: Shelf = Shelf("accounts");
/// Rows under `<account>/<number>`.
const LEDGER: Shelf = Shelf("ledger");

/// What an account may use. The request that crosses a limit still runs, and the next is refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Budget {
    /// Tokens, of input and output together.
    pub tokens: Option<u64>,
    /// Money. It needs a model with a price.
    pub cost: Option<Cost>,
}

/// The totals of a ledger. A request whose usage is not known counts with its estimate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Account {
    /// The account's limits.
    pub budget: Budget,
    /// The number of requests, which is the number of ledger rows.
    pub requests: u64,
    /// The tokens that count against the budget.
    pub tokens: u64,
    /// The cost that counts against the budget.
    pub cost: Cost,
}

/// One request to a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LedgerRow {
    /// When it was made.
    pub time: Timestamp,
    /// The model's id.
    pub model: String,
    /// How the request ended. This is `None` while it is in flight, and stays so if its process died.
    pub finish: Option<FinishReason>,
    /// What it used, if that is known.
    pub tokens: Option<Tokens>,
    /// What it cost, if its tokens and the model's price are known.
    pub cost: Option<Cost>,
}

/// One account's ledger and budget.
#[derive(Clone)]
pub struct Meter {
    store: Arc<dyn StateStore>,
    owner: OwnerId,
    account: SessionId,
}

/// A request that has been charged its estimate.
struct Charge {
    key: String,
    row: LedgerRow,
    estimate: Tokens,
    price: Option<Price>,
}

impl Meter {
    /// The meter of an account. A session's account is named by the session's id, and any other name opens a new
    /// account.
    pub fn new(toolbox: &Toolbox, account: SessionId) -> Self {
        Self { store: toolbox.store().clone(), owner: toolbox.owner().clone(), account }
    }

    /// Wraps `model` so that this meter counts its requests. Wrap a model only once, or they count twice.
    pub fn wrap(&self, model: Arc<dyn ModelProvider>, price: Option<Price>) -> Arc<dyn ModelProvider> {
        Arc::new(metered::Metered { meter: self.clone(), model, price })
    }

    /// The sums so far.
    pub async fn account(&self) -> Result<Account> {
        Ok(self.read().await?.0)
    }

    /// The rows, oldest first.
    pub async fn ledger(&self) -> Result<Vec<LedgerRow>> {
        self.rows().await?.iter().map(|(_, text)| LedgerRow::decode(text)).collect()
    }

    /// Sets the limits that `budget` specifies, and leaves the others unchanged.
    pub async fn limit(&self, budget: Budget) -> Result<()> {
        if budget == Budget::default() {
            return Ok(());
        }
        self.change(|account| {
            account.budget.tokens = budget.tokens.or(account.budget.tokens);
            account.budget.cost = budget.cost.or(account.budget.cost);
            Ok(None)
        })
        .await
        .map(drop)
    }

    pub(crate) async fn delete(&self) -> Result<()> {
        let rows = self.rows().await?.into_iter().map(|(key, _)| (LEDGER, key));
        let records = rows.chain([(ACCOUNTS, self.account.to_string())]);
        let writes = records.map(|(shelf, key)| Write::Set { shelf, key, value: None });
        self.store.write(&self.owner, writes.collect()).await
    }

    async fn rows(&self) -> Result<Vec<(String, JsonText)>> {
        self.store.records(&self.owner, LEDGER, &Scan::of(format!("{}/", self.account))).await
    }

    async fn read(&self) -> Result<(Account, Option<JsonText>)> {
        let text = self.store.record(&self.owner, ACCOUNTS, self.account.as_str()).await?;
        Ok((text.as_ref().map(Account::decode).transpose()?.unwrap_or_default(), text))
    }

    /// Applies `edit` to the account, in one commit with the write that `edit` returns. Retries on a conflict.
    async fn change(&self, edit: impl Fn(&mut Account) -> Result<Option<Write>>) -> Result<Account> {
        loop {
            let (mut account, expected) = self.read().await?;
            let mut writes = Vec::from_iter(edit(&mut account)?);
            let (key, value) = (self.account.to_string(), Some(account.encode()?));
            writes.push(Write::Swap { shelf: ACCOUNTS, key, expected, value });
            match self.store.write(&self.owner, writes).await {
                Err(error) if error.code() == ErrorCode::Conflict => {}
                written => return written.map(|()| account),
            }
        }
    }

    fn key(&self, number: u64) -> String {
        format!("{}/{number:020}", self.account)
    }

    async fn charge(&self, model: &str, estimate: Tokens, price: Option<Price>) -> Result<Charge> {
        let row = LedgerRow {
            time: Timestamp::now(),
            model: model.to_owned(),
            finish: None,
            tokens: None,
            cost: None,
        };
        let charged = self.change(|account| {
            account.admit(model, price.is_some())?;
            account.requests += 1;
            account.correct(Tokens::default(), estimate, price);
            Ok(Some(Write::Set {
                shelf: LEDGER,
                key: self.key(account.requests),
                value: Some(row.encode()?),
            }))
        });
        Ok(Charge { key: self.key(charged.await?.requests), row, estimate, price })
    }

    async fn settle(&self, charge: Charge, finish: FinishReason, tokens: Option<Tokens>) -> Result<()> {
        let Charge { key, row, estimate, price } = charge;
        let cost = price.zip(tokens).map(|(price, tokens)| price.of(tokens));
        let value = Some(LedgerRow { finish: Some(finish), tokens, cost, ..row }.encode()?);
        let settled = self.change(|account| {
            account.correct(estimate, tokens.unwrap_or(estimate), price);
            Ok(Some(Write::Set { shelf: LEDGER, key: key.clone(), value: value.clone() }))
        });
        settled.await.map(drop)
    }
}

pub(crate) fn unpriced(model: &str) -> Error {
    Error::new(ErrorCode::Usage, format!("there is a budget of cost, and `{model}` has no price"))
        .with_hint("give the model its price, or use a budget of tokens")
}

impl Account {
    fn admit(&self, model: &str, is_priced: bool) -> Result<()> {
        let spent = |what: String| {
            Error::new(ErrorCode::OverBudget, format!("the budget of {what} is spent"))
                .with_hint("raise the budget to go on")
        };
        match self.budget {
            Budget { tokens: Some(most), .. } if self.tokens >= most => Err(spent(format!("{most} tokens"))),
            Budget { cost: Some(_), .. } if !is_priced => Err(unpriced(model)),
            Budget { cost: Some(most), .. } if self.cost >= most => Err(spent(most.to_string())),
            _ => Ok(()),
        }
    }

    /// Counts `used` in place of `counted`.
    fn correct(&mut self, counted: Tokens, used: Tokens, price: Option<Price>) {
        self.tokens = self.tokens.saturating_sub(counted.total()).saturating_add(used.total());
        if let Some(price) = price {
            self.cost.0 = self.cost.0.saturating_sub(price.of(counted).0).saturating_add(price.of(used).0);
        }
    }
}
