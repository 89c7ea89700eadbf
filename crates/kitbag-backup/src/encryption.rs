//! The outer layer of a backup: a header, and then messages that are encrypted under a passphrase.
//!
//! | bytes | hold |
//! | --- | --- |
//! | 14 | `kitbag backup` and a line feed |
//! | 4 | the format's version. This and the line before are the same in every format |
//! | 32 | a random salt |
//! | 4, and then that many | each message's length, and its ciphertext |
//!
//! Numbers are big-endian. The key is scrypt of the passphrase and the salt. Messages are encrypted with
//! ChaCha20-Poly1305 in the STREAM construction, which binds each to its position and marks the last, so that none can
//! be changed, moved or cut off unnoticed. Each file has its own key, so the nonce's prefix is zero.

use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};

use aead_stream::{NewStream, StreamBE32, StreamPrimitive};
use chacha20poly1305::ChaCha20Poly1305;
use kitbag_ports::{ExposeSecret, SecretString};
use zeroize::Zeroizing;

const MAGIC: &[u8; 14] = b"kitbag backup\n";
/// The format's version. Raise it for any change to this layer or to the messages that an earlier Kitbag would misread.
pub(crate) const FORMAT: u32 = 1;
const SALT_BYTES: usize = 32;
const HEADER_BYTES: usize = MAGIC.len() + size_of::<u32>() + SALT_BYTES;
/// With a block size of 8, each guess at the passphrase costs 128 MiB of memory.
const SCRYPT_LOG_N: u8 = 17;

type Cipher = StreamBE32<ChaCha20Poly1305>;

/// Why a file cannot be read.
#[derive(Debug)]
pub(crate) enum ReadError {
    NotABackup,
    NewerFormat(u32),
    /// The first message does not decrypt. Damage to it or to the salt looks the same.
    WrongPassphrase,
    Damaged,
    Io(io::Error),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Damaged } else { Self::Io(error) }
    }
}

async fn derive_cipher(passphrase: &SecretString, salt: [u8; SALT_BYTES]) -> io::Result<Cipher> {
    let passphrase = passphrase.clone();
    let derive = move || {
        let mut key = Zeroizing::new([0; 32]);
        let cost = scrypt::Params::new(SCRYPT_LOG_N, 8, 1).map_err(io::Error::other)?;
        scrypt::scrypt(passphrase.expose_secret().as_bytes(), &salt, &cost, &mut *key)
            .map_err(io::Error::other)?;
        Ok(Cipher::new((&*key).into(), &Default::default()))
    };
    tokio::task::spawn_blocking(derive).await?
}

/// Reads the first line, and says whether it is that of a backup of any format.
pub(crate) fn starts_as_backup(input: &mut impl Read) -> io::Result<bool> {
    let mut start = Vec::new();
    input.take(MAGIC.len() as u64).read_to_end(&mut start)?;
    Ok(start == MAGIC)
}

fn read_array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

pub(crate) struct Writer<W> {
    output: W,
    cipher: Cipher,
    position: u32,
}

impl<W: Write> Writer<W> {
    pub(crate) async fn new(mut output: W, passphrase: &SecretString) -> io::Result<Self> {
        let mut salt = [0; SALT_BYTES];
        getrandom::fill(&mut salt).map_err(|error| io::Error::other(error.to_string()))?;
        output.write_all(&[&MAGIC[..], &FORMAT.to_be_bytes(), &salt].concat())?;
        let mut writer = Self { output, cipher: derive_cipher(passphrase, salt).await?, position: 0 };
        // An empty first message lets a reader tell a wrong passphrase from damage further on.
        writer.write(&[]).map(|()| writer)
    }

    pub(crate) fn write(&mut self, message: &[u8]) -> io::Result<()> {
        self.encrypt(message, false)
    }

    pub(crate) fn finish(mut self, last_message: &[u8]) -> io::Result<W> {
        self.encrypt(last_message, true).map(|()| self.output)
    }

    fn encrypt(&mut self, message: &[u8], is_last: bool) -> io::Result<()> {
        let too_large = || io::Error::from(io::ErrorKind::FileTooLarge);
        let ciphertext = self.cipher.encrypt(self.position, is_last, message).map_err(|_| too_large())?;
        self.position = self.position.checked_add(1).ok_or_else(too_large)?;
        self.output.write_all(&u32::try_from(ciphertext.len()).map_err(|_| too_large())?.to_be_bytes())?;
        self.output.write_all(&ciphertext)
    }
}

pub(crate) struct Reader<R> {
    input: R,
    cipher: Cipher,
    position: u32,
}

impl<R: BufRead + Seek> Reader<R> {
    pub(crate) async fn new(mut input: R, passphrase: &SecretString) -> Result<Self, ReadError> {
        if !starts_as_backup(&mut input)? {
            return Err(ReadError::NotABackup);
        }
        match u32::from_be_bytes(read_array(&mut input)?) {
            FORMAT => {}
            0 => return Err(ReadError::Damaged),
            newer => return Err(ReadError::NewerFormat(newer)),
        }
        let cipher = derive_cipher(passphrase, read_array(&mut input)?).await?;
        let mut reader = Self { input, cipher, position: 0 };
        reader.rewind().map(|()| reader)
    }

    /// Goes back to the first message that has content.
    pub(crate) fn rewind(&mut self) -> Result<(), ReadError> {
        self.input.seek(SeekFrom::Start(HEADER_BYTES as u64))?;
        self.position = 1;
        let ciphertext = self.ciphertext()?;
        self.cipher.decrypt(0, false, &ciphertext[..]).map(drop).map_err(|_| ReadError::WrongPassphrase)
    }

    /// The next message, and whether it is the last.
    pub(crate) fn read(&mut self) -> Result<(Zeroizing<Vec<u8>>, bool), ReadError> {
        let mut message = Zeroizing::new(self.ciphertext()?);
        let is_last = self.input.fill_buf()?.is_empty();
        self.cipher
            .decrypt_in_place(self.position, is_last, &[], &mut *message)
            .map_err(|_| ReadError::Damaged)?;
        self.position = self.position.checked_add(1).ok_or(ReadError::Damaged)?;
        Ok((message, is_last))
    }

    fn ciphertext(&mut self) -> Result<Vec<u8>, ReadError> {
        let length = u64::from(u32::from_be_bytes(read_array(&mut self.input)?));
        // The buffer grows with what is there, since the length may be damaged.
        let mut bytes = Vec::new();
        let read = (&mut self.input).take(length).read_to_end(&mut bytes)?;
        if read as u64 == length { Ok(bytes) } else { Err(ReadError::Damaged) }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn read_all(reader: &mut Reader<Cursor<Vec<u8>>>, bytes: Vec<u8>) -> Result<Vec<u8>, ReadError> {
        reader.input = Cursor::new(bytes);
        reader.rewind()?;
        let mut all = Vec::new();
        loop {
            let (message, is_last) = reader.read()?;
            all.extend_from_slice(&message);
            if is_last {
                return Ok(all);
            }
        }
    }

    #[tokio::test]
    async fn every_cut_every_changed_byte_and_any_addition_is_noticed() {
        let passphrase = SecretString::from("open sesame");
        let mut writer = Writer::new(Vec::new(), &passphrase).await.unwrap();
        writer.write(b"one").and_then(|()| writer.write(b"two")).unwrap();
        let file = writer.finish(b"end").unwrap();
        let mut reader = Reader::new(Cursor::new(file.clone()), &passphrase).await.unwrap();
        assert_eq!(read_all(&mut reader, file.clone()).unwrap(), b"onetwoend");

        read_all(&mut reader, [&file[..], &[0]].concat()).unwrap_err();
        for at in HEADER_BYTES..file.len() {
            read_all(&mut reader, file[..at].to_vec()).unwrap_err();
            let mut changed = file.clone();
            changed[at] ^= 1;
            read_all(&mut reader, changed).unwrap_err();
        }
    }
}
