//! The home relay's end of a tunnel. Each viewer in it is admitted and served like any other, on a connection in memory.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use framewire_protocol::Message;
use framewire_transport::{Connection, Sender, Traffic, Transport};
use parking_lot::Mutex;

use crate::{
    admission::{Admission, PendingClient},
    cluster::{Cluster, SentMessages, parse},
};

/// What a TunnelDown takes on the wire, besides its frame.
const MESSAGE_OVERHEAD: u64 = 10;

struct RemoteViewer {
    /// For the viewer's messages.
    sender: Sender,
    /// The relay's end, whose traffic is metered.
    metered: Sender,
}

impl Drop for RemoteViewer {
    /// If the tunnel itself has ended, the viewer is expected back through another relay.
    fn drop(&mut self) {
        self.sender.send(Message::Move {});
        self.sender.finish();
    }
}

pub(super) async fn serve(cluster: Arc<Cluster>, admission: Arc<Admission>, mut tunnel: Connection, via: String) {
    let sent = Arc::<Mutex<SentMessages>>::default();
    let mut viewers = HashMap::new();
    while let Ok(message) = tunnel.receive().await {
        match message {
            Message::TunnelOpen { viewer, address, transport } => {
                let (theirs, ours) = Connection::pair();
                viewers
                    .insert(viewer, RemoteViewer { sender: theirs.sender().clone(), metered: ours.sender().clone() });
                let ours = ours.with_transport(Transport::named(&transport).unwrap_or(Transport::Quic));
                let pending = PendingClient { via: Some(via.clone()), ..PendingClient::new(address.parse().ok()) };
                tokio::spawn(admission.clone().serve(ours, pending));
                tokio::spawn(send_down(cluster.clone(), viewer, theirs, tunnel.sender().clone(), sent.clone()));
            }
            Message::TunnelUp { viewer, frame, sent, received, .. } => {
                let Some(viewer) = viewers.get(&viewer) else { continue };
                viewer.metered.report_traffic(Traffic { sent, received });
                match parse(&frame) {
                    Ok(message) => message.into_iter().for_each(|message| viewer.sender.send(message)),
                    Err(problem) => viewer.metered.close(problem),
                }
            }
            Message::TunnelClose { viewer, .. } => {
                viewers.remove(&viewer).inspect(|viewer| viewer.sender.finish());
            }
            _ => {}
        }
    }
}

async fn send_down(
    cluster: Arc<Cluster>,
    viewer: u64,
    mut connection: Connection,
    tunnel: Sender,
    sent: Arc<Mutex<SentMessages>>,
) {
    cluster.tunnelled_viewers.fetch_add(1, Relaxed);
    let problem = loop {
        match connection.receive().await {
            Ok(message) => {
                let mut sent = sent.lock();
                let wrapped = sent.wrap(viewer, message, Instant::now());
                cluster.tunnelled_bytes.fetch_add(wrapped.heap_bytes() as u64 + MESSAGE_OVERHEAD, Relaxed);
                tunnel.send(wrapped);
            }
            Err(problem) => break problem,
        }
    };
    cluster.tunnelled_viewers.fetch_sub(1, Relaxed);
    tunnel.send(Message::TunnelClose { viewer, problem });
}
