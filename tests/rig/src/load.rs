//! Viewers and nodes that speak the protocol over real QUIC, but neither decode nor capture.

use std::time::Instant;

use framewire_codec::Size;
use framewire_protocol::{
    HEARTBEAT_PERIOD, Link, MAX_DEFERRABLE_LENGTH, MAX_DEFERRED_ACKS, Message, Monitor, Problem, Role, Update, codecs,
};
use framewire_transport::{Connection, Dialer};

/// The codecs that the engine's viewer decodes with GStreamer. Offering the same ones puts a load viewer on its lane.
pub const CODECS: u32 = codecs::ANY_VIDEO | codecs::COLUMNS | codecs::STRIP | codecs::FULL_CHROMA | codecs::HALF_SIZE;

pub async fn join(link: &str, role: Role) -> Result<Connection, Problem> {
    let link: Link = link.parse()?;
    Dialer::default().dial(&link, role).await?.join(&link, role, None).await
}

/// Watches the first monitor and acks, until the connection ends. Like a real viewer, it acks small updates in fours.
pub async fn watch(mut connection: Connection, preset: &str, on_update: impl FnMut(&Update)) -> Problem {
    match await_monitors(&mut connection).await {
        Ok(()) => watch_now(connection, preset, on_update).await,
        Err(problem) => problem,
    }
}

pub async fn await_monitors(connection: &mut Connection) -> Result<(), Problem> {
    while !matches!(connection.receive().await?, Message::Monitors { .. }) {}
    Ok(())
}

/// Like [`watch`], after [`await_monitors`].
pub async fn watch_now(mut connection: Connection, preset: &str, mut on_update: impl FnMut(&Update)) -> Problem {
    connection.sender().send(Message::Watch { monitor: 0, preset: preset.into(), codecs: CODECS });
    let mut unacked = 0;
    let mut last_at = Instant::now();
    loop {
        let next = tokio::time::timeout(std::time::Duration::from_millis(400), connection.receive());
        let message = if unacked > 0 { next.await.ok() } else { Some(next.into_inner().await) };
        let may_wait = match message {
            Some(Err(problem)) => return problem,
            Some(Ok(Message::Update { update })) if update.is_last_part() => {
                on_update(&update);
                unacked += 1;
                last_at = Instant::now();
                update.data.len() <= MAX_DEFERRABLE_LENGTH && unacked as usize <= MAX_DEFERRED_ACKS
            }
            other => other.is_some(),
        };
        if !may_wait {
            let count = std::mem::take(&mut unacked);
            let deferred = last_at.elapsed().as_micros() as u64;
            connection.sender().send(Message::Ack { monitor: 0, count, held: 0, deferred });
        }
    }
}

/// Plays `updates`, of which the first is a keyframe, on the one lane that the relay opens. Each waits for credit, and
/// for the time that `due` gives for its number; `on_send` is called as it is sent. Runs until the connection ends.
pub async fn share(
    mut connection: Connection,
    size: Size,
    updates: &[Vec<u8>],
    due: impl Fn(usize) -> Option<Instant>,
    mut on_send: impl FnMut(usize),
) -> Problem {
    let monitors = vec![Monitor::new("", (0, 0), (size.width, size.height))];
    connection.sender().send(Message::Monitors { source: "a recording".into(), monitors });
    let mut heartbeats = tokio::time::interval(HEARTBEAT_PERIOD);
    let mut lane = 0;
    let mut credit = 0;
    let mut sent = 0;
    loop {
        let next = due(sent).filter(|_| sent < updates.len().min(credit));
        tokio::select! {
            message = connection.receive() => match message {
                Ok(Message::Credit { lane: id, updates, .. }) => {
                    lane = id;
                    credit = updates as usize;
                }
                Ok(_) => {}
                Err(problem) => return problem,
            },
            _ = heartbeats.tick() => connection.sender().send(Message::Heartbeat { round_trip: 0 }),
            Some(()) = async { tokio::time::sleep_until(next?.into()).await; Some(()) } => {
                on_send(sent);
                let flags = if sent == 0 { Update::KEY } else { 0 };
                let update = Update { lane, monitor: 0, flags, age: 0, data: updates[sent].clone().into() };
                for part in update.into_parts() {
                    connection.sender().send(part);
                }
                sent += 1;
            }
        }
    }
}
