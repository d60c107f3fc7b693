//! Why one transport could not reach the relay.

pub(crate) enum DialError {
    Certificate(String),
    Other(String),
}

impl DialError {
    pub(crate) fn other(cause: impl std::fmt::Display) -> Self {
        Self::Other(cause.to_string())
    }
}
