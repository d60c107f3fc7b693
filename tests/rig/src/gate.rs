//! Forwards one loopback port, TCP and UDP, to another. Closed, it acts like a network that drops every packet.

use std::{collections::HashMap, io, sync::Arc};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream, UdpSocket},
    runtime::{Builder, Runtime},
    sync::watch,
};

#[derive(Clone, Default)]
struct State {
    target: String,
    blocks_tcp: bool,
    blocks_udp: bool,
}

pub struct Gate {
    /// As `HOST:PORT`.
    pub address: String,
    state: watch::Sender<State>,
    _runtime: Runtime,
}

impl Gate {
    /// `target` may be set later.
    pub fn before(target: &str) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (tcp, udp) = runtime.block_on(async {
            loop {
                let tcp = TcpListener::bind("127.0.0.1:0").await.unwrap();
                if let Ok(udp) = UdpSocket::bind(tcp.local_addr().unwrap()).await {
                    return (tcp, udp);
                }
            }
        });
        let address = tcp.local_addr().unwrap().to_string();
        let state = watch::Sender::new(State { target: target.into(), ..State::default() });
        runtime.spawn(forward_udp(udp.into(), state.subscribe()));
        let watched = state.subscribe();
        runtime.spawn(async move {
            while let Ok((client, _)) = tcp.accept().await {
                tokio::spawn(forward_tcp(client, watched.clone()));
            }
        });
        Self { address, state, _runtime: runtime }
    }

    pub fn set_target(&self, target: &str) {
        self.state.send_modify(|state| state.target = target.into());
    }

    pub fn set_open(&self, is_open: bool) {
        self.state.send_modify(|state| (state.blocks_tcp, state.blocks_udp) = (!is_open, !is_open));
    }

    pub fn set_udp_open(&self, is_open: bool) {
        self.state.send_modify(|state| state.blocks_udp = !is_open);
    }
}

/// What was sent while the gate was closed arrives once it opens, as TCP would resend it.
async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut state: watch::Receiver<State>,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = from.read(&mut buffer).await?;
        state.wait_for(|state| !state.blocks_tcp).await.map_err(io::Error::other)?;
        if length == 0 {
            return to.shutdown().await;
        }
        to.write_all(&buffer[..length]).await?;
    }
}

async fn forward_tcp(mut client: TcpStream, state: watch::Receiver<State>) -> io::Result<()> {
    let target = state.borrow().target.clone();
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    tokio::try_join!(copy(from_client, to_server, state.clone()), copy(from_server, to_client, state)).map(drop)
}

async fn forward_udp(socket: Arc<UdpSocket>, state: watch::Receiver<State>) -> io::Result<()> {
    let mut by_client = HashMap::new();
    let mut packet = vec![0; 64 << 10];
    loop {
        let (length, client) = socket.recv_from(&mut packet).await?;
        let State { target, blocks_udp: false, .. } = state.borrow().clone() else { continue };
        let own = match by_client.get(&client) {
            Some(own) => Arc::clone(own),
            None => {
                let own = Arc::new(UdpSocket::bind("127.0.0.1:0").await?);
                let (back, socket, state) = (own.clone(), socket.clone(), state.clone());
                tokio::spawn(async move {
                    let mut packet = vec![0; 64 << 10];
                    while let Ok(length) = back.recv(&mut packet).await {
                        if !state.borrow().blocks_udp {
                            _ = socket.send_to(&packet[..length], client).await;
                        }
                    }
                });
                by_client.entry(client).or_insert(own).clone()
            }
        };
        _ = own.send_to(&packet[..length], target).await;
    }
}
