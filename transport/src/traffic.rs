//! A connection's byte counts, as the network sees them.

use std::sync::{
    OnceLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use framewire_protocol::with_headers;

const UDP_HEADERS: u64 = 28;

/// Bytes, packet headers included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub sent: u64,
    pub received: u64,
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

    pub(crate) fn raise_to(&self, traffic: Traffic) {
        self.sent.fetch_max(traffic.sent, Relaxed);
        self.received.fetch_max(traffic.received, Relaxed);
    }

    pub(crate) fn read(&self) -> Traffic {
        let [sent, received] = match self.quic.get().map(quinn::Connection::stats) {
            Some(stats) => [stats.udp_tx, stats.udp_rx].map(|udp| udp.bytes + udp.datagrams * UDP_HEADERS),
            None => [self.sent.load(Relaxed), self.received.load(Relaxed)],
        };
        Traffic { sent, received }
    }
}
