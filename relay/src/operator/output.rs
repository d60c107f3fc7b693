//! The result of a command.

use serde_json::Value;

/// A command's result in both forms. `--json` chooses which is printed.
pub(super) struct CommandOutput {
    pub(super) json: Value,
    pub(super) text: String,
}
