//! Remembers that the user has stopped the sharing. macOS would let a capture restart without asking.

use std::sync::{Arc, OnceLock};

use crate::Error;

#[derive(Clone, Default)]
pub(super) struct Consent {
    withdrawn: Arc<OnceLock<Error>>,
}

impl Consent {
    pub(super) fn check(&self) -> Result<(), Error> {
        self.withdrawn.get().cloned().map_or(Ok(()), Err)
    }

    pub(super) fn withdraw(&self) -> Error {
        let error =
            || Error::new("Screen sharing was stopped on the Mac.", "Someone there must start framewire again.");
        self.withdrawn.get_or_init(error).clone()
    }
}
