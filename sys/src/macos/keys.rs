//! Consent to post input, and what the present keyboard layout makes of a key.

use objc2_core_graphics::{CGEvent, CGEventFlags, CGPreflightPostEventAccess, CGRequestPostEventAccess};

/// Without consent, the system is made to ask for it.
pub fn may_post_input() -> bool {
    CGPreflightPostEventAccess() || CGRequestPostEventAccess()
}

/// The layout's own functions may be called only on the main thread, so an event that is never posted is asked instead.
pub fn character_of(key: u16) -> Option<char> {
    let (event, mut units, mut length) = (CGEvent::new_keyboard_event(None, key, true)?, [0; 4], 0);
    CGEvent::set_flags(Some(&event), CGEventFlags::empty());
    // SAFETY: it writes the length, and at most as many units as it is told there is room for.
    unsafe { CGEvent::keyboard_get_unicode_string(Some(&event), units.len() as _, &mut length, units.as_mut_ptr()) };
    String::from_utf16(units.get(..length as usize)?).ok()?.parse().ok()
}
