//! SendInput, and the keyboard layout of the foreground window.

use std::io;

use windows_sys::Win32::UI::{
    Input::KeyboardAndMouse::{
        GetKeyState, GetKeyboardLayout, HKL, INPUT, INPUT_0, INPUT_KEYBOARD, INPUT_MOUSE, KEYBDINPUT,
        KEYEVENTF_EXTENDEDKEY, KEYEVENTF_KEYUP, KEYEVENTF_UNICODE, MAPVK_VK_TO_VSC_EX, MAPVK_VSC_TO_VK_EX,
        MOUSEEVENTF_ABSOLUTE, MOUSEEVENTF_HWHEEL, MOUSEEVENTF_LEFTDOWN, MOUSEEVENTF_MIDDLEDOWN, MOUSEEVENTF_MOVE,
        MOUSEEVENTF_RIGHTDOWN, MOUSEEVENTF_VIRTUALDESK, MOUSEEVENTF_WHEEL, MOUSEEVENTF_XDOWN, MOUSEINPUT,
        MapVirtualKeyExW, SendInput, VK_CAPITAL, VkKeyScanExW,
    },
    WindowsAndMessaging::{
        GetForegroundWindow, GetSystemMetrics, GetWindowThreadProcessId, SM_CXVIRTUALSCREEN, SM_CYVIRTUALSCREEN,
        SM_SWAPBUTTON, SM_XVIRTUALSCREEN, SM_YVIRTUALSCREEN,
    },
};

use super::PhysicalPixels;

fn send(input: INPUT) -> io::Result<()> {
    // SAFETY: one initialised INPUT, with its size.
    let sent = unsafe { SendInput(1, &input, size_of::<INPUT>() as i32) };
    if sent == 1 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn mouse(flags: u32, [dx, dy]: [i32; 2], data: i32) -> io::Result<()> {
    let mi = MOUSEINPUT { dx, dy, mouseData: data as u32, dwFlags: flags, time: 0, dwExtraInfo: 0 };
    send(INPUT { r#type: INPUT_MOUSE, Anonymous: INPUT_0 { mi } })
}

fn keyboard(virtual_key: u16, scan: u16, flags: u32, is_down: bool) -> io::Result<()> {
    let flags = if is_down { flags } else { flags | KEYEVENTF_KEYUP };
    let ki = KEYBDINPUT { wVk: virtual_key, wScan: scan, dwFlags: flags, time: 0, dwExtraInfo: 0 };
    send(INPUT { r#type: INPUT_KEYBOARD, Anonymous: INPUT_0 { ki } })
}

fn metric(index: i32) -> i64 {
    // SAFETY: the call accepts any index.
    unsafe { GetSystemMetrics(index) }.into()
}

/// Moves the pointer to a pixel of the virtual desktop.
pub fn move_pointer(x: i32, y: i32) -> io::Result<()> {
    let _physical = PhysicalPixels::enter();
    // The system counts 65,536 steps across all monitors, and rounds down.
    let along =
        |pixel: i32, edge, length| (((i64::from(pixel) - metric(edge)) * 65536 + 32768) / metric(length).max(1)) as i32;
    let position = [along(x, SM_XVIRTUALSCREEN, SM_CXVIRTUALSCREEN), along(y, SM_YVIRTUALSCREEN, SM_CYVIRTUALSCREEN)];
    mouse(MOUSEEVENTF_MOVE | MOUSEEVENTF_ABSOLUTE | MOUSEEVENTF_VIRTUALDESK, position, 0)
}

/// Moves the pointer as a mouse does, so the user's pointer speed applies.
pub fn move_pointer_by(right: i32, down: i32) -> io::Result<()> {
    mouse(MOUSEEVENTF_MOVE, [right, down], 0)
}

/// Buttons 0 to 4 are primary, middle, secondary, back and forward, whether or not the user has swapped left and right.
pub fn press_button(button: usize, is_down: bool) -> io::Result<()> {
    let (down, data) = match (button, metric(SM_SWAPBUTTON) != 0) {
        (0, false) | (2, true) => (MOUSEEVENTF_LEFTDOWN, 0),
        (2, false) | (0, true) => (MOUSEEVENTF_RIGHTDOWN, 0),
        (1, _) => (MOUSEEVENTF_MIDDLEDOWN, 0),
        (3, _) => (MOUSEEVENTF_XDOWN, 1),
        _ => (MOUSEEVENTF_XDOWN, 2),
    };
    // Each button's flag for up is the next bit.
    mouse(if is_down { down } else { down << 1 }, [0; 2], data)
}

/// Scrolls by `right` and `down`, in 120ths of a notch.
pub fn turn_wheel(right: i32, down: i32) -> io::Result<()> {
    if right != 0 {
        mouse(MOUSEEVENTF_HWHEEL, [0; 2], right)?;
    }
    if down != 0 {
        mouse(MOUSEEVENTF_WHEEL, [0; 2], down.saturating_neg())?;
    }
    Ok(())
}

/// `scan` has 0xE0 in its high byte for an extended key.
pub fn press_key(virtual_key: u16, scan: u16, is_down: bool) -> io::Result<()> {
    keyboard(virtual_key, scan & 0xFF, if scan >> 8 == 0xE0 { KEYEVENTF_EXTENDEDKEY } else { 0 }, is_down)
}

pub fn type_character(character: char) -> io::Result<()> {
    for &mut unit in character.encode_utf16(&mut [0; 2]) {
        keyboard(0, unit, KEYEVENTF_UNICODE, true)?;
        keyboard(0, unit, KEYEVENTF_UNICODE, false)?;
    }
    Ok(())
}

pub fn is_caps_lock_on() -> bool {
    // SAFETY: the call accepts any key code.
    unsafe { GetKeyState(VK_CAPITAL.into()) & 1 != 0 }
}

/// A keyboard layout. Each window can have a different layout.
pub struct KeyboardLayout(HKL);

impl KeyboardLayout {
    pub fn in_front() -> Self {
        // SAFETY: without a foreground window the thread id is 0, which stands for the calling thread.
        Self(unsafe { GetKeyboardLayout(GetWindowThreadProcessId(GetForegroundWindow(), std::ptr::null_mut())) })
    }

    /// A character's virtual key, and whether Shift is needed. `None` if the character has no key, or needs AltGr.
    pub fn key_of(&self, character: char) -> Option<(u16, bool)> {
        let unit = u16::try_from(u32::from(character)).ok()?;
        // SAFETY: a layout's handle is only looked up.
        let [key, modifiers] = unsafe { VkKeyScanExW(unit, self.0) }.to_le_bytes();
        (modifiers <= 1).then_some((key.into(), modifiers == 1))
    }

    pub fn scan_of(&self, virtual_key: u16) -> u16 {
        // SAFETY: as above.
        unsafe { MapVirtualKeyExW(virtual_key.into(), MAPVK_VK_TO_VSC_EX, self.0) as u16 }
    }

    /// The virtual key at a scan code, or 0 if there is none.
    pub fn key_at(&self, scan: u16) -> u16 {
        // SAFETY: as above.
        unsafe { MapVirtualKeyExW(scan.into(), MAPVK_VSC_TO_VK_EX, self.0) as u16 }
    }
}
