//! The contracts of [`ModelProvider`], its scripted fake, and a recorder of streams.
//!
//! Every model runs [`model_contract!`](crate::model_contract), and one more suite for each capability that
//! it declares. A suite fails on a model that does not declare what it tests.

pub mod cases;
mod fake;
mod recorder;

use std::sync::Arc;

pub use fake::{FakeModel, FakeModelHarness, Turn};
use kitbag_ports::{async_trait, model::ModelProvider};
pub use recorder::Recording;

/// What the model behind an adapter is to do with its requests.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cue {
    /// Write these pieces of text, report 11 tokens of input and 7 of output, and stop. To a request with
    /// a schema, they are the object's JSON. Embeddings and rankings are answered as the model sees fit.
    Say(Vec<String>),
    /// Call the tool of this name once with each of these inputs.
    Call(String, Vec<String>),
    /// Never finish. A stream first writes some text. A model in this process is simply given much work.
    Stall,
    /// Write some text, and then break off without saying why.
    BreakOff,
}

/// Makes models that follow a cue.
#[async_trait]
pub trait ModelHarness: Send + Sync + 'static {
    /// The model under test, which does what `cue` says with each request.
    async fn model(&self, cue: Cue) -> Arc<dyn ModelProvider>;

    /// Waits until the model has received a request. For a model in this process, it need not wait.
    async fn underway(&self) {}
}

/// Tests what every [`ModelProvider`] has to do, given a [`ModelHarness`].
#[macro_export]
macro_rules! model_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(model, model_contract, [
            the_id_and_the_capabilities_never_change
            what_is_not_declared_is_unsupported
            a_request_that_is_cancelled_already_fails_as_cancelled
            a_request_that_is_cancelled_underway_fails_as_cancelled
        ], $($arguments)*);
    };
}

/// Tests a model that declares text, given a [`ModelHarness`].
#[macro_export]
macro_rules! text_model_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(model, text_model_contract, [
            a_reply_has_its_text_finish_and_usage
            a_reply_that_breaks_off_is_an_error_worth_retrying
        ], $($arguments)*);
    };
}

/// Tests a model that declares streamed text, given a [`ModelHarness`].
#[macro_export]
macro_rules! text_stream_model_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(model, text_stream_model_contract, [
            a_stream_ends_with_one_finish_that_sums_it_up
            a_stream_that_breaks_off_finishes_as_an_error
            a_stream_that_is_cancelled_finishes_as_cancelled
        ], $($arguments)*);
    };
}

/// Tests a model that declares objects, given a [`ModelHarness`].
#[macro_export]
macro_rules! object_model_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(model, object_model_contract, [
            an_object_is_given_only_if_it_fits_its_schema
        ], $($arguments)*);
    };
}

/// Tests a model that declares streamed objects, given a [`ModelHarness`].
#[macro_export]
macro_rules! object_stream_model_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(model, object_stream_model_contract, [
            a_streamed_object_is_given_only_if_it_fits_its_schema
        ], $($arguments)*);
    };
}

/// Tests a model that declares tool calls, given a [`ModelHarness`].
#[macro_export]
macro_rules! tool_model_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(model, tool_model_contract, [
            parallel_calls_arrive_whole_and_in_order
        ], $($arguments)*);
    };
}

/// Tests a model that declares embeddings, given a [`ModelHarness`].
#[macro_export]
macro_rules! embedding_model_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(model, embedding_model_contract, [
            there_is_one_embedding_for_each_input_in_order
            no_input_gives_no_embedding
        ], $($arguments)*);
    };
}

/// Tests a model that declares reranking, given a [`ModelHarness`].
#[macro_export]
macro_rules! rerank_model_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(model, rerank_model_contract, [
            a_ranking_descends_and_names_each_document_once
            a_limit_keeps_the_best_documents
        ], $($arguments)*);
    };
}
