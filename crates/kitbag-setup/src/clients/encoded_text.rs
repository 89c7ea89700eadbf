//! Text, with the encoding and the line ends that it was saved in.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use kitbag_core::{Error, ErrorCode, Result};

pub(super) struct EncodedText {
    original: String,
    encoding: &'static Encoding,
    /// Whether it starts with a byte-order mark.
    has_bom: bool,
}

impl EncodedText {
    pub(super) fn read(bytes: &[u8]) -> Result<Self> {
        let (text, encoding, is_malformed) = UTF_8.decode(bytes);
        if is_malformed {
            return Err(Error::new(ErrorCode::InvalidFile, format!("it is not valid {}", encoding.name()))
                .with_hint("save it as UTF-8"));
        }
        Ok(Self { original: text.into_owned(), encoding, has_bom: Encoding::for_bom(bytes).is_some() })
    }

    /// The text, with `\n` as its line end.
    pub(super) fn text(&self) -> String {
        self.original.replace(if self.ends_lines_in_cr() { "\r" } else { "\r\n" }, "\n")
    }

    fn ends_lines_in_cr(&self) -> bool {
        self.original.contains('\r') && !self.original.contains('\n')
    }

    /// Encodes `edited` the way that the original was. The lines before and after the edit keep their own line endings.
    pub(super) fn write(&self, edited: &str) -> Vec<u8> {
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

    fn encode(&self, text: &str) -> Vec<u8> {
        let text = format!("{}{text}", if self.has_bom { "\u{feff}" } else { "" });
        match self.encoding {
            encoding if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            encoding if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.into_bytes(),
        }
    }
}
