//! A link emulator on loopback: forwards one client's UDP to a server and back, with a rate limit, delay and loss.

use std::{
    net::{SocketAddr, UdpSocket},
    sync::{Arc, Mutex, Weak, mpsc},
    thread,
    time::{Duration, Instant},
};

use crate::Relay;

/// Packets that would wait longer than this at the bottleneck are dropped.
const MAX_QUEUE_DELAY: Duration = Duration::from_millis(250);
/// IPv4 and UDP.
const HEADER_BYTES: usize = 28;

#[derive(Clone, Copy, Debug)]
pub struct LinkConditions {
    /// Bits a second, each way.
    pub rate: u64,
    pub round_trip: Duration,
    /// The share of packets lost, each way.
    pub loss: f64,
}

impl LinkConditions {
    /// With a round trip of 60 ms, and no loss.
    pub const fn at(rate: u64) -> Self {
        Self { rate, round_trip: Duration::from_millis(60), loss: 0.0 }
    }
}

struct State {
    conditions: LinkConditions,
    client: Option<SocketAddr>,
    bytes_to_client: u64,
}

/// The forwarding threads end soon after the shaper is dropped.
pub struct Shaper {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Shaper {
    pub fn start(server: &str, conditions: LinkConditions) -> Self {
        let server: SocketAddr = server.parse().unwrap();
        assert!(server.ip().is_loopback());
        let [client_side, server_side] = [(); 2].map(|()| Arc::new(UdpSocket::bind((server.ip(), 0)).unwrap()));
        let state = Arc::new(Mutex::new(State { conditions, client: None, bytes_to_client: 0 }));
        let address = client_side.local_addr().unwrap();
        forward(client_side.clone(), server_side.clone(), Some(server), Arc::downgrade(&state));
        forward(server_side, client_side, None, Arc::downgrade(&state));
        Self { address, state }
    }

    /// Starts a shaper in front of the relay that `link` names. Also returns a link that goes through the shaper.
    pub fn before(link: &str, conditions: LinkConditions) -> (Self, String) {
        let relay = link.split('/').nth(2).unwrap();
        let shaper = Self::start(relay, conditions);
        let link = link.replacen(relay, &shaper.address.to_string(), 1);
        (shaper, link)
    }

    /// Restarts `relay` so that it offers browsers the shaper's port for WebTransport.
    pub fn for_browsers(relay: &mut Relay, conditions: LinkConditions) -> Self {
        let shaper = Self::start(&relay.address, conditions);
        relay.process.terminate();
        let url = format!("http://{}", relay.address);
        relay.restart(&["--url", &url, "--udp-port", &shaper.address.port().to_string()]);
        shaper
    }

    /// In bytes, with headers.
    pub fn bytes_to_client(&self) -> u64 {
        self.state.lock().unwrap().bytes_to_client
    }

    pub fn set(&self, conditions: LinkConditions) {
        self.state.lock().unwrap().conditions = conditions;
    }
}

/// Forwards one direction: to `server` if given, or else to the client.
fn forward(from: Arc<UdpSocket>, to: Arc<UdpSocket>, server: Option<SocketAddr>, state: Weak<Mutex<State>>) {
    let (delay_queue, arriving) = mpsc::channel::<(Instant, SocketAddr, Vec<u8>)>();
    thread::spawn(move || {
        for (due, target, packet) in arriving {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            _ = to.send_to(&packet, target);
        }
    });
    from.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
    thread::spawn(move || {
        let mut rng = fastrand::Rng::with_seed(server.is_some().into());
        let mut free_at = Instant::now();
        let mut buffer = [0; 1472];
        loop {
            let received = from.recv_from(&mut buffer);
            let now = Instant::now();
            let Some(state) = state.upgrade() else { return };
            let Ok((length, sender)) = received else { continue };
            let mut state = state.lock().unwrap();
            if server.is_some() {
                state.client = Some(sender);
            }
            let LinkConditions { rate, round_trip, loss } = state.conditions;
            let Some(target) = server.or(state.client) else { continue };
            if free_at >= now + MAX_QUEUE_DELAY {
                continue;
            }
            let is_lost = rng.f64() < loss;
            if is_lost {
                continue;
            }
            let bytes = length + HEADER_BYTES;
            free_at = free_at.max(now) + Duration::from_secs_f64((8 * bytes) as f64 / rate as f64);
            if server.is_none() {
                state.bytes_to_client += bytes as u64;
            }
            _ = delay_queue.send((free_at + round_trip / 2, target, buffer[..length].into()));
        }
    });
}
