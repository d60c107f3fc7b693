//! The one error type of the library, the commands and the wire.

/// What went wrong, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub(crate) code: String,
    pub(crate) message: String,
    pub(crate) hint: String,
}

impl Problem {
    /// `message` names the cause and `hint` the fix, each as a sentence.
    pub fn new(code: &str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), hint: hint.into() }
    }

    /// A name for this kind of problem, which stays the same in every release.
    pub fn code(&self) -> &str {
        &self.code
    }

    /// The cause.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The fix.
    pub fn hint(&self) -> &str {
        &self.hint
    }

    /// Whether the same connection, tried again, would end the same way.
    pub fn is_permanent(&self) -> bool {
        use code::*;
        // Not a rejected certificate: a hotel's or a train's sign-in page shows one for a while.
        self.close_code() == 4001 && self.code() != TOKEN_MISSING
            || [VERSION_UNSUPPORTED, PROTOCOL_VIOLATION, LINK_MALFORMED].contains(&self.code())
    }

    #[doc(hidden)]
    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(code::INVALID_ARGUMENT, message, hint)
    }

    #[doc(hidden)]
    pub fn violation(what: impl std::fmt::Display) -> Self {
        let message = format!("The framewire protocol was broken: {what}.");
        Self::new(code::PROTOCOL_VIOLATION, message, "Run the same version of framewire at both ends.")
    }

    #[doc(hidden)]
    pub fn moved() -> Self {
        Self::new(code::MOVED, "The stream is moving to another connection.", "The picture returns by itself.")
    }

    #[doc(hidden)]
    pub fn lost(cause: impl std::fmt::Display) -> Self {
        let message = format!("The connection was lost: {cause}.");
        Self::new(code::CONNECTION_LOST, message, "Check the network, and that the relay is still running.")
    }

    #[doc(hidden)]
    pub fn expired() -> Self {
        Self::new(code::TOKEN_EXPIRED, "This link has expired.", "Ask for a new link.")
    }

    #[doc(hidden)]
    pub fn too_slow() -> Self {
        let message = "The connection did not take what was sent to it.";
        Self::new(code::TOO_SLOW, message, "Check the network, and connect again.")
    }

    #[doc(hidden)]
    pub fn close_code(&self) -> u16 {
        match self.code() {
            code::TOKEN_INVALID | code::TOKEN_EXPIRED | code::TOKEN_MISSING | code::TOKEN_REVOKED => 4001,
            code::ORIGIN_REFUSED | code::VIEWING_ENDED => 4001,
            code::PROTOCOL_VIOLATION | code::VERSION_UNSUPPORTED => 4002,
            code::NAME_IN_USE | code::RELAY_FULL | code::RATE_LIMITED | code::TOO_SLOW => 4003,
            _ => 4000,
        }
    }
}

/// The operating system refused `what`.
pub fn system_error(what: &str, cause: impl std::fmt::Display) -> Problem {
    let hint = "Check the limits on this process's memory, threads and open files.";
    Problem::new(code::SYSTEM_ERROR, format!("framewire could not {what}: {cause}."), hint)
}

/// The values of [`Problem::code`].
pub mod code {
    /// The relay's monthly budget is nearly or wholly spent, so its presets are lowered.
    pub const BUDGET_SPENT: &str = "budget_spent";
    /// The relay's certificate matches neither the link's pin nor a trusted authority.
    pub const CERTIFICATE_REJECTED: &str = "certificate_rejected";
    /// A connection ended without a reason.
    pub const CONNECTION_LOST: &str = "connection_lost";
    /// The holder of control said no, or nothing.
    pub const CONTROL_DECLINED: &str = "control_declined";
    /// Someone else has control. The message says who.
    pub const CONTROL_HELD: &str = "control_held";
    /// An update could not be decoded.
    pub const DECODE_FAILED: &str = "decode_failed";
    /// The desktop or the terminal cannot take input at present.
    pub const DEVICE_UNAVAILABLE: &str = "device_unavailable";
    /// The disk, or the user's share of it, is full.
    pub const DISK_FULL: &str = "disk_full";
    /// The disk takes a recording more slowly than it comes.
    pub const DISK_SLOW: &str = "disk_slow";
    /// No visible control has this name or id, or several have the name.
    pub const ELEMENT_UNKNOWN: &str = "element_unknown";
    /// A video encoder is missing or does not work.
    pub const ENCODER_UNAVAILABLE: &str = "encoder_unavailable";
    /// A file could not be read or written.
    pub const FILE_ERROR: &str = "file_error";
    /// An upload would replace a file, and did not ask to.
    pub const FILE_EXISTS: &str = "file_exists";
    /// Too much input is waiting.
    pub const INPUT_BUSY: &str = "input_busy";
    /// A value given to a command or a function is not valid.
    pub const INVALID_ARGUMENT: &str = "invalid_argument";
    /// The desktop's keyboard layout cannot make a key or a character.
    pub const KEY_UNAVAILABLE: &str = "key_unavailable";
    /// The text is not a framewire link.
    pub const LINK_MALFORMED: &str = "link_malformed";
    /// The viewer's link does not carry a higher preset.
    pub const LINK_SLOW: &str = "link_slow";
    /// An address could not be listened on, for another reason than being in use.
    pub const LISTEN_FAILED: &str = "listen_failed";
    /// The node has no such monitor.
    pub const MONITOR_UNKNOWN: &str = "monitor_unknown";
    /// A browser could not load a page.
    pub const NAVIGATION_FAILED: &str = "navigation_failed";
    /// A command in an agent's batch has failed.
    pub const COMMAND_FAILED: &str = "command_failed";
    /// Another node is connected under this name.
    pub const NAME_IN_USE: &str = "name_in_use";
    /// A step of a skill did not find what it was taught with, or did not have its effect.
    pub const STEP_FAILED: &str = "step_failed";
    /// The computer sleeps until it is woken.
    pub const ASLEEP: &str = "asleep";
    /// The computer is starting.
    pub const WAKING: &str = "waking";
    /// The computer may not wake: its time is used up, another host runs it, or it is deleted.
    pub const WAKE_REFUSED: &str = "wake_refused";
    /// The computer's sandbox, home or desktop did not start.
    pub const WAKE_FAILED: &str = "wake_failed";
    /// This machine cannot isolate a computer.
    pub const ISOLATION_UNAVAILABLE: &str = "isolation_unavailable";
    /// A command runs on the computer, or someone has control.
    pub const COMPUTER_BUSY: &str = "computer_busy";
    /// There is no computer of this name.
    pub const COMPUTER_UNKNOWN: &str = "computer_unknown";
    /// The object store cannot be reached, or has a damaged object.
    pub const STORAGE_ERROR: &str = "storage_error";
    /// The node is not connected to the relay.
    pub const NODE_OFFLINE: &str = "node_offline";
    /// The node is connected, but has fallen silent.
    pub const NODE_STALLED: &str = "node_stalled";
    /// The node was not started with the `--allow` for this, or the link lacks its scope.
    pub const NOT_ALLOWED: &str = "not_allowed";
    /// A person refused a command or a file, or nobody approved it.
    pub const NOT_APPROVED: &str = "not_approved";
    /// This needs control, which nobody has.
    pub const NOT_IN_CONTROL: &str = "not_in_control";
    /// The relay does not allow pages from this origin.
    pub const ORIGIN_REFUSED: &str = "origin_refused";
    /// A point lies outside its monitor.
    pub const OUT_OF_BOUNDS: &str = "out_of_bounds";
    /// A path leads out of the node's shared folder.
    pub const OUTSIDE_ROOT: &str = "outside_root";
    /// The relay's operator has paused the stream. For an agent, also: a person has control.
    pub const PAUSED: &str = "paused";
    /// The node's host has yet to let this viewer in.
    pub const AWAITING_ADMISSION: &str = "awaiting_admission";
    /// Another program listens on the port.
    pub const PORT_IN_USE: &str = "port_in_use";
    /// The token, the node or the relay allows no higher preset.
    pub const PRESET_LIMITED: &str = "preset_limited";
    /// A peer sent what the protocol forbids.
    pub const PROTOCOL_VIOLATION: &str = "protocol_violation";
    /// Something was asked for too often.
    pub const RATE_LIMITED: &str = "rate_limited";
    /// A file is no recording, or a part of it is damaged.
    pub const RECORDING_DAMAGED: &str = "recording_damaged";
    /// There is no such recording, or no longer.
    pub const RECORDING_UNKNOWN: &str = "recording_unknown";
    /// The relay is at one of its limits.
    pub const RELAY_FULL: &str = "relay_full";
    /// The connection ended so that another can take its place at once, to another relay or over another transport.
    pub const MOVED: &str = "moved";
    /// A relay's database or object store does not answer, or refuses.
    pub const STORE_UNAVAILABLE: &str = "store_unavailable";
    /// The relay is shutting down.
    pub const RELAY_STOPPING: &str = "relay_stopping";
    /// The relay did not answer.
    pub const RELAY_UNREACHABLE: &str = "relay_unreachable";
    /// The node stopped sharing.
    pub const SHARE_ENDED: &str = "share_ended";
    /// The desktop could be captured, and no longer can.
    pub const SOURCE_LOST: &str = "source_lost";
    /// The desktop cannot be captured.
    pub const SOURCE_UNAVAILABLE: &str = "source_unavailable";
    /// A screenshot is from before the monitors changed.
    pub const STALE_FRAME: &str = "stale_frame";
    /// The operating system refused something, such as a thread or a window.
    pub const SYSTEM_ERROR: &str = "system_error";
    /// What was waited for did not come in time.
    pub const TIMED_OUT: &str = "timed_out";
    /// The token has expired.
    pub const TOKEN_EXPIRED: &str = "token_expired";
    /// The token is not one that this relay accepts for this node and role.
    pub const TOKEN_INVALID: &str = "token_invalid";
    /// No token was shown in time.
    pub const TOKEN_MISSING: &str = "token_missing";
    /// The relay's operator has revoked the token or its holder, or its node has ended or replaced the link.
    pub const TOKEN_REVOKED: &str = "token_revoked";
    /// A peer does not read what it is sent.
    pub const TOO_SLOW: &str = "too_slow";
    /// No screenshot has this id, or no longer.
    pub const UNKNOWN_FRAME: &str = "unknown_frame";
    /// The peers share no version of the protocol.
    pub const VERSION_UNSUPPORTED: &str = "version_unsupported";
    /// A viewing has lasted as long as the relay allows.
    pub const VIEWING_ENDED: &str = "viewing_ended";
}
