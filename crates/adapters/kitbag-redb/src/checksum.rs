//! The checksum at the end of each stored value. redb checks its own only when it reads the whole file.

use crate::{fault::Fault, format::Format};

/// A `#`, and eight hex digits.
const TRAILER_BYTES: usize = 9;

/// The key of a stored value. The checksum covers the key, so a value that turns up under another key counts as damaged.
#[derive(Clone, Copy)]
pub(crate) enum Row<'a> {
    /// By owner and revision.
    History((&'a str, u64)),
    /// By owner, id and revision.
    Tool((&'a str, &'a str, u64)),
    /// By owner, kind, name and revision.
    Entry((&'a str, u8, &'a str, u64)),
    /// By owner, shelf and key.
    Record((&'a str, &'a str, &'a [u8])),
}

impl Row<'_> {
    pub(crate) fn checksum(self, value: &[u8]) -> u32 {
        let of = |key: &[&[u8]]| {
            let mut hasher = crc32fast::Hasher::new();
            for part in key {
                hasher.update(part);
                hasher.update(&[0]);
            }
            hasher.update(value);
            hasher.finalize()
        };
        match self {
            Self::History((owner, at)) => of(&[owner.as_bytes(), &at.to_le_bytes()]),
            Self::Tool((owner, id, at)) => of(&[owner.as_bytes(), id.as_bytes(), &at.to_le_bytes()]),
            Self::Entry((owner, kind, name, at)) => {
                of(&[owner.as_bytes(), &[kind], name.as_bytes(), &at.to_le_bytes()])
            }
            Self::Record((owner, shelf, key)) => of(&[owner.as_bytes(), shelf.as_bytes(), key]),
        }
    }

    fn trailer(self, value: &[u8]) -> String {
        format!("#{:08x}", self.checksum(value))
    }

    /// Appends the checksum to `value`, for storing.
    pub(crate) fn seal(self, value: &[u8]) -> Vec<u8> {
        [value, self.trailer(value).as_bytes()].concat()
    }

    pub(crate) fn seal_text(self, value: &str) -> String {
        [value, &self.trailer(value.as_bytes())].concat()
    }

    /// Verifies the checksum of `stored`, and returns the value without it.
    pub(crate) fn open(self, stored: &[u8], format: Format) -> Result<&[u8], Fault> {
        if format == Format::WithoutChecksums {
            return Ok(stored);
        }
        let (value, trailer) = stored.split_at(stored.len().saturating_sub(TRAILER_BYTES));
        if trailer == self.trailer(value).as_bytes() {
            return Ok(value);
        }
        Err(Fault::Damaged(match self {
            Self::History((_, at)) => format!("the history of revision {at} fails its checksum"),
            Self::Tool((_, name, _)) | Self::Entry((_, _, name, _)) => format!("{name:?} fails its checksum"),
            Self::Record((_, shelf, _)) => format!("a record among {shelf:?} fails its checksum"),
        }))
    }

    pub(crate) fn open_text(self, stored: &str, format: Format) -> Result<&str, Fault> {
        // The trailer is ASCII, so the value ends between characters.
        self.open(stored.as_bytes(), format).map(|value| &stored[..value.len()])
    }
}
