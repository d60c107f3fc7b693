//! Sends the datagrams of a QUIC connection: messages of unreliable channels, and updates with parity on a lossy link.

use std::time::{Duration, Instant};

use bytes::BytesMut;
use framewire_protocol::{BlockSender, Message, Shard, append_frame};
use parking_lot::Mutex;
use quinn::PathStats;
use web_transport_quinn::Session;

/// The size of quinn's queues of datagrams, each way.
pub(crate) const BUFFER_SIZE: usize = 128 << 10;
/// Messages of unreliable channels are dropped while this much of them waits, about a fifth of a second of sound.
const MAX_UNRELIABLE_BYTES: usize = 4096;
/// Below this round trip, a lost packet is sent again within a frame or two.
const MIN_ROUND_TRIP: Duration = Duration::from_millis(20);
/// The share of packets lost from which parity is sent. A burst of losses counts as one, since parity does not repair it.
const MIN_LOSS: f64 = 0.003;
/// Parity adds more than a third to an update below this length, so that needs a link with room to spare: one where packets
/// wait no longer than this.
const SHORT_UPDATE_LENGTH: usize = 2 * Shard::MAX_DATAGRAM_LENGTH;
const MAX_SHORT_UPDATE_QUEUE_DELAY: Duration = Duration::from_millis(15);
/// Acks keep the stream's backlog below this.
const MAX_STREAM_BACKLOG: Duration = Duration::from_secs(1);
/// In packets sent.
const LOSS_HALF_LIFE: f64 = 1000.0;

#[derive(Debug, Default)]
struct LossEstimate {
    /// The connection's totals at the last update.
    counted: (u64, u64),
    packets: f64,
    losses: f64,
}

impl LossEstimate {
    /// Takes the connection's totals, and returns the recent share of losses.
    fn update(&mut self, packets: u64, losses: u64) -> f64 {
        let before = std::mem::replace(&mut self.counted, (packets, losses));
        let new_packets = packets.saturating_sub(before.0) as f64;
        let kept = 0.5f64.powf(new_packets / LOSS_HALF_LIFE);
        self.packets = self.packets * kept + new_packets;
        self.losses = self.losses * kept + losses.saturating_sub(before.1) as f64;
        self.losses / self.packets.max(1.0)
    }
}

/// Decides which updates get parity.
#[derive(Debug, Default)]
struct Policy {
    loss: LossEstimate,
    /// About when the updates on the stream will have left. A block would overtake them, and only delay them.
    stream_sent_at: Option<Instant>,
}

impl Policy {
    /// `queued` is the bytes of the datagrams that wait.
    fn wants_parity(&mut self, length: usize, queued: usize, path: PathStats, now: Instant) -> bool {
        // Datagrams leave before the control stream, so only as many may wait as will leave in half a round trip.
        let room = (path.cwnd as usize).min(BUFFER_SIZE) / 2;
        let stream_sent_at = self.stream_sent_at.filter(|&at| at > now);
        let is_wanted = self.loss.update(path.sent_packets, path.congestion_events) >= MIN_LOSS
            && path.rtt >= MIN_ROUND_TRIP
            && (length >= SHORT_UPDATE_LENGTH || path.rtt <= path.min_rtt + MAX_SHORT_UPDATE_QUEUE_DELAY)
            && queued + length <= room
            && stream_sent_at.is_none();
        if !is_wanted {
            let send_time = path.rtt.mul_f64(length as f64 / path.cwnd.max(1) as f64);
            self.stream_sent_at = Some((stream_sent_at.unwrap_or(now) + send_time).min(now + MAX_STREAM_BACKLOG));
        }
        is_wanted
    }
}

#[derive(Debug, Default)]
struct State {
    blocks: BlockSender,
    policy: Policy,
    /// At most this much of what waits in quinn is shards.
    queued_shard_bytes: usize,
}

#[derive(Debug)]
pub(crate) struct DatagramSender {
    session: Session,
    state: Mutex<State>,
}

impl DatagramSender {
    pub(crate) fn new(session: Session) -> Self {
        Self { session, state: Mutex::default() }
    }

    /// Returns `false` if the peer takes no datagram of that size.
    pub(crate) fn send_unreliable(&self, message: &Message) -> bool {
        let queued = self.queued_bytes();
        let mut state = self.state.lock();
        state.queued_shard_bytes = state.queued_shard_bytes.min(queued);
        queued - state.queued_shard_bytes > MAX_UNRELIABLE_BYTES || self.send(message)
    }

    /// Takes each message of the pictures stream, and returns what to write: itself, or its marker if it left as shards.
    pub(crate) fn protect(&self, message: Message) -> Message {
        let state = &mut *self.state.lock();
        let suits_link = |length| {
            let path = quinn::Connection::stats(&self.session).path;
            state.policy.wants_parity(length, self.queued_bytes(), path, Instant::now())
                && self.session.max_datagram_size() >= Shard::MAX_DATAGRAM_LENGTH
        };
        let Some((shards, marker)) = state.blocks.split(&message, suits_link) else { return message };
        for shard in &shards {
            // The peer asks for a shard that could not be sent, as for one that was lost.
            self.send(shard);
        }
        let added = shards.len() * Shard::MAX_DATAGRAM_LENGTH;
        state.queued_shard_bytes = (state.queued_shard_bytes + added).min(self.queued_bytes());
        marker
    }

    /// Takes the fields of a BlockAck, and returns the shards to send on the control stream.
    pub(crate) fn on_block_ack(&self, delivered: u64, block: u64, missing: u32) -> Vec<Message> {
        self.state.lock().blocks.on_ack(delivered, block, missing)
    }

    fn queued_bytes(&self) -> usize {
        BUFFER_SIZE.saturating_sub(self.session.datagram_send_buffer_space())
    }

    fn send(&self, message: &Message) -> bool {
        let mut frame = BytesMut::new();
        append_frame(message, &mut frame);
        self.session.send_datagram(frame.freeze()).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parity_is_for_a_long_lossy_link_with_room_and_never_overtakes_the_stream() {
        let ms = Duration::from_millis;
        let mut lossy = PathStats::default();
        (lossy.rtt, lossy.min_rtt, lossy.cwnd) = (ms(80), ms(60), 80_000);
        (lossy.sent_packets, lossy.congestion_events) = (1000, 10);
        let (mut clean, mut near, mut idle) = (lossy, lossy, lossy);
        (clean.congestion_events, near.rtt, idle.rtt) = (2, ms(19), ms(70));
        let now = Instant::now();
        let cases = [(9000, lossy), (9000, clean), (9000, near), (1000, lossy), (1000, idle)];
        let wanted = cases.map(|(length, path)| Policy::default().wants_parity(length, 0, path, now));
        assert_eq!(wanted, [true, false, false, false, true]);

        let mut policy = Policy::default();
        let updates = [(30_000, 20_000, 0), (3000, 0, 29), (3000, 0, 34)];
        let wanted = updates.map(|(length, queued, at)| policy.wants_parity(length, queued, lossy, now + ms(at)));
        assert_eq!(wanted, [false, false, true]);
    }

    #[test]
    fn losses_are_forgotten_after_a_few_thousand_clean_packets() {
        let mut loss = LossEstimate::default();
        assert_eq!(loss.update(1000, 10), 0.01);
        let clean_from = (1000..).step_by(10).find(|&packets| loss.update(packets, 10) < MIN_LOSS).unwrap();
        assert!((2000..3000).contains(&clean_from), "{clean_from}");
    }
}
