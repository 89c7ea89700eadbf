//! A subscriber that writes events as lines, and keeps no spans.

use std::{
    io::Write,
    sync::{Mutex, PoisonError},
};

use tracing::{Event, Metadata, Subscriber, level_filters::LevelFilter, span};
use tracing_subscriber::filter::Targets;

use crate::Format;

pub(crate) struct Lines<W> {
    pub(crate) filter: Targets,
    pub(crate) format: Format,
    pub(crate) writer: Mutex<W>,
}

impl<W: Write + Send + 'static> Subscriber for Lines<W> {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        !metadata.is_span() && self.filter.would_enable(metadata.target(), metadata.level())
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.filter.iter().map(|(_, least)| least).chain(self.filter.default_level()).max()
    }

    fn event(&self, event: &Event<'_>) {
        let line = self.format.line(event);
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        // A log that cannot be written must not fail the work, and there is nowhere left to say so.
        _ = writer.write_all(line.as_bytes()).and_then(|()| writer.flush());
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
