//! The compositor's keyboard layouts. Only a focused window is told the active layout and the lock state.

use std::{fs::File, os::unix::fs::FileExt, time::Duration};

use wayland_client::{
    Connection, Dispatch, EventQueue, QueueHandle, WEnum,
    globals::{GlobalListContents, registry_queue_init},
    protocol::{
        wl_keyboard::{self, WlKeyboard},
        wl_registry::{self, WlRegistry},
        wl_seat::{self, Capability, WlSeat},
    },
};
use xkbcommon::xkb;

use crate::{
    input::{KeyStroke, KeySymbol, layout::Layout},
    support::wayland::{ASSUMED_REPEAT_DELAY, read_layouts},
};

const MAX_KEYMAP_LENGTH: u32 = 4 << 20;

struct Layouts {
    groups: Vec<Layout>,
    keyboard: Option<WlKeyboard>,
    repeat_delay: Duration,
}

pub(super) struct Keyboard {
    queue: Option<EventQueue<Layouts>>,
    layouts: Layouts,
}

impl Keyboard {
    /// Until the compositor sends a keymap, the `XKB_DEFAULT_*` variables apply, or else the US layout.
    pub(super) fn new() -> Self {
        let context = xkb::Context::new(xkb::CONTEXT_NO_FLAGS);
        let default_keymap = xkb::Keymap::new_from_names(&context, "", "", "", "", None, xkb::COMPILE_NO_FLAGS);
        let queue = Connection::connect_to_env().ok().and_then(|connection| {
            let (globals, queue) = registry_queue_init(&connection).ok()?;
            globals.bind::<WlSeat, _, _>(&queue.handle(), 3..=4, ()).ok().map(|_| queue)
        });
        let groups = default_keymap.as_ref().map(read_layouts).unwrap_or_default();
        Self { queue, layouts: Layouts { groups, keyboard: None, repeat_delay: ASSUMED_REPEAT_DELAY } }
    }

    /// As of the last `locate`.
    pub(super) fn repeat_delay(&self) -> Duration {
        self.layouts.repeat_delay
    }

    /// The stroke in each layout.
    pub(super) fn locate(&mut self, symbol: KeySymbol) -> Vec<Option<KeyStroke>> {
        if matches!(symbol, KeySymbol::Keypad(key) if key.depends_on_num_lock()) {
            return Vec::new();
        }
        if let Some(queue) = &mut self.queue {
            let had_keyboard = self.layouts.keyboard.is_some();
            // A keyboard that has just appeared sends its layouts in a second round.
            if queue.roundtrip(&mut self.layouts).is_ok() && !had_keyboard {
                _ = queue.roundtrip(&mut self.layouts);
            }
        }
        self.layouts.groups.iter().map(|layout| layout.locate(symbol)).collect()
    }
}

impl Dispatch<WlSeat, ()> for Layouts {
    fn event(
        layouts: &mut Self,
        seat: &WlSeat,
        event: wl_seat::Event,
        _: &(),
        _: &Connection,
        queue: &QueueHandle<Self>,
    ) {
        if let wl_seat::Event::Capabilities { capabilities: WEnum::Value(capabilities) } = event {
            if let Some(keyboard) = layouts.keyboard.take() {
                keyboard.release();
            }
            if capabilities.contains(Capability::Keyboard) {
                layouts.keyboard = Some(seat.get_keyboard(queue, ()));
            }
        }
    }
}

impl Dispatch<WlKeyboard, ()> for Layouts {
    fn event(
        layouts: &mut Self,
        _: &WlKeyboard,
        event: wl_keyboard::Event,
        _: &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if let wl_keyboard::Event::RepeatInfo { delay, .. } = event {
            layouts.repeat_delay = Duration::from_millis(delay.try_into().unwrap_or(0));
        }
        let wl_keyboard::Event::Keymap { fd, size: size @ ..=MAX_KEYMAP_LENGTH, .. } = event else { return };
        let mut text = vec![0; size as usize];
        if File::from(fd).read_exact_at(&mut text, 0).is_ok() {
            let context = xkb::Context::new(xkb::CONTEXT_NO_FLAGS);
            let text = String::from_utf8_lossy(&text).replace('\0', "");
            let keymap =
                xkb::Keymap::new_from_string(&context, text, xkb::KEYMAP_FORMAT_TEXT_V1, xkb::COMPILE_NO_FLAGS);
            if let Some(keymap) = keymap {
                layouts.groups = read_layouts(&keymap);
            }
        }
    }
}

impl Dispatch<WlRegistry, GlobalListContents> for Layouts {
    fn event(
        _: &mut Self,
        _: &WlRegistry,
        _: wl_registry::Event,
        _: &GlobalListContents,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
    }
}
