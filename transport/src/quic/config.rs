//! The settings that clients and relays share.

use std::{io, net::UdpSocket, sync::Arc, time::Duration};

use quinn::{Endpoint, EndpointConfig, TransportConfig};

use crate::{congestion::CappedBbrFactory, datagrams, runtime::Runtime};

pub const ALPN: &[u8] = b"framewire/1";
pub const WEBTRANSPORT_ALPN: &[u8] = b"h3";

const KEEP_ALIVE: Duration = Duration::from_secs(4);
/// A keyframe arrives in one burst. The system may grant less.
const SOCKET_BUFFER: usize = 4 << 20;

pub fn transport_config(idle_timeout: Duration) -> TransportConfig {
    let mut config = TransportConfig::default();
    config
        // Ours, and those that HTTP/3 needs.
        .max_concurrent_bidi_streams(8u8.into())
        .max_concurrent_uni_streams(8u8.into())
        .stream_receive_window((4u32 << 20).into())
        // Until the peer is known to send pictures.
        .receive_window((128u32 << 10).into())
        .datagram_receive_buffer_size(Some(datagrams::BUFFER_SIZE))
        .datagram_send_buffer_size(datagrams::BUFFER_SIZE)
        // Packets stay at QUIC's 1,200 bytes. quinn takes a path to have narrowed only when whole bursts of full packets are
        // lost, and each of our bursts ends in a short one, so a larger size would stall for good once a VPN came up.
        .mtu_discovery_config(None)
        .initial_rtt(Duration::from_millis(100))
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_idle_timeout(idle_timeout.try_into().ok())
        .congestion_controller_factory(Arc::new(CappedBbrFactory));
    config
}

/// An endpoint on a bound socket.
pub fn endpoint(
    socket: UdpSocket,
    config: EndpointConfig,
    server: Option<quinn::ServerConfig>,
) -> io::Result<Endpoint> {
    let options = socket2::SockRef::from(&socket);
    // Smaller buffers only lose packets sooner.
    _ = options.set_recv_buffer_size(SOCKET_BUFFER);
    _ = options.set_send_buffer_size(SOCKET_BUFFER);
    Endpoint::new(config, server, socket, Arc::new(Runtime))
}
