//! Tells text from images and binary files, and reads it in the encodings that editors save.

use std::{
    io::{BufRead, BufReader, Cursor, Read},
    path::Path,
};

use cap_std::fs::File;
use encoding_rs::UTF_16LE;
use kitbag_core::Result;

use crate::{
    fault::{failed, invalid, shown},
    job::Job,
};

/// How many bytes at the start of a file decide its type. Git looks at the same number.
const HEAD_BYTES: u64 = 8000;
/// How much is read between two checks that the call is still wanted.
const CHUNK_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    Text(Encoding),
    /// An image, with its media type.
    Image(&'static str),
    Binary,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// UTF-8, or anything else without a byte order mark. Its bytes are kept as they are.
    Plain,
    Utf8Marked,
    Utf16Little,
    Utf16Big,
}

impl Content {
    fn of(head: &[u8]) -> Self {
        match head {
            [0x89, b'P', b'N', b'G', b'\r', b'\n', ..] => Self::Image("image/png"),
            [0xff, 0xd8, 0xff, ..] => Self::Image("image/jpeg"),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Self::Image("image/gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::Image("image/webp"),
            // The first pattern is UTF-32's byte order mark. A PDF is listed because it can go a long way without a
            // NUL.
            [0xff, 0xfe, 0, 0, ..] | [b'%', b'P', b'D', b'F', b'-', ..] => Self::Binary,
            [0xff, 0xfe, ..] => Self::Text(Encoding::Utf16Little),
            [0xfe, 0xff, ..] => Self::Text(Encoding::Utf16Big),
            _ if head.contains(&0) => Self::Binary,
            [0xef, 0xbb, 0xbf, ..] => Self::Text(Encoding::Utf8Marked),
            _ => Self::Text(Encoding::Plain),
        }
    }
}

impl Encoding {
    fn mark(self) -> &'static [u8] {
        match self {
            Self::Plain => &[],
            Self::Utf8Marked => &[0xef, 0xbb, 0xbf],
            Self::Utf16Little => &[0xff, 0xfe],
            Self::Utf16Big => &[0xfe, 0xff],
        }
    }

    /// Strips a whole file's byte order mark, and converts UTF-16 to UTF-8.
    pub(crate) fn decode(self, file: &[u8]) -> Vec<u8> {
        match self {
            Self::Plain | Self::Utf8Marked => file.strip_prefix(self.mark()).unwrap_or(file).to_vec(),
            // `decode` takes the real byte order from the mark.
            Self::Utf16Little | Self::Utf16Big => UTF_16LE.decode(file).0.into_owned().into_bytes(),
        }
    }

    /// The reverse of [`Self::decode`].
    pub(crate) fn encode(self, text: &[u8]) -> Vec<u8> {
        let pair = match self {
            Self::Plain | Self::Utf8Marked => return [self.mark(), text].concat(),
            Self::Utf16Little => u16::to_le_bytes,
            Self::Utf16Big => u16::to_be_bytes,
        };
        let mut file = self.mark().to_vec();
        file.extend(String::from_utf8_lossy(text).encode_utf16().flat_map(pair));
        file
    }
}

/// A file whose start has been read.
pub(crate) struct Opened<'a> {
    job: &'a Job,
    path: &'a Path,
    head: Vec<u8>,
    file: File,
    size: u64,
}

impl<'a> Opened<'a> {
    pub(crate) fn new(job: &'a Job, path: &'a Path, mut file: File, size: u64) -> Result<Self> {
        let mut head = Vec::with_capacity(HEAD_BYTES as usize);
        (&mut file).take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| failed(path, &error))?;
        Ok(Self { job, path, head, file, size })
    }

    pub(crate) fn content(&self) -> Content {
        Content::of(&self.head)
    }

    /// The whole file, within the size limit for documents.
    pub(crate) fn bytes(mut self) -> Result<Vec<u8>> {
        let limits = &self.job.limits;
        loop {
            self.job.cancellation.check()?;
            if self.size.max(self.head.len() as u64) > limits.document_bytes as u64 {
                return Err(limits.document_too_large(&format!("`{}`", shown(self.path))));
            }
            let read = (&mut self.file).take(CHUNK_BYTES).read_to_end(&mut self.head);
            if read.map_err(|error| failed(self.path, &error))? == 0 {
                return Ok(self.head);
            }
        }
    }

    /// The file's lines. They are streamed, except that a UTF-16 file is read into memory whole.
    pub(crate) fn lines(mut self, encoding: Encoding) -> Result<Lines<'a>> {
        let (job, path) = (self.job, self.path);
        let reader: Box<dyn BufRead> = match encoding {
            Encoding::Plain | Encoding::Utf8Marked => {
                self.head.drain(..encoding.mark().len());
                Box::new(Cursor::new(self.head).chain(BufReader::with_capacity(64 << 10, self.file)))
            }
            Encoding::Utf16Little | Encoding::Utf16Big => {
                Box::new(Cursor::new(encoding.decode(&self.bytes()?)))
            }
        };
        Ok(Lines { job, path, reader, line: Vec::new() })
    }
}

pub(crate) struct Lines<'a> {
    job: &'a Job,
    path: &'a Path,
    reader: Box<dyn BufRead>,
    line: Vec<u8>,
}

impl Lines<'_> {
    /// The next line, without its end.
    pub(crate) fn next(&mut self) -> Result<Option<&[u8]>> {
        self.line.clear();
        while !self.line.ends_with(b"\n") {
            self.job.cancellation.check()?;
            if self.line.len() > self.job.limits.document_bytes {
                return Err(self.job.limits.document_too_large(&format!("a line of `{}`", shown(self.path))));
            }
            let read = (&mut self.reader).take(CHUNK_BYTES).read_until(b'\n', &mut self.line);
            if read.map_err(|error| failed(self.path, &error))? == 0 {
                return Ok(Some(&self.line[..]).filter(|line| !line.is_empty()));
            }
        }
        let line = &self.line[..self.line.len() - 1];
        Ok(Some(line.strip_suffix(b"\r").unwrap_or(line)))
    }
}

pub(crate) fn not_text(path: &Path) -> kitbag_core::Error {
    invalid(format!("`{}` is not a text file", shown(path)), "give the path of one")
}
