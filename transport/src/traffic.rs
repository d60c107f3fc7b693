//! What a connection has cost, as a network's meter would see it.

use std::sync::{
    OnceLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

const UDP_HEADERS: u64 = 28;
const PACKET: u64 = 1400;
/// QUIC's, UDP's and IP's; those of TLS and TCP come to about the same.
const HEADERS: u64 = 56;

/// Bytes, packet headers included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub sent: u64,
    pub received: u64,
}

/// About what `payload` bytes take on the wire.
pub fn with_headers(payload: u64) -> u64 {
    payload + (payload / PACKET + 1) * HEADERS
}

/// QUIC counts its own packets, resent ones too. Over TCP they are estimated.
#[derive(Debug, Default)]
pub(crate) struct Meter {
    pub(crate) quic: OnceLock<quinn::Connection>,
    sent: AtomicU64,
    received: AtomicU64,
}

impl Meter {
    pub(crate) fn count_sent(&self, payload: usize) {
        self.sent.fetch_add(with_headers(payload as u64), Relaxed);
    }

    pub(crate) fn count_received(&self, payload: usize) {
        self.received.fetch_add(with_headers(payload as u64), Relaxed);
    }

    pub(crate) fn read(&self) -> Traffic {
        let [sent, received] = match self.quic.get().map(quinn::Connection::stats) {
            Some(stats) => [stats.udp_tx, stats.udp_rx].map(|udp| udp.bytes + udp.datagrams * UDP_HEADERS),
            None => [self.sent.load(Relaxed), self.received.load(Relaxed)],
        };
        Traffic { sent, received }
    }
}
