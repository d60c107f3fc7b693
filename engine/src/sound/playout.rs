//! The adaptive jitter buffer, as the time at which each packet is played.

use std::time::Duration;

use framewire_protocol::builtin::SoundPacket;

const MIN_DELAY: Duration = Duration::from_millis(5);
const MAX_DELAY: Duration = Duration::from_millis(300);
/// The delay shrinks after this many packets that all came at least two packets early.
const CALM_PACKETS: u32 = 150;
/// Then one packet in this many is dropped, while at least two packets' time is spare.
const DROP_PERIOD: u32 = 15;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Slot {
    /// When the first lost packet would have played, or else this one.
    pub(super) at: Duration,
    /// The packets to conceal before this one.
    pub(super) lost: u32,
}

#[derive(Debug)]
pub(super) struct Playout {
    /// The next packet's sequence number and time.
    next: Option<(u32, Duration)>,
    /// What the first packet after silence waits.
    delay: Duration,
    calm_packets: u32,
    /// The least by which one of the calm packets was early, less what has been dropped since.
    spare: Duration,
}

impl Default for Playout {
    fn default() -> Self {
        Self { next: None, delay: MIN_DELAY, calm_packets: 0, spare: Duration::ZERO }
    }
}

impl Playout {
    /// `None` if the packet is to be dropped.
    pub(super) fn schedule(&mut self, sequence: u32, now: Duration) -> Option<Slot> {
        let (expected, due) = self.next.unwrap_or((sequence.wrapping_add(1 << 31), now));
        if (1..=SoundPacket::MAX_LOSS).contains(&expected.wrapping_sub(sequence)) {
            return None;
        }
        let lost = sequence.wrapping_sub(expected);
        let own_time = due + SoundPacket::DURATION * lost.min(SoundPacket::MAX_LOSS);
        let slot = if lost > SoundPacket::MAX_LOSS {
            Slot { at: due.max(now + self.delay), lost: 0 }
        } else if own_time < now {
            self.delay = (self.delay + (now - own_time).max(SoundPacket::DURATION)).min(MAX_DELAY);
            Slot { at: now + SoundPacket::DURATION, lost: 0 }
        } else {
            Slot { at: due, lost }
        };
        let lead = slot.at.saturating_sub(now);
        self.spare = if self.calm_packets == 0 { lead } else { self.spare.min(lead) };
        self.calm_packets = if self.spare >= 2 * SoundPacket::DURATION { self.calm_packets + 1 } else { 0 };
        // Dropping a packet also makes up for a node whose clock is faster.
        if self.calm_packets >= CALM_PACKETS || lead > MAX_DELAY {
            self.calm_packets = self.calm_packets.saturating_sub(DROP_PERIOD);
            self.spare = self.spare.saturating_sub(SoundPacket::DURATION);
            self.delay = self.delay.saturating_sub(SoundPacket::DURATION).max(MIN_DELAY);
            self.next = Some((sequence.wrapping_add(1), slot.at));
            return None;
        }
        self.next = Some((sequence.wrapping_add(1), slot.at + SoundPacket::DURATION * (slot.lost + 1)));
        Some(slot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds)
    }

    #[test]
    fn a_loss_is_concealed_a_late_packet_dropped_and_silence_skipped() {
        let mut playout = Playout::default();
        assert_eq!(playout.schedule(u32::MAX, ms(0)), Some(Slot { at: ms(5), lost: 0 }));
        assert_eq!(playout.schedule(1, ms(20)), Some(Slot { at: ms(15), lost: 1 }));
        assert_eq!(playout.schedule(0, ms(21)), None);
        assert_eq!(playout.schedule(50, ms(5000)), Some(Slot { at: ms(5005), lost: 0 }));
    }

    #[test]
    fn the_delay_that_a_stall_has_added_is_gone_within_five_seconds() {
        let mut playout = Playout::default();
        let mut delay = Duration::ZERO;
        for sequence in 0..500 {
            let sent = SoundPacket::DURATION * sequence;
            let now = if sequence == 0 { sent } else { sent.max(ms(100)) };
            delay = playout.schedule(sequence, now).map_or(delay, |slot| slot.at - sent);
            assert!(sequence != 100 || delay == ms(100));
        }
        assert_eq!(delay, ms(10));
    }

    #[test]
    fn the_delay_follows_jitter_up_and_down_and_never_drifts() {
        for clock_rate in [0.999, 1.0, 1.001] {
            let mut playout = Playout::default();
            let mut rng = fastrand::Rng::with_seed(1);
            let mut now = Duration::ZERO;
            let mut gaps_under_jitter = 0;
            let mut last_end = Duration::ZERO;
            for sequence in 0..180_000 {
                let sent = (SoundPacket::DURATION * sequence).mul_f64(clock_rate);
                now = now.max(sent + if sequence < 6000 { ms(rng.u64(..80)) } else { ms(0) });
                let Some(Slot { at, .. }) = playout.schedule(sequence, now) else { continue };
                gaps_under_jitter += u32::from((500..6000).contains(&sequence) && at > last_end);
                assert!(at >= now && at >= last_end && (sequence < 9000 || at - sent < ms(35)), "{sequence}");
                last_end = at + SoundPacket::DURATION;
            }
            assert!(gaps_under_jitter < 10, "{gaps_under_jitter}");
        }
    }
}
