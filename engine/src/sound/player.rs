//! Plays a node's sound on this machine.

use std::time::Duration;

use bytes::Bytes;
use framewire_protocol::builtin::{self, SoundPacket};
use gstreamer::{self as gst, prelude::*};
use gstreamer_app::{AppLeakyType, AppSrc};

use super::{
    elements::{Running, element},
    origin::unavailable,
    playout::{Playout, Slot},
};
use crate::{ChannelMessage, Problem};

/// The sink keeps little, and takes each timestamp as it is.
const SINK_SETTINGS: [(&str, &str); 4] =
    [("buffer-time", "15000"), ("latency-time", "5000"), ("alignment-threshold", "5000000"), ("discont-wait", "0")];
const MAX_QUEUED_PACKETS: u64 = 100;

/// Plays the messages of [`SoundPlayer::CHANNEL`] on the default output, with an adaptive jitter buffer and loss
/// concealment. Subscribe to that channel with [`Viewer::subscribe`](crate::Viewer::subscribe).
#[derive(Debug)]
pub struct SoundPlayer {
    pipeline: Running,
    source: AppSrc,
    volume: gst::Element,
    playout: Playout,
}

fn failed(cause: impl std::fmt::Display) -> Problem {
    unavailable(format!("Sound cannot be played: {cause}."), "Check that this machine has a sound output.")
}

impl SoundPlayer {
    /// The channel that carries the sound.
    pub const CHANNEL: &str = builtin::SOUND;

    /// Opens the output, which blocks briefly.
    pub fn start() -> Result<Self, Problem> {
        let decoder = element("opusdec", "base", "")?;
        let caps = crate::video::opus_caps();
        let source = AppSrc::builder().caps(&caps).is_live(true).format(gst::Format::Time);
        let source = source.max_buffers(MAX_QUEUED_PACKETS).leaky_type(AppLeakyType::Downstream).build();
        let volume = element("volume", "base", "")?;
        let chain = [
            source.clone().upcast(),
            decoder,
            volume.clone(),
            element("audioconvert", "base", "")?,
            element("audioresample", "base", "")?,
            element("autoaudiosink", "good", "")?,
        ];
        let pipeline = gst::Pipeline::new();
        pipeline.connect_deep_element_added(|_, _, added| {
            for (property, value) in SINK_SETTINGS {
                crate::video::set(added, property, value);
            }
        });
        let pipeline = Running::start(pipeline, &chain).map_err(failed)?;
        Ok(Self { pipeline, source, volume, playout: Playout::default() })
    }

    /// Call it as soon as a message arrives. Those of other channels are ignored. After an error, start a new player.
    pub fn play(&mut self, message: &ChannelMessage) -> Result<(), Problem> {
        let packet = SoundPacket::parse(message.data.clone()).filter(|_| message.channel == Self::CHANNEL);
        let Some(SoundPacket { sequence, opus }) = packet else { return Ok(()) };
        let now = self.pipeline.0.current_running_time().map_or(Duration::ZERO, Duration::from);
        let Some(Slot { at, lost }) = self.playout.schedule(sequence, now) else { return Ok(()) };
        let packets = std::iter::repeat_n(Bytes::from_static(SoundPacket::LOST), lost as usize).chain([opus]);
        for (packet, index) in packets.zip(0..) {
            _ = self.source.push_buffer(crate::video::opus_buffer(packet, at + SoundPacket::DURATION * index));
        }
        self.pipeline.take_error().map_or(Ok(()), |cause| Err(failed(cause)))
    }

    /// From 0 for silence to 1 for the node's own level.
    pub fn set_volume(&mut self, volume: f64) {
        self.volume.set_property("volume", if volume.is_nan() { 0.0 } else { volume.clamp(0.0, 1.0) });
    }
}
