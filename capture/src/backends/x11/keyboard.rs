//! The XTEST keyboard's layout, under the current group and locked modifiers.

use x11rb::{
    connection::Connection,
    protocol::{
        Event,
        xinput::{self, ConnectionExt as _},
        xkb::{self, ConnectionExt as _, EventType, GetMapReply, ID, KeySymMap, MapPart},
        xproto::ModMask,
    },
};

use super::server::Server;
use crate::{
    Error,
    input::{KeyStroke, KeySymbol, layout::Layout},
};

const ALT_GRAPH: u32 = 0xFE03;
/// Every XKB layout maps Num Lock to Mod2.
const NUM_LOCK: ModMask = ModMask::M2;

/// The keyboard state that selects a layout.
#[derive(Clone, Copy, PartialEq)]
struct Locks {
    group: u8,
    modifiers: ModMask,
}

pub(super) struct Keyboard {
    pub(super) device: u16,
    /// Whether Num Lock was on before it was switched for a keypad key.
    original_num_lock: Option<bool>,
    /// `None` once the map may have changed.
    map: Option<GetMapReply>,
    /// The cached layout, with the locks that it was read under.
    layout: Option<(Locks, Layout)>,
}

impl Keyboard {
    pub(super) fn new(server: &Server) -> Result<Self, Error> {
        let connection = &server.connection;
        if !server.has_extension(xkb::X11_EXTENSION_NAME) || !connection.xkb_use_extension(1, 0)?.reply()?.supported {
            let hint = "Enable it in the server's settings, or share without `--allow control`.";
            return Err(Error::new("The X server lacks the XKEYBOARD extension, so its layout cannot be read.", hint));
        }
        // Each keyboard has its own layout, and programs switch to the XTEST keyboard's as soon as that device types.
        let has_devices = server.has_extension(xinput::X11_EXTENSION_NAME)
            && connection.xinput_xi_query_version(2, 0)?.reply().is_ok();
        let devices = if has_devices {
            connection.xinput_xi_query_device(xinput::Device::ALL)?.reply()?.infos
        } else {
            Vec::new()
        };
        let xtest = devices.iter().find(|device| device.name.ends_with(b"XTEST keyboard"));
        let device = xtest.map_or(ID::USE_CORE_KBD.into(), |device| device.deviceid);
        let events = EventType::NEW_KEYBOARD_NOTIFY | EventType::MAP_NOTIFY;
        let parts = MapPart::KEY_TYPES | MapPart::KEY_SYMS;
        for device in [device, ID::USE_CORE_KBD.into()] {
            connection.xkb_select_events(device, 0u16.into(), events, parts, parts, &Default::default())?;
        }
        Ok(Self { device, original_num_lock: None, map: None, layout: None })
    }

    pub(super) fn invalidate(&mut self) {
        self.map = None;
        self.layout = None;
    }

    pub(super) fn handle_events(&mut self, server: &Server) -> Result<(), Error> {
        while let Some(event) = server.connection.poll_for_event()? {
            if matches!(event, Event::XkbMapNotify(_) | Event::XkbNewKeyboardNotify(_) | Event::MappingNotify(_)) {
                self.invalidate();
            }
        }
        Ok(())
    }

    pub(super) fn layout(&mut self, server: &Server) -> Result<&Layout, Error> {
        let state = server.connection.xkb_get_state(ID::USE_CORE_KBD.into())?.reply()?;
        let locks = Locks { group: state.locked_group.into(), modifiers: state.locked_mods };
        self.handle_events(server)?;
        let map = match self.map.take() {
            Some(map) => map,
            None => self.read_map(server)?,
        };
        let layout = match self.layout.take() {
            Some((cached, layout)) if cached == locks => layout,
            _ => read_layout(&map, locks),
        };
        self.map = Some(map);
        Ok(&self.layout.insert((locks, layout)).1)
    }

    /// Toggles Num Lock if a keypad key produces `symbol` only in the other state. Call `layout` first.
    pub(super) fn switch_num_lock_for(
        &mut self,
        server: &Server,
        symbol: KeySymbol,
    ) -> Result<Option<KeyStroke>, Error> {
        let (Some(map), Some((locks, _))) = (&self.map, &self.layout) else { return Ok(None) };
        let is_on = locks.modifiers.contains(NUM_LOCK);
        let modifiers = if is_on { locks.modifiers.remove(NUM_LOCK) } else { locks.modifiers | NUM_LOCK };
        let stroke = read_layout(map, Locks { modifiers, ..*locks }).locate(symbol);
        if stroke.is_some() {
            self.original_num_lock.get_or_insert(is_on);
            set_num_lock(server, !is_on)?;
        }
        Ok(stroke)
    }

    pub(super) fn restore_num_lock(&mut self, server: &Server) -> Result<(), Error> {
        if let Some(is_on) = self.original_num_lock.take() {
            set_num_lock(server, is_on)?;
        }
        Ok(())
    }

    fn read_map(&self, server: &Server) -> Result<GetMapReply, Error> {
        let parts = MapPart::KEY_TYPES | MapPart::KEY_SYMS | MapPart::MODIFIER_MAP;
        let none = 0u16;
        let request = server.connection.xkb_get_map(
            self.device,
            parts,
            none.into(),
            0,
            0,
            0,
            0,
            0,
            0,
            0,
            0,
            none.into(),
            0,
            0,
            0,
            0,
            0,
            0,
        );
        Ok(request?.reply()?)
    }

    /// Each key and its keysyms, as of the last `layout`.
    pub(super) fn keys(&self) -> impl Iterator<Item = (u8, &[u32])> {
        self.map.iter().flat_map(keys).map(|(key, symbols)| (key, &*symbols.syms))
    }
}

fn set_num_lock(server: &Server, is_on: bool) -> Result<(), Error> {
    let none = ModMask::default();
    let locks = if is_on { NUM_LOCK } else { none };
    server.connection.xkb_latch_lock_state(
        ID::USE_CORE_KBD.into(),
        NUM_LOCK,
        locks,
        false,
        xkb::Group::M1,
        none,
        false,
        0,
    )?;
    Ok(())
}

fn keys(map: &GetMapReply) -> impl Iterator<Item = (u8, &KeySymMap)> + Clone {
    (map.first_key_sym..=u8::MAX).zip(map.map.syms_rtrn.iter().flatten())
}

fn read_layout(map: &GetMapReply, Locks { group, modifiers: locked }: Locks) -> Layout {
    let keysym_for = |key: u32, modifiers: ModMask| {
        let symbols = map.map.syms_rtrn.as_ref()?.get(key.checked_sub(map.first_key_sym.into())? as usize)?;
        let group = usize::from(group.checked_rem(symbols.group_info & 15)?);
        let key_type = map.map.types_rtrn.as_ref()?.get(usize::from(*symbols.kt_index.get(group)?))?;
        let entry = key_type.map.iter().find(|entry| entry.active && entry.mods_mask == modifiers & key_type.mods_mask);
        symbols.syms.get(group * usize::from(symbols.width) + entry.map_or(0, |entry| entry.level.into())).copied()
    };
    let none = ModMask::from(0u16);
    let mut modifiers = map.map.modmap_rtrn.iter().flatten();
    let third_level = modifiers
        .find(|entry| keysym_for(entry.keycode.into(), none) == Some(ALT_GRAPH))
        .map_or(none, |entry| entry.mods);
    Layout::new(keys(map).map(|(key, _)| key.into()), |KeyStroke { key, shift, alt_graph }| {
        let shift = if shift { ModMask::SHIFT } else { none };
        let alt_graph = if alt_graph { third_level } else { none };
        keysym_for(key, locked | shift | alt_graph).unwrap_or(0)
    })
}
