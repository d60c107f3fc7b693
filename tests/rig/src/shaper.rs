//! A bad link on loopback: it carries one client's UDP to a server and back, at a rate, with delay and loss.

use std::{
    net::{SocketAddr, UdpSocket},
    sync::{Arc, Mutex, Weak, mpsc},
    thread,
    time::{Duration, Instant},
};

/// Packets that would wait longer than this at the narrowest point are dropped.
const QUEUE: Duration = Duration::from_millis(250);
const HEADERS: usize = 28;

#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    /// Bits a second, each way.
    pub rate: u64,
    pub round_trip: Duration,
    /// The share of packets lost, each way.
    pub loss: f64,
}

impl Conditions {
    /// With a round trip of 60 ms, and no loss.
    pub fn at(rate: u64) -> Self {
        Self { rate, round_trip: Duration::from_millis(60), loss: 0.0 }
    }
}

struct State {
    conditions: Conditions,
    client: Option<SocketAddr>,
    carried_to_client: u64,
}

/// Its threads end soon after it is dropped.
pub struct Shaper {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Shaper {
    pub fn start(server: &str, conditions: Conditions) -> Self {
        let server: SocketAddr = server.parse().unwrap();
        assert!(server.ip().is_loopback());
        let [near, far] = [(); 2].map(|()| Arc::new(UdpSocket::bind((server.ip(), 0)).unwrap()));
        let state = Arc::new(Mutex::new(State { conditions, client: None, carried_to_client: 0 }));
        let address = near.local_addr().unwrap();
        carry(near.clone(), far.clone(), Some(server), Arc::downgrade(&state));
        carry(far, near, None, Arc::downgrade(&state));
        Self { address, state }
    }

    /// In front of the relay that a link names. Returns the link through it.
    pub fn before(link: &str, conditions: Conditions) -> (Self, String) {
        let relay = link.split('/').nth(2).unwrap();
        let shaper = Self::start(relay, conditions);
        let link = link.replacen(relay, &shaper.address.to_string(), 1);
        (shaper, link)
    }

    /// In bytes, with headers.
    pub fn carried_to_client(&self) -> u64 {
        self.state.lock().unwrap().carried_to_client
    }

    pub fn set(&self, conditions: Conditions) {
        self.state.lock().unwrap().conditions = conditions;
    }
}

/// One direction: to the server if it is given, or else to the client.
fn carry(from: Arc<UdpSocket>, to: Arc<UdpSocket>, server: Option<SocketAddr>, state: Weak<Mutex<State>>) {
    let (line, arriving) = mpsc::channel::<(Instant, SocketAddr, Vec<u8>)>();
    thread::spawn(move || {
        for (due, target, packet) in arriving {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            _ = to.send_to(&packet, target);
        }
    });
    from.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
    thread::spawn(move || {
        let (mut dice, mut free_at, mut buffer) =
            (fastrand::Rng::with_seed(server.is_some().into()), Instant::now(), [0; 1472]);
        loop {
            let (received, now) = (from.recv_from(&mut buffer), Instant::now());
            let Some(state) = state.upgrade() else { return };
            let (Ok((length, sender)), state) = (received, &mut *state.lock().unwrap()) else { continue };
            if server.is_some() {
                state.client = Some(sender);
            }
            let Conditions { rate, round_trip, loss } = state.conditions;
            if let Some(target) = server.or(state.client).filter(|_| free_at < now + QUEUE && dice.f64() >= loss) {
                free_at = free_at.max(now) + Duration::from_secs_f64((8 * (length + HEADERS)) as f64 / rate as f64);
                state.carried_to_client += if server.is_none() { (length + HEADERS) as u64 } else { 0 };
                _ = line.send((free_at + round_trip / 2, target, buffer[..length].into()));
            }
        }
    });
}
