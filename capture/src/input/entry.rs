//! What is on a clipboard.

use std::sync::Arc;

use crate::Error;

/// One entry in each format that it has. The others are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClipboardEntry {
    pub text: String,
    pub html: String,
    pub png: Vec<u8>,
}

impl ClipboardEntry {
    pub fn from_text(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// In bytes.
    pub fn len(&self) -> usize {
        self.text.len() + self.html.len() + self.png.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Hears of each copy on the desktop, on another thread.
#[derive(Clone)]
pub struct CopyListener {
    /// Formats that would make an entry longer than this are left out.
    pub max_length: usize,
    /// An error says why the copy is not passed on.
    pub report: Arc<dyn Fn(Result<ClipboardEntry, Error>) + Send + Sync>,
}
