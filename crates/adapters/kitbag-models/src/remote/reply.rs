//! Asks for a reply, whole or as a stream, in any dialect.

use futures_util::stream;
use kitbag_net::{Request, Response, SseParser};
use kitbag_ports::model::{
    Cancellation, Finish, FinishReason, GenerateRequest, ModelResult, Reply, ReplyStream, StreamEvent,
};

use super::{Draft, Service, failure, output_schema::OutputSchema};

/// How one API encodes a request and its reply. Each value of the type parses one reply.
pub(crate) trait Dialect: Default + Send + 'static {
    fn request(service: &Service, request: &GenerateRequest, is_streamed: bool) -> ModelResult<Request>;

    /// Takes a reply that came in one piece.
    fn whole(&mut self, body: &[u8], draft: &mut Draft) -> ModelResult<()>;

    /// Takes the data of one event.
    fn event(&mut self, data: &[u8], draft: &mut Draft) -> ModelResult<Progress>;
}

/// Whether a stream has more to say.
#[derive(PartialEq, Eq)]
pub(crate) enum Progress {
    Open,
    Done,
}

impl Service {
    pub(crate) async fn generate<D: Dialect>(&self, request: GenerateRequest) -> ModelResult<Reply> {
        let mut reader = self.begin::<D>(request, false).await?;
        loop {
            match reader.advance().await? {
                Progress::Open => reader.draft.events.clear(),
                Progress::Done => return reader.finish().map(|finish| reader.end(finish)),
            }
        }
    }

    pub(crate) async fn stream<D: Dialect>(&self, request: GenerateRequest) -> ModelResult<ReplyStream> {
        let reader = self.begin::<D>(request, true).await?;
        Ok(Box::pin(stream::unfold(reader, |mut reader| async {
            let event = reader.next_event().await?;
            Some((event, reader))
        })))
    }

    async fn begin<D: Dialect>(
        &self,
        request: GenerateRequest,
        is_streamed: bool,
    ) -> ModelResult<ReplyReader<D>> {
        let output_schema =
            request.schema.as_ref().map(|schema| OutputSchema::compile(schema, self.limits)).transpose()?;
        let outgoing = D::request(self, &request, is_streamed)?;
        let response =
            request.cancellation.guard(self.send(outgoing)).await.map_err(|it| self.for_caller(it))?;
        Ok(ReplyReader {
            service: self.clone(),
            cancellation: request.cancellation,
            output_schema,
            // Some servers stream when they are not asked to, and some never do.
            parser: (response.media_type() == "text/event-stream")
                .then(|| SseParser::new(self.limits.message_bytes)),
            response: Some(response),
            dialect: D::default(),
            draft: Draft::from_host(self.host()),
        })
    }
}

struct ReplyReader<D> {
    service: Service,
    cancellation: Cancellation,
    output_schema: Option<OutputSchema>,
    parser: Option<SseParser>,
    /// Dropped when the reply ends, which closes the connection.
    response: Option<Response>,
    dialect: D,
    draft: Draft,
}

impl<D: Dialect> ReplyReader<D> {
    async fn next_event(&mut self) -> Option<StreamEvent> {
        while self.draft.events.is_empty() && self.response.is_some() {
            let finish = match self.advance().await {
                Ok(Progress::Open) => continue,
                Ok(Progress::Done) => self.finish(),
                Err(failure) => Err(failure),
            };
            let reply = self.end(finish.unwrap_or_else(Finish::from));
            self.draft.events.extend(reply.tool_calls().cloned().map(StreamEvent::ToolCall));
            self.draft.events.push_back(StreamEvent::Finish(Box::new(reply)));
        }
        self.draft.events.pop_front()
    }

    async fn advance(&mut self) -> ModelResult<Progress> {
        let outcome = self.cancellation.clone().guard(self.read()).await;
        outcome.map_err(|failure| self.service.for_caller(failure))
    }

    async fn read(&mut self) -> ModelResult<Progress> {
        let (Some(parser), Some(response)) = (&mut self.parser, &mut self.response) else {
            if let Some(response) = self.response.take() {
                self.dialect.whole(&self.service.body(response).await?, &mut self.draft)?;
            }
            return Ok(Progress::Done);
        };
        let chunk = match self.service.with_idle_timeout(response.chunk()).await {
            Ok(chunk) => chunk,
            // The reply is whole, and at most its usage is lost.
            Err(_) if self.draft.finish.is_some() => None,
            Err(failure) => return Err(failure),
        };
        let Some(chunk) = chunk else { return Ok(Progress::Done) };
        for event in parser.feed(&chunk) {
            let data = event.data.ok_or_else(|| self.service.too_large())?;
            if !data.trim_ascii().is_empty() && self.dialect.event(&data, &mut self.draft)? == Progress::Done
            {
                return Ok(Progress::Done);
            }
            if self.draft.bytes > self.service.limits.message_bytes {
                return Err(self.service.too_large());
            }
        }
        Ok(Progress::Open)
    }

    /// Why the reply ended. If the server never said why, the reply broke off.
    fn finish(&mut self) -> ModelResult<Finish> {
        let mut finish =
            self.draft.finish.take().ok_or_else(|| self.service.for_caller(failure::broke_off()))?;
        finish.provider_reason = finish.provider_reason.map(|it| failure::redacted(&it, self.service.key()));
        finish.error = finish.error.map(|failure| self.service.for_caller(failure));
        Ok(finish)
    }

    fn end(&mut self, finish: Finish) -> Reply {
        self.response = None;
        let mut reply = self.draft.end(finish);
        // Some servers report a plain stop even when the model has called tools.
        if reply.finish.reason == FinishReason::Stop && reply.tool_calls().next().is_some() {
            reply.finish.reason = FinishReason::ToolCalls;
        }
        if let Some(Err(misfit)) =
            self.output_schema.as_ref().map(|output_schema| output_schema.apply(&mut reply))
        {
            reply.finish.reason = FinishReason::Malformed;
            reply.finish.error = Some(self.service.for_caller(misfit.into()));
        }
        reply
    }
}
