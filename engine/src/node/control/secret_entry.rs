//! Types a secret, and only into the field that is meant.

use std::{
    thread,
    time::{Duration, Instant},
};

use framewire_capture::{Error, Source, automation::Accessibility, input::InputState};

/// How long a program may take to report a click or a key.
const REACTION_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_PERIOD: Duration = Duration::from_millis(5);

/// Where a secret may go.
#[derive(Clone, Copy)]
pub enum SecretEntry {
    /// The password field that has the focus.
    Password,
    /// The text field with this key, while it has the focus.
    Field(u64),
    /// Whatever has the focus, in a program that describes no controls.
    Unchecked,
}

impl SecretEntry {
    /// In characters. `None` unless the field has the focus.
    fn length(self, accessibility: &mut dyn Accessibility) -> Result<Option<u32>, Error> {
        match self {
            Self::Field(key) => Ok(accessibility.field(key).filter(|field| field.is_focused).map(|field| field.length)),
            _ => accessibility.password_length(),
        }
    }
}

fn type_character(devices: &mut InputState, character: char, should_continue: &dyn Fn() -> bool) -> Result<(), Error> {
    if !should_continue() {
        return Err(Error::refused("Control ended while the secret was typed.", "Take it again."));
    }
    // The cause may name the character.
    let without_cause = |error| Error { message: "The desktop cannot type this secret.".into(), ..error };
    devices.type_character(character).and(devices.flush()).map_err(without_cause)
}

/// Replaces the field's text. Each character is typed only once the field has taken the one before, so that a focus that
/// moves on takes no more than one with it.
pub(super) fn type_secret(
    source: &dyn Source,
    devices: &mut InputState,
    secret: &str,
    entry: SecretEntry,
    should_continue: &dyn Fn() -> bool,
) -> Result<(), Error> {
    let active_tab = source.browser().and_then(|browser| browser.state().tabs.into_iter().find(|tab| tab.is_active));
    // The agent can write such a page itself, to show what is typed.
    if active_tab.is_some_and(|tab| !["http:", "https:", "file:"].iter().any(|scheme| tab.url.starts_with(scheme))) {
        return Err(Error::invalid("A secret is typed only into a site's page.", "Open the site's own sign-in page."));
    }
    if matches!(entry, SecretEntry::Unchecked) {
        return secret.chars().try_for_each(|character| type_character(devices, character, should_continue));
    }
    let mut accessibility = source.accessibility()?;
    if matches!(entry, SecretEntry::Field(_)) {
        accessibility.outline()?;
    }
    let mut await_length = |is_wanted: &dyn Fn(Option<u32>) -> bool| {
        let deadline = Instant::now() + REACTION_TIMEOUT;
        loop {
            let length = entry.length(&mut *accessibility)?;
            if is_wanted(length) || Instant::now() >= deadline {
                return Ok::<_, Error>(Some(length.unwrap_or(0)).filter(|_| is_wanted(length)));
            }
            thread::sleep(POLL_PERIOD);
        }
    };
    let no_field =
        || Error::invalid("No password field has the keyboard focus.", "Click one first. Nothing was typed.");
    let stopped = || Error::refused("The password field stopped taking the secret.", "Take a screenshot.");
    let not_emptied = || Error::refused("The password field could not be emptied.", "Take a screenshot.");
    let old_length = await_length(&|length| length.is_some())?.ok_or_else(no_field)?;
    // A program may not yet report what was just typed. In an empty box of a code, Backspace moves to the box before.
    if old_length > 0 || matches!(entry, SecretEntry::Password) {
        devices.clear_field().and(devices.flush())?;
        await_length(&|length| length == Some(0))?.ok_or_else(not_emptied)?;
    }
    let mut length = 0;
    let mut characters = secret.chars().peekable();
    while let Some(character) = characters.next() {
        type_character(devices, character, should_continue)?;
        // A form may be sent as soon as a code is complete.
        let may_leave = characters.peek().is_none() && matches!(entry, SecretEntry::Field(_));
        // More than one character after the first is a late report of the old text.
        let is_first = length == 0 && matches!(entry, SecretEntry::Password);
        let most = if is_first { character.len_utf16() as u32 } else { u32::MAX };
        length = await_length(&|now| now.map_or(may_leave, |now| now > length && now <= most))?.ok_or_else(stopped)?;
    }
    Ok(())
}
