//! Text and PEM files as editors and shells save them.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

/// A bundle of every public authority takes about 200 kB.
const MAX_PEM_LENGTH: u64 = 16 << 20;

/// Reads a file of at most `max_length` bytes, in UTF-8 or in the encoding that its byte order mark names. Bytes that are
/// neither become U+FFFD.
pub fn read_text(path: &Path, max_length: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(max_length + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_length {
        let limit = if max_length >= 1 << 20 {
            format!("{} MiB", max_length >> 20)
        } else {
            format!("{} KiB", max_length >> 10)
        };
        return Err(io::Error::other(format!("it is longer than {limit}")));
    }
    Ok(decode_text(&bytes))
}

/// As [`read_text`] does.
pub fn decode_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// A PEM file, with each line as the parser needs it.
pub struct PemFile(String);

impl PemFile {
    /// The blocks may be indented, as when copied from YAML, or joined without a line break.
    pub fn read(path: &Path) -> io::Result<Self> {
        Ok(Self::new(&read_text(path, MAX_PEM_LENGTH)?))
    }

    pub fn new(text: &str) -> Self {
        let text = text.replace("-----BEGIN", "\n-----BEGIN");
        Self(text.split(['\r', '\n']).map(str::trim).collect::<Vec<_>>().join("\n"))
    }

    /// The blocks of one kind, in order. `None` stands for a block that is damaged or cut off.
    pub fn objects<T: PemObject>(&self) -> impl Iterator<Item = Option<T>> {
        T::pem_slice_iter(self.0.as_bytes()).map(Result::ok)
    }

    /// `None` unless there is at least one, and all are whole.
    pub fn certificates(&self) -> Option<Vec<CertificateDer<'static>>> {
        self.objects().collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
    }

    /// The first unencrypted one.
    pub fn private_key(&self) -> Option<PrivateKeyDer<'static>> {
        self.objects().next().flatten()
    }

    /// Encrypted keys count too.
    pub fn has_private_key(&self) -> bool {
        self.0.contains("PRIVATE KEY-----")
    }
}
