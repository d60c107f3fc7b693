//! The video codecs that a viewer asks for, less those that have recently failed to decode.

use std::time::Duration;

use framewire_codec::VideoCodec;
use framewire_protocol::codecs;
use tokio::time::Instant;

/// Each later ban is four times as long. A failure may be passing, as when a card runs out of sessions.
const FIRST_BAN: Duration = Duration::from_secs(60);

pub(super) struct CodecBans {
    supported: u32,
    banned: u32,
    length: Duration,
    ends_at: Option<Instant>,
}

impl CodecBans {
    pub(super) fn new(supported: u32) -> Self {
        Self { supported, banned: 0, length: FIRST_BAN, ends_at: None }
    }

    /// The bits for Watch.
    pub(super) fn allowed(&self) -> u32 {
        self.supported & !self.banned
    }

    pub(super) fn ban(&mut self, codec: VideoCodec, now: Instant) {
        // A decoder that fails at 4:4:4 may still take 4:2:0.
        let tries_420 = codec == VideoCodec::H264 && self.allowed() & codecs::FULL_CHROMA != 0;
        self.banned |= if tries_420 { codecs::FULL_CHROMA } else { codec as u32 };
        self.ends_at = now.checked_add(self.length);
    }

    /// Returns whether the bans have just ended.
    pub(super) fn expire(&mut self, now: Instant) -> bool {
        let has_ended = self.ends_at.take_if(|ends_at| *ends_at <= now).is_some();
        if has_ended {
            self.banned = 0;
            self.length = self.length.saturating_mul(4);
        }
        has_ended
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ban_ends_and_the_next_lasts_longer() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut bans = CodecBans::new(codecs::ANY_VIDEO);
        bans.ban(VideoCodec::H264, at(0));
        assert_eq!((bans.expire(at(59)), bans.allowed()), (false, 6));
        assert_eq!((bans.expire(at(60)), bans.allowed()), (true, 7));
        bans.ban(VideoCodec::H264, at(60));
        assert_eq!([299, 300, 301].map(|seconds| bans.expire(at(seconds))), [false, true, false]);
    }
}
