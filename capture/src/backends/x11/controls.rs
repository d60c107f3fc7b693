//! The XKB controls that change what a key does: repetition, and the accessibility filters.
//!
//! Slow, bounce, sticky and mouse keys suit the person at the desktop. A remote user has their own settings, so these
//! filters are switched off for the XTEST keyboard while that user has control.

use std::time::Duration;

use x11rb::{
    connection::RequestConnection,
    protocol::{
        xinput::{self, ConnectionExt as _, DeviceType},
        xkb::{BoolCtrl, ConnectionExt as _, Control, GetControlsReply, ID, SetControlsRequest},
    },
};

use super::server::Server;
use crate::Error;

fn filters() -> BoolCtrl {
    BoolCtrl::SLOW_KEYS | BoolCtrl::BOUNCE_KEYS | BoolCtrl::STICKY_KEYS | BoolCtrl::MOUSE_KEYS | BoolCtrl::ACCESS_X_KEYS
}

pub(super) struct Controls {
    /// The XTEST keyboard.
    device: u16,
    /// The filters that were switched off.
    suspended: BoolCtrl,
}

fn set_enabled(server: &Server, device: u16, controls: BoolCtrl, is_on: bool) -> Result<(), Error> {
    let request = SetControlsRequest {
        device_spec: device,
        affect_enabled_controls: controls,
        enabled_controls: if is_on { controls } else { BoolCtrl::default() },
        change_controls: Control::CONTROLS_ENABLED,
        ..Default::default()
    };
    server.connection.send_trait_request_without_reply(request)?;
    Ok(())
}

impl Controls {
    pub(super) fn new(device: u16) -> Self {
        Self { device, suspended: BoolCtrl::default() }
    }

    fn read(&self, server: &Server) -> Result<GetControlsReply, Error> {
        Ok(server.connection.xkb_get_controls(self.device)?.reply()?)
    }

    /// `None` if repetition is off.
    pub(super) fn repeat_delay(&self, server: &Server) -> Result<Option<Duration>, Error> {
        let controls = self.read(server)?;
        Ok(controls
            .enabled_controls
            .contains(BoolCtrl::REPEAT_KEYS)
            .then(|| Duration::from_millis(controls.repeat_delay.into())))
    }

    pub(super) fn suspend_filters(&mut self, server: &Server) -> Result<(), Error> {
        let active = self.read(server)?.enabled_controls & filters();
        if active == BoolCtrl::default() {
            return Ok(());
        }
        // The core keyboard filters too, and a change to it reaches every keyboard. The core keyboard copies the
        // controls of whichever device types next, so the physical keyboards get their filters back here.
        self.suspended |= active;
        set_enabled(server, ID::USE_CORE_KBD.into(), active, false)?;
        if self.device != u16::from(ID::USE_CORE_KBD) {
            for other in server.connection.xinput_xi_query_device(xinput::Device::ALL)?.reply()?.infos {
                if other.type_ == DeviceType::SLAVE_KEYBOARD && other.deviceid != self.device {
                    set_enabled(server, other.deviceid, active, true)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn restore(&mut self, server: &Server) -> Result<(), Error> {
        let suspended = std::mem::take(&mut self.suspended);
        if suspended != BoolCtrl::default() {
            set_enabled(server, ID::USE_CORE_KBD.into(), suspended, true)?;
        }
        Ok(())
    }
}
