//! The older capture protocol, wlr-screencopy.

use framewire_codec::{Rect, Size};
use wayland_client::{
    Connection, Dispatch, QueueHandle, WEnum, delegate_noop,
    protocol::{wl_buffer::WlBuffer, wl_output::WlOutput},
};
use wayland_protocols_wlr::screencopy::v1::client::{
    zwlr_screencopy_frame_v1::{Event, Flags, ZwlrScreencopyFrameV1},
    zwlr_screencopy_manager_v1::ZwlrScreencopyManagerV1,
};

use super::copy::{CopyEvents, CopyProtocol, When};
use crate::{
    Error,
    support::{
        damage,
        wayland::{Display, compositor_lost},
    },
};

const WITH_CURSOR: i32 = 1;

pub(super) fn is_offered(display: &Display) -> bool {
    display.has_interface("zwlr_screencopy_manager_v1")
}

pub(super) struct Screencopy {
    manager: ZwlrScreencopyManagerV1,
    output: WlOutput,
    frame: ZwlrScreencopyFrameV1,
    queue: QueueHandle<CopyEvents>,
}

impl Screencopy {
    pub(super) fn new(display: &Display, output: &WlOutput, queue: QueueHandle<CopyEvents>) -> Result<Self, Error> {
        let manager: ZwlrScreencopyManagerV1 = display.globals.bind(&queue, 3..=3, ()).map_err(compositor_lost)?;
        // This frame is never copied, and only tells what buffer to make.
        let frame = manager.capture_output(WITH_CURSOR, output, &queue, 0);
        Ok(Self { manager, output: output.clone(), frame, queue })
    }
}

impl CopyProtocol for Screencopy {
    /// Does not wait for the frame's offer. If that has changed, the compositor ends the connection, and so the capture.
    fn request(&mut self, buffer: &WlBuffer, _: &[Rect], when: When, number: u64) {
        self.frame.destroy();
        self.frame = self.manager.capture_output(WITH_CURSOR, &self.output, &self.queue, number);
        match when {
            When::Now => self.frame.copy(buffer),
            When::OnDamage => self.frame.copy_with_damage(buffer),
        }
    }
}

impl Dispatch<ZwlrScreencopyFrameV1, u64> for CopyEvents {
    fn event(
        events: &mut Self,
        _: &ZwlrScreencopyFrameV1,
        event: Event,
        &number: &u64,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if number != events.report.number {
            return;
        }
        match event {
            Event::Buffer { format: WEnum::Value(format), width, height, stride } if !events.is_offer_complete => {
                events.offer.formats = vec![format];
                events.offer.size = Size::new(width, height);
                events.offer.stride = Some(stride);
            }
            Event::BufferDone => events.is_offer_complete = true,
            Event::Flags { flags: WEnum::Value(flags) } => {
                events.report.is_upside_down = flags.contains(Flags::YInvert)
            }
            Event::Damage { x, y, width, height } => {
                let rect = damage::covering(x.into(), y.into(), width.into(), height.into());
                damage::add(&mut events.report.damage, rect);
            }
            Event::Ready { .. } => events.report.is_ready = true,
            Event::Failed => events.has_failed = true,
            _ => {}
        }
    }
}

delegate_noop!(CopyEvents: ZwlrScreencopyManagerV1);
