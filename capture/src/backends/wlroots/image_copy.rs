//! The standard capture protocol, ext-image-copy-capture.

use framewire_codec::{Rect, Size};
use wayland_client::{
    Connection, Dispatch, QueueHandle, WEnum, delegate_noop,
    protocol::{wl_buffer::WlBuffer, wl_output::WlOutput},
};
use wayland_protocols::ext::{
    image_capture_source::v1::client::{
        ext_image_capture_source_v1::ExtImageCaptureSourceV1,
        ext_output_image_capture_source_manager_v1::ExtOutputImageCaptureSourceManagerV1,
    },
    image_copy_capture::v1::client::{
        ext_image_copy_capture_frame_v1::{self as frame, ExtImageCopyCaptureFrameV1},
        ext_image_copy_capture_manager_v1::{ExtImageCopyCaptureManagerV1, Options},
        ext_image_copy_capture_session_v1::{self as session, ExtImageCopyCaptureSessionV1},
    },
};

use super::copy::{CopyEvents, CopyProtocol, When};
use crate::{
    Error, Transform,
    support::{
        damage,
        wayland::{Display, compositor_lost},
    },
};

pub(super) fn is_offered(display: &Display) -> bool {
    display.has_interface("ext_image_copy_capture_manager_v1")
        && display.has_interface("ext_output_image_capture_source_manager_v1")
}

pub(super) struct ImageCopy {
    manager: ExtImageCopyCaptureManagerV1,
    source: ExtImageCaptureSourceV1,
    session: ExtImageCopyCaptureSessionV1,
    frame: Option<ExtImageCopyCaptureFrameV1>,
    queue: QueueHandle<CopyEvents>,
}

impl ImageCopy {
    pub(super) fn new(display: &Display, output: &WlOutput, queue: QueueHandle<CopyEvents>) -> Result<Self, Error> {
        let sources: ExtOutputImageCaptureSourceManagerV1 =
            display.globals.bind(&queue, 1..=1, ()).map_err(compositor_lost)?;
        let manager: ExtImageCopyCaptureManagerV1 = display.globals.bind(&queue, 1..=1, ()).map_err(compositor_lost)?;
        let source = sources.create_source(output, &queue, ());
        let session = manager.create_session(&source, Options::PaintCursors, &queue, ());
        Ok(Self { manager, source, session, frame: None, queue })
    }
}

impl CopyProtocol for ImageCopy {
    fn request(&mut self, buffer: &WlBuffer, stale: &[Rect], when: When, number: u64) {
        if let Some(frame) = self.frame.take() {
            frame.destroy();
            // Only a session's first frame is copied without waiting for damage.
            if when == When::Now {
                self.session.destroy();
                self.session = self.manager.create_session(&self.source, Options::PaintCursors, &self.queue, ());
            }
        }
        let frame = self.frame.insert(self.session.create_frame(&self.queue, number));
        frame.attach_buffer(buffer);
        for rect in stale.iter().filter(|rect| !rect.is_empty()) {
            frame.damage_buffer(rect.x as i32, rect.y as i32, rect.width as i32, rect.height as i32);
        }
        frame.capture();
    }
}

impl Dispatch<ExtImageCopyCaptureSessionV1, ()> for CopyEvents {
    fn event(
        events: &mut Self,
        _: &ExtImageCopyCaptureSessionV1,
        event: session::Event,
        _: &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        match event {
            session::Event::Stopped => events.has_failed = true,
            // If a later offer rules out the buffer, the next copy fails.
            _ if events.is_offer_complete => {}
            session::Event::BufferSize { width, height } => events.offer.size = Size::new(width, height),
            session::Event::ShmFormat { format: WEnum::Value(format) } => events.offer.formats.push(format),
            session::Event::Done => events.is_offer_complete = true,
            _ => {}
        }
    }
}

impl Dispatch<ExtImageCopyCaptureFrameV1, u64> for CopyEvents {
    fn event(
        events: &mut Self,
        _: &ExtImageCopyCaptureFrameV1,
        event: frame::Event,
        &number: &u64,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if number != events.report.number {
            return;
        }
        match event {
            frame::Event::Transform { transform } => {
                events.report.transform = Some(Transform::from_wayland(transform.into()));
            }
            frame::Event::Damage { x, y, width, height } => {
                let rect = damage::covering(x.into(), y.into(), width.into(), height.into());
                damage::add(&mut events.report.damage, rect);
            }
            frame::Event::Ready => events.report.is_ready = true,
            frame::Event::Failed { .. } => events.has_failed = true,
            _ => {}
        }
    }
}

delegate_noop!(CopyEvents: ExtImageCaptureSourceV1);
delegate_noop!(CopyEvents: ExtImageCopyCaptureManagerV1);
delegate_noop!(CopyEvents: ExtOutputImageCaptureSourceManagerV1);
