//! The XKB controls that change what a key does: repetition, and the accessibility filters.
//!
//! Slow, bounce, sticky and mouse keys suit the person at the desktop. A remote user has their own, so XTEST's keyboard goes
//! without them for the turn.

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
    /// XTEST's keyboard.
    device: u16,
    /// The filters that were switched off.
    suspended: BoolCtrl,
}

fn switch(server: &Server, device: u16, which: BoolCtrl, is_on: bool) -> Result<(), Error> {
    let request = SetControlsRequest {
        device_spec: device,
        affect_enabled_controls: which,
        enabled_controls: if is_on { which } else { BoolCtrl::default() },
        change_controls: Control::CONTROLS_ENABLED,
        ..Default::default()
    };
    server.x.send_trait_request_without_reply(request)?;
    Ok(())
}

impl Controls {
    pub(super) fn new(device: u16) -> Self {
        Self { device, suspended: BoolCtrl::default() }
    }

    fn read(&self, server: &Server) -> Result<GetControlsReply, Error> {
        Ok(server.x.xkb_get_controls(self.device)?.reply()?)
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
        // The core keyboard filters too, and a change to it reaches every keyboard. It takes the controls of whichever
        // types next, so the real ones get theirs back.
        self.suspended |= active;
        switch(server, ID::USE_CORE_KBD.into(), active, false)?;
        if self.device != u16::from(ID::USE_CORE_KBD) {
            for other in server.x.xinput_xi_query_device(xinput::Device::ALL)?.reply()?.infos {
                if other.type_ == DeviceType::SLAVE_KEYBOARD && other.deviceid != self.device {
                    switch(server, other.deviceid, active, true)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn restore(&mut self, server: &Server) -> Result<(), Error> {
        let suspended = std::mem::take(&mut self.suspended);
        if suspended != BoolCtrl::default() {
            switch(server, ID::USE_CORE_KBD.into(), suspended, true)?;
        }
        Ok(())
    }
}
