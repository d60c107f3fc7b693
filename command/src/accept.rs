//! The TCP accept loop of the admin socket and of the relay's HTTP server.

use std::{net::SocketAddr, time::Duration};

use tokio::{net::TcpStream, task::JoinSet};

/// Serves up to `max_connections` connections at a time.
pub async fn accept_tcp<F: Future<Output = ()> + Send + 'static>(
    listener: tokio::net::TcpListener,
    max_connections: usize,
    serve: impl Fn(TcpStream, SocketAddr) -> F,
) {
    // Dropped with this task, which ends the requests in progress.
    let mut requests = JoinSet::new();
    loop {
        let accepted = listener.accept().await;
        while requests.try_join_next().is_some() {}
        match accepted {
            Ok((stream, from)) => {
                if requests.len() < max_connections {
                    requests.spawn(serve(stream, from));
                }
            }
            Err(error) => {
                // Most likely out of file descriptors. Retrying at once would spin.
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
