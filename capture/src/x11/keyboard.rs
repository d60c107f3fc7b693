//! The layout that XTEST's keys are read by, under the present group and locks.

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
    input::{Stroke, Symbol, layout::Layout},
};

const ALT_GRAPH: u32 = 0xFE03;
/// Every XKB layout puts Num Lock there.
const NUM_LOCK: ModMask = ModMask::M2;

pub(super) struct Keyboard {
    pub(super) device: u16,
    /// Whether Num Lock was on, before it was switched for a key of the keypad.
    original_num_lock: Option<bool>,
    /// `None` once it may have changed.
    map: Option<GetMapReply>,
    /// With the group and the locked modifiers that it is for.
    layout: Option<((u8, ModMask), Layout)>,
}

impl Keyboard {
    pub(super) fn new(server: &Server) -> Result<Self, Error> {
        let x = &server.x;
        if !server.has(xkb::X11_EXTENSION_NAME) || !x.xkb_use_extension(1, 0)?.reply()?.supported {
            let hint = "Enable it in the server's settings, or share without `--allow control`.";
            return Err(Error::new("The X server lacks the XKEYBOARD extension, so its layout cannot be read.", hint));
        }
        // Each keyboard has a layout of its own, and programs are told of XTEST's as soon as it types.
        let has_devices = server.has(xinput::X11_EXTENSION_NAME) && x.xinput_xi_query_version(2, 0)?.reply().is_ok();
        let devices =
            if has_devices { x.xinput_xi_query_device(xinput::Device::ALL)?.reply()?.infos } else { Vec::new() };
        let fake = devices.iter().find(|device| device.name.ends_with(b"XTEST keyboard"));
        let device = fake.map_or(ID::USE_CORE_KBD.into(), |device| device.deviceid);
        let (events, parts) =
            (EventType::NEW_KEYBOARD_NOTIFY | EventType::MAP_NOTIFY, MapPart::KEY_TYPES | MapPart::KEY_SYMS);
        for device in [device, ID::USE_CORE_KBD.into()] {
            x.xkb_select_events(device, 0u16.into(), events, parts, parts, &Default::default())?;
        }
        Ok(Self { device, original_num_lock: None, map: None, layout: None })
    }

    pub(super) fn forget(&mut self) {
        (self.map, self.layout) = (None, None);
    }

    pub(super) fn take_events(&mut self, server: &Server) -> Result<(), Error> {
        while let Some(event) = server.x.poll_for_event()? {
            if matches!(event, Event::XkbMapNotify(_) | Event::XkbNewKeyboardNotify(_) | Event::MappingNotify(_)) {
                self.forget();
            }
        }
        Ok(())
    }

    pub(super) fn layout(&mut self, server: &Server) -> Result<&Layout, Error> {
        let state = server.x.xkb_get_state(ID::USE_CORE_KBD.into())?.reply()?;
        let locks = (state.locked_group.into(), state.locked_mods);
        self.take_events(server)?;
        let map = self.map.take().map_or_else(|| self.read_map(server), Ok)?;
        let layout = self
            .layout
            .take()
            .filter(|(known, _)| *known == locks)
            .unwrap_or_else(|| (locks, read_layout(&map, locks)));
        self.map = Some(map);
        Ok(&self.layout.insert(layout).1)
    }

    /// Switches Num Lock if a key of the keypad gives `symbol` only then. Call it after `layout`.
    pub(super) fn switch_num_lock_for(&mut self, server: &Server, symbol: Symbol) -> Result<Option<Stroke>, Error> {
        let (Some(map), Some(((group, locked), _))) = (&self.map, &self.layout) else { return Ok(None) };
        let is_on = locked.contains(NUM_LOCK);
        let switched = if is_on { locked.remove(NUM_LOCK) } else { *locked | NUM_LOCK };
        let stroke = read_layout(map, (*group, switched)).locate(symbol);
        if stroke.is_some() {
            self.original_num_lock.get_or_insert(is_on);
            set_num_lock(server, !is_on)?;
        }
        Ok(stroke)
    }

    pub(super) fn restore_num_lock(&mut self, server: &Server) -> Result<(), Error> {
        self.original_num_lock.take().map_or(Ok(()), |is_on| set_num_lock(server, is_on))
    }

    fn read_map(&self, server: &Server) -> Result<GetMapReply, Error> {
        let (parts, none) = (MapPart::KEY_TYPES | MapPart::KEY_SYMS | MapPart::MODIFIER_MAP, 0u16);
        let request = server.x.xkb_get_map(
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
    server.x.xkb_latch_lock_state(ID::USE_CORE_KBD.into(), NUM_LOCK, locks, false, xkb::Group::M1, none, false, 0)?;
    Ok(())
}

fn keys(map: &GetMapReply) -> impl Iterator<Item = (u8, &KeySymMap)> + Clone {
    (map.first_key_sym..=u8::MAX).zip(map.map.syms_rtrn.iter().flatten())
}

fn read_layout(map: &GetMapReply, (group, locked): (u8, ModMask)) -> Layout {
    let gives = |key: u32, modifiers: ModMask| {
        let symbols = map.map.syms_rtrn.as_ref()?.get(key.checked_sub(map.first_key_sym.into())? as usize)?;
        let group = usize::from(group.checked_rem(symbols.group_info & 15)?);
        let kind = map.map.types_rtrn.as_ref()?.get(usize::from(*symbols.kt_index.get(group)?))?;
        let entry = kind.map.iter().find(|entry| entry.active && entry.mods_mask == modifiers & kind.mods_mask);
        symbols.syms.get(group * usize::from(symbols.width) + entry.map_or(0, |entry| entry.level.into())).copied()
    };
    let none = ModMask::from(0u16);
    let mut modifiers = map.map.modmap_rtrn.iter().flatten();
    let third_level =
        modifiers.find(|each| gives(each.keycode.into(), none) == Some(ALT_GRAPH)).map_or(none, |each| each.mods);
    Layout::new(keys(map).map(|(key, _)| key.into()), |Stroke { key, shift, alt_graph }| {
        gives(key, locked | if shift { ModMask::SHIFT } else { none } | if alt_graph { third_level } else { none })
            .unwrap_or(0)
    })
}
