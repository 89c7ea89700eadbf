//! `flood`: writes more than a reader wants, in constant memory.

use std::io::{self, Write};

use crate::Result;

const CHUNK_BYTES: usize = 64 * 1024;

pub(crate) fn run(mut bytes: usize, text: &str) -> Result {
    if text.is_empty() {
        return Err("the text to repeat is empty".into());
    }
    let chunk = text.repeat(CHUNK_BYTES.div_ceil(text.len())).into_bytes();
    let mut stdout = io::stdout().lock();
    while bytes > 0 {
        let length = bytes.min(chunk.len());
        stdout.write_all(&chunk[..length])?;
        bytes -= length;
    }
    Ok(stdout.flush()?)
}
