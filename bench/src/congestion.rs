//! quinn's congestion controllers under a stream like a film's: 25 updates a second, a few of them unacked.

use std::{
    collections::VecDeque,
    net::UdpSocket,
    sync::Arc,
    time::{Duration, Instant},
};

use framewire_protocol::{Fingerprint, Link, Message, Role, Route, Update};
use framewire_rig::{LinkConditions, Shaper};
use framewire_transport::{CappedBbrFactory, Dialer, crypto, quic};
use quinn::congestion::{ControllerFactory, CubicConfig, NewRenoConfig};

use crate::client::{percentile_ms, runtime};

const PERIOD: Duration = Duration::from_millis(40);
const FRAMES: usize = 375;
const MAX_UNACKED: usize = 6;

/// Returns the sorted delays, and the number of frames shown. A skipped frame's delay lasts until a later frame arrives.
async fn stream(
    controller: Arc<dyn ControllerFactory + Send + Sync>,
    conditions: LinkConditions,
    bytes: usize,
) -> (Vec<Duration>, usize) {
    let certified = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let tls = rustls::ServerConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions().unwrap();
    let mut tls = tls
        .with_no_client_auth()
        .with_single_cert(vec![certified.cert.der().clone()], certified.signing_key.into())
        .unwrap();
    tls.alpn_protocols = vec![quic::ALPN.into()];
    let mut transport = quic::transport_config(framewire_transport::NODE_IDLE_TIMEOUT);
    transport.congestion_controller_factory(controller);
    let mut config =
        quinn::ServerConfig::with_crypto(Arc::new(quinn::crypto::rustls::QuicServerConfig::try_from(tls).unwrap()));
    config.transport_config(Arc::new(transport));
    let endpoint = quic::endpoint(UdpSocket::bind("127.0.0.1:0").unwrap(), Default::default(), Some(config)).unwrap();
    let shaper = Shaper::start(&endpoint.local_addr().unwrap().to_string(), conditions);
    let link =
        Link::new(&format!("https://{}", shaper.address), "a", "none", Some(Fingerprint::of(certified.cert.der())))
            .unwrap();
    let accept =
        async { quic::accept_session(endpoint.accept().await.unwrap().await.unwrap()).await.unwrap().streams().await };
    let dialer = Dialer::default();
    let (sending, receiving) = tokio::join!(accept, dialer.dial(&link, Role::Viewer));
    let mut sending = sending.unwrap();
    let mut receiving = receiving.unwrap();
    sending.expect(Route::Viewer);
    receiving.expect(Route::ToViewer);

    let mut ticks = tokio::time::interval(PERIOD);
    let mut painted = Vec::new();
    let mut delays = Vec::new();
    let mut in_flight = VecDeque::new();
    let mut unacked = 0;
    let mut last_sent = 0;
    let mut shown = 0;
    while delays.len() < FRAMES {
        tokio::select! {
            _ = ticks.tick(), if painted.len() < FRAMES => painted.push(Instant::now()),
            message = sending.receive() => unacked -= usize::from(matches!(message.unwrap(), Message::Ack { .. })),
            message = receiving.receive() => if matches!(message.unwrap(), Message::Update { update } if update.is_last_part()) {
                let covered = delays.len()..in_flight.pop_front().unwrap();
                delays.extend(painted[covered].iter().map(Instant::elapsed));
                shown += 1;
                receiving.sender().send(Message::Ack { monitor: 0, count: 1, held: 0, deferred: 0 });
            },
        }
        if last_sent < painted.len() && unacked < MAX_UNACKED {
            last_sent = painted.len();
            unacked += 1;
            in_flight.push_back(last_sent);
            let update = Update { lane: 0, monitor: 0, flags: 0, age: 0, data: vec![0; bytes].into() };
            for part in update.into_parts() {
                sending.sender().send(part);
            }
        }
    }
    delays.sort();
    (delays, shown)
}

pub(crate) fn run() -> bool {
    println!("Mbit/s  round_trip_ms  loss%  controller   p50_ms   p95_ms   sent%");
    for (megabits, round_trip, loss) in [(5, 60, 0.0), (5, 60, 1.0), (20, 150, 0.5), (1, 100, 3.0)] {
        let conditions = LinkConditions {
            rate: megabits * 1_000_000,
            round_trip: Duration::from_millis(round_trip),
            loss: loss / 100.0,
        };
        // The stream takes 60% of the link.
        let bytes = (conditions.rate as f64 / 8.0 * 0.6 * PERIOD.as_secs_f64()) as usize;
        let outcomes = runtime().block_on(async {
            let bbr = stream(Arc::new(CappedBbrFactory), conditions, bytes);
            let cubic = stream(Arc::new(CubicConfig::default()), conditions, bytes);
            <[_; 3]>::from(tokio::join!(bbr, cubic, stream(Arc::new(NewRenoConfig::default()), conditions, bytes)))
        });
        for (name, (delays, shown)) in ["BBR", "Cubic", "New Reno"].into_iter().zip(outcomes) {
            let [median, p95] = [50, 95].map(|percent| percentile_ms(&delays, percent));
            println!("{megabits:6}{round_trip:15}{loss:7.1}  {name:10}{median:9.0}{p95:9.0}{:8}", 100 * shown / FRAMES);
        }
    }
    true
}
