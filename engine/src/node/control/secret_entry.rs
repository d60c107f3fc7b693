//! Types a secret, and only into a password field.

use std::{
    thread,
    time::{Duration, Instant},
};

use framewire_capture::{Error, Source, automation::Accessibility, input::InputState};

/// How long a program may take to report a click or a key.
const REACTION_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_PERIOD: Duration = Duration::from_millis(5);

/// Replaces the field's text. Each character is typed only once the field has taken the one before, so that a focus that
/// moves on takes no more than one with it.
pub(super) fn type_secret(
    source: &dyn Source,
    devices: &mut InputState,
    secret: &str,
    should_continue: &dyn Fn() -> bool,
) -> Result<(), Error> {
    let active_tab = source.browser().and_then(|browser| browser.state().tabs.into_iter().find(|tab| tab.is_active));
    // The agent can write such a page itself, to show what is typed.
    if active_tab.is_some_and(|tab| !["http:", "https:", "file:"].iter().any(|scheme| tab.url.starts_with(scheme))) {
        return Err(Error::invalid("A secret is typed only into a site's page.", "Open the site's own sign-in page."));
    }
    let mut accessibility = source.accessibility()?;
    let field = &mut *accessibility;
    let no_field =
        || Error::invalid("No password field has the keyboard focus.", "Click one first. Nothing was typed.");
    let stopped = || Error::refused("The password field stopped taking the secret.", "Take a screenshot.");
    if await_length(field, |_| true)?.ok_or_else(no_field)? > 0 {
        devices.clear_field().and(devices.flush())?;
        await_length(field, |length| length == 0)?.ok_or_else(stopped)?;
    }
    let mut length = 0;
    for character in secret.chars() {
        if !should_continue() {
            return Err(Error::refused("Control ended while the secret was typed.", "Take it again."));
        }
        devices.type_character(character).and(devices.flush()).map_err(|error| {
            // The cause may name the character.
            Error { message: "The desktop cannot type this secret.".into(), ..error }
        })?;
        length = await_length(field, |now| now > length)?.ok_or_else(stopped)?;
    }
    Ok(())
}

/// Waits until a password field has the focus, and a length that `is_wanted`.
fn await_length(field: &mut dyn Accessibility, is_wanted: impl Fn(u32) -> bool) -> Result<Option<u32>, Error> {
    let deadline = Instant::now() + REACTION_TIMEOUT;
    loop {
        let length = field.password_length()?.filter(|&length| is_wanted(length));
        if length.is_some() || Instant::now() >= deadline {
            return Ok(length);
        }
        thread::sleep(POLL_PERIOD);
    }
}
