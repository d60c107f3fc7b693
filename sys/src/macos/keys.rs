//! The permission to post input, and the character that a key produces in the current layout.

use objc2_core_graphics::{CGEvent, CGEventFlags, CGPreflightPostEventAccess, CGRequestPostEventAccess};

/// Without the permission, has the system prompt for it.
pub fn may_post_input() -> bool {
    CGPreflightPostEventAccess() || CGRequestPostEventAccess()
}

/// The layout APIs may be called only on the main thread, so this reads an event that is never posted.
pub fn character_of(key: u16) -> Option<char> {
    let event = CGEvent::new_keyboard_event(None, key, true)?;
    let mut units = [0; 4];
    let mut length = 0;
    CGEvent::set_flags(Some(&event), CGEventFlags::empty());
    // SAFETY: the call writes the length, and at most as many units as it is told there is room for.
    unsafe { CGEvent::keyboard_get_unicode_string(Some(&event), units.len() as _, &mut length, units.as_mut_ptr()) };
    String::from_utf16(units.get(..length as usize)?).ok()?.parse().ok()
}
