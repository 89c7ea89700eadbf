//! Text, with the encoding and the line ends that it was saved in.

use encoding_rs::WINDOWS_1252;
use kitbag_core::{Error, ErrorCode, Result};
use kitbag_import::decode_text;

const MARK: &str = "\u{feff}";

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
    Windows1252,
}

impl Encoding {
    fn encode(self, text: &str) -> Option<Vec<u8>> {
        Some(match self {
            Self::Utf8 => text.into(),
            Self::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Self::Windows1252 => match WINDOWS_1252.encode(text) {
                (bytes, _, false) => bytes.into_owned(),
                _ => return None,
            },
        })
    }
}

pub(super) struct Saved {
    original: String,
    encoding: Encoding,
    mark: &'static str,
}

impl Saved {
    pub(super) fn read(bytes: &[u8]) -> Result<Self> {
        let original = decode_text(bytes)?.into_owned();
        let encodings = [Encoding::Utf8, Encoding::Utf16Le, Encoding::Utf16Be, Encoding::Windows1252];
        let mut ways = encodings.into_iter().flat_map(|encoding| [(encoding, ""), (encoding, MARK)]);
        let way = ways.find(|(encoding, mark)| {
            encoding.encode(&format!("{mark}{original}")).is_some_and(|it| it == bytes)
        });
        let (encoding, mark) = way.ok_or_else(unencodable)?;
        Ok(Self { original, encoding, mark })
    }

    /// The text, with `\n` as its line end.
    pub(super) fn text(&self) -> String {
        self.original.replace(if self.ends_lines_in_cr() { "\r" } else { "\r\n" }, "\n")
    }

    fn ends_lines_in_cr(&self) -> bool {
        self.original.contains('\r') && !self.original.contains('\n')
    }

    /// `edited`, saved in the same way. The lines before and after the edit keep their own ends.
    pub(super) fn write(&self, edited: &str) -> Result<Vec<u8>> {
        if self.ends_lines_in_cr() {
            return self.encode(&edited.replace('\n', "\r"));
        }
        let [old, new] = [&*self.original, edited].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let is_same = |(old, new): &(&&str, &&str)| old.replace("\r\n", "\n") == **new;
        let head = old.iter().zip(&new).take_while(is_same).count();
        let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(is_same).count();
        let is_crlf = old.iter().filter(|line| line.ends_with("\r\n")).count() * 2
            > self.original.matches('\n').count();
        let middle = new[head..new.len() - tail].concat().replace('\n', if is_crlf { "\r\n" } else { "\n" });
        self.encode(&[old[..head].concat(), middle, old[old.len() - tail..].concat()].concat())
    }

    fn encode(&self, text: &str) -> Result<Vec<u8>> {
        self.encoding.encode(&format!("{}{text}", self.mark)).ok_or_else(unencodable)
    }
}

fn unencodable() -> Error {
    Error::new(ErrorCode::InvalidFile, "its encoding cannot hold the entry").with_hint("save it as UTF-8")
}
