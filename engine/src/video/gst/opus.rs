//! A node's Opus packets as GStreamer takes them.

use std::time::Duration;

use bytes::Bytes;
use framewire_protocol::builtin::SoundPacket;
use gstreamer as gst;

pub(crate) fn opus_caps() -> gst::Caps {
    gst::Caps::builder("audio/x-opus")
        .field("channel-mapping-family", 0)
        .field("channels", 2)
        .field("rate", 48_000)
        .build()
}

pub(crate) fn opus_buffer(packet: Bytes, at: Duration) -> gst::Buffer {
    let mut buffer = gst::Buffer::from_slice(packet);
    buffer.make_mut().set_pts(gst::ClockTime::try_from(at).ok());
    buffer.make_mut().set_duration(gst::ClockTime::try_from(SoundPacket::DURATION).ok());
    buffer
}
